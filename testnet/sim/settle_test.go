package sim

import (
	"context"
	"fmt"
	"slices"
	"testing/synctest"
	"time"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/node"
)

// deadline is how long a healed network has to converge: to notice the links
// that died, dial again, and sync.
const deadline = 30 * time.Second

// await lets time pass until obstacle has nothing to report.
func (w *world) await(obstacle func() string) {
	began := time.Now()
	for {
		synctest.Wait()
		w.require(nil)
		why := obstacle()
		if why == "" {
			return
		}
		if time.Since(began) > deadline {
			for _, p := range w.running() {
				s := p.run.Status()
				w.notef("%s is %.52s, with %v\n\theads %v\n\tpeers %+v\n\tproblems %v", p, s.Peer, p.holding(), s.Heads, s.Peers, s.Problems)
			}
			w.require(fmt.Errorf("no convergence: after %v, %s", deadline, why))
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// agree waits until some peers hold the same, and checks what they read.
func agree(group ...int) step {
	return step{"wait until " + names(group) + " agree", func(w *world) {
		w.await(func() string {
			for _, who := range group {
				if why := w.peers[who].differs(w.peers[group[0]]); why != "" {
					return why
				}
			}
			return ""
		})
		for _, who := range group {
			w.peers[who].inspect()
		}
	}}
}

func (p *peer) differs(other *peer) string {
	ours, theirs := p.run.Store().Head(), other.run.Store().Head()
	switch {
	case p.run.Joining():
		return p.String() + " has not been admitted"
	case ours.Frontier.HeadsHash() != theirs.Frontier.HeadsHash():
		return fmt.Sprintf("%s and %s have different heads", p, other)
	case ours.Digest != theirs.Digest:
		return fmt.Sprintf("%s and %s have different digests", p, other)
	}
	return ""
}

// isMember reports whether p must converge. A revocation also puts out those whom
// its target admitted unknown to the founder, so for them the founder's word decides.
func (p *peer) isMember() bool {
	if !p.doubtful || p.revoked {
		return !p.revoked
	}
	m, known := p.w.peers[0].listed(p)
	return known && !m.Revoked
}

// mayBeLost returns what might have no member left to pass it on.
func (w *world) mayBeLost() txnSet {
	lost := w.forfeit
	for _, p := range w.peers {
		if !p.isMember() {
			lost = lost.plus(p.holding())
		}
	}
	return lost
}

// stranded reports whether p is a reader that has folded commands which every
// writer has since lost. Nobody takes rows from a reader, so it stays ahead.
func (p *peer) stranded() bool {
	founder := p.w.peers[0]
	extra, theirs := p.holding().minus(founder.holding()), founder.run.Store().Head().Frontier
	bases := slices.Collect(p.run.Store().Head().Frontier.Bases())
	return p.role == node.Reader && !extra.empty() && extra.minus(p.w.mayBeLost()).empty() && founder.holding().minus(p.holding()).empty() &&
		slices.ContainsFunc(bases, func(a dag.Address) bool { return !theirs.Covers(a) })
}

func (w *world) unsettled() string {
	founder := w.peers[0]
	for _, p := range w.peers {
		if p.revoked {
			// A restore may have made the founder forget.
			revoke(p.index).run(w)
		}
	}
	for _, p := range w.peers {
		if !p.isMember() {
			continue
		}
		if why := p.differs(founder); why != "" && !p.stranded() {
			return why
		}
		for _, other := range w.peers {
			m, known := p.listed(other)
			if other.revoked && (m.Connected || known && !m.Revoked) {
				return fmt.Sprintf("%s has not shut out %s", p, other)
			} else if !known && other.isMember() {
				return fmt.Sprintf("%s does not know of %s", p, other)
			}
		}
	}
	return ""
}

// settle ends every fault. All members must then come to hold every write that
// was acknowledged, without ever having needed a repair.
var settle = step{"end all faults, and converge", func(w *world) {
	w.do(heal, weather(calmDelay, 0, 0))
	for _, p := range w.peers {
		if p.run == nil {
			w.do(start(p.index, p.config))
		}
	}
	began := time.Now()
	w.await(w.unsettled)
	w.slowest = max(w.slowest, time.Since(began))
	owed := w.acked.minus(w.mayBeLost())
	for _, p := range w.peers {
		p.inspect()
		if lost := owed.minus(p.holding()); p.isMember() && !lost.empty() {
			w.failf("lost write: transactions %v were acknowledged, and never reached %s", lost, p)
		}
		if p.isMember() && p.stranded() {
			w.count("stranded readers", 1)
		}
	}
}}

var verify = step{"verify every directory", func(w *world) {
	for _, p := range w.peers {
		report, err := p.run.Verify(context.Background(), nil)
		if w.require(err); len(report.Problems) > 0 {
			w.failf("damage: %v (on %s)", report.Problems, p)
		}
	}
}}
