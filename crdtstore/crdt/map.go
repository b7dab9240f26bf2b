package crdt

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// TypeMap holds named fields of any types, maps included.
const TypeMap Type = "map"

// A map has no rows but its presence. Its fields are values in their own right,
// at addresses below it, and follow the rules of keys; the editor counts them.
func mapKind() *kind {
	return &kind{
		TypeInfo: TypeInfo{Type: TypeMap, Help: "Named fields of any types; an operation with a path reaches one", Collection: true},
		empties:  true,
		check:    func(_, _ []byte, _ source) error { return errors.New("a map has no rows of its own") },
		clear: func(v *value) error {
			return v.sweep(func(reached *string) error {
				return v.tx.children(v.rec, "", *reached, never, func(field *record) error {
					err := clearField(v, field)
					if err == nil {
						_, *reached = field.addr.split()
					}
					return err
				})
			})
		},
		read:   readMap,
		assign: assignMap,
		split:  splitMap,
	}
}

func clearField(m *value, field *record) error {
	if field.winner(never) == nil {
		return nil
	}
	if err := m.pause(); err != nil {
		return err
	}
	field, err := m.tx.record(field.addr)
	if err != nil {
		return err
	}
	return m.tx.clearAll(field, everyValue)
}

func readMap(v *value, p *page) error {
	var o ReadOptions
	if p.base64 {
		o.Encoding = Base64
	}
	var last string
	n := 0
	p.raw("{")
	err := v.rec.r.visible(v.rec, "", p.after, func(field *value) error {
		if !p.more(n) {
			p.next = last
			return errStop
		}
		shown, err := field.render(o, p.budget)
		if err != nil {
			return err
		}
		if shown.Next != "" {
			p.budget.unfinished = append(p.budget.unfinished, unfinished{field, shown.Next})
		}
		last = field.entry().Key
		p.budget.bytes -= len(last)
		p.comma(n)
		p.out = appendField(p.out, last, shown)
		n++
		return nil
	})
	p.raw("}")
	return stopped(err)
}

// fields returns the fields of a map in order, each with its name as its Key.
func (v Value) fields() (fields []Value, err error) {
	err = v.each('{', func(name string, raw jsontext.Value) error {
		field, err := parseValue(raw, "a map's field")
		switch {
		case err != nil:
			return fmt.Errorf("field %.40q: %w", name, err)
		case field.Key != "" || field.Path != nil:
			return invalid(`field %.40q cannot have a "key" or "path" of its own`, name)
		case name != "" && !v.covers(name):
			return invalid(`field %.40q does not lie between "after" and "next"`, name)
		}
		field.Key, field.Encoding = name, cmp.Or(field.Encoding, v.Encoding)
		fields = append(fields, field)
		return nil
	})
	slices.SortFunc(fields, func(a, b Value) int { return compareName(a, b.Key) })
	return fields, err
}

func compareName(field Value, name string) int { return strings.Compare(field.Key, name) }

// splitMap keeps the first page of each field in the map's own pages, as Export does.
func splitMap(in Value) ([]Value, error) {
	fields, err := in.fields()
	if err != nil {
		return nil, err
	}
	var rest []Value
	members := make([][]byte, len(fields))
	for i, field := range fields {
		name := field.Key
		field.Key, field.Path = in.Key, append(slices.Clip(in.Path), name)
		pages, err := field.Split()
		if err != nil {
			return nil, fmt.Errorf("field %.40q: %w", name, err)
		}
		members[i], rest = appendField(nil, name, pages[0]), append(rest, pages[1:]...)
	}
	pages := in.paginate('{', members, func(n int) string { return fields[n-1].Key })
	return append(pages, rest...), nil
}

func appendField(b []byte, name string, field Value) []byte {
	field.Key, field.Path = "", nil
	return field.AppendJSON(append(appendQuoted(b, []byte(name), false), ':'))
}

