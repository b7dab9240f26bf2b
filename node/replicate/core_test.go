package replicate

import (
	"crypto/ed25519"
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

// rig is one core whose every event is chosen by the test.
type rig struct {
	*core
	t     *testing.T
	store *crdtstore.Store
}

func newRig(t *testing.T) *rig {
	store := must(crdtstore.Open("", crdtstore.Options{InMemory: true}))
	t.Cleanup(func() { _ = store.Close() })
	b := &rig{t: t, store: store}
	b.core = newCore(world{
		self: "self", random: rand.New(rand.NewPCG(1, 1)),
		holds:    (&Replicator{cfg: Config{Store: store}}).holds,
		mayWrite: func(id peer.ID) bool { return id != "reader" },
		roster:   func() [32]byte { return [32]byte{} },
		wall:     func() time.Time { return b.now },
	}, store.Head(), time.Unix(1e9, 0))
	store.Subscribe(b.committed)
	return b
}

// neighbour adds a link on which both sides have said that they are empty.
func (b *rig) neighbour(id peer.ID) *link {
	l := b.add(id)
	first := b.frame(l)
	state := *first.State
	copy(state.Replica[:], id)
	b.received(l, &protocol.Push{State: &state, Verdict: &protocol.Verdict{Seen: 1, Held: 1}})
	return l
}

func (b *rig) pass(d time.Duration) {
	for end := b.now.Add(d); b.now.Before(end); b.tick() {
		b.now = b.now.Add(tickTime)
	}
}

// apply applies l's batch, and returns it.
func (b *rig) apply(l *link) []*dag.Command {
	batch := l.inbox.batch
	if batch != nil {
		_, err := b.store.Apply(b.t.Context(), must(b.store.Verify(batch)), string(l.peer))
		b.applied(l, err)
	}
	return batch
}

// sent returns the next frame for l, which may be empty.
func (b *rig) sent(l *link) *protocol.Push {
	if p := b.frame(l); p != nil {
		return p
	}
	return new(protocol.Push)
}

func (b *rig) count(kind effectKind) (n int) {
	for _, e := range b.effects {
		if e.kind == kind {
			n++
		}
	}
	return n
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func newSigner() *dag.Signer {
	_, key, _ := ed25519.GenerateKey(nil)
	return dag.NewSigner(dag.StoreID{}, key)
}

// chain returns a new replica's first commands, on top of parent if there is one.
func chain(length int, parent ...dag.Address) (cmds []*dag.Command) {
	signer, prev := newSigner(), dag.Address{}
	for range length {
		cmd := must(signer.Sign(parent, prev, 1, nil))
		cmds, prev = append(cmds, cmd), cmd.Address()
		parent = []dag.Address{prev}
	}
	return cmds
}

func offer(cmd *dag.Command) *protocol.Push {
	return &protocol.Push{Offers: []protocol.Offer{{Replica: cmd.Address().Replica, MaxCut: cmd.Address().MaxCut}}}
}

func TestOnlyTheFirstToOfferIsAskedUntilItFails(t *testing.T) {
	b := newRig(t)
	first, second := b.neighbour("first"), b.neighbour("second")
	cmds := chain(2)
	r := cmds[0].Address().Replica

	b.received(first, offer(cmds[0]))
	b.received(second, offer(cmds[0]))
	expect(t, "asked of the first", b.sent(first).Wants, []protocol.Want{{Kind: protocol.WantAll, Replica: r}})
	expect(t, "asked of the second", b.sent(second).Wants, nil)
	b.received(first, &protocol.Push{Commands: cmds[:1]})
	b.apply(first)

	b.received(second, offer(cmds[1]))
	b.pass(feedPatience - tickTime)
	expect(t, "asked too early", b.sent(second).Wants, nil)
	b.pass(tickTime)
	expect(t, "asked of the second", b.sent(second).Wants, []protocol.Want{{Kind: protocol.WantAll, Replica: r, After: 1}})
	expect(t, "told to the first", b.sent(first).Wants, []protocol.Want{{Kind: protocol.WantNone, Replica: r, After: 1}})
}

func TestCommandsWaitForParentsThatComeAnotherWay(t *testing.T) {
	b := newRig(t)
	x, y := b.neighbour("x"), b.neighbour("y")
	parents := chain(2)
	children, unrelated := chain(2, parents[1].Address()), chain(1)

	b.received(x, &protocol.Push{Commands: slices.Concat(children, unrelated)})
	expect(t, "first from x", b.apply(x), unrelated)
	b.received(y, &protocol.Push{Commands: parents[1:]})
	expect(t, "first from y", b.apply(y), nil)
	b.received(y, &protocol.Push{Commands: parents[:1]})
	expect(t, "then from y", b.apply(y), parents)
	expect(t, "then from x", b.apply(x), children)
	expect(t, "bytes left", x.inbox.bytes+y.inbox.bytes, 0)
	b.pass(orphanPatience + tickTime)
	expect(t, "syncs", b.count(doJob), 0)
}

func TestAWantThatCrossesAPushSendsNothingTwice(t *testing.T) {
	b := newRig(t)
	source, l := b.neighbour("source"), b.neighbour("l")
	cmds := chain(3)
	want := &protocol.Push{Wants: []protocol.Want{{Kind: protocol.WantAll, Replica: cmds[0].Address().Replica}}}

	b.received(source, &protocol.Push{Commands: cmds[:2]})
	b.apply(source)
	expect(t, "offered", b.sent(l), offer(cmds[1]))
	b.received(l, want)
	b.received(source, &protocol.Push{Commands: cmds[2:]})
	b.apply(source)
	b.received(l, want)
	expect(t, "pushed", b.sent(l).Commands, cmds)
	expect(t, "pushed back", b.sent(source).Commands, nil)
}

func TestAWantForWhatIsNoLongerInMemoryCallsForASync(t *testing.T) {
	b := newRig(t)
	source, l := b.neighbour("source"), b.neighbour("l")
	cmds := chain(2)
	b.received(source, &protocol.Push{Commands: cmds[:1]})
	b.apply(source)
	b.pass(recentTime + tickTime)
	b.received(source, &protocol.Push{Commands: cmds[1:]})
	b.apply(source)
	b.sent(l)

	b.received(l, &protocol.Push{Wants: []protocol.Want{{Kind: protocol.WantAll, Replica: cmds[0].Address().Replica}}})
	if p := b.sent(l); len(p.Commands) > 0 || p.Mark == nil || !p.Mark.Gap {
		t.Errorf("sent %+v", p)
	}
}

func TestWritesShareAFrameWhileTheStreamIsBusy(t *testing.T) {
	b := newRig(t)
	l := b.neighbour("l")
	b.effects = nil
	for range 10 {
		put(b.store, "key", 100)
	}
	expect(t, "wake-ups", b.count(doSend), 1)
	expect(t, "commands", len(b.sent(l).Commands), 10)
}

func TestANeighbourCannotGrowALinkWithoutBound(t *testing.T) {
	b := newRig(t)
	l := b.neighbour("l")
	flood := func(from, to int) {
		for i := from; i < to; i++ {
			var r dag.Replica
			binary.BigEndian.PutUint32(r[:], uint32(i))
			b.received(l, &protocol.Push{Offers: []protocol.Offer{{Replica: r, MaxCut: 1}}, Polls: []protocol.Poll{{ID: uint64(i)}}})
		}
	}
	for i := range 20 {
		flood(i*1000, (i+1)*1000)
		b.sent(l)
	}
	if len(l.lanes) > limit.LiveReplicas || len(b.feeds) > limit.LiveReplicas+1 || len(b.polls) > limit.Polls || l.gone {
		t.Errorf("%d lanes, %d feeds and %d polls; dropped: %v", len(l.lanes), len(b.feeds), len(b.polls), l.gone)
	}
	flood(0, limit.PushNotes) // And now it does not read the answers.
	expect(t, "drops", b.count(doDrop), 1)
	expect(t, "feeds", len(b.feeds), 0)
}

func TestOnlyAWritersAckOfTheSameHistoryCounts(t *testing.T) {
	b := newRig(t)
	reader, writer := b.neighbour("reader"), b.neighbour("writer")
	earlier, command, later := put(b.store, "a", 1), put(b.store, "b", 1), put(b.store, "c", 1)
	w := &waiter{command: command, need: 1}
	b.await(w)

	otherBranch := later
	otherBranch.ID[0]++
	b.received(reader, &protocol.Push{Acks: []dag.Address{later}})
	b.received(writer, &protocol.Push{Acks: []dag.Address{earlier, otherBranch}})
	b.pass(tickTime)
	expect(t, "holders", w.holders, nil)
	b.received(writer, &protocol.Push{Acks: []dag.Address{later}})
	expect(t, "confirmations", b.count(doConfirm), 1)
}

func TestModesHaveNames(t *testing.T) {
	for _, mode := range []Mode{Auto, Sample, RIBLT} {
		var back Mode
		expect(t, "error", back.UnmarshalText(must(mode.MarshalText())), nil)
		expect(t, "mode", back, mode)
	}
	if err := new(Mode).UnmarshalText([]byte("fast")); err == nil {
		t.Error("an unknown mode was accepted")
	}
}
