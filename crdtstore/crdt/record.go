package crdt

import (
	"encoding/binary"
	"slices"
)

// record is the one table entry of a key or field. It holds the summary of each
// type that was ever written there, and the row of those that have only one, so
// that most reads are one Get and listing keys never walks a collection.
type record struct {
	r      *Reader
	addr   address
	parent *record  // Of the map that holds it; nil for a key.
	values []*value // By type code.

	// Most records hold one value, which these spare two allocations.
	first     value
	firstSlot [1]*value

	settled standing // What the parent, or the totals, last learned.
	shelf   shelf    // Where it is in the table.
	indexed uint64   // The window that lists it, or zero.
	before  *kind    // What it read as when the editor loaded it.
	dirty   bool     // It differs from the table.
	touched bool     // On a key's record: a reader could tell.
}

// standing is what a record contributes to its parent or to the totals.
type standing struct {
	shelf   shelf
	counted bool // It has a value that is unexpired at the totals' watermark.
	pinned  bool // It has or contains a value that only grows.
}

// stored reports whether the record has a value, expired or not.
func (s standing) stored() bool { return s.shelf == listed || s.shelf == timed }

// never is a time before any expiry, for decisions that must not hang on a clock.
const never = -1

func (rec *record) standing(watermark int64) (s standing) {
	for _, v := range rec.values {
		switch {
		case v.exists():
			// Only a register expires, and any other value comes after it.
			if s.shelf = listed; v.expires() != 0 {
				s.shelf = timed
			}
			s.counted = s.counted || v.visible(watermark)
			s.pinned = s.pinned || v.onlyGrows()
		case s.shelf == nowhere && (v.only != nil || v.presence != nil || v.liveRows+v.markRows > 0):
			s.shelf = vacant
		}
	}
	return s
}

// root returns the record of the key that rec is, or lies in.
func (rec *record) root() *record {
	for rec.parent != nil {
		rec = rec.parent
	}
	return rec
}

// winner returns the value that a read returns, or nil.
func (rec *record) winner(now int64) *value {
	for _, v := range slices.Backward(rec.values) {
		if v.visible(now) {
			return v
		}
	}
	return nil
}

// value returns the value of kind k, which is empty if there was none.
func (rec *record) value(k *kind) *value {
	i := 0
	for ; i < len(rec.values) && rec.values[i].kind.code <= k.code; i++ {
		if rec.values[i].kind == k {
			return rec.values[i]
		}
	}
	v := &rec.first
	if rec.values == nil {
		rec.values = rec.firstSlot[:0]
	} else {
		v = new(value)
	}
	v.kind, v.rec, v.tx = k, rec, rec.r.tx
	rec.values = slices.Insert(rec.values, i, v)
	return v
}

// admits refuses kind k if the record, or a map above it, holds another type.
func (rec *record) admits(k *kind) error {
	if rec.parent != nil {
		if err := rec.parent.admits(kindsByType[TypeMap]); err != nil {
			return err
		}
	}
	now := rec.r.now
	if w := rec.winner(now); w != nil && w.kind != k && !rec.value(k).visible(now) {
		return failure(ErrWrongType, "%s has type %s, not %s", rec.addr, w.kind.Type, k.Type)
	}
	return nil
}

// stored lists the fields of v that a record keeps. Each value is encoded as
// its type's code, a mask of the fields that are set, and those fields.
func (v *value) stored() (blobs [3]*[]byte, counts [4]*int64) {
	return [...]*[]byte{&v.only, &v.presence, &v.summary},
		[...]*int64{&v.size, &v.liveRows, &v.markRows, &v.pinned}
}

func (rec *record) encode() []byte {
	size := 0
	for _, v := range rec.values {
		size += 16 + len(v.only) + len(v.presence) + len(v.summary)
	}
	b := make([]byte, 0, size)
	for _, v := range rec.values {
		start := len(b)
		b = append(b, v.kind.code, 0)
		blobs, counts := v.stored()
		for i, blob := range blobs {
			if len(*blob) > 0 {
				b[start+1] |= 1 << i
				b = append(binary.AppendUvarint(b, uint64(len(*blob))), *blob...)
			}
		}
		for i, count := range counts {
			if *count != 0 {
				b[start+1] |= 1 << (len(blobs) + i)
				b = binary.AppendUvarint(b, uint64(*count))
			}
		}
		if b[start+1] == 0 {
			b = b[:start]
		}
	}
	return b
}

// decodeRecord keeps b.
func (r *Reader) decodeRecord(addr address, parent *record, b []byte) (*record, error) {
	rec := &record{r: r, addr: addr, parent: parent}
	c := cborReader{rest: b}
	uvarint := func() uint64 {
		n, width := binary.Uvarint(c.rest)
		if width <= 0 {
			c.fail(errTruncated)
			return 0
		}
		c.rest = c.rest[width:]
		return n
	}
	for len(c.rest) >= 2 && int(c.rest[0]) < len(kinds) {
		head := c.take(2)
		blobs, counts := rec.value(kinds[head[0]]).stored()
		for i, blob := range blobs {
			if head[1]&(1<<i) != 0 {
				*blob = c.take(uvarint())
			}
		}
		for i, count := range counts {
			if head[1]&(1<<(len(blobs)+i)) != 0 {
				*count = int64(uvarint())
			}
		}
	}
	if err := c.end(); err != nil {
		return nil, failure(ErrDamaged, "the record of %s is damaged: %v", addr, err)
	}
	return rec, nil
}

// record returns the record at addr, which is empty if there is none. Only an
// editor needs to find one that is vacant.
func (r *Reader) record(addr address) (*record, error) {
	if rec := r.editor.cached(addr); rec != nil {
		return rec, nil
	}
	var parent *record
	if above, _ := addr.split(); above != "" {
		var err error
		if parent, err = r.record(above); err != nil {
			return nil, err
		}
	}
	b, err := r.fetch(addr, parent)
	if err != nil {
		return nil, err
	}
	rec, err := r.decodeRecord(addr, parent, b)
	if err == nil && r.editor != nil {
		r.editor.adopt(rec)
	}
	return rec, err
}

// fetch searches the shelves that are in use for an encoded record.
func (r *Reader) fetch(addr address, parent *record) ([]byte, error) {
	for _, s := range [...]shelf{listed, timed, vacant} {
		if s == vacant && r.editor == nil || s != listed && *r.shelved(parent, s) == 0 {
			continue
		}
		if b, err := r.table.Get(addr.appendRecordKey(r.keyBuffer(len(addr)+2), s)); b != nil || err != nil {
			return b, err
		}
	}
	return nil, nil
}

// shelved returns the count of parent's fields, or of keys if it is nil, that
// are on the timed or the vacant shelf.
func (r *Reader) shelved(parent *record, s shelf) *int64 {
	onTimed, onVacant := &r.totals.Timed, &r.totals.Vacant
	if parent != nil {
		m := parent.value(kindsByType[TypeMap])
		onTimed, onVacant = &m.liveRows, &m.markRows
	}
	if s == timed {
		return onTimed
	}
	return onVacant
}
