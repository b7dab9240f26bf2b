package crdt

import (
	"github.com/plaitdb/plait/crdtstore/crdt/rga"
)

// sequenceDelta is what the deltas of list and text share.
type sequenceDelta[D any, E rga.Element] struct{ lattice[D] }

func (d sequenceDelta[D, E]) merge(change rga.Delta[E]) D {
	var rows []deltaRow
	for b := range change.Blocks() {
		rows = append(rows, deltaRow{tag: d.kind().tag(false), name: blockName(b.ID()), row: b.Append(nil)})
	}
	return deltaOf[D](mergeRows(d.rows, rows))
}

func (d sequenceDelta[D, E]) insert(next, parent Dot, values []E) (_ D, last Dot, err error) {
	change, _, err := rga.Insert(next.id(), parent.id(), values)
	if err != nil {
		err = invalid("%v", err)
	}
	last = parent
	for b := range change.Blocks() {
		last = Dot{next.Replica, b.LastCounter()}
	}
	return d.merge(change), last, err
}

// Remove merges in the removal of the elements at these dots, which need not have
// been inserted yet. It ignores a dot that no element can have.
func (d sequenceDelta[D, E]) Remove(dots ...Dot) D {
	removals := make([]rga.Delta[E], len(dots))
	for i, dot := range dots {
		removals[i], _ = rga.Remove[E](dot.id(), 1)
	}
	return d.merge(rga.Combine(removals...))
}

// Dots returns the dots of the elements that show, in order.
func (d sequenceDelta[D, E]) Dots() []Dot {
	dots, _ := d.elements()
	return dots
}

func (d sequenceDelta[D, E]) elements() (dots []Dot, values []E) {
	blocks := map[rga.BlockID]*rga.Block[E]{}
	var shapes []*rga.Shape
	for name, row := range d.all() {
		b, _ := parseBlock[E](name, row) // A delta holds only valid rows.
		blocks[b.ID()], shapes = &b, append(shapes, &b.Shape)
	}
	// An index in memory has no table to fail.
	index := rga.NewIndex()
	_ = index.Rebuild(shapes, 1)
	_ = index.Walk(0, func(first rga.ID, n int) bool {
		part, _ := blocks[first.Block()].Values(first, n)
		for i, element := range part {
			dots, values = append(dots, dotOf(first.Plus(i))), append(values, element)
		}
		return true
	})
	return dots, values
}

// RGADelta is the [TypedDelta] of a list, a Replicated Growable Array. Each item
// follows its parent, and items with one parent go in descending order of counter,
// then of replica. An item shows once all its ancestors are there, removed or not.
type RGADelta struct {
	sequenceDelta[RGADelta, string]
}

// Type returns TypeList.
func (RGADelta) Type() Type { return TypeList }

// Insert merges in items that follow parent, which is the zero Dot for the start of
// the list, and returns the dot of the last. Their counters go up from that of
// next, which must be above parent's; an item of more than rga.SmallItemBytes skips
// ahead to a multiple of rga.BlockSize, and the one after it to the next.
func (d RGADelta) Insert(next, parent Dot, items ...[]byte) (_ RGADelta, last Dot, err error) {
	values, err := listItems(items)
	if err != nil {
		return d, parent, err
	}
	return d.insert(next, parent, values)
}

// Items returns the items that show, in order.
func (d RGADelta) Items() (items [][]byte) {
	_, values := d.elements()
	for _, item := range values {
		items = append(items, []byte(item))
	}
	return items
}

// TextDelta is the [TypedDelta] of a text: an [RGADelta] of code points. To edit a
// text in memory by position, see [rga.Text].
type TextDelta struct {
	sequenceDelta[TextDelta, rune]
}

// Type returns TypeText.
func (TextDelta) Type() Type { return TypeText }

// Insert merges in text that follows parent, which is the zero Dot for the start,
// and returns the dot of its last code point. Counters go up from that of next,
// which must be above parent's.
func (d TextDelta) Insert(next, parent Dot, text string) (_ TextDelta, last Dot, err error) {
	runes, err := codePoints(text)
	if err != nil {
		return d, parent, err
	}
	return d.insert(next, parent, runes)
}

// Text returns the text that shows.
func (d TextDelta) Text() string {
	_, runes := d.elements()
	return string(runes)
}
