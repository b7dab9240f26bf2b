package sample

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
)

var root dag.Address

var profiles = []struct {
	name string
	Profile
}{{"standard", Standard}, {"low memory", LowMemory}}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// peer is a store with its cache for one other peer.
type peer struct {
	*dagtest.Store
	cache   *Cache
	replica dag.Replica
}

func newPeer(cmds ...*dag.Command) *peer {
	return &peer{Store: dagtest.NewStore(cmds...), cache: new(Cache)}
}

// restore restarts p from a backup.
func (p *peer) restore(cmds []*dag.Command) {
	p.Store, p.cache = dagtest.NewStore(cmds...), new(Cache)
	p.replica[0]++
}

func (p *peer) holdsAll(other *peer) bool {
	for _, h := range other.Heads() {
		if !must(p.Graph().Has(h)) {
			return false
		}
	}
	return true
}

// link runs conversations and counts what they cost.
type link struct {
	profile Profile
	rng     *rand.Rand
	// loseOneIn drops that share of the replies, which ends their conversations.
	loseOneIn int
	// late leaves each full reply uncommitted until the next has arrived.
	late bool

	rounds, wasted int
}

func (l *link) String() string { return fmt.Sprintf("%d / %d", l.rounds, l.wasted) }

var errStuck = errors.New("the pull makes no progress")

// round counts a round trip, and reports whether its reply is lost.
func (l *link) round() (lost bool, err error) {
	if l.rounds++; l.rounds > 20_000 {
		return false, errStuck
	}
	return l.loseOneIn > 0 && l.rng.IntN(l.loseOneIn) == 0, nil
}

// pull holds conversations until one ends.
func (l *link) pull(to, from *peer) error {
	for {
		if done, err := l.converse(to, from); done || err != nil {
			return err
		}
	}
}

func (l *link) converse(to, from *peer) (done bool, err error) {
	to.cache.Bind(from.replica)
	from.cache.Bind(to.replica)
	requester := NewRequester(l.profile, to.cache, l.rng)
	responder := NewResponder(l.profile, from.cache, from.Graph(), l.rng)
	var waiting []*dag.Command
	for !done && err == nil {
		cmds, reply := answer(responder, must(requester.Request(to.Graph())))
		if lost, err := l.round(); lost || err != nil {
			return false, err
		}
		if err := requester.Receive(cmds); err != nil {
			return false, err
		}
		committing := append(waiting, cmds...)
		if waiting = nil; l.late && reply.Full {
			committing, waiting = committing[:len(committing)-len(cmds)], cmds
		}
		held, missing := to.Add(committing...)
		if l.wasted += held; missing != nil {
			waiting, err = nil, requester.MissingParent()
		} else {
			done, err = requester.Conclude(to.Graph(), reply)
		}
	}
	return done, err
}

func answer(r *Responder, req Request) (cmds []*dag.Command, _ Reply) {
	if err := r.Accept(req); err != nil {
		panic(err)
	}
	for {
		more := must(r.Next(1000, 1<<20))
		if len(more) == 0 {
			return cmds, must(r.Reply())
		}
		cmds = append(cmds, more...)
	}
}
