package crdt

import (
	"bytes"
	"math"
	"slices"

	"github.com/plaitdb/plait/internal/table"
)

// value is one type's state at one address, as a kind's functions see it.
type value struct {
	kind *kind
	rec  *record
	tx   *Tx // Nil outside a transaction.

	only     []byte // The row of a single kind.
	presence []byte // A flag that keeps an empty value in existence.
	summary  []byte // Derived by the kind; replaced, never changed in place.
	size     int64  // What a reader would count: elements, fields, code points.
	liveRows int64  // Rows in spaceLive, or a map's timed fields.
	markRows int64  // Rows in spaceMarks, or a map's vacant fields.
	pinned   int64  // Fields of a map that refuse a delete.

	recent    *Row    // The name and content of the row last used: a write reads its row, and so does the join.
	cache     any     // The kind's own, for as long as the editor lasts.
	unflushed bool    // It is in the editor's list to flush.
	billed    [2]bool // The transaction's size includes the address of its rows, and of its presence.
}

func (v *value) exists() bool { return v.size > 0 || dotSet(v.presence).live() }

func (v *value) onlyGrows() bool { return v.kind.GrowOnly || v.pinned > 0 }

// expires returns when v expires, in microseconds, or zero.
func (v *value) expires() int64 { return v.kind.expiry(v.only) }

func (v *value) visible(now int64) bool { return v.exists() && !expired(v.expires(), now) }

func expired(expires, now int64) bool { return expires != 0 && expires <= now }

// touch notes that a reader could tell that v has changed.
func (v *value) touch() { v.rec.root().touched = true }

// seq returns the local log position of the change that is being made.
func (v *value) seq() uint64 { return v.rec.r.editor.Seq }

// tableKey returns a key that is valid until the next is made.
func (v *value) tableKey(space byte, name []byte) []byte {
	b := v.rec.r.keyBuffer(len(v.rec.addr) + 3 + len(name))
	return v.rec.addr.appendRowKey(append(b, space), v.kind.tag(false), name)
}

// row returns the named row, live or not, or nil.
func (v *value) row(name []byte) ([]byte, error) {
	if v.kind.single {
		return v.only, nil
	}
	if v.recent != nil && bytes.Equal(v.recent.Key, name) {
		return v.recent.Value, nil
	}
	row, err := v.liveRow(name)
	if row == nil && err == nil && v.markRows > 0 {
		row, err = v.rec.r.table.Get(v.tableKey(spaceMarks, name))
	}
	if err == nil {
		v.remember(name, row)
	}
	return row, err
}

// current is row for a caller that needs its live dots, even if it is crowded.
func (v *value) current(name []byte) ([]byte, error) {
	row, err := v.row(name)
	if err != nil {
		return nil, err
	}
	return v.unfold(v.kind.tag(false), name, row, math.MaxInt)
}

// remember notes the current content of a row, which is nil if there is none.
func (v *value) remember(name, row []byte) {
	if v.recent == nil {
		v.recent = new(Row)
	}
	v.recent.Key, v.recent.Value = append(v.recent.Key[:0], name...), row
}

// liveRow returns the named row of a collection if it is live, or else nil.
func (v *value) liveRow(name []byte) ([]byte, error) {
	if v.liveRows == 0 {
		return nil, nil
	}
	return v.rec.r.table.Get(v.tableKey(spaceLive, name))
}

// scan visits the live rows whose names are not below from, as a table's Scan does.
func (v *value) scan(from []byte, visit func(name, row []byte) bool) error {
	if v.liveRows == 0 {
		return nil
	}
	return subtable{v, spaceLive}.Scan(nil, from, visit)
}

// scanMarks is scan for the other rows.
func (v *value) scanMarks(from []byte, visit func(name, row []byte) bool) error {
	if v.markRows == 0 {
		return nil
	}
	return subtable{v, spaceMarks}.Scan(nil, from, visit)
}

// each is scan for a visit that writes, or keeps what it is given.
func (v *value) each(from []byte, visit func(name, row []byte) error) error {
	if v.liveRows == 0 {
		return nil
	}
	prefix := slices.Clone(v.tableKey(spaceLive, nil))
	return v.rec.r.walk(prefix, slices.Concat(prefix, from), func(key, row []byte) error {
		return visit(key[len(prefix):], row)
	})
}

// eachRemoving is each for a visit that writes only the row that it is given,
// so that the row is still current, and need not be read again.
func (v *value) eachRemoving(visit func(name, row []byte) error) error {
	return v.sweep(func(reached *string) error {
		return v.each([]byte(*reached), func(name, row []byte) error {
			if err := v.pause(); err != nil {
				*reached = string(name)
				return err
			}
			v.remember(name, row)
			return visit(name, row)
		})
	})
}

// derived returns a table of v's own, for an index that its rows determine. It
// is no part of the digest, and can be written only while v is being changed.
func (v *value) derived() table.Writer { return subtable{v, spaceDerived} }

// subtable is the part of one space that belongs to one value.
type subtable struct {
	v     *value
	space byte
}

func (s subtable) Get(key []byte) ([]byte, error) {
	return s.v.rec.r.table.Get(s.v.tableKey(s.space, key))
}

func (s subtable) Set(key, value []byte) {
	s.v.rec.r.editor.Table.Set(s.v.tableKey(s.space, key), value)
}

func (s subtable) Delete(key []byte) { s.v.rec.r.editor.Table.Delete(s.v.tableKey(s.space, key)) }

func (s subtable) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	own := s.v.tableKey(s.space, nil)
	skip := len(own)
	return s.v.rec.r.table.Scan(slices.Concat(own, prefix), slices.Concat(own, from), func(key, value []byte) bool {
		return visit(key[skip:], value)
	})
}
