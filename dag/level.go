package dag

import "math/rand/v2"

// RandomAt returns a random stored command at maxCut, or the root if there is
// none. The index is ordered by max cut, so this takes no walk.
func (g *Graph) RandomAt(maxCut uint64, rng *rand.Rand) (Address, error) {
	// The choice is among the first few after a random replica, wrapping
	// around. It is even if there are no more, and near enough otherwise.
	const few = 8
	level := levelKey(maxCut)
	start := slot{MaxCut: maxCut}
	for i := range start.Replica {
		start.Replica[i] = byte(rng.Uint32())
	}
	found := make([]Address, 0, few)
	err := g.scanIndex(level, start.key(), func(n *node) bool {
		found = append(found, n.address())
		return len(found) < few
	})
	if err == nil && len(found) < few {
		err = g.scanIndex(level, nil, func(n *node) bool {
			if n.slot.compare(start) >= 0 {
				return false
			}
			found = append(found, n.address())
			return len(found) < few
		})
	}
	if err != nil || len(found) == 0 {
		return Address{}, err
	}
	return found[rng.IntN(len(found))], nil
}
