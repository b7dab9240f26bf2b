package crdt

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"slices"
)

// TypedDelta is a change to a value of one type, such as an [ORSetDelta]. A
// whole state is a delta too: the merge of all that led to it.
//
// Deltas are immutable, and copy the bytes that they are given or give out. The
// zero value of each is its empty delta. Each has Merge, Equal, Empty,
// MarshalCBOR and UnmarshalCBOR, and builder methods that return the delta with
// one more event merged in, in time proportional to its size.
type TypedDelta interface {
	Type() Type
	held() []deltaRow
}

// lattice gives the typed delta D, which embeds it, all that deltas share.
type lattice[D any] struct {
	rows []deltaRow // Sorted, with addresses relative to the value.
}

func (d lattice[D]) held() []deltaRow      { return d.rows }
func (d *lattice[D]) hold(rows []deltaRow) { d.rows = rows }

func deltaOf[D any](rows []deltaRow) (d D) {
	any(&d).(interface{ hold([]deltaRow) }).hold(rows)
	return d
}

func (lattice[D]) kind() *kind {
	var d D
	return kindsByType[any(d).(TypedDelta).Type()]
}

// Merge returns the join of two deltas: applying it is applying both. It is
// commutative, associative and idempotent.
func (d lattice[D]) Merge(other D) D {
	return deltaOf[D](mergeRows(d.rows, any(other).(TypedDelta).held()))
}

func mergeRows(a, b []deltaRow) []deltaRow {
	out := make([]deltaRow, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		switch r, order := a[0], a[0].compare(b[0]); {
		case order < 0:
			out, a = append(out, r), a[1:]
		case order > 0:
			out, b = append(out, b[0]), b[1:]
		default:
			r.row = r.tag.rules().join(r.name, r.row, b[0].row)
			out, a, b = append(out, r), a[1:], b[1:]
		}
	}
	return append(append(out, a...), b...)
}

// Equal reports whether two deltas have the same content.
func (d lattice[D]) Equal(other D) bool {
	return slices.EqualFunc(d.rows, any(other).(TypedDelta).held(), func(a, b deltaRow) bool {
		return a.compare(b) == 0 && bytes.Equal(a.row, b.row)
	})
}

// Empty reports whether the delta changes nothing.
func (d lattice[D]) Empty() bool { return len(d.rows) == 0 }

// anySource admits the rows of any replicas, at any max cut.
var anySource = source{maxCut: math.MaxUint64, unsigned: true}

// MarshalCBOR returns the delta's one encoding. It fails if the delta was built
// from something that no store would take, such as a value past its limit.
func (d lattice[D]) MarshalCBOR() ([]byte, error) {
	b := appendRows(nil, d.rows, nil)
	if _, err := d.decode(b); err != nil {
		return nil, err
	}
	return b, nil
}

// UnmarshalCBOR accepts only what MarshalCBOR returns for a delta of this type.
func (d *lattice[D]) UnmarshalCBOR(b []byte) error {
	rows, err := d.decode(bytes.Clone(b))
	if err == nil {
		d.rows = rows
	}
	return err
}

func (d lattice[D]) decode(b []byte) ([]deltaRow, error) {
	rows, err := readRows(b, &anySource, math.MaxInt)
	k := d.kind()
	if err == nil && slices.ContainsFunc(rows, func(r deltaRow) bool { return !r.belongsTo(k) }) {
		err = errors.New("it is not of type " + string(k.Type))
	}
	return rows, malformed(err)
}

// belongsTo reports whether r, whose address is relative to a value, is part of one of kind k.
func (r deltaRow) belongsTo(k *kind) bool {
	if r.addr != "" {
		return k.Type == TypeMap
	}
	return r.tag.kind() == k
}

// with returns the delta with a row merged in. It keeps row, and copies name.
func (d lattice[D]) with(name, row []byte) D {
	return deltaOf[D](mergeRows(d.rows, []deltaRow{{tag: d.kind().tag(false), name: bytes.Clone(name), row: row}}))
}

// row returns the named row, or nil.
func (d lattice[D]) row(name []byte) []byte {
	if i, found := slices.BinarySearchFunc(d.rows, deltaRow{tag: d.kind().tag(false), name: name}, deltaRow.compare); found {
		return d.rows[i].row
	}
	return nil
}

// all yields the name and content of each row, in order of name.
func (d lattice[D]) all() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, row []byte) bool) {
		for _, r := range d.rows {
			if !r.tag.presence() && !yield(r.name, r.row) {
				return
			}
		}
	}
}
