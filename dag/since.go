package dag

import (
	"fmt"
	"slices"
)

// Since plans the commands that a peer lacks, going by tips. Ours are tips of
// this graph and theirs are the peer's; those that both have may be left out.
// It returns ErrPruned if some of those commands lie in the base.
//
// On a forked replica the plan may fall short. The peer then misses a parent
// or a head, and has to sample.
func (g *Graph) Since(ours, theirs []Address) (*Plan, error) {
	tips := byReplica(theirs)
	if skipped := g.skipped(ours, tips); len(skipped) > 0 {
		return nil, fmt.Errorf("dag: the peer lacks command %s: %w", skipped[0], ErrPruned)
	}
	return g.above(ours, tips)
}

// Retained is Since for a state transfer to a peer with the given tips. It
// plans the commands that can still be sent, and returns the entries of the
// base that stand for the rest, which the peer passes to [Builder.Skip].
func (g *Graph) Retained(theirs []Address) (plan *Plan, skipped []Address, err error) {
	ours, tips := slices.Collect(g.Tips()), byReplica(theirs)
	plan, err = g.above(ours, tips)
	return plan, g.skipped(ours, tips), err
}

func (g *Graph) skipped(ours []Address, theirs map[Replica]Address) (bases []Address) {
	for _, tip := range ours {
		if base := g.Base(tip.Replica); base.MaxCut > theirs[tip.Replica].MaxCut {
			bases = append(bases, base)
		}
	}
	return bases
}

func (g *Graph) above(ours []Address, theirs map[Replica]Address) (*Plan, error) {
	if len(theirs) == 0 && len(ours) == g.NumTips() && g.bases == 0 {
		return g.wholeLog()
	}
	w := newWalk(g)
	push := func(s slot) {
		if s.MaxCut > theirs[s.Replica].MaxCut {
			w.push(s)
		}
	}
	for _, tip := range ours {
		s, err := g.slotFor(g.Tip(tip.Replica))
		if err != nil {
			return nil, err
		}
		push(s)
	}
	p := &Plan{graph: g}
	for w.more() {
		n, err := w.visit()
		if err != nil {
			return nil, err
		}
		if err := p.add(n.seq); err != nil {
			return nil, err
		}
		push(n.prev)
	}
	return p, nil
}
