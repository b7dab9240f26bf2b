package crdt

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/plaitdb/plait/internal/limit"
)

// TypeMVRegister is a register that keeps all concurrent writes.
const TypeMVRegister Type = "mvregister"

// Its row is a dotSet whose live dots carry values. A write has one; only an
// import gives a dot several, or none.
func mvRegisterKind() *kind {
	return &kind{
		TypeInfo: TypeInfo{Type: TypeMVRegister, Help: "One value, or all those that were written concurrently", Ops: []OpInfo{{
			Name: "set", Help: "Replace every value seen here", Example: "title 'First draft'", Args: []ArgInfo{valueArg},
			do: func(h handle, a args) error { return MVRegister{h}.Set(a.bytes("value")) },
		}}},
		single: true,
		check:  checkMVRegister,
		join:   addWins.join,
		live:   addWins.live,
		dots:   addWins.dots,
		joined: func(v *value, name, old, row []byte) error {
			v.resize(v.kind.isLive(name, old), v.kind.isLive(name, row))
			// A stub does not say whether the values changed, so they may have.
			if dotSet(row).isStub() || !slices.EqualFunc(mvValues(old), mvValues(row), bytes.Equal) {
				v.touch()
			}
			return nil
		},
		clear: func(v *value) error { return addWins.remove(v, nil) },
		read: func(v *value, p *page) error {
			row, err := v.current(nil)
			p.raw("[")
			for i, b := range mvValues(row) {
				p.comma(i)
				p.bytes(b)
			}
			p.raw("]")
			return err
		},
		assign: func(v *value, in Value) error {
			values, err := in.items()
			row, failed := v.current(nil)
			if err = cmp.Or(err, failed); err != nil {
				return err
			}
			if values = sortedSet(values); v.exists() && slices.EqualFunc(values, mvValues(row), bytes.Equal) {
				return nil
			}
			return writeMVRegister(v, values...)
		},
	}
}

func sortedSet(items [][]byte) [][]byte {
	slices.SortFunc(items, bytes.Compare)
	return slices.CompactFunc(items, bytes.Equal)
}

func encodeValues(values ...[]byte) []byte {
	b := appendArray(nil, len(values))
	for _, value := range values {
		b = appendBytes(b, value)
	}
	return b
}

func (e dotEntry) appendValues(values [][]byte) [][]byte {
	if e.removed {
		return values
	}
	c := cborReader{rest: e.values}
	for range c.array() {
		values = append(values, c.bytes())
	}
	return values
}

// mvValues returns the distinct values of a row, in order. They alias it.
func mvValues(row dotSet) (values [][]byte) {
	for e := range row.entries() {
		values = e.appendValues(values)
	}
	return sortedSet(values)
}

func checkMVValues(values [][]byte) error {
	if len(values) > limit.ValuePageItems {
		return tooLarge("%d values are written at once, and the limit is %d", len(values), limit.ValuePageItems)
	}
	for i, value := range values {
		if i > 0 && bytes.Compare(values[i-1], value) >= 0 {
			return errors.New("values are out of order")
		}
		if err := checkValue(value); err != nil {
			return err
		}
	}
	return nil
}

func checkMVRegister(_, row []byte, from source) error {
	if len(row) == 0 {
		return errEmptyRow
	}
	if err := dotSet(row).check(from, true); err != nil {
		return err
	}
	for e := range dotSet(row).entries() {
		if err := checkMVValues(e.appendValues(nil)); err != nil {
			return err
		}
	}
	return nil
}

func writeMVRegister(v *value, values ...[]byte) error {
	dot, err := v.tx.dots(1)
	row, failed := v.current(nil)
	if err = cmp.Or(err, failed, checkMVValues(values)); err != nil {
		return err
	}
	return v.put(nil, dotSet(row).replacement(dot, encodeValues(values...)))
}

func cloneAll(items [][]byte) [][]byte {
	for i, item := range items {
		items[i] = bytes.Clone(item)
	}
	return items
}

// MVRegister is a handle on a value of TypeMVRegister.
type MVRegister struct{ handle }

// MVRegister returns a handle on the named multi-value register.
func (s scope) MVRegister(name string) MVRegister { return MVRegister{s.child(name)} }

// Values returns the distinct values that no write has replaced, in order.
func (r MVRegister) Values() ([][]byte, error) {
	v, err := r.read(TypeMVRegister)
	if err != nil {
		return nil, err
	}
	row, err := v.current(nil)
	return cloneAll(mvValues(row)), err
}

// Set replaces every value that this peer has seen.
func (r MVRegister) Set(b []byte) error {
	return r.write(TypeMVRegister, func(v *value) error { return writeMVRegister(v, b) })
}

// MVRegisterDelta is the [TypedDelta] of a multi-value register. A value lasts
// until it meets a delta that has seen its dot and does not hold it.
type MVRegisterDelta struct{ lattice[MVRegisterDelta] }

// Type returns TypeMVRegister.
func (MVRegisterDelta) Type() Type { return TypeMVRegister }

// Write merges in a write at dot, which replaces the dots that it had seen and
// the earlier ones of each of their replicas, and of its own.
func (d MVRegisterDelta) Write(dot Dot, value []byte, seen ...Dot) MVRegisterDelta {
	return d.with(nil, dotEntry{Dot: dot, values: encodeValues(value)}.append(nil)).Remove(seen...)
}

// Remove merges in the removal of the values at these dots.
func (d MVRegisterDelta) Remove(seen ...Dot) MVRegisterDelta {
	for _, dot := range seen {
		d = d.with(nil, removedDot(dot))
	}
	return d
}

// Values returns the distinct values that remain, in order.
func (d MVRegisterDelta) Values() [][]byte { return cloneAll(mvValues(d.row(nil))) }

// Dots returns the dots of the values that remain.
func (d MVRegisterDelta) Dots() []Dot { return dotSet(d.row(nil)).liveDots() }
