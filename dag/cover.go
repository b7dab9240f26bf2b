package dag

import (
	"math"
	"slices"
)

// coverage answers, for slots in descending order, whether each is one of a
// set of commands or an ancestor of one. It walks no lower than it is asked.
type coverage struct {
	walk *walk
	// highest is the top covered max cut of each replica. Unless the replica
	// forked, whoever holds that command holds all its lower ones.
	highest map[Replica]uint64
	// crawl is how many more nodes it may read, after which it may miss an
	// ancestor. Shortcuts along a single path are free, as they are few.
	crawl int
}

func newCoverage(g *Graph, crawl int) *coverage {
	return &coverage{walk: newWalk(g), highest: map[Replica]uint64{}, crawl: crawl}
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
	chained := !w.graph.IsForked(s.Replica)
	for {
		if chained && c.highest[s.Replica] >= s.MaxCut {
			return true, nil
		}
		if !w.more() || c.crawl == 0 {
			return false, nil
		}
		if order := w.top().compare(s); order <= 0 {
			return order == 0, nil
		}
		n, err := w.visit()
		if err != nil {
			return false, err
		}
		dom, ok := w.graph.shortcut(n, s.MaxCut)
		if !ok || w.more() {
			c.crawl--
		}
		if ok {
			c.add(dom) // Every ancestor of n below dom is an ancestor of dom too.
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
// of the others, in descending order. It does not search far among merges, so
// on a tangled graph it may keep a distant ancestor.
func (g *Graph) Highest(addresses []Address) ([]Address, error) {
	const crawl = 512 // A guess: a millisecond or two.
	covered := newCoverage(g, crawl)
	covered.walk.brief = true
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
