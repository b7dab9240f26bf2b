package sim

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/node/nodetest"
)

// world is the peers of one schedule, and the network between them.
type world struct {
	checker
	t     *testing.T
	name  string // How to run it again.
	dir   string
	rng   *rand.Rand
	net   *nodetest.Network
	began time.Time
	peers []*peer // The founder first.

	ancestry ancestry

	// forfeit is what a restore took from a peer, which may have been its only holder.
	forfeit txnSet
	// cursorsMayLapse is set once a peer has been restored, or has had a short history.
	cursorsMayLapse bool
	// unchecked turns off the checks at each commit, for writes that bypass the model.
	unchecked bool
	// mayRepair is set by a test that makes states differ. Otherwise a repair would hide a bug.
	mayRepair bool
	// slowest is the longest that converging has taken.
	slowest time.Duration

	noting  sync.Mutex // Guards what follows, and each peer's held.
	links   links
	story   []string
	failure string
	acked   txnSet
	seen    coverage
}

// links is the state of the network.
type links struct {
	delay, jitter time.Duration
	loss          float64
	cut           map[[2]int]bool // From one peer to another.
	dead          map[int]bool    // Peers that have crashed, and are yet to be cleared away.
}

const calmDelay = 5 * time.Millisecond

// coverage counts what happened, to show that the schedules reach what they are meant to.
type coverage map[string]int64

func (c coverage) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, fmt.Sprint(c[name], " ", name))
	}
	return strings.Join(parts, ", ")
}

// simulate runs a test in a new world, and prints all that was done if it fails.
func simulate(t *testing.T, name string, seed uint64, test func(*world)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := &world{
			order: order{}, t: t, name: name, dir: dir, began: time.Now(),
			rng: rand.New(rand.NewPCG(seed, 1)), net: nodetest.NewNetwork(calmDelay),
			links: links{delay: calmDelay, cut: map[[2]int]bool{}, dead: map[int]bool{}}, seen: coverage{},
			ancestry: ancestry{reach: map[dag.Address]map[dag.Replica]uint64{}},
		}
		fate := rand.New(rand.NewPCG(seed, 2))
		w.net.SetRoute(func(from, to int) time.Duration { return w.route(fate, peerAt(from), peerAt(to)) })
		defer w.close()
		test(w)
	})
}

func (w *world) route(fate *rand.Rand, from, to int) time.Duration {
	w.noting.Lock()
	defer w.noting.Unlock()
	l := &w.links
	if l.dead[from] || l.dead[to] || l.cut[[2]int{from, to}] || fate.Float64() < l.loss {
		return nodetest.Lost
	}
	return l.delay + time.Duration(fate.Int64N(int64(l.jitter)+1))
}

// locked runs change with the notes to itself.
func (w *world) locked(change func()) {
	w.noting.Lock()
	defer w.noting.Unlock()
	change()
}

func (w *world) count(what string, n int64) { w.locked(func() { w.seen[what] += n }) }

func (w *world) notef(format string, args ...any) {
	line := fmt.Sprintf("%8.3f  ", time.Since(w.began).Seconds()) + fmt.Sprintf(format, args...)
	w.locked(func() { w.story = append(w.story, line) })
}

// failf may be called from any goroutine. The test stops at its next step.
func (w *world) failf(format string, args ...any) {
	failure := fmt.Sprintf(format, args...)
	w.notef("FAILED: %s", failure)
	w.locked(func() { w.failure = cmp.Or(w.failure, failure) })
}

// require stops the test at an error, or if any check has failed.
func (w *world) require(err error) {
	if err != nil {
		w.failf("%v", err)
	}
	var failed bool
	if w.locked(func() { failed = w.failure != "" }); failed {
		w.t.FailNow()
	}
}

// do runs steps, each until every peer is idle.
func (w *world) do(steps ...step) {
	for _, s := range steps {
		w.notef("%s", s.text)
		s.run(w)
		synctest.Wait()
		w.require(nil)
	}
}

func (w *world) running() []*peer {
	return slices.DeleteFunc(slices.Clone(w.peers), func(p *peer) bool { return p.run == nil })
}

func (w *world) close() {
	for _, p := range w.running() {
		p.stop()
	}
	time.Sleep(time.Minute) // QUIC lingers after a close.
	w.net.Close()
	if w.failure != "" {
		w.t.Errorf("%s\n%s:\n%s", w.failure, w.name, strings.Join(w.story, "\n"))
	} else if *story {
		w.t.Log("\n" + strings.Join(w.story, "\n"))
	}
}
