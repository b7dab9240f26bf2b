package rga

import (
	"encoding/binary"
	"slices"

	"github.com/plaitdb/plait/internal/table"
)

// Index keeps the order of a sequence, as a counted B-tree of spans. Finding a
// position or an ID, and placing or removing a run, take logarithmic time however
// deep or wide the tree of parents is. It holds no values.
//
// An Index is not safe for concurrent use, and is of no use after an error other
// than ErrRange or ErrStale.
type Index struct {
	pager
	view *view // Nil unless pinned.
}

// NewIndex returns an empty index that lives in memory.
func NewIndex() *Index {
	x := &Index{memory: true}
	x.start(new(table.Overlay)) // For runs that wait.
	return x
}

// OpenIndex returns the index that t holds, and reads entries as it needs them.
// Only Update, Rebuild and Flush write to t.
func OpenIndex(t table.Writer) (*Index, error) {
	x := new(Index)
	x.start(t)
	return x, x.loadRoot()
}

// Update takes in a change that a join made to s, unless it is Relinked. Now is the
// local time of the change: above zero, and never going back. An element shows once
// its parent, and so every ancestor, has arrived.
func (x *Index) Update(s *Shape, c *Change, now uint64) (err error) {
	defer catch(&err)
	for lo, hi := range c.inserted.ranges() {
		for lo < hi {
			r := s.runAt(lo, hi)
			x.admit(r, now)
			lo += r.n
		}
	}
	if !c.removed.empty() {
		x.remove(x.directory(s.id), &c.removed, now)
	}
	return nil
}

// admit places r, then the runs that waited for it, and so on.
func (x *Index) admit(r run, now uint64) {
	var ready []run
	for {
		if leaf, i := x.gap(&r); leaf == nil {
			x.wait(r)
		} else if d := x.place(leaf, i, &r, now); !d.doomed.empty() || !d.awaited.empty() {
			doomed, awaited := maskOf(r.first, r.n), maskOf(r.first, r.n)
			doomed.intersect(&d.doomed)
			d.doomed.subtract(&doomed)
			x.remove(d, &doomed, now)
			awaited.intersect(&d.awaited)
			ready = x.release(ready, d, &awaited)
		}
		if len(ready) == 0 {
			return
		}
		r, ready = ready[len(ready)-1], ready[:len(ready)-1]
	}
}

// gap returns the leaf and the place in it where r belongs, or nil if its parent
// is not placed.
func (x *Index) gap(r *run) (*node, int) {
	if r.parent == (ID{}) {
		leaf := x.root
		for !leaf.isLeaf() {
			leaf = x.descend(&leaf.children[0])
		}
		return x.skipGreater(leaf, 0, r.first)
	}
	leaf, i, k := x.locate(x.directory(r.parent.Block()), r.parent)
	if leaf == nil {
		return nil, 0
	}
	if k+1 < leaf.spans[i].n && r.parent.Plus(1).less(r.first) {
		leaf.cut(i, k+1)
	}
	return x.skipGreater(leaf, i+1, r.first)
}

func (x *Index) place(leaf *node, i int, r *run, now uint64) *directory {
	if i > 0 && leaf.spans[i-1].continuesWith(r.first, now, 0) {
		leaf.spans[i-1].n += r.n
	} else {
		leaf.spans = slices.Insert(leaf.spans, i, span{first: r.first, n: r.n, born: now})
	}
	d := x.directory(r.first.Block())
	x.settle(d, r.first, r.n, leaf)
	x.changed(leaf, r.n, r.first, now)
	return d
}

// remove takes elements that were not removed before.
func (x *Index) remove(d *directory, removed *mask, now uint64) {
	for lo, hi := range removed.ranges() {
		for lo < hi {
			id := d.id.at(lo)
			leaf, i, k := x.locate(d, id)
			if leaf == nil {
				d.doomed.add(lo, lo+1)
				x.touchDirectory(d)
				lo++
				continue
			}
			if k > 0 {
				leaf.cut(i, k)
				i++
			}
			leaf.cut(i, hi-lo)
			n := leaf.spans[i].n
			leaf.spans[i].died = now
			leaf.mend(i + 1)
			leaf.mend(i)
			x.changed(leaf, -n, id, now)
			lo += n
		}
	}
}

// wait sets r aside until its parent is placed.
func (x *Index) wait(r run) {
	d := x.directory(r.parent.Block())
	d.awaited.add(r.parent.offset(), r.parent.offset()+1)
	x.touchDirectory(d)
	key := r.first.AppendKey(r.parent.AppendKey(x.key(waitingEntry)))
	x.table.Set(key, binary.AppendUvarint(nil, uint64(r.n)))
}

// release appends to ready the runs that waited for the given elements.
func (x *Index) release(ready []run, d *directory, parents *mask) []run {
	d.awaited.subtract(parents)
	for lo, hi := range parents.ranges() {
		for offset := lo; offset < hi; offset++ {
			parent, from := d.id.at(offset), len(ready)
			prefix := parent.AppendKey(slices.Clone(x.key(waitingEntry)))
			check(x.table.Scan(prefix, nil, func(key, value []byte) bool {
				first, err := ParseID(key[len(prefix):])
				check(err)
				n, _ := binary.Uvarint(value)
				ready = append(ready, run{first, parent, int(n)})
				return true
			}))
			for _, r := range ready[from:] {
				x.table.Delete(r.first.AppendKey(prefix))
			}
		}
	}
	return ready
}

// Rebuild makes the index anew from the shape of every block, and sorts shapes.
// Times before now can no longer be pinned.
func (x *Index) Rebuild(shapes []*Shape, now uint64) error {
	var keys [][]byte
	err := x.table.Scan(nil, nil, func(key, _ []byte) bool {
		keys = append(keys, slices.Clone(key))
		return true
	})
	if err != nil {
		return err
	}
	for _, key := range keys {
		x.table.Delete(key)
	}
	t := x.table
	*x = Index{memory: x.memory, since: now}
	x.start(t)
	x.touch(x.root)
	// In this order parents come first, so few runs wait.
	slices.SortFunc(shapes, func(a, b *Shape) int { return a.id.Compare(b.id) })
	for _, s := range shapes {
		if err := x.Update(s, new(s.Whole()), now); err != nil {
			return err
		}
	}
	return nil
}
