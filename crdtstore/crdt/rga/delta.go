package rga

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"unicode/utf8"
)

// Delta is a set of insertions and removals. Deltas may be applied in any order,
// and more than once. A Delta never changes, and the zero Delta is empty.
type Delta[E Element] struct {
	blocks []Block[E] // Invariant: sorted by ID, one for each ID, none empty.
}

// Insert returns the delta that puts values, in order, after parent, under IDs from
// next on. It also returns the first ID left unused: a large list item takes a whole
// block, so that can be more than len(values) further.
func Insert[E Element](next, parent ID, values []E) (Delta[E], ID, error) {
	var d Delta[E]
	next, err := d.insert(next, parent, slices.Clone(values))
	if err != nil {
		return Delta[E]{}, next, err
	}
	return d, next, nil
}

// Remove returns the delta that removes n elements whose IDs count up from first.
func Remove[E Element](first ID, n int) (Delta[E], error) {
	var d Delta[E]
	if n < 0 || first.Counter == 0 || first.Counter >= endCounter || uint64(n) > endCounter-first.Counter {
		return d, fmt.Errorf("%d elements from counter %d cannot exist: %w", n, first.Counter, ErrMalformed)
	}
	for n > 0 {
		part := min(n, BlockSize-first.offset())
		d.remove(first, part)
		first, n = first.Plus(part), n-part
	}
	return d, nil
}

// insert keeps values. Like remove, it may leave d in need of tidy.
func (d *Delta[E]) insert(next, parent ID, values []E) (ID, error) {
	if next.Counter <= parent.Counter || parent.Counter == 0 && parent != (ID{}) {
		return next, fmt.Errorf("counter %d cannot follow a parent at %d: %w", next.Counter, parent.Counter, ErrMalformed)
	}
	if text, ok := any(values).([]rune); ok && slices.ContainsFunc(text, notCodePoint) {
		return next, fmt.Errorf("text is not Unicode: %w", ErrMalformed)
	}
	for len(values) > 0 {
		n := min(len(values), BlockSize-next.offset())
		used := n
		if large := firstLarge(values[:n]); large > 0 {
			n, used = large, large
		} else if large == 0 {
			next.Counter += -min(next.Counter, endCounter) % BlockSize
			n, used = 1, BlockSize
		}
		if next.Counter >= endCounter {
			return next, fmt.Errorf("no counters are left: %w", ErrMalformed)
		}
		b := d.extend(next.Block())
		b.values = values[:n:n]
		b.inserted.add(next.offset(), next.offset()+n)
		b.setParent(next.offset(), parent)
		parent, next, values = next.Plus(n-1), next.Plus(used), values[n:]
	}
	return next, nil
}

func notCodePoint(r rune) bool { return !utf8.ValidRune(r) }

// remove takes elements of one block.
func (d *Delta[E]) remove(first ID, n int) {
	if len(d.blocks) == 0 || d.blocks[len(d.blocks)-1].id != first.Block() {
		d.extend(first.Block())
	}
	d.blocks[len(d.blocks)-1].removed.add(first.offset(), first.offset()+n)
}

// extend adds an empty block.
func (d *Delta[E]) extend(id BlockID) *Block[E] {
	if d.blocks == nil {
		d.blocks = make([]Block[E], 1) // Most deltas end here, and append is much slower.
	} else {
		d.blocks = append(d.blocks, Block[E]{})
	}
	b := &d.blocks[len(d.blocks)-1]
	b.id = id
	return b
}

// tidy restores the invariant. It joins in place, so d must own its blocks.
func (d *Delta[E]) tidy() {
	if len(d.blocks) < 2 {
		return
	}
	slices.SortFunc(d.blocks, func(a, b Block[E]) int { return a.id.Compare(b.id) })
	last := 0
	for i := 1; i < len(d.blocks); i++ {
		if d.blocks[i].id == d.blocks[last].id {
			d.blocks[last].Join(&d.blocks[i])
		} else {
			last++
			d.blocks[last] = d.blocks[i]
		}
	}
	d.blocks = d.blocks[:last+1]
}

// Combine returns one delta with the effect of all the given ones.
func Combine[E Element](deltas ...Delta[E]) Delta[E] {
	var sum Delta[E]
	where := map[BlockID]int{}
	for _, d := range deltas {
		for b := range d.Blocks() {
			i, ok := where[b.id]
			if !ok {
				i, where[b.id] = len(sum.blocks), len(sum.blocks)
				sum.blocks = append(sum.blocks, NewBlock[E](b.id))
			}
			sum.blocks[i].Join(b)
		}
	}
	sum.tidy()
	return sum
}

// Blocks yields the blocks of d in order. The caller must not change them.
func (d Delta[E]) Blocks() iter.Seq[*Block[E]] {
	return func(yield func(*Block[E]) bool) {
		for i := range d.blocks {
			if !yield(&d.blocks[i]) {
				return
			}
		}
	}
}

// Empty reports whether d does nothing.
func (d Delta[E]) Empty() bool { return len(d.blocks) == 0 }

// Equal reports whether d and o have the same content.
func (d Delta[E]) Equal(o Delta[E]) bool {
	return slices.EqualFunc(d.blocks, o.blocks, func(a, b Block[E]) bool { return a.equal(&b) })
}

// Append appends the one encoding of d.
func (d Delta[E]) Append(dst []byte) []byte {
	var scratch [64]byte
	body := scratch[:]
	for b := range d.Blocks() {
		dst = b.id.Replica.append(binary.AppendUvarint(dst, b.id.Number))
		body = b.Append(body[:0])
		dst = append(binary.AppendUvarint(dst, uint64(len(body))), body...)
	}
	return dst
}

// ParseDelta reads what [Delta.Append] wrote, and refuses anything else.
func ParseDelta[E Element](data []byte) (Delta[E], error) {
	var blocks []Block[E]
	d := decoder{data: data}
	for len(d.data) > 0 {
		id, body := BlockID{d.uvarint(), d.replica()}, d.take(d.uvarint())
		if !d.require(blocks == nil || blocks[len(blocks)-1].id.Compare(id) < 0, "blocks are out of order") {
			break
		}
		b, err := ParseBlock[E](id, body)
		if err != nil {
			return Delta[E]{}, err
		}
		blocks = append(blocks, b)
	}
	if err := d.end(); err != nil {
		return Delta[E]{}, err
	}
	return Delta[E]{blocks}, nil
}
