package sample

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
)

// Two peers gain random parts of a tangled, forked history, lose replies, and
// are restored from backups. Every pull must end with all that the other held.
func TestRandomGraphsConverge(t *testing.T) {
	tiny := Profile{Addresses: 2, Commands: 1, CacheHeads: 1}
	for seed := range uint64(90) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			rng := seeded(seed)
			var h dagtest.History
			for range 1 + rng.IntN(4) {
				h.Tangle(rng, rng.IntN(150), true)
			}
			part := func() []*dag.Command { return h.Below(dagtest.Pick(rng, h.Commands, rng.IntN(30))...) }
			l := &link{profile: []Profile{Standard, LowMemory, tiny}[seed%3], rng: rng, late: rng.IntN(2) == 0}
			if l.profile != tiny && rng.IntN(2) == 0 {
				l.loseOneIn = 4
			}
			a, b := newPeer(part()...), newPeer(part()...)
			for range 8 {
				switch rng.IntN(4) {
				case 0:
					a.restore(part())
				case 1:
					// Not even the other side's stale cache may stop progress.
					a.restore(part())
					a.replica[0]--
				default:
					must(a.Add(part()...))
				}
				if rng.IntN(2) == 0 {
					a, b = b, a
				}
				ok(t, l.pull(a, b))
				if !a.holdsAll(b) {
					t.Fatal("the pull ended early")
				}
			}
			ok(t, l.pull(b, a))
			if a.HeadsHash() != b.HeadsHash() {
				t.Fatalf("heads %v and %v differ", a.Heads(), b.Heads())
			}
		})
	}
}

// A pull fails with ErrPruned exactly when the requester lacks something folded.
func TestPrunedGraphs(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(200) {
		rng := seeded(seed)
		var h dagtest.History
		h.Tangle(rng, 150, false)
		ours, theirs := h.Below(dagtest.Pick(rng, h.Commands, rng.IntN(4))...), h.Below(dagtest.Pick(rng, h.Commands, 3)...)
		to, from := newPeer(ours...), newPeer(theirs...)
		folded := rng.IntN(len(theirs) + 1)
		ok(t, errors.Join(from.Fold(folded), to.Fold(rng.IntN(100))))
		lacks := slices.ContainsFunc(theirs[:folded], func(c *dag.Command) bool { return !slices.Contains(ours, c) })
		outcomes[lacks]++

		l := &link{profile: profiles[seed%2].Profile, rng: rng}
		err := l.pull(to, from)
		if lacks && !errors.Is(err, dag.ErrPruned) || !lacks && (err != nil || !to.holdsAll(from)) {
			t.Fatalf("seed %d: lacks a folded command: %t, but the pull ended with %v", seed, lacks, err)
		}
	}
	if outcomes[true] < 20 || outcomes[false] < 20 {
		t.Errorf("the outcomes are lopsided: %v", outcomes)
	}
}

func TestWasteOnTwoLinesIsOneGapAndOneReply(t *testing.T) {
	for _, size := range [][3]int{{0, 500, 500}, {20_000, 10, 10}, {15_000, 9000, 300}, {3000, 300, 9000}, {150, 20_000, 500}} {
		var h dagtest.History
		toTops, fromTops := lines(size[0], size[1], size[2])(t, &h)
		ours, from := h.Below(toTops...), newPeer(h.Below(fromTops...)...)
		to := newPeer(ours...)
		before := to.Frontier
		for seed := range uint64(6) {
			p := profiles[seed%2]
			to.Table.Save()
			to.cache, from.cache = new(Cache), new(Cache)
			l := &link{profile: p.Profile, rng: seeded(seed)}
			ok(t, l.pull(to, from))
			if gap := max(p.Commands, len(ours)/(p.Addresses-1)+1); l.wasted > gap+p.Commands {
				t.Errorf("%v, seed %d: %d wasted with a gap of %d", size, seed, l.wasted, gap)
			}
			to.Table.Rollback()
			to.Frontier = before
		}
	}
}
