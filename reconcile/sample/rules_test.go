package sample

import (
	"slices"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
	"github.com/plaitdb/plait/internal/limit"
)

func count(sample, among []dag.Address) (n int) {
	for _, a := range sample {
		if slices.Contains(among, a) {
			n++
		}
	}
	return n
}

func TestHeadsGetHalfTheSlotsInOrder(t *testing.T) {
	for _, c := range []struct{ have, want [3]int }{ // Session, cache and graph heads.
		{[3]int{2, 3, 4}, [3]int{2, 3, 4}},
		{[3]int{2, 3, 30}, [3]int{2, 3, 5}},
		{[3]int{2, 30, 4}, [3]int{2, 8, 0}},
		{[3]int{30, 3, 4}, [3]int{10, 0, 0}},
	} {
		var h dagtest.History
		var heads [3][]dag.Address
		trunk := h.Run(0, root, 500)
		for kind, n := range c.have {
			for range n {
				heads[kind] = append(heads[kind], h.Write(len(h.Commands), []dag.Address{root, root, trunk}[kind]))
			}
		}
		p, rng := newPeer(h.Below(slices.Concat(heads[1], heads[2])...)...), seeded(1)
		p.cache.replace(heads[1], 100, rng)
		r := NewRequester(LowMemory, p.cache, rng)
		r.graph = p.Graph()
		ok(t, r.Receive(h.Below(heads[0]...)))
		req := must(r.Request(p.Graph()))

		rest := req.Sample
		for kind, n := range c.want {
			if count(rest[:n], heads[kind]) != n {
				t.Errorf("%v: want %v in order, got %v", c.have, c.want, req.Sample)
			}
			rest = rest[n:]
		}
		if req.SessionHeads != c.want[0] || req.AllHeads != (c.have == c.want) || len(req.Sample) < LowMemory.Addresses-1 {
			t.Errorf("%v: request is %+v", c.have, req)
		}
	}
}

func TestRandomCommandsAreEvenlySpacedAboveTheFloor(t *testing.T) {
	var h dagtest.History
	top := h.Run(1, root, 12_000)
	p := newPeer(h.Commands...)
	for _, c := range []struct{ floor, gap uint64 }{{1, 123}, {2200, 100}, {11_000, 100}} {
		offsets := map[uint64]bool{}
		for seed := range uint64(20) {
			p.cache.replace([]dag.Address{h.Commands[c.floor-1].Address()}, 1, nil)
			random := must(NewRequester(Standard, p.cache, seeded(seed)).Request(p.Graph())).Sample[2:]
			offset, last := top.MaxCut-random[0].MaxCut, random[len(random)-1].MaxCut
			if offsets[offset] = true; offset < c.gap/2 || offset > c.gap || last <= c.floor || last > c.floor+c.gap {
				t.Fatalf("floor %d: commands run from %d below the head to %d", c.floor, offset, last)
			}
			for i, a := range random[1:] {
				if gap := random[i].MaxCut - a.MaxCut; gap != c.gap {
					t.Fatalf("floor %d: gap is %d, want %d", c.floor, gap, c.gap)
				}
			}
		}
		if len(offsets) < 10 {
			t.Errorf("only %d offsets in 20 samples", len(offsets))
		}
	}
	p.cache.replace([]dag.Address{h.Commands[11_997].Address()}, 1, nil)
	if req := must(NewRequester(Standard, p.cache, seeded(1)).Request(p.Graph())); len(req.Sample) != 2 {
		t.Errorf("a peer two commands behind is sent %v", req.Sample)
	}
}

func TestResponderCachesOnlyCommittedSamples(t *testing.T) {
	var h dagtest.History
	committed := h.Run(1, root, 10)
	session := h.Run(1, committed, 10)
	h.Run(1, session, 300)
	p := newPeer(h.Commands...)
	ask := func(req Request) ([]*dag.Command, Reply) {
		req.MaxCommands = 100
		return answer(NewResponder(Standard, p.cache, p.Graph(), seeded(1)), req)
	}
	cmds, reply := ask(Request{Sample: []dag.Address{session, committed}, SessionHeads: 1})
	if cmds[0].Prev != session || !slices.Equal(p.cache.Heads(), []dag.Address{committed}) {
		t.Errorf("sent from %s and cached %v", cmds[0].Address(), p.cache.Heads())
	}
	sent := func(a dag.Address) bool { return a.MaxCut <= 120 }
	if !reply.Full || len(reply.Sample) < 2 || reply.Sample[0] != p.Heads()[0] || slices.ContainsFunc(reply.Sample, sent) {
		t.Errorf("reply is %+v", reply)
	}
	if cmds, _ := ask(Request{}); cmds[0].Prev != committed {
		t.Errorf("the cache did not cover %s", cmds[0].Address())
	}
	if cmds, _ := ask(Request{Reset: true}); !cmds[0].Prev.IsRoot() || len(p.cache.Heads()) > 0 {
		t.Errorf("after a reset, sent from %s", cmds[0].Address())
	}
	if _, reply := ask(Request{Sample: p.Heads()}); reply.Full || len(reply.Sample) > 0 || !slices.Equal(reply.Heads, p.Heads()) {
		t.Errorf("last reply is %+v", reply)
	}
}

