package dag

import "math/bits"

// A command's dominators are the commands that every path from it to the root
// passes through. They form a tree. Each node links to its parent in that
// tree (dom) and to one further up (skip), chosen as in Myers, "An applicative
// random-access stack" (1983), so that any dominator is a logarithmic number of
// links away. In this file a nil node is the root.

// skipDepth returns the depth that the skip link of a node at depth leads to:
// it drops the smallest term of depth written as a sum of numbers 2^k - 1.
func skipDepth(depth uint64) uint64 {
	var term uint64
	for rest := depth; rest > 0; rest -= term {
		term = 1<<(bits.Len64(rest+1)-1) - 1
	}
	return depth - term
}

// hang places n in the dominator tree, under dom.
func (g *Graph) hang(n, dom *node) error {
	if dom == nil {
		n.depth = 1
		return nil
	}
	n.depth, n.dom, n.skip = dom.depth+1, dom.slot, dom.slot
	if skipDepth(n.depth) == dom.depth {
		return nil
	}
	n.skip = slot{}
	between, err := g.follow(dom.skip)
	if between != nil {
		n.skip = between.skip
	}
	return err
}

// commonDominator returns the highest command that dominates both a and b,
// counting each as a dominator of itself.
func (g *Graph) commonDominator(a, b *node) (_ *node, err error) {
	for a != nil && b != nil && err == nil {
		if a.depth < b.depth {
			a, b = b, a
		}
		switch {
		case a.slot == b.slot:
			return a, nil
		case a.depth > b.depth && skipDepth(a.depth) >= b.depth:
			a, err = g.follow(a.skip)
		case a.depth > b.depth, a.skip == b.skip, g.InBase(Address(a.skip)) && g.InBase(Address(b.skip)):
			a, err = g.follow(a.dom)
		default:
			// The skips differ, so the answer lies beyond both.
			if a, err = g.follow(a.skip); err == nil {
				b, err = g.follow(b.skip)
			}
		}
	}
	return nil, err
}

// meet returns the common dominator of held commands, or nil if there are none.
func (g *Graph) meet(addresses []Address) (common *node, err error) {
	for i, a := range addresses {
		n, err := g.find(a)
		if i > 0 && err == nil {
			n, err = g.commonDominator(common, n)
		}
		if n == nil || err != nil {
			return nil, err
		}
		common = n
	}
	return common, nil
}

// shortcut returns the furthest of n's two dominator links that stays at or
// above maxCut and out of the base.
func (g *Graph) shortcut(n *node, maxCut uint64) (to slot, ok bool) {
	for _, s := range [...]slot{n.skip, n.dom} {
		if s.MaxCut >= maxCut && !g.InBase(Address(s)) {
			return s, true
		}
	}
	return slot{}, false
}

// Floor returns the highest command, at or below maxCut, that every head
// passes through on the way to the root. That may be the root itself.
func (g *Graph) Floor(maxCut uint64) (Address, error) {
	n, err := g.follow(g.lca)
	for n != nil && n.slot.MaxCut > maxCut {
		next, ok := g.shortcut(n, maxCut)
		if !ok {
			next = n.dom
		}
		n, err = g.follow(next)
	}
	if n == nil {
		return Address{}, err
	}
	return n.address(), nil
}
