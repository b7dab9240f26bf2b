package rga

import "slices"

// fanout bounds the entries of a node. Each commit rewrites one node at every
// level, and this keeps a node near 300 bytes.
const fanout = 32

// span is elements of one block that have consecutive IDs and stand side by side.
type span struct {
	first      ID
	n          int
	born, died uint64 // Local times; died is zero while they live.
}

// child is an inner node's summary of one subtree.
type child struct {
	number uint64
	live   int
	newest uint64 // The last time that a span below was born or died.
	least  ID

	node    *node // Nil until loaded.
	counted bool  // Whether pinned holds the subtree's size in the pinned view.
	pinned  int
}

// node is a leaf, with spans, or an inner node, with children. Nodes only split:
// a removed element keeps its place, so none ever empties.
type node struct {
	number, parent uint64
	spans          []span
	children       []child

	up    *node // Nil until loaded, and at the root.
	dirty bool

	// Edits come close together, so these guesses save most searches.
	slot    int // Its place in up.
	located int // The span that was last looked for.
}

func (n *node) isLeaf() bool { return n.children == nil }

func (n *node) summary() child {
	sum := child{number: n.number, node: n, least: ID{Counter: endCounter}}
	add := func(live int, newest uint64, least ID) {
		sum.live += live
		sum.newest = max(sum.newest, newest)
		if least.less(sum.least) {
			sum.least = least
		}
	}
	for i := range n.spans {
		s := &n.spans[i]
		add(s.live(), max(s.born, s.died), s.first)
	}
	for i := range n.children {
		c := &n.children[i]
		add(c.live, c.newest, c.least)
	}
	return sum
}

func (s *span) live() int {
	if s.died != 0 {
		return 0
	}
	return s.n
}

func (s *span) holds(id ID) bool {
	return id.Counter-s.first.Counter < uint64(s.n) && s.first.Replica == id.Replica
}

// cut makes span i end after k elements, if it has more.
func (n *node) cut(i, k int) {
	if s := n.spans[i]; k < s.n {
		n.spans[i].n = k
		n.spans = slices.Insert(n.spans, i+1, span{s.first.Plus(k), s.n - k, s.born, s.died})
	}
}

// continuesWith reports whether s can take in the elements from next on.
func (s *span) continuesWith(next ID, born, died uint64) bool {
	return s.first.Plus(s.n) == next && next.offset() != 0 && s.born == born && s.died == died
}

// mend makes one span of spans i-1 and i, if the second continues the first.
func (n *node) mend(i int) {
	if i == 0 || i == len(n.spans) {
		return
	}
	if s := &n.spans[i]; n.spans[i-1].continuesWith(s.first, s.born, s.died) {
		n.spans[i-1].n += s.n
		n.spans = slices.Delete(n.spans, i, i+1)
	}
}

// climb returns the parent of n, which is not the root, and n's place in it.
func (x *Index) climb(n *node) (*node, int) {
	if n.up == nil {
		n.up = x.node(n.parent)
	}
	if n.slot < len(n.up.children) && n.up.children[n.slot].number == n.number {
		return n.up, n.slot
	}
	for i := range n.up.children {
		if n.up.children[i].number == n.number {
			n.slot = i
			return n.up, i
		}
	}
	panic(damaged(n.number, "is not in its parent"))
}

func (x *Index) descend(c *child) *node {
	if c.node == nil {
		c.node = x.node(c.number)
	}
	return c.node
}

// changed brings the summaries above leaf up to date, after it gained live
// elements, none of them below least. It then splits what has grown too large.
func (x *Index) changed(leaf *node, live int, least ID, now uint64) {
	x.touch(leaf)
	for n := leaf; n != x.root; {
		up, i := x.climb(n)
		c := &up.children[i]
		c.live += live
		c.newest, c.counted = max(c.newest, now), false
		if least.less(c.least) {
			c.least = least
		}
		x.touch(up)
		n = up
	}
	for n := leaf; len(n.spans)+len(n.children) > fanout; {
		n = x.split(n)
	}
}

// split moves the second half of n to a new node, and returns the parent of both.
func (x *Index) split(n *node) *node {
	if n == x.root {
		// The root keeps its number, so that one read opens the index.
		n = x.move(x.root, 0, x.root)
		x.root.spans, x.root.children = nil, []child{{number: n.number}}
	}
	up, i := x.climb(n)
	right := x.move(n, (len(n.spans)+len(n.children))/2, up)
	up.children[i] = n.summary()
	up.children = slices.Insert(up.children, i+1, right.summary())
	return up
}

// move hands the entries of n from from on to a new node below up.
func (x *Index) move(n *node, from int, up *node) *node {
	to := x.newNode(up)
	if n.isLeaf() {
		to.spans = append(make([]span, 0, fanout+2), n.spans[from:]...)
		n.spans = n.spans[:from]
	} else {
		to.children = append(make([]child, 0, fanout+1), n.children[from:]...)
		n.children = n.children[:from]
	}
	for _, s := range to.spans {
		x.settle(x.directory(s.first.Block()), s.first, s.n, to)
	}
	for i := range to.children {
		c := x.descend(&to.children[i])
		c.parent, c.up = to.number, to
		x.touch(c)
	}
	return to
}

// skipGreater returns the first gap, from the one before span i of leaf on, that is
// followed by an ID below id, or by nothing. That is where id belongs after its
// parent: its greater siblings and all their descendants have greater IDs, and
// whatever follows them has a lesser one.
func (x *Index) skipGreater(leaf *node, i int, id ID) (*node, int) {
	if i = leaf.firstLessSpan(i, id); i < len(leaf.spans) {
		return leaf, i
	}
	// Rise to the first later subtree that has a lesser ID. If the gap is at its very
	// start, the end of the subtree before it is the same gap, and is preferred: typing
	// then goes on extending one span.
	var before, found *child
	for n := leaf; n != x.root && found == nil; {
		n, i = x.climb(n)
		before, found = n.firstLessChild(i+1, id, before)
	}
	for found != nil {
		n := x.descend(found)
		if !n.isLeaf() {
			before, found = n.firstLessChild(0, id, before)
		} else if i = n.firstLessSpan(0, id); i > 0 {
			return n, i
		} else {
			break
		}
	}
	if before != nil {
		for leaf = x.descend(before); !leaf.isLeaf(); {
			leaf = x.descend(&leaf.children[len(leaf.children)-1])
		}
	}
	return leaf, len(leaf.spans)
}

func (n *node) firstLessSpan(i int, id ID) int {
	for i < len(n.spans) && id.less(n.spans[i].first) {
		i++
	}
	return i
}

// firstLessChild returns the first child from i on that holds an ID below id, if any,
// and the last child that it passed over, or before if it passed none.
func (n *node) firstLessChild(i int, id ID, before *child) (passed, found *child) {
	for ; i < len(n.children); i++ {
		if n.children[i].least.less(id) {
			return before, &n.children[i]
		}
		before = &n.children[i]
	}
	return before, nil
}
