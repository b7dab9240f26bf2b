package rga

import "slices"

// directory says where in the tree the elements of one block are.
type directory struct {
	id      BlockID
	homes   []home // Invariant: disjoint, none empty, one for each leaf.
	doomed  mask   // Removed before they were placed.
	awaited mask   // Not placed, and the parent of a run that waits.
	dirty   bool
}

type home struct {
	offsets mask
	number  uint64
	leaf    *node // Nil until loaded.
}

// settle records that n elements from first on are now in leaf.
func (x *Index) settle(d *directory, first ID, n int, leaf *node) {
	x.touchDirectory(d)
	var moved mask
	moved.add(first.offset(), first.offset()+n)
	known := false
	for i := len(d.homes) - 1; i >= 0; i-- {
		if h := &d.homes[i]; h.number == leaf.number {
			h.offsets.unite(&moved)
			known = true
		} else if h.offsets.subtract(&moved); h.offsets.empty() {
			d.homes = slices.Delete(d.homes, i, i+1)
		}
	}
	if !known {
		d.homes = append(d.homes, home{moved, leaf.number, leaf})
	}
}

// locate finds id as element k of span i of leaf. Leaf is nil if id is not placed.
func (x *Index) locate(d *directory, id ID) (leaf *node, i, k int) {
	for j := len(d.homes) - 1; j >= 0 && leaf == nil; j-- {
		if h := &d.homes[j]; h.offsets.has(id.offset()) {
			if h.leaf == nil {
				h.leaf = x.node(h.number)
			}
			leaf = h.leaf
		}
	}
	if leaf == nil {
		return nil, 0, 0
	}
	if i = leaf.located; i >= len(leaf.spans) || !leaf.spans[i].holds(id) {
		for i = 0; i < len(leaf.spans) && !leaf.spans[i].holds(id); {
			i++
		}
		if i == len(leaf.spans) {
			panic(damaged(leaf.number, "lacks an element that it should hold"))
		}
		leaf.located = i
	}
	return leaf, i, int(id.Counter - leaf.spans[i].first.Counter)
}
