package dag_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
)

// eachTangle runs test on random graphs, of which some have a base.
func eachTangle(t *testing.T, forks bool, test func(*testing.T, *rand.Rand, *dagtest.History, *dagtest.Store)) {
	eachSeed(t, 80, func(t *testing.T, rng *rand.Rand) {
		var h dagtest.History
		h.Tangle(rng, 1+rng.IntN(200), forks)
		early := rng.IntN(len(h.Commands))
		s := dagtest.NewStore(h.Commands[:early]...)
		if !forks && rng.IntN(2) == 0 { // A base would hide the other branch of a fork.
			ok(t, s.Fold(rng.IntN(early+1)))
		}
		must(s.Add(h.Commands[early:]...))
		test(t, rng, &h, s)
	})
}

func withAndWithoutForks(t *testing.T, test func(*testing.T, *rand.Rand, *dagtest.History, *dagtest.Store)) {
	t.Run("chains", func(t *testing.T) { eachTangle(t, false, test) })
	t.Run("forks", func(t *testing.T) { eachTangle(t, true, test) })
}

func retained(h *dagtest.History, s *dagtest.Store) []*dag.Command {
	return h.Commands[s.FirstSeq()-1:]
}

func TestMissingIsAllButAncestors(t *testing.T) {
	withAndWithoutForks(t, func(t *testing.T, rng *rand.Rand, h *dagtest.History, s *dagtest.Store) {
		held := dagtest.Pick(rng, h.Commands, rng.IntN(4))
		plan := must(s.Graph().Missing(append(held, dag.Address{MaxCut: 3})))
		want := without(retained(h, s), h.Below(held...))

		first := must(plan.Next(rng.IntN(10), 1<<20))
		wantSame(t, "first commands", addresses(first), addresses(want[:len(first)]))
		news := dagtest.Pick(rng, h.Commands, rng.IntN(3))
		for _, a := range news {
			ok(t, plan.Cover(a))
		}
		want = without(want[len(first):], h.Below(news...))
		for _, c := range h.Commands {
			if must(plan.Contains(c.Address())) != slices.Contains(want, c) {
				t.Fatalf("Contains is wrong about %s", c.Address())
			}
		}
		wantSame(t, "the rest", addresses(drain(plan)), addresses(want))
	})
}

func TestSinceIsWhatThePeerLacks(t *testing.T) {
	eachTangle(t, false, func(t *testing.T, rng *rand.Rand, h *dagtest.History, s *dagtest.Store) {
		theirs := h.Below(dagtest.Pick(rng, h.Commands, rng.IntN(4))...)
		want := without(h.Commands, theirs)
		plan, err := s.Graph().Since(slices.Collect(s.Tips()), slices.Collect(dagtest.NewStore(theirs...).Tips()))
		if len(without(want, retained(h, s))) > 0 {
			wantError(t, err, dag.ErrPruned)
			return
		}
		ok(t, err)
		wantSame(t, "plan", addresses(drain(plan)), addresses(want))
	})
}

func TestHighestDropsAncestors(t *testing.T) {
	withAndWithoutForks(t, func(t *testing.T, rng *rand.Rand, h *dagtest.History, s *dagtest.Store) {
		some := dagtest.Pick(rng, retained(h, s), 10)
		got := must(s.Graph().Highest(append(some, dag.Address{MaxCut: 3})))
		wantSame(t, "highest", sorted(got), headsOf(h.Below(some...)))
	})
}

func TestHighestSpansALongLine(t *testing.T) {
	var h dagtest.History
	tips := []dag.Address{root}
	for i := range 100 {
		tips = append(tips, h.Run(i, tips[i], 100))
	}
	s := dagtest.NewStore(h.Commands...)
	wantSame(t, "highest", must(s.Graph().Highest(tips)), s.Heads())
}

// dominates reports whether every path from a head to the root meets a.
func dominates(cmds []*dag.Command, s *dagtest.Store, a dag.Address) bool {
	escapes := map[dag.Address]bool{}
	for _, c := range cmds {
		escapes[c.Address()] = c.Address() != a && (len(c.Parents) == 0 ||
			slices.ContainsFunc(c.Parents, func(p dag.Address) bool { return s.InBase(p) || escapes[p] }))
	}
	return !slices.ContainsFunc(s.Heads(), func(h dag.Address) bool { return s.InBase(h) || escapes[h] })
}

func TestFloorIsTheHighestDominator(t *testing.T) {
	withAndWithoutForks(t, func(t *testing.T, rng *rand.Rand, h *dagtest.History, s *dagtest.Store) {
		bound, want := rng.Uint64N(s.MaxCut()+2), root
		for _, a := range sorted(addresses(retained(h, s))) {
			if a.MaxCut <= bound && dominates(retained(h, s), s, a) {
				want = a
			}
		}
		if got := must(s.Graph().Floor(bound)); got != want {
			t.Fatalf("floor under %d is %s, want %s", bound, got, want)
		}
	})
}

func TestRandomAtReachesEveryBranch(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, branches := range []int{1, 3, 40} {
		var h dagtest.History
		var want []dag.Address
		for i := range branches {
			want = append(want, h.Run(i, root, 2))
			h.Run(i, want[i], 1)
		}
		g := dagtest.NewStore(h.Commands...).Graph()
		var got []dag.Address
		for range 30 * branches {
			got = append(got, must(g.RandomAt(2, rng)))
		}
		wantSame(t, "commands drawn", slices.Compact(sorted(got)), sorted(want))
		if a := must(g.RandomAt(4, rng)); !a.IsRoot() {
			t.Errorf("drew %s above the heads", a)
		}
	}
}

// A branch that left a long history near its start is planned without
// walking the history down to it.
func TestOldBranchCostsFewReads(t *testing.T) {
	var h dagtest.History
	start := h.Run(1, root, 10)
	branch := h.Run(2, start, 5)
	top := h.Run(3, start, 20_000)
	s := dagtest.NewStore(h.Commands...)
	for name, plan := range map[string]func(*dag.Graph) (*dag.Plan, error){
		"by sample": func(g *dag.Graph) (*dag.Plan, error) { return g.Missing([]dag.Address{top}) },
		"by tips":   func(g *dag.Graph) (*dag.Plan, error) { return g.Since([]dag.Address{branch}, nil) },
	} {
		s.Table.Reads = 0
		wantSame(t, name, addresses(drain(must(plan(s.Graph())))), addresses(h.Commands[10:15]))
		if s.Table.Reads > 60 {
			t.Errorf("%s: %d reads", name, s.Table.Reads)
		}
	}
}

func TestNextKeepsToItsBytes(t *testing.T) {
	var h dagtest.History
	h.Run(1, root, 40)
	plan := must(dagtest.NewStore(h.Commands...).Graph().Missing(nil))
	size := h.Commands[1].Size()
	for _, c := range []struct{ bytes, want int }{{0, 1}, {size - 1, 1}, {3 * size, 3}, {12*size - 1, 11}} {
		if got := len(must(plan.Next(100, c.bytes))); got != c.want {
			t.Errorf("%d commands of %d bytes in %d, want %d", got, size, c.bytes, c.want)
		}
	}
}