func assignMap(v *value, in Value) error {
	fields, err := in.fields()
	if err != nil {
		return err
	}
	if v.size > 0 {
		err = v.tx.children(v.rec, "", in.After, never, func(old *record) error {
			_, name := old.addr.split()
			if !in.covers(name) {
				return errStop
			}
			if _, wanted := slices.BinarySearchFunc(fields, name, compareName); wanted {
				return nil
			}
			return clearField(v, old)
		})
	}
	if err = stopped(err); err != nil {
		return err
	}
	m := scope{handle{r: v.rec.r, addr: v.rec.addr}}
	for _, field := range fields {
		if err := v.pause(); err != nil {
			return err
		}
		if err := m.child(field.Key).assign(field); errors.Is(err, ErrInvalid) {
			return fmt.Errorf("field %.40q: %w", field.Key, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Map is a handle on a value of TypeMap. It gives out handles on its fields as
// a Reader does on keys, and writing to one creates the map.
type Map struct{ scope }

// Map returns a handle on the named map.
func (s scope) Map(name string) Map { return Map{scope{s.child(name)}} }

// Fields yields in order the fields whose names follow after.
func (m Map) Fields(after string) iter.Seq2[Entry, error] {
	return iterate(func(visit func(Entry) error) error {
		v, err := m.place.read(TypeMap)
		if err != nil {
			return err
		}
		return v.rec.r.visible(v.rec, "", after, func(field *value) error { return visit(field.entry()) })
	})
}

// ORMapDelta is the [TypedDelta] of a map: a delta of any type for each field,
// which merges by that type's rule. Removing a field removes what was seen of
// it, so a concurrent update survives with only its own effect.
type ORMapDelta struct{ lattice[ORMapDelta] }

// Type returns TypeMap.
func (ORMapDelta) Type() Type { return TypeMap }

// Update merges in a delta of one field. It fails if name is not one that a key could have.
func (d ORMapDelta) Update(name string, field TypedDelta) (ORMapDelta, error) {
	above, err := address("").child(name)
	if err != nil {
		return d, err
	}
	rows := slices.Clone(field.held())
	for i := range rows {
		rows[i].addr = above.join(rows[i].addr)
	}
	return deltaOf[ORMapDelta](mergeRows(d.rows, rows)), nil
}

// Removal returns the delta that deletes all that d holds of a field, as a
// transaction would. Registers and remove-wins types need new events for that,
// which take the clock, in microseconds, and dots counting up from first.
func (d ORMapDelta) Removal(name string, first Dot, clock int64) (ORMapDelta, error) {
	var m Memory
	target := Target{Table: &m.table, Totals: &m.totals}
	if err := newEditor(target).joinAll(d.below(name)); err != nil {
		return ORMapDelta{}, err
	}
	draft := &Draft{replica: first.Replica, next: first.Counter, end: first.Counter + 1<<offsetBits}
	tx := draft.Begin(target, TxOptions{Clock: clock})
	if err := cmp.Or(tx.Delete(name), draft.Commit(tx)); err != nil {
		return ORMapDelta{}, err
	}
	return deltaOf[ORMapDelta](draft.sorted()), nil
}

// below returns the rows of one field.
func (d ORMapDelta) below(name string) []deltaRow {
	for key, rows := range byKey(d.rows) {
		if key != "" && string(key) == name {
			return rows
		}
	}
	return nil
}

// Fields lists, in order, each field and type that d has a delta for, even one
// that only removes.
func (d ORMapDelta) Fields() (fields []Entry) {
	for _, r := range d.rows {
		field := Entry{r.addr.key(), r.tag.kind().Type}
		if r.addr.depth() > 1 {
			field.Type = TypeMap
		}
		if r.addr != "" {
			fields = append(fields, field)
		}
	}
	slices.SortFunc(fields, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Type, b.Type)) })
	return slices.Compact(fields)
}

// FieldOf returns the delta of type D that m holds for a field, which may be empty.
func FieldOf[D TypedDelta](m ORMapDelta, name string) D {
	var none D
	k := kindsByType[none.Type()]
	var rows []deltaRow
	for _, r := range m.below(name) {
		r.addr = r.addr[min(len(name)+1, len(r.addr)):]
		if r.belongsTo(k) {
			rows = append(rows, r)
		}
	}
	return deltaOf[D](rows)
}
