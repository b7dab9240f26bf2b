package sample

import (
	"math/bits"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
)

var shapes = map[string]func(h *dagtest.History, n int){
	"line":   func(h *dagtest.History, n int) { h.Run(1, root, n) },
	"ladder": func(h *dagtest.History, n int) { h.Ladder(1, 2, nil, n/2) },
	"diamonds": func(h *dagtest.History, n int) {
		for top := root; len(h.Commands) < n; {
			top = h.Write(1, h.Write(1, top), h.Write(2, top))
		}
	},
	"tangle": func(h *dagtest.History, n int) { h.Tangle(seeded(3), n, false) },
}

func TestSampleReadsAreLogarithmic(t *testing.T) {
	for name, build := range shapes {
		for _, n := range []int{1 << 10, 1 << 15} {
			var h dagtest.History
			build(&h, n)
			p, rng := newPeer(h.Commands...), seeded(1)
			p.cache.replace([]dag.Address{h.Commands[n/7].Address()}, 1, rng)
			p.Table.Reads = 0
			req := must(NewRequester(LowMemory, p.cache, rng).Request(p.Graph()))
			// For each random command, two scans and at most nine entries.
			if most := 11*len(req.Sample) + 3*bits.Len(uint(n)); p.Table.Reads > most || len(req.Sample) < 15 {
				t.Errorf("%s of %d: %d reads for %d addresses", name, n, p.Table.Reads, len(req.Sample))
			}
		}
	}
}

// The worst case for the responder is a requester that never asks for more
// than a small reply.
func TestServingIsLinear(t *testing.T) {
	const n = 10_000
	for name, build := range shapes {
		var h dagtest.History
		build(&h, n)
		to, from, rng := newPeer(h.Commands[:10]...), newPeer(h.Commands...), seeded(1)
		requester, responder := NewRequester(Standard, to.cache, rng), NewResponder(Standard, from.cache, from.Graph(), rng)
		from.Table.Reads = 0
		rounds := 0
		for done := false; !done; rounds++ {
			req := must(requester.Request(to.Graph()))
			req.MaxCommands, req.AllHeads = 500, false
			cmds, reply := answer(responder, req)
			ok(t, requester.Receive(cmds))
			must(to.Add(cmds...))
			done = must(requester.Conclude(to.Graph(), reply))
		}
		if rounds < 20 || from.Table.Reads > 5*n {
			t.Errorf("%s: %d reads for %d commands in %d rounds", name, from.Table.Reads, n, rounds)
		}
	}
}

func TestRepliesGrowWhileNothingIsWasted(t *testing.T) {
	for _, p := range profiles {
		var h dagtest.History
		to, from := newPeer(h.Below(h.Write(1))...), newPeer(h.Below(h.Run(2, root, 20_000))...)
		l := &link{profile: p.Profile, rng: seeded(1)}
		ok(t, l.pull(to, from))
		if l.rounds > 4 || l.wasted > 0 {
			t.Errorf("%s: %d rounds, %d wasted", p.name, l.rounds, l.wasted)
		}
	}
}
