package sample

import (
	"math/rand/v2"
	"slices"

	"github.com/plaitdb/plait/dag"
)

// subset returns a copy of from, or a random n of them if there are more.
func subset(from []dag.Address, n int, rng *rand.Rand) []dag.Address {
	from = slices.Clone(from)
	if len(from) <= n {
		return from
	}
	for i := range n {
		j := i + rng.IntN(len(from)-i)
		from[i], from[j] = from[j], from[i]
	}
	return slices.Clone(from[:n]) // So that the rest can be freed.
}

// headSlots is the share of a sample that heads may take. The other half is
// kept for random commands, which make progress when no head is recognised.
func (p Profile) headSlots() int { return p.Addresses / 2 }

// fillHeads adds to sample as many of the eligible heads as fit, at random.
func (p Profile) fillHeads(sample, heads []dag.Address, eligible func(dag.Address) bool, rng *rand.Rand) []dag.Address {
	free := p.headSlots() - len(sample)
	if free == 0 {
		return sample
	}
	heads = slices.DeleteFunc(slices.Clone(heads), func(a dag.Address) bool {
		return !eligible(a) || slices.Contains(sample, a)
	})
	return append(sample, subset(heads, free, rng)...)
}

// fillRandom gives the rest of sample to commands at evenly spaced max cuts
// between the tallest head and the floor of what is shared with the peer.
// Even spacing bounds the waste wherever the two graphs part, and the random
// offset makes each round try other commands.
func (p Profile) fillRandom(sample []dag.Address, g *dag.Graph, shared []dag.Address, rng *rand.Rand) ([]dag.Address, error) {
	floor, err := floorCut(g, shared)
	if err != nil {
		return nil, err
	}
	// A gap narrower than a reply would save less than a reply.
	span, free := g.MaxCut()-floor, uint64(p.Addresses-len(sample))
	gap := max(uint64(p.Commands), (span+free-1)/free)
	// Half a gap down at least, or the first would nearly repeat the head.
	for down := gap - rng.Uint64N(gap/2+1); down < span && len(sample) < p.Addresses; down += gap {
		a, err := g.RandomAt(g.MaxCut()-down, rng)
		if err != nil {
			return nil, err
		}
		if !a.IsRoot() && !slices.Contains(sample, a) {
			sample = append(sample, a)
		}
	}
	return sample, nil
}

// floorCut returns the max cut at and below which there is nothing to sample:
// the peer holds it all, or it lies in the base.
func floorCut(g *dag.Graph, shared []dag.Address) (uint64, error) {
	if g.LowestCut() == 0 {
		return g.MaxCut(), nil
	}
	var floor dag.Address
	var err error
	if len(shared) > 0 {
		floor, err = g.Floor(slices.MinFunc(shared, dag.Address.Compare).MaxCut)
	}
	return max(floor.MaxCut, g.LowestCut()-1), err
}
