package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/plaitdb/plait/testnet/link"
	"github.com/plaitdb/plait/testnet/report"
)

// assemble starts the first n peers, and waits until each has heard from all.
func (r *run) assemble(n int) {
	for _, p := range r.peers[1:n] {
		p.start()
	}
	r.say("%d peers are up and writing", n)
	r.catchUp("the start")
}

// shape applies the base links and the topology, and cuts the links for which
// severed, if any, is true.
func (r *run) shape(severed func(from, to int) bool) {
	if base := r.base; r.ok() {
		r.must(r.network.Shape(func(from, to int) link.State {
			state := base(from, to)
			state.Cut = !r.Topology.Joins(from, to, r.Peers) || severed != nil && severed(from, to)
			return state
		}))
	}
}

// cut parts some peers from the rest. The function it returns heals the cut,
// once both sides have written and neither has seen the other's writes.
func (r *run) cut(far ...int) (heal func()) {
	r.shape(func(from, to int) bool { return slices.Contains(far, from) != slices.Contains(far, to) })
	r.ledger.Cut(far)
	end := r.fault(report.Cut, far...)
	r.say("cut %s off from the rest", report.Name(far))
	return func() {
		r.await(r.ledger.WroteApart)
		each(r.running(), func(p *peer) { p.life.observe(false) })
		r.ledger.Heal()
		r.shape(nil)
		end()
		r.say("healed the cut: both sides wrote, and nothing crossed")
	}
}

// mute drops what a peer sends, but not what it is sent.
func (r *run) mute(peer int) (heal func()) {
	r.shape(func(from, _ int) bool { return from == peer })
	end := r.fault(report.Cut, peer)
	r.say("cut what peer %d sends", peer)
	return func() {
		r.shape(nil)
		end()
		r.say("healed the cut")
	}
}

// crash kills a peer and restarts it after a while.
func (r *run) crash(p *peer, down time.Duration) {
	p.kill(r.between(0, 50*time.Millisecond))
	r.say("killed peer %d with SIGKILL", p.index)
	sleep(r.ctx, down)
	p.start()
	r.say("restarted peer %d: it has all that it acknowledged", p.index)
}

// catchUp waits until every running peer holds all that has been acknowledged
// so far, and reports how long that took. The load goes on meanwhile.
func (r *run) catchUp(after string) {
	began, want := time.Now(), r.ledger.Acknowledged()
	for _, p := range r.running() {
		r.await(func() error {
			if r.ledger.Lacks(p.index, want) != nil {
				p.life.observe(false)
			}
			return r.ledger.Lacks(p.index, want)
		})
	}
	if took := time.Since(began); r.ok() {
		r.edit(func(rep *report.Report) { rep.AddWait(after, took) })
		r.say("converged %v after %s", took.Round(time.Millisecond), after)
	}
}

func (r *run) between(least, most time.Duration) time.Duration {
	return least + time.Duration(r.random.Int64N(int64(most-least)+1))
}

func (r *run) anyOf(peers []*peer) *peer { return peers[r.random.IntN(len(peers))] }

// farHalf numbers the later half of the peers.
func (r *run) farHalf() (far []int) {
	for i := (r.Peers + 1) / 2; i < r.Peers; i++ {
		far = append(far, i)
	}
	return far
}

// awaitPruning waits until each running peer has dropped every command that it
// holds now, and so has no way to pass them on but a state transfer.
func (r *run) awaitPruning() {
	count := func(p *peer) (pruned, kept float64) {
		metrics, err := p.life.metrics()
		p.life.must("reading its metrics", err)
		return metrics["plait_commands_pruned_total"], metrics["plait_history_commands"]
	}
	each(r.running(), func(p *peer) {
		pruned, kept := count(p)
		r.await(func() error {
			if now, _ := count(p); now <= pruned+kept {
				return fmt.Errorf("peer %d has pruned %.0f of %.0f commands: lower --history or raise --rate", p.index, now-pruned, kept)
			}
			return nil
		})
	})
}
