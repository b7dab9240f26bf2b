package rga

import (
	"iter"
	"slices"
)

// Element is what a sequence holds: a code point of text, or a list item of any bytes.
type Element interface{ rune | string }

// SmallItemBytes bounds every list item but the first of its block. So a block
// stays small enough to rewrite at each edit, whatever is joined into it.
const SmallItemBytes = 128

// Shape is the part of a block that decides order and visibility.
type Shape struct {
	id       BlockID
	inserted mask
	removed  mask // Need not be inserted yet.

	// An element's parent is the ID just before its own, unless a link says
	// otherwise. So a run costs one link at most, and typing on costs none.
	// Invariant: sorted by offset; each is inserted; none states the default.
	links []link
}

type link struct {
	offset int
	parent ID
}

// Block is all that is known of BlockSize consecutive IDs. It is a lattice value.
type Block[E Element] struct {
	Shape
	values []E // One for each element that is inserted and not removed.
}

// NewBlock returns a block that holds nothing yet.
func NewBlock[E Element](id BlockID) Block[E] { return Block[E]{id: id} }

// ID returns the block's name.
func (s *Shape) ID() BlockID { return s.id }

// Inserts reports whether the block holds an element, removed or not. Only the
// block's own replica may author such a block; anyone may author removals.
func (s *Shape) Inserts() bool { return !s.inserted.empty() }

// LastCounter returns the highest counter that the block inserts or removes.
func (s *Shape) LastCounter() uint64 {
	return s.id.at(max(s.inserted.last(), s.removed.last(), 0)).Counter
}

func (s *Shape) live() (m mask) {
	m.difference(&s.inserted, &s.removed)
	return m
}

// linkAt returns the position of the first link at or after offset.
func (s *Shape) linkAt(offset int) (int, bool) {
	if n := len(s.links); n == 0 || s.links[n-1].offset < offset { // As when typing.
		return n, false
	}
	return slices.BinarySearchFunc(s.links, offset, func(l link, offset int) int { return l.offset - offset })
}

func (s *Shape) defaultParent(offset int) ID {
	if id := s.id.at(offset); id.Counter > 1 {
		return id.Plus(-1)
	}
	return ID{}
}

func (s *Shape) parent(offset int) ID {
	if i, ok := s.linkAt(offset); ok {
		return s.links[i].parent
	}
	return s.defaultParent(offset)
}

func (s *Shape) setParent(offset int, parent ID) {
	i, ok := s.linkAt(offset)
	if ok {
		s.links = slices.Delete(s.links, i, i+1)
	}
	if parent != s.defaultParent(offset) {
		s.links = slices.Insert(s.links, i, link{offset, parent})
	}
}

// run is n elements of one block, each the parent of the next.
type run struct {
	first, parent ID
	n             int
}

// runAt returns the longest run that starts at lo and ends by hi.
func (s *Shape) runAt(lo, hi int) run {
	i, linked := s.linkAt(lo)
	parent := s.defaultParent(lo)
	if linked {
		parent = s.links[i].parent
		i++
	}
	if i < len(s.links) {
		hi = min(hi, s.links[i].offset)
	}
	return run{s.id.at(lo), parent, hi - lo}
}

// Change is what a join added to a block.
type Change struct {
	inserted, removed mask

	// Revalued says that a value came, went or changed.
	Revalued bool

	// Relinked says that an element got another parent, which only happens when
	// two writers used one ID. The index then needs [Index.Rebuild].
	Relinked bool
}

// Whole returns the change that makes s from nothing.
func (s *Shape) Whole() Change { return Change{inserted: s.inserted, removed: s.removed} }

// Join merges o, which has the same ID, into b, and keeps no part of o. Where the
// two disagree about an element, the greater parent and the greater value win.
func (b *Block[E]) Join(o *Block[E]) (c Change) {
	c.inserted.difference(&o.inserted, &b.inserted)
	c.removed.difference(&o.removed, &b.removed)
	if !c.removed.empty() {
		c.Revalued = b.remove(&c.removed)
	}
	if c.inserted != o.inserted {
		b.reconcile(o, &c)
	}
	if !c.inserted.empty() {
		c.Revalued = b.insert(o, &c.inserted) || c.Revalued
	}
	return c
}

