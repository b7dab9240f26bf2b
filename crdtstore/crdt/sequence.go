package crdt

import (
	"errors"
	"math"

	"github.com/plaitdb/plait/crdtstore/crdt/rga"
)

// sequenceKind returns what list and text share. A row is an rga.Block, named
// by its ID, and the order of elements is an rga.Index in the derived table.
func sequenceKind[E rga.Element](info TypeInfo) *kind {
	info.Collection = true
	return &kind{
		TypeInfo: info,
		empties:  true,
		check:    checkBlock[E],
		join:     joinBlocks[E],
		live:     func(_, row []byte) bool { return rga.HoldsValues(row) },
		absorb:   absorbBlock[E],
		flush:    flushSequence[E],
		clear:    clearSequence[E],
	}
}

// parseBlock takes a nil row for a block that holds nothing.
func parseBlock[E rga.Element](name, row []byte) (rga.Block[E], error) {
	id, err := rga.ParseBlockID(name)
	if err != nil || row == nil {
		return rga.NewBlock[E](id), err
	}
	return rga.ParseBlock[E](id, row)
}

func blockName(id rga.BlockID) []byte { return id.AppendKey(make([]byte, 0, rga.KeyBytes)) }

func checkBlock[E rga.Element](name, row []byte, from source) error {
	if len(row) == 0 {
		return errEmptyRow
	}
	b, err := parseBlock[E](name, row)
	if err != nil {
		return err
	}
	if b.Inserts() {
		if err := from.owns(b.ID().Replica.Bytes()); err != nil {
			return err
		}
	}
	if items, ok := any(b.All()).([]string); ok && len(items) > 0 {
		if err := checkValue([]byte(items[0])); err != nil { // The others are small.
			return err
		}
	}
	return from.reaches(b.LastCounter())
}

func joinBlocks[E rga.Element](name, a, b []byte) []byte {
	// Both rows passed check.
	sum, _ := parseBlock[E](name, a)
	other, _ := parseBlock[E](name, b)
	sum.Join(&other)
	return sum.Append(make([]byte, 0, len(a)+len(b)))
}

// sequenceOrder is a sequence's open index, kept in the value's cache.
type sequenceOrder struct {
	*rga.Index
	block    interface{ ID() rga.BlockID } // The last to be written, which the next edit is likely to write again.
	relinked bool                          // It must be rebuilt, which waits for the flush so as to happen once.
	stale    bool                          // The transaction's positions are from before a rebuild.
}

// indexTime turns a log position into a time of the index, which must be above
// zero. Rows that are joined into a store with no commands come at position zero.
func indexTime(seq uint64) uint64 { return seq + 1 }

func (v *value) order() (*sequenceOrder, error) {
	if o, ok := v.cache.(*sequenceOrder); ok {
		return o, nil
	}
	index, err := rga.OpenIndex(v.derived())
	if err != nil {
		return nil, v.sequenceError(err)
	}
	o := &sequenceOrder{Index: index}
	if v.tx != nil && v.tx.opts.HasAt {
		o.stale = index.Pin(indexTime(v.tx.opts.At)) != nil
	}
	v.cache = o
	return o, nil
}

// sequenceError puts an error of package rga in this package's terms.
func (v *value) sequenceError(err error) error {
	switch {
	case errors.Is(err, rga.ErrRange):
		return failure(ErrRange, "%s: %v", v.rec.addr, err)
	case errors.Is(err, rga.ErrMalformed):
		return failure(ErrDamaged, "%s is damaged: %v", v.rec.addr, err)
	}
	return err
}

