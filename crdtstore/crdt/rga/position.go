package rga

import "fmt"

// view is the sequence as it was at some time, plus the edits made through the view.
type view struct {
	at                uint64
	inserted, removed map[BlockID]mask
}

// shown returns the elements of s that are in the view.
func (v *view) shown(s *span) mask {
	var m mask
	if s.died != 0 && s.died <= v.at {
		return m
	}
	m = maskOf(s.first, s.n)
	if s.born > v.at {
		own := v.inserted[s.first.Block()]
		m.intersect(&own)
	}
	if s.died != 0 {
		own := v.removed[s.first.Block()]
		m.subtract(&own)
	}
	return m
}

// Pin makes [Splice] count positions in the sequence as it was at local time at,
// with the changes since that were passed to [Index.Own]. The extra cost follows what
// has changed since at. Other methods go on seeing the present.
func (x *Index) Pin(at uint64) error {
	if at < x.since {
		return ErrStale
	}
	if x.view == nil {
		x.view = &view{at, map[BlockID]mask{}, map[BlockID]mask{}}
	} else if x.view.at != at {
		panic("rga: an index is pinned to two times")
	}
	return nil
}

// Own shows the edits in s to the pinned view, if there is one. They must have been
// applied, or be applied next, at a time after the pinned one.
func (x *Index) Own(s *Shape) (err error) {
	if x.view == nil {
		return nil
	}
	defer catch(&err)
	inserted, removed := x.view.inserted[s.id], x.view.removed[s.id]
	inserted.unite(&s.inserted)
	removed.unite(&s.removed)
	x.view.inserted[s.id], x.view.removed[s.id] = inserted, removed
	// Removing what someone else has removed changes the view but not the tree.
	for _, h := range x.directory(s.id).homes {
		for n := x.node(h.number); n != x.root; {
			up, i := x.climb(n)
			up.children[i].counted, n = false, up
		}
	}
	return nil
}

// size counts the elements below n that are in v, which is nil for the present.
func (x *Index) size(v *view, n *node) (total int) {
	for i := range n.spans {
		total += v.spanSize(&n.spans[i])
	}
	for i := range n.children {
		total += x.childSize(v, &n.children[i])
	}
	return total
}

func (v *view) spanSize(s *span) int {
	if v == nil {
		return s.live()
	}
	return v.countShown(s)
}

func (v *view) countShown(s *span) int {
	shown := v.shown(s)
	return shown.count()
}

func (x *Index) childSize(v *view, c *child) int {
	if v == nil || c.newest <= v.at {
		return c.live
	}
	return x.pinnedSize(c)
}

func (x *Index) pinnedSize(c *child) int {
	if !c.counted {
		c.pinned, c.counted = x.size(x.view, x.descend(c)), true
	}
	return c.pinned
}

// walk visits the elements below n that are in v, except the first skip of them,
// until visit returns false. It recurses only on the height of the B-tree.
func (x *Index) walk(v *view, n *node, skip int, visit func(first ID, n int) bool) bool {
	children, spans := n.children, n.spans
	if v == nil {
		children, spans, skip = n.skipLive(skip)
	}
	for i := range children {
		c := &children[i]
		if size := x.childSize(v, c); skip >= size {
			skip -= size
		} else if x.walk(v, x.descend(c), skip, visit) {
			skip = 0
		} else {
			return false
		}
	}
	for i := range spans {
		s := &spans[i]
		if v == nil && !visitAfter(s.first, s.live(), &skip, visit) || v != nil && !v.walkSpan(s, &skip, visit) {
			return false
		}
	}
	return true
}

// skipLive is the quick start of a walk in the present. It returns the entries of n
// that are not skipped whole, and what is left to skip in the first of them.
func (n *node) skipLive(skip int) ([]child, []span, int) {
	for i := range n.children {
		live := n.children[i].live
		if skip < live {
			return n.children[i:], nil, skip
		}
		skip -= live
	}
	for i := range n.spans {
		live := n.spans[i].live()
		if skip < live {
			return nil, n.spans[i:], skip
		}
		skip -= live
	}
	return nil, nil, skip
}

func (v *view) walkSpan(s *span, skip *int, visit func(first ID, n int) bool) bool {
	shown := v.shown(s)
	for lo, hi := range shown.ranges() {
		if !visitAfter(s.first.Block().at(lo), hi-lo, skip, visit) {
			return false
		}
	}
	return true
}

func visitAfter(first ID, n int, skip *int, visit func(first ID, n int) bool) bool {
	k := *skip
	if k >= n {
		*skip -= n
		return true
	}
	*skip = 0
	return visit(first.Plus(k), n-k)
}

// Len returns the number of elements that show.
func (x *Index) Len() int { return x.size(nil, x.root) }

// Walk visits the elements from position from on, in order, until visit returns
// false. Each call gets n consecutive IDs of one block, and must not change x.
func (x *Index) Walk(from int, visit func(first ID, n int) bool) (err error) {
	if from < 0 {
		return fmt.Errorf("position %d is negative: %w", from, ErrRange)
	}
	defer catch(&err)
	x.walk(nil, x.root, from, visit)
	return nil
}

// After returns the position that follows id, which may have been removed.
func (x *Index) After(id ID) (position int, err error) {
	defer catch(&err)
	n, i, k := x.locate(x.directory(id.Block()), id)
	if n == nil {
		return 0, fmt.Errorf("the sequence has no such element: %w", ErrRange)
	}
	position = x.size(nil, &node{spans: n.spans[:i]}) + min(k+1, n.spans[i].live())
	for n != x.root {
		n, i = x.climb(n)
		position += x.size(nil, &node{children: n.children[:i]})
	}
	return position, nil
}

// Splice returns the delta that removes count elements at position index of x and puts
// values there, and the first ID left unused. It changes nothing: the caller applies
// the delta. The delta keeps values. Next must be above every ID in x.
func Splice[E Element](x *Index, index, count int, values []E, next ID) (Delta[E], ID, error) {
	return splice(x, x.view, index, count, values, next)
}

// SpliceNow is [Splice] with positions in the present, even if x is pinned.
func SpliceNow[E Element](x *Index, index, count int, values []E, next ID) (Delta[E], ID, error) {
	return splice(x, nil, index, count, values, next)
}

func splice[E Element](x *Index, v *view, index, count int, values []E, next ID) (d Delta[E], _ ID, err error) {
	defer catch(&err)
	// One walk finds the element before index, and then those to remove.
	var parent ID
	needParent, left := index > 0, count
	if index >= 0 && count >= 0 && (needParent || left > 0) {
		x.walk(v, x.root, max(index-1, 0), func(first ID, n int) bool {
			if needParent {
				parent, needParent = first, false
				first, n = first.Plus(1), n-1
			}
			if n = min(n, left); n > 0 {
				d.remove(first, n)
				left -= n
			}
			return left > 0
		})
	}
	switch {
	case index < 0 || needParent:
		return Delta[E]{}, next, fmt.Errorf("index is %d and length is %d: %w", index, x.size(v, x.root), ErrRange)
	case left != 0:
		return Delta[E]{}, next, fmt.Errorf("cannot remove %d at index %d when length is %d: %w", count, index, x.size(v, x.root), ErrRange)
	}
	if len(values) > 0 {
		if next, err = d.insert(next, parent, values); err != nil {
			return Delta[E]{}, next, err
		}
	}
	d.tidy()
	return d, next, nil
}