// remove reports whether it dropped a value.
func (b *Block[E]) remove(removed *mask) bool {
	live := b.live()
	dying := live
	dying.intersect(removed)
	gone := 0
	for lo, hi := range dying.ranges() {
		i := live.rank(lo) - gone
		b.values = slices.Delete(b.values, i, i+hi-lo)
		gone += hi - lo
	}
	b.removed.unite(removed)
	return gone > 0
}

// reconcile joins the elements that both blocks hold.
func (b *Block[E]) reconcile(o *Block[E], c *Change) {
	var linked mask // Elsewhere both have the default parent.
	for _, links := range [][]link{b.links, o.links} {
		for _, l := range links {
			linked.add(l.offset, l.offset+1)
		}
	}
	linked.intersect(&b.inserted)
	linked.intersect(&o.inserted)
	for lo, hi := range linked.ranges() {
		for offset := lo; offset < hi; offset++ {
			if parent := o.parent(offset); b.parent(offset).less(parent) {
				b.setParent(offset, parent)
				c.Relinked = true
			}
		}
	}
	ours, theirs := b.live(), o.live()
	both := ours
	both.intersect(&theirs)
	for lo, hi := range both.ranges() {
		values := b.values[ours.rank(lo):]
		for i, v := range o.values[theirs.rank(lo):][:hi-lo] {
			if values[i] < v {
				values[i], c.Revalued = v, true
			}
		}
	}
}

// insert reports whether it added a value.
func (b *Block[E]) insert(o *Block[E], fresh *mask) bool {
	for _, l := range o.links {
		if fresh.has(l.offset) {
			b.setParent(l.offset, l.parent)
		}
	}
	b.inserted.unite(fresh)
	var ours, theirs, born mask
	ours.difference(&b.inserted, &b.removed)
	theirs.difference(&o.inserted, &o.removed)
	born.difference(fresh, &b.removed)
	for lo, hi := range born.ranges() {
		b.values = slices.Insert(b.values, ours.rank(lo), o.values[theirs.rank(lo):][:hi-lo]...)
	}
	return !born.empty()
}

// All returns the values of the elements that are inserted and not removed, in order
// of ID. The caller must not change them.
func (b *Block[E]) All() []E { return b.values }

// Values returns the values of n live elements from first on. The caller must
// not change them. It returns false if one of the elements is not live.
func (b *Block[E]) Values(first ID, n int) ([]E, bool) {
	live := b.live()
	lo, hi := live.rank(first.offset()), live.rank(first.offset()+n)
	return b.values[lo:hi:hi], hi-lo == n
}

// Removal returns the block that removes every live element of b.
func (b *Block[E]) Removal() Block[E] { return Block[E]{id: b.id, removed: b.live()} }

// Node is what a block knows of one ID.
type Node[E Element] struct {
	ID, Parent        ID
	Value             E // Zero once removed.
	Inserted, Removed bool
}

// Nodes yields each ID that b inserts or removes, in order.
func (b *Block[E]) Nodes() iter.Seq[Node[E]] {
	return func(yield func(Node[E]) bool) {
		values := b.values
		for offset := range BlockSize {
			n := Node[E]{ID: b.id.at(offset), Inserted: b.inserted.has(offset), Removed: b.removed.has(offset)}
			if n.Inserted {
				n.Parent = b.parent(offset)
			}
			if n.Inserted && !n.Removed {
				n.Value, values = values[0], values[1:]
			}
			if (n.Inserted || n.Removed) && !yield(n) {
				return
			}
		}
	}
}

func (b *Block[E]) equal(o *Block[E]) bool {
	return b.id == o.id && b.inserted == o.inserted && b.removed == o.removed &&
		slices.Equal(b.links, o.links) && slices.Equal(b.values, o.values)
}

// firstLarge returns the index of the first large list item, or -1.
func firstLarge[E Element](values []E) int {
	items, _ := any(values).([]string)
	return slices.IndexFunc(items, func(item string) bool { return len(item) > SmallItemBytes })
}
