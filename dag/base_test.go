package dag_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
	"github.com/plaitdb/plait/internal/limit"
)

func TestPruneStopsAtEachBound(t *testing.T) {
	h := dagtest.History{Signed: true}
	top := h.Run(1, root, 20)
	s := dagtest.NewStore(h.Commands...)
	prune := func(keep int64, most int, mayFold func(dag.Address) bool, want int) {
		t.Helper()
		ok(t, s.Commit(func(b *dag.Builder) error {
			n, err := b.Prune(keep, most, mayFold)
			if n != want {
				t.Errorf("folded %d, want %d", n, want)
			}
			return err
		}))
		check(t, s)
	}
	prune(s.Bytes(), 100, nil, 0)
	prune(s.Bytes()-1, 100, nil, 1)
	prune(0, 4, nil, 4)
	prune(0, 100, func(a dag.Address) bool { return a.MaxCut != 9 }, 3)
	prune(0, 100, nil, 12)
	wantSame(t, "heads", s.Heads(), []dag.Address{top})
	wantSame(t, "base", slices.Collect(s.Bases()), []dag.Address{top})

	// Written offline, on a command that is long gone.
	late := h.Write(2, h.Commands[2].Address())
	if held := must(s.Add(h.Commands...)); held != 20 {
		t.Errorf("%d commands were held", held)
	}
	wantSame(t, "heads", s.Heads(), []dag.Address{late, top})
	check(t, s)
}

// transfer does the graph's part of a state transfer.
func transfer(t *testing.T, from, to *dagtest.Store) {
	t.Helper()
	plan, skipped, err := from.Graph().Retained(slices.Collect(to.Tips()))
	ok(t, err)
	ok(t, to.Commit(func(b *dag.Builder) error {
		ok(t, b.Skip(skipped))
		for _, c := range drain(plan) {
			if err := b.Adopt(c); !errors.Is(err, dag.ErrHeld) {
				ok(t, err)
				must(b.Add(c, nil))
			}
		}
		return b.Merge(from.Heads(), slices.Collect(from.Tips()))
	}))
}

// Peers that learn, prune and transfer at random always have the heads and
// tips of a peer that kept every command they know of.
func TestTransferMatchesTheWholeHistory(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, rng *rand.Rand) {
		h := dagtest.History{Signed: true}
		h.Tangle(rng, 100, false)
		peers := []*dagtest.Store{dagtest.NewStore(), dagtest.NewStore(), dagtest.NewStore()}
		known := make([][]dag.Address, len(peers))
		for step := range 20 {
			i, j := rng.IntN(len(peers)), rng.IntN(len(peers))
			switch rng.IntN(3) {
			case 0:
				known[i] = append(known[i], dagtest.Pick(rng, h.Commands[:5*(step+1)], 1)...)
				must(peers[i].Add(h.Below(known[i]...)...))
			case 1:
				ok(t, peers[i].Fold(rng.IntN(40)))
			default:
				transfer(t, peers[j], peers[i])
				known[i] = append(known[i], known[j]...)
			}
			whole := dagtest.NewStore(h.Below(known[i]...)...)
			wantSame(t, "heads", peers[i].Heads(), whole.Heads())
			wantSame(t, "tips", slices.Collect(peers[i].Tips()), slices.Collect(whole.Tips()))
		}
		for _, p := range peers {
			check(t, p)
		}
	})
}

// With forks the tips mislead, but transfers must still end in agreement.
func TestTransferOfForksConverges(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, rng *rand.Rand) {
		h := dagtest.History{Signed: true}
		h.Tangle(rng, 100, true)
		var peers [2]*dagtest.Store
		for i := range peers {
			peers[i] = dagtest.NewStore(h.Below(dagtest.Pick(rng, h.Commands, 3)...)...)
			ok(t, peers[i].Fold(rng.IntN(60)))
		}
		for i := range 4 {
			transfer(t, peers[i%2], peers[1-i%2])
		}
		wantSame(t, "heads", peers[0].Heads(), peers[1].Heads())
		wantSame(t, "tips", slices.Collect(peers[0].Tips()), slices.Collect(peers[1].Tips()))
		for _, p := range peers {
			check(t, p)
			ok(t, p.Fold(100))
			check(t, p)
		}
	})
}

func TestSkipRefusesImpossibleAddresses(t *testing.T) {
	for _, a := range []dag.Address{root, {MaxCut: limit.MaxCut + 1}} {
		err := dagtest.NewStore().Commit(func(b *dag.Builder) error { return b.Skip([]dag.Address{a}) })
		wantError(t, err, dag.ErrMalformed)
	}
}
