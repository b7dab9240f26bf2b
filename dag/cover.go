package dag

import (
	"math"
	"math/rand/v2"
	"slices"
)

// coverage answers, for slots in descending order, whether each is one of a
// set of commands or an ancestor of one. It walks no lower than it is asked.
type coverage struct {
	walk *walk
	// highest is the top covered max cut of each replica. Unless the replica
	// forked, whoever holds that command holds all its lower ones.
	highest map[Replica]uint64
	// reads is how many more it may make. After that it may miss an ancestor.
	reads int
}

func newCoverage(g *Graph, reads int) *coverage {
	return &coverage{walk: newWalk(g), highest: map[Replica]uint64{}, reads: reads}
}

func (c *coverage) add(slots ...slot) {
	c.walk.push(slots...)
	for _, s := range slots {
		if s.MaxCut > c.highest[s.Replica] {
			c.highest[s.Replica] = s.MaxCut
		}
	}
}

func (c *coverage) includes(s slot) (bool, error) {
	w := c.walk
	for chained := !w.graph.IsForked(s.Replica); ; c.reads-- {
		if chained && c.highest[s.Replica] >= s.MaxCut {
			return true, nil
		}
		if !w.more() || c.reads == 0 {
			return false, nil
		}
		if order := w.top().compare(s); order <= 0 {
			return order == 0, nil
		}
		n, err := w.visit()
		if err != nil {
			return false, err
		}
		// Every ancestor of n below a dominator is the dominator's ancestor too.
		if dom, ok := w.graph.shortcut(n, s.MaxCut); ok {
			c.add(dom)
		} else {
			c.add(n.parents...)
		}
	}
}

// Missing plans the commands that a peer lacks, given some that it holds: all
// but those and their ancestors. Addresses that this graph lacks are ignored.
// The peer is taken to hold the base.
func (g *Graph) Missing(held []Address) (*Plan, error) {
	covered := newCoverage(g, math.MaxInt)
	for _, a := range held {
		if n, err := g.find(a); err != nil {
			return nil, err
		} else if n != nil {
			covered.add(n.slot)
		}
	}
	if !covered.walk.more() && g.bases == 0 {
		return g.wholeLog()
	}
	wanted := newWalk(g)
	for _, h := range g.heads {
		s, err := g.slotFor(h)
		if err != nil {
			return nil, err
		}
		wanted.push(s)
	}
	p := &Plan{graph: g}
	for wanted.more() {
		if skip, err := covered.includes(wanted.top()); err != nil {
			return nil, err
		} else if skip {
			wanted.drop()
			continue
		}
		n, err := wanted.visit()
		if err != nil {
			return nil, err
		}
		if err := p.add(n.seq); err != nil {
			return nil, err
		}
		wanted.push(n.parents...)
		wanted.push(n.prev)
	}
	return p, nil
}

// Highest returns those of the addresses that are held and are not ancestors
// of the others, in descending order. Its reads are bounded by the number of
// addresses, so on a tangled graph it may keep a distant ancestor.
func (g *Graph) Highest(addresses []Address) ([]Address, error) {
	const readsPerAddress = 32 // Enough for a run of dominators of any real length.
	covered := newCoverage(g, readsPerAddress*len(addresses))
	var nodes []*node
	var folded []Address
	for _, a := range addresses {
		if n, err := g.find(a); err != nil {
			return nil, err
		} else if n != nil {
			nodes = append(nodes, n)
		} else if a.MaxCut > 0 && g.InBase(a) {
			folded = append(folded, a)
		}
	}
	var highest []Address
	slices.SortFunc(nodes, func(a, b *node) int { return b.slot.compare(a.slot) })
	for _, n := range slices.CompactFunc(nodes, func(a, b *node) bool { return a.slot == b.slot }) {
		if below, err := covered.includes(n.slot); err != nil {
			return nil, err
		} else if !below {
			highest = append(highest, n.address())
		}
		covered.add(n.slot)
	}
	// Of the base, nothing is known but the order within each replica.
	descending := func(a, b Address) int { return b.Compare(a) }
	slices.SortFunc(folded, descending)
	for _, a := range folded {
		if covered.highest[a.Replica] < a.MaxCut {
			covered.highest[a.Replica] = a.MaxCut
			highest = append(highest, a)
		}
	}
	slices.SortFunc(highest, descending)
	return highest, nil
}

// LowestCut returns the lowest max cut in the log, or 0 if the log is empty.
func (f *Frontier) LowestCut() uint64 { return f.lowestCut }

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