func TestFullCacheEvictsAtRandom(t *testing.T) {
	var h dagtest.History
	for i := range 11 {
		h.Write(i)
	}
	p, evicted := newPeer(h.Commands...), map[dag.Address]bool{}
	for seed := range uint64(100) {
		cache := new(Cache)
		for _, head := range p.Heads() {
			ok(t, cache.learn(p.Graph(), []dag.Address{head}, 10, seeded(seed)))
		}
		gone := slices.DeleteFunc(slices.Clone(p.Heads()), func(a dag.Address) bool { return slices.Contains(cache.Heads(), a) })
		if len(gone) != 1 {
			t.Fatalf("evicted %v", gone)
		}
		evicted[gone[0]] = true
	}
	if len(evicted) < 10 {
		t.Errorf("only %d heads were ever evicted", len(evicted))
	}
}

func TestResetIsSentUntilAnswered(t *testing.T) {
	g, cache := newPeer().Graph(), new(Cache)
	open := func(why string, want bool) *Requester {
		t.Helper()
		r := NewRequester(Standard, cache, seeded(1))
		if must(r.Request(g)).Reset != want {
			t.Fatalf("%s: reset should be %t", why, want)
		}
		return r
	}
	open("new cache", true)
	must(open("lost reply", true).Conclude(g, Reply{}))
	ok(t, open("empty cache", false).MissingParent())
	must(open("missing parent", true).Conclude(g, Reply{}))
	cache.Bind(dag.Replica{})
	open("same replica", false)
	cache.Bind(dag.Replica{1})
	wantError(t, open("new replica", true).MissingParent(), dag.ErrPruned)
}

func TestWrongBeliefIsResetWithinTheConversation(t *testing.T) {
	var h dagtest.History
	believed := h.Run(1, root, 50)
	h.Run(1, believed, 50)
	for _, belief := range []dag.Address{believed, h.Commands[99].Address()} { // A missing parent, then head.
		to, from := newPeer(h.Below(h.WriteAfter(2, root))...), newPeer(h.Commands[:100]...)
		to.cache.setTrusted(true)
		from.cache.replace([]dag.Address{belief}, 1, nil)
		l := &link{profile: Standard, rng: seeded(1)}
		if !must(l.converse(to, from)) || !to.holdsAll(from) || l.rounds != 2 {
			t.Errorf("believing %s took %d rounds", belief, l.rounds)
		}
	}
}

// With more shared heads than slots, a responder that started afresh each
// round could send nothing but duplicates for ever.
func TestNoCommandIsSentTwice(t *testing.T) {
	var h dagtest.History
	_, tops := branches(300, 1)(t, &h)
	p, sent := newPeer(h.Below(tops...)...), map[dag.Address]bool{}
	r := NewResponder(Standard, p.cache, p.Graph(), seeded(1))
	for reply := (Reply{Full: true}); reply.Full; {
		var cmds []*dag.Command
		cmds, reply = answer(r, Request{MaxCommands: 100})
		for _, c := range cmds {
			if sent[c.Address()] {
				t.Fatalf("%s was sent twice", c.Address())
			}
			sent[c.Address()] = true
		}
	}
	if len(sent) != len(h.Commands) {
		t.Errorf("sent %d of %d", len(sent), len(h.Commands))
	}
}

// A cache that outlived the responder's data would keep every sample above
// what the responder still holds.
func TestRestartedPeerIsSampledAfresh(t *testing.T) {
	var h dagtest.History
	top := h.Run(1, root, 1000)
	p := newPeer(h.Commands...)
	p.cache.replace([]dag.Address{top}, 1, nil)
	size := func() int { return len(must(NewRequester(Standard, p.cache, seeded(1)).Request(p.Graph())).Sample) }
	before := size()
	p.cache.Bind(dag.Replica{1})
	if after := size(); before != 1 || after < 10 {
		t.Errorf("samples of %d and then %d addresses", before, after)
	}
}

func TestMalformedMessages(t *testing.T) {
	var h dagtest.History
	h.Write(1)
	p, huge := newPeer(), make([]dag.Address, limit.SampleAddresses+1)
	responder := NewResponder(Standard, p.cache, p.Graph(), seeded(1))
	ok(t, responder.Accept(Request{MaxCommands: 1, Reset: true}))
	for _, req := range []Request{
		{}, {MaxCommands: 1, SessionHeads: 1}, {MaxCommands: 1, SessionHeads: -1},
		{MaxCommands: 1, Sample: huge}, {MaxCommands: 1, Reset: true},
	} {
		wantError(t, responder.Accept(req), ErrMalformed)
	}
	for received, reply := range []Reply{{Full: true}, {Full: true, Sample: huge}} {
		requester := NewRequester(Standard, p.cache, seeded(1))
		must(requester.Request(p.Graph()))
		ok(t, requester.Receive(h.Commands[:received]))
		_, err := requester.Conclude(p.Graph(), reply)
		wantError(t, err, ErrMalformed)
	}
}
