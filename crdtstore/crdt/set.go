package crdt

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/plaitdb/plait/internal/limit"
)

// The sets differ in what a remove does: in TypeSet it loses to a concurrent
// add, in TypeRWSet it wins, and TypeGSet has none.
const (
	TypeSet   Type = "set"
	TypeRWSet Type = "rwset"
	TypeGSet  Type = "gset"
)

func setKind() *kind {
	return elementsKind(TypeSet, addWins, "Distinct values; a concurrent add wins over a remove", "tags red")
}

func rwSetKind() *kind {
	return elementsKind(TypeRWSet, removeWins, "Distinct values; a concurrent remove wins over an add", "admins ana")
}

func gSetKind() *kind {
	return elementsKind(TypeGSet, addOnly, "Distinct values that are never removed", "seen job-881")
}

// A set has a row for each element, named by it.
func elementsKind(t Type, rule *membership, help, example string) *kind {
	element := []ArgInfo{{Name: "value", Kind: ArgBytes, Help: "The element"}}
	k := &kind{
		TypeInfo: TypeInfo{Type: t, Help: help, Collection: true, GrowOnly: rule.removing == nil, Ops: []OpInfo{{
			Name: "add", Help: "Add an element", Example: example, Args: element,
			do: func(h handle, a args) error { return Set{h, t, rule}.Add(a.bytes("value")) },
		}}},
		check: func(name, row []byte, from source) error {
			return cmp.Or(checkElement(name), rule.check(row, from))
		},
		join:   rule.join,
		live:   rule.live,
		dots:   rule.dots,
		read:   readSet,
		assign: func(v *value, in Value) error { return assignSet(v, in, rule) },
		split:  splitSet,
	}
	if k.GrowOnly {
		return k
	}
	k.empties = true
	k.Ops = append(k.Ops, OpInfo{
		Name: "remove", Help: "Remove an element", Example: example, Args: element,
		do: func(h handle, a args) error { return Set{h, t, rule}.Remove(a.bytes("value")) },
	})
	k.clear = func(v *value) error {
		return v.eachRemoving(func(name, _ []byte) error { return rule.remove(v, name) })
	}
	return k
}

func checkElement(element []byte) error {
	if len(element) > limit.ElementBytes {
		return tooLarge("the element is %d bytes, and the limit is %d", len(element), limit.ElementBytes)
	}
	return nil
}

func refuseRemove(v *value, element []byte) error {
	return failure(ErrGrowOnly, "%s has type %s, which only grows: %.40q cannot be removed", v.rec.addr, v.kind.Type, element)
}

// A set's cursor is an element: as it is if that is unambiguous, so that people
// can type one, and else in base64 after this prefix.
const binaryCursor = "base64:"

func elementCursor(element []byte) string {
	if len(element) > 0 && utf8.Valid(element) && !bytes.HasPrefix(element, []byte(binaryCursor)) {
		return string(element)
	}
	return binaryCursor + base64.RawURLEncoding.EncodeToString(element)
}

// pastCursor returns the least name that follows a cursor, or nil if there is none.
func pastCursor(cursor string) ([]byte, error) {
	if cursor == "" {
		return nil, nil
	}
	encoded, binary := strings.CutPrefix(cursor, binaryCursor)
	if !binary {
		return append([]byte(cursor), 0), nil
	}
	element, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return nil, invalid("%.40q is not a place in a set: %v", cursor, err)
	}
	return append(element, 0), nil
}

func readSet(v *value, p *page) error {
	from, err := pastCursor(p.after)
	if err != nil {
		return err
	}
	var last []byte
	n := 0
	p.raw("[")
	err = v.scan(from, func(element, _ []byte) bool {
		if !p.more(n) {
			p.next = elementCursor(last)
			return false
		}
		p.comma(n)
		p.bytes(element)
		last = append(last[:0], element...)
		n++
		return int64(n) < v.size
	})
	p.raw("]")
	return err
}

func assignSet(v *value, in Value, rule *membership) error {
	wanted, err := in.items()
	from, badFrom := pastCursor(in.After)
	end, badEnd := pastCursor(in.Next)
	for _, element := range wanted {
		err = cmp.Or(err, checkElement(element))
	}
	if err = cmp.Or(err, badFrom, badEnd); err != nil {
		return err
	}
	wanted = sortedSet(wanted)
	held := make([]bool, len(wanted))
	err = v.each(from, func(element, _ []byte) error {
		if end != nil && bytes.Compare(element, end) >= 0 {
			return errStop
		}
		if i, found := slices.BinarySearchFunc(wanted, element, bytes.Compare); found {
			held[i] = true
			return nil
		}
		if v.kind.GrowOnly {
			return refuseRemove(v, element)
		}
		if err := v.pause(); err != nil {
			return err
		}
		return rule.remove(v, element)
	})
	if err = stopped(err); err != nil {
		return err
	}
	for i, element := range wanted {
		if held[i] {
			continue
		}
		if bytes.Compare(element, from) < 0 || end != nil && bytes.Compare(element, end) >= 0 {
			return invalid(`element %.40q does not lie between "after" and "next"`, element)
		}
		if err := v.pause(); err != nil {
			return err
		}
		if err := rule.add(v, element); err != nil {
			return err
		}
	}
	return nil
}

func splitSet(in Value) ([]Value, error) {
	items, err := in.items()
	if err != nil {
		return nil, err
	}
	items = sortedSet(items)
	return in.splitItems(items, func(n int) string { return elementCursor(items[n-1]) }), nil
}