func absorbBlock[E rga.Element](v *value, name, old, delta []byte) ([]byte, error) {
	o, err := v.order()
	if err != nil {
		return nil, err
	}
	news, err := parseBlock[E](name, delta)
	b, ok := o.block.(*rga.Block[E])
	if err == nil && (!ok || b.ID() != news.ID()) {
		b = new(rga.Block[E])
		*b, err = parseBlock[E](name, old)
	}
	if err != nil {
		return nil, v.sequenceError(err)
	}
	change, row := b.Join(&news), delta
	if o.block = b; old != nil {
		row = b.Append(make([]byte, 0, len(old)+len(delta)))
	}
	if o.relinked = o.relinked || change.Relinked; o.relinked {
		v.touch()
		return row, nil
	}
	if err := o.Update(&b.Shape, &change, indexTime(v.seq())); err != nil {
		o.block = nil
		return nil, v.sequenceError(err)
	}
	if size := int64(o.Len()); size != v.size || change.Revalued {
		v.size = size
		v.touch()
	}
	return row, nil
}

func flushSequence[E rga.Element](v *value) error {
	o, ok := v.cache.(*sequenceOrder)
	if !ok {
		return nil
	}
	if o.relinked {
		if err := rebuildSequence[E](v, o); err != nil {
			return v.sequenceError(err)
		}
		o.relinked, v.size = false, int64(o.Len())
	}
	o.Flush()
	return nil
}

func rebuildSequence[E rga.Element](v *value, o *sequenceOrder) error {
	var shapes []*rga.Shape
	var bad error
	gather := func(name, row []byte) bool {
		b, err := parseBlock[E](name, row)
		shapes, bad = append(shapes, new(b.Shape)), errors.Join(bad, err)
		return err == nil
	}
	if err := errors.Join(v.scan(nil, gather), v.scanMarks(nil, gather), bad); err != nil {
		return err
	}
	return o.Rebuild(shapes, indexTime(v.seq()))
}

// putBlock writes a block of a local edit, under fresh dots if it inserts.
func putBlock[E rga.Element](v *value, o *sequenceOrder, b *rga.Block[E]) error {
	if b.Inserts() {
		if err := v.tx.dotsBelow(b.LastCounter() + 1); err != nil {
			return err
		}
	}
	if err := v.put(blockName(b.ID()), b.Append(nil)); err != nil {
		return err
	}
	return v.sequenceError(o.Own(&b.Shape))
}

// dotsBelow uses up the dots whose counters are below end.
func (tx *Tx) dotsBelow(end uint64) error {
	_, err := tx.dots(int(min(end-tx.nextDot().Counter, math.MaxInt32)))
	return err
}

func clearSequence[E rga.Element](v *value) error {
	o, err := v.order()
	if err != nil {
		return err
	}
	return v.eachRemoving(func(name, row []byte) error {
		b, err := parseBlock[E](name, row)
		if err != nil {
			return v.sequenceError(err)
		}
		return putBlock(v, o, new(b.Removal()))
	})
}

// positions says which state the position of an edit counts in.
type positions bool

const (
	asRead  positions = true // The state at TxOptions.At, if that is given.
	present positions = false
)

// spliceSequence replaces count elements at index with values, which it keeps.
func spliceSequence[E rga.Element](v *value, in positions, index, count int, values []E) error {
	o, err := v.order()
	if err != nil {
		return err
	}
	splice := rga.SpliceNow[E]
	if in == asRead {
		if o.stale {
			return failure(ErrStalePosition, "%s was reordered since that read: read it again", v.rec.addr)
		}
		splice = rga.Splice[E]
	}
	delta, next, err := splice(o.Index, index, count, values, v.tx.nextDot().id())
	if err != nil {
		return v.sequenceError(err)
	}
	for b := range delta.Blocks() {
		if err := v.pause(); err != nil {
			return err
		}
		if err := putBlock(v, o, b); err != nil {
			return err
		}
	}
	return v.tx.dotsBelow(next.Counter)
}

func (d Dot) id() rga.ID { return rga.ID{Counter: d.Counter, Replica: rga.ReplicaOf(d.Replica)} }

func dotOf(id rga.ID) Dot { return Dot{id.Replica.Bytes(), id.Counter} }

// position returns an operation's argument as an int, also where that has 32 bits.
func (a args) position(name string) int { return int(max(min(a.int(name), math.MaxInt), math.MinInt)) }
