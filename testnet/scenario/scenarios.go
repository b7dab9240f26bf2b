package scenario

import (
	"fmt"
	"time"

	"github.com/plaitdb/plait/testnet/link"
	"github.com/plaitdb/plait/testnet/proxy"
	"github.com/plaitdb/plait/testnet/report"
)

// Scenario is a story of faults. Every running peer writes throughout.
type Scenario struct {
	Name    string
	Summary string

	script   func(*run) // Begins with peer 0 up, and must leave every peer up and every cut healed.
	duration time.Duration
	shortest time.Duration
	history  string
	rate     float64 // Zero for the usual one.
	bounded  bool    // The data stays one size.
}

// All lists the scenarios, the default first.
var All = []Scenario{
	{
		Name: "partition", Summary: "cut the network in two and heal it, then kill and restart a peer",
		script: partition, duration: 20 * time.Second,
	},
	{
		Name: "churn", Summary: "peers stop, crash, lose their links and return, again and again",
		script: func(r *run) { r.assemble(r.Peers); churn(r, r.peers) }, duration: time.Minute,
	},
	{
		Name: "crash-loop", Summary: "SIGKILL peers in mid-write, --kills times, and some while they start",
		script: crashLoop,
	},
	{
		Name: "slow-links", Summary: "every link gets its own delay and loss, and a peer must catch up over them",
		script: slowLinks, duration: 20 * time.Second,
	},
	{
		Name: "late-joiner", Summary: "a peer joins a busy store that has a past",
		script: lateJoiner, duration: 20 * time.Second,
	},
	{
		Name: "long-absence", Summary: "a peer writes offline, and returns after the others have pruned their history",
		script: longAbsence, duration: 20 * time.Second, history: "64KiB",
	},
	{
		Name: "soak", Summary: "long churn; fails if memory, goroutines, file descriptors or disk keep growing",
		script: soak, duration: 20 * time.Minute, shortest: time.Minute, history: "1MiB", bounded: true,
		rate: 500, // Enough for Badger to fill and compact its tables within each third of the run.
	},
}

// Find returns the scenario with the given name.
func Find(name string) (Scenario, error) {
	var names []string
	for _, s := range All {
		if s.Name == name {
			return s, nil
		}
		names = append(names, s.Name)
	}
	return Scenario{}, fmt.Errorf("there is no scenario %q: choose one of %v", name, names)
}

// At the default duration the cut outlasts the peers' patience with a silent
// link, so they must dial and sync again rather than just retransmit.
func partition(r *run) {
	r.assemble(r.Peers)
	r.pass(0.1)
	heal := r.cut(r.farHalf()...)
	r.pass(0.6)
	heal()
	r.catchUp("the heal")
	r.pass(0.1)
	r.crash(r.anyOf(r.peers), r.Duration/10)
	r.catchUp("the restart")
	r.pass(0.1)
}

// churn disturbs a random peer, and often the next before the network has
// recovered. Only the mortal ones are restarted.
func churn(r *run, mortal []*peer) {
	longest := min(r.Duration/4, 12*time.Second)
	for end := r.now() + r.Duration; r.ok() && r.now() < end; {
		length := r.between(0, longest)
		switch p := r.anyOf(mortal); r.random.IntN(4) {
		case 0:
			r.crash(p, length)
		case 1:
			p.stop()
			r.say("stopped peer %d", p.index)
			sleep(r.ctx, length)
			p.start()
			r.say("restarted peer %d", p.index)
		case 2:
			heal := r.cut(r.random.Perm(r.Peers)[:1+r.random.IntN(r.Peers/2)]...)
			sleep(r.ctx, length)
			heal()
		case 3:
			heal := r.mute(r.anyOf(r.peers).index)
			sleep(r.ctx, length)
			heal()
		}
		if r.random.IntN(2) == 0 {
			r.catchUp("a fault")
		}
		sleep(r.ctx, r.between(0, longest/4))
	}
}

// crashLoop kills any number of peers at once, all of them included.
func crashLoop(r *run) {
	r.assemble(r.Peers)
	type fate struct{ writing, starting time.Duration }
	for kills := 0; r.ok() && kills < r.Kills; {
		var victims []*peer
		fates := map[*peer]fate{}
		for _, i := range r.random.Perm(r.Peers)[:min(1+r.random.IntN(r.Peers), r.Kills-kills)] {
			victims = append(victims, r.peers[i])
			// One start in four is cut short too.
			fates[r.peers[i]] = fate{r.between(0, 300*time.Millisecond), r.between(-450*time.Millisecond, 150*time.Millisecond)}
		}
		each(victims, func(p *peer) {
			p.kill(fates[p].writing)
			if fates[p].starting > 0 {
				p.abortStart(fates[p].starting)
			}
			p.start()
		})
		kills += len(victims)
		r.say("killed and restarted %d at once: %d of %d", len(victims), kills, r.Kills)
		if r.random.IntN(4) == 0 {
			r.catchUp("a restart")
		}
	}
}

func slowLinks(r *run) {
	r.assemble(r.Peers)
	r.pass(0.1)
	states := make([]link.State, r.Peers*r.Peers)
	for i := range states {
		delay := r.between(20*time.Millisecond, 200*time.Millisecond)
		states[i] = link.State{Delay: delay, Jitter: delay / 10, Loss: r.Loss + 0.03*r.random.Float64()}
	}
	r.base = func(from, to int) link.State { return states[from*r.Peers+to] }
	r.shape(nil)
	r.fault(report.Slow)
	switch {
	case r.Netns:
		r.say("each link now loses up to 3%% more of its packets; namespaces add no delay")
	case r.Transport == proxy.TCP:
		r.say("each link now takes 20 to 220 ms one way")
	default:
		r.say("each link now takes 20 to 220 ms one way, and loses up to 3%% more of its packets")
	}
	r.pass(0.4)
	r.crash(r.anyOf(r.peers), r.Duration/5)
	r.catchUp("the restart")
	r.pass(0.3)
}

func lateJoiner(r *run) {
	late := r.peers[r.Peers-1]
	r.assemble(late.index)
	r.pass(0.7)
	late.start()
	r.say("peer %d has joined", late.index)
	r.catchUp("the join")
	r.pass(0.3)
}

// The absent peer's offline writes stand on parents that nobody else still has.
func longAbsence(r *run) {
	r.assemble(r.Peers)
	r.pass(0.1)
	away := r.peers[r.Peers-1]
	heal := r.cut(away.index)
	r.pass(0.2)
	r.await(r.ledger.WroteApart)
	away.stop()
	r.say("stopped peer %d, with writes that no other has", away.index)
	r.awaitPruning()
	r.say("the others have pruned commands that it lacks")
	r.pass(0.4)
	heal()
	away.start()
	r.catchUp("the return")
	r.await(func() error {
		if away.life.readStatus().Sync.StateTransfers == 0 {
			return fmt.Errorf("peer %d caught up with no state transfer, so pruning went untested", away.index)
		}
		return nil
	})
	r.pass(0.3)
}

// A restart would hide a leak, so the first half of the peers never has one.
func soak(r *run) {
	r.assemble(r.Peers)
	half := r.farHalf()[0]
	churn(r, r.peers[half:])
	r.checkGrowth(r.peers[:half])
}