// Set is a handle on a value of TypeSet, TypeRWSet or TypeGSet. Changing or
// testing one element costs the same at any size.
type Set struct {
	handle
	typ  Type
	rule *membership
}

// Set returns a handle on the named add-wins set.
func (s scope) Set(name string) Set { return Set{s.child(name), TypeSet, addWins} }

// RWSet returns a handle on the named remove-wins set.
func (s scope) RWSet(name string) Set { return Set{s.child(name), TypeRWSet, removeWins} }

// GSet returns a handle on the named grow-only set.
func (s scope) GSet(name string) Set { return Set{s.child(name), TypeGSet, addOnly} }

// Add adds an element.
func (s Set) Add(element []byte) error {
	if err := checkElement(element); err != nil {
		return err
	}
	return s.write(s.typ, func(v *value) error { return s.rule.add(v, element) })
}

// Remove removes an element, which need not be there.
func (s Set) Remove(element []byte) error {
	if err := checkElement(element); err != nil {
		return err
	}
	return s.amend(s.typ, func(v *value) error {
		if v.kind.GrowOnly {
			return refuseRemove(v, element)
		}
		return s.rule.remove(v, element)
	})
}

// Has reports whether the set holds element.
func (s Set) Has(element []byte) (bool, error) {
	v, err := s.read(s.typ)
	if err != nil {
		return false, err
	}
	return holds(v, element)
}

func holds(v *value, element []byte) (bool, error) {
	if len(element) > limit.ElementBytes {
		return false, nil
	}
	row, err := v.liveRow(element)
	return row != nil, err
}

// Has reports whether the set of any kind at key and path holds element. It
// fails with ErrNotFound if nothing is there.
func (r *Reader) Has(key string, path []string, element []byte) (bool, error) {
	v, err := r.child(key, path...).find("")
	if err != nil {
		return false, err
	}
	for _, set := range slices.Backward(v.rec.values) {
		if t := set.kind.Type; set.exists() && (t == TypeSet || t == TypeRWSet || t == TypeGSet) {
			return holds(set, element)
		}
	}
	return false, v.rec.admits(kindsByType[TypeSet])
}

// Len returns the number of elements.
func (s Set) Len() (int, error) { return s.length(s.typ) }

// All yields the elements in order.
func (s Set) All() iter.Seq2[[]byte, error] { return s.From(nil) }

// From yields in order the elements that are not below first.
func (s Set) From(first []byte) iter.Seq2[[]byte, error] {
	return iterate(func(visit func([]byte) error) error {
		v, err := s.read(s.typ)
		if err != nil {
			return err
		}
		return v.each(first, func(element, _ []byte) error { return visit(element) })
	})
}

// elements is what the deltas of all sets share.
type elements[D any] struct{ lattice[D] }

// Has reports whether the set holds element.
func (d elements[D]) Has(element []byte) bool { return d.kind().isLive(element, d.row(element)) }

// Elements returns what the set holds, in order.
func (d elements[D]) Elements() (held [][]byte) {
	k := d.kind()
	for element, row := range d.all() {
		if k.isLive(element, row) {
			held = append(held, append([]byte{}, element...))
		}
	}
	return held
}

// ORSetDelta is the [TypedDelta] of an add-wins set, which holds an element
// while some add of it has not been seen by a remove.
type ORSetDelta struct{ elements[ORSetDelta] }

// Type returns TypeSet.
func (ORSetDelta) Type() Type { return TypeSet }

// Add merges in an add at dot.
func (d ORSetDelta) Add(element []byte, dot Dot) ORSetDelta { return d.with(element, addedDot(dot)) }

// Remove merges in a remove that had seen these adds, and so the earlier adds
// of the element by their replicas.
func (d ORSetDelta) Remove(element []byte, seen ...Dot) ORSetDelta {
	for _, dot := range seen {
		d = d.with(element, removedDot(dot))
	}
	return d
}

// Adds returns the dots that a remove must have seen to take effect.
func (d ORSetDelta) Adds(element []byte) []Dot { return dotSet(d.row(element)).liveDots() }

// RWSetDelta is the [TypedDelta] of a remove-wins set, which holds an element
// once it was added and every remove of it has been seen by an add.
type RWSetDelta struct{ elements[RWSetDelta] }

// Type returns TypeRWSet.
func (RWSetDelta) Type() Type { return TypeRWSet }

// Add merges in an add that had seen these removes, and so the earlier removes
// of the element by their replicas.
func (d RWSetDelta) Add(element []byte, seen ...Dot) RWSetDelta {
	return d.with(element, cancelling(seen))
}

// Remove merges in a remove at dot.
func (d RWSetDelta) Remove(element []byte, dot Dot) RWSetDelta {
	return d.with(element, removingAt(dot))
}

// Removes returns the dots that an add must have seen to take effect.
func (d RWSetDelta) Removes(element []byte) []Dot { return removesOf(d.row(element)).liveDots() }

// GSetDelta is the [TypedDelta] of a grow-only set, which merges by union.
type GSetDelta struct{ elements[GSetDelta] }

// Type returns TypeGSet.
func (GSetDelta) Type() Type { return TypeGSet }

// Add merges in an element.
func (d GSetDelta) Add(element []byte) GSetDelta { return d.with(element, []byte{}) }
