package crdt

import (
	"cmp"
	"iter"
	"strconv"

	"github.com/plaitdb/plait/crdtstore/crdt/rga"
)

// TypeList is values in an order that several peers can edit at once.
const TypeList Type = "list"

func listKind() *kind {
	index := ArgInfo{Name: "index", Kind: ArgInteger, Help: "The position, from 0"}
	item := ArgInfo{Name: "value", Kind: ArgBytes, Help: "The item"}
	k := sequenceKind[string](TypeInfo{Type: TypeList, Help: "Values in order; concurrent edits are all kept", Ops: []OpInfo{{
		Name: "insert", Help: "Put an item before the one at index", Example: "todo 0 'buy milk'", Args: []ArgInfo{index, item},
		do: func(h handle, a args) error { return List{h}.Insert(a.position("index"), a.bytes("value")) },
	}, {
		Name: "append", Help: "Add an item at the end", Example: "todo 'call back'", Args: []ArgInfo{item},
		do: func(h handle, a args) error { return List{h}.Append(a.bytes("value")) },
	}, {
		Name: "remove", Help: "Remove items from index on", Example: "todo 0 1",
		Args: []ArgInfo{index, {Name: "count", Kind: ArgInteger, Help: "How many to remove (default 1)", Optional: true}},
		do: func(h handle, a args) error {
			if !a.has("count") {
				return List{h}.Remove(a.position("index"), 1)
			}
			return List{h}.Remove(a.position("index"), a.position("count"))
		},
	}}})
	k.read, k.assign, k.split = readList, assignList, splitList
	return k
}

func readList(v *value, p *page) error {
	p.raw("[")
	err := pageSequence(v, p, func(n int, item string) bool {
		if !p.more(n) {
			return false
		}
		p.comma(n)
		p.bytes([]byte(item))
		return true
	})
	p.raw("]")
	return err
}

func assignList(v *value, in Value) error {
	given, err := in.items()
	if err != nil {
		return err
	}
	items, err := listItems(given)
	if err != nil {
		return err
	}
	return assignSequence(v, in, items)
}

func splitList(in Value) ([]Value, error) {
	c, badAfter := parseSequenceCursor(in.After)
	items, err := in.items()
	for _, item := range items {
		err = cmp.Or(err, checkValue(item)) // Before any page is written.
	}
	if err = cmp.Or(badAfter, err); err != nil {
		return nil, err
	}
	return in.splitItems(items, func(n int) string { return strconv.Itoa(c.passed + n) }), nil
}

func listItems(given [][]byte) ([]string, error) {
	items := make([]string, len(given))
	for i, item := range given {
		if err := checkValue(item); err != nil {
			return nil, err
		}
		items[i] = string(item)
	}
	return items, nil
}

// List is a handle on a value of TypeList. Finding a position takes logarithmic
// time, and one that the list does not have is ErrRange.
//
// In a transaction with TxOptions.At, the positions given to Insert and Remove refer
// to the list as it was then, with this transaction's earlier edits.
type List struct{ handle }

// List returns a handle on the named list.
func (s scope) List(name string) List { return List{s.child(name)} }

// Insert puts items before the one at index, or at the end if index is the length.
func (l List) Insert(index int, items ...[]byte) error {
	values, err := listItems(items)
	if err != nil {
		return err
	}
	return l.write(TypeList, func(v *value) error { return spliceSequence(v, asRead, index, 0, values) })
}

// Append adds items after all that this peer has seen.
func (l List) Append(items ...[]byte) error {
	values, err := listItems(items)
	if err != nil {
		return err
	}
	return l.write(TypeList, func(v *value) error { return spliceSequence(v, present, int(v.size), 0, values) })
}

// Remove removes count items from index on.
func (l List) Remove(index, count int) error {
	return l.amend(TypeList, func(v *value) error { return spliceSequence[string](v, asRead, index, count, nil) })
}

// Len returns the number of items.
func (l List) Len() (int, error) { return l.length(TypeList) }

// Get returns the item at index.
func (l List) Get(index int) ([]byte, error) {
	v, err := l.read(TypeList)
	if err != nil {
		return nil, err
	}
	items, err := sliceSequence[string](v, index, 1)
	if err != nil {
		return nil, err
	}
	return []byte(items[0]), nil
}

// All yields the items in order.
func (l List) All() iter.Seq2[[]byte, error] { return l.From(0) }

// From yields the items from index on. The loop may edit the list: each step yields
// the item that then follows the one before.
func (l List) From(index int) iter.Seq2[[]byte, error] {
	return iterate(func(visit func([]byte) error) error {
		v, err := l.read(TypeList)
		if err != nil {
			return err
		}
		for c, edited := (sequenceCursor{passed: index}), true; edited && err == nil; {
			c, edited, err = visitUntilEdited(v, c, visit)
		}
		return err
	})
}

// visitUntilEdited visits the items after c. It stops after a visit that wrote, because
// that may have moved the rest, and returns where to go on.
func visitUntilEdited(v *value, c sequenceCursor, visit func([]byte) error) (_ sequenceCursor, edited bool, err error) {
	from, err := c.position(v)
	if err != nil {
		return c, false, err
	}
	puts := func() int {
		if v.tx == nil {
			return 0
		}
		return v.tx.puts
	}
	before := puts()
	failed := walkSequence(v, from, func(first rga.ID, items []string) bool {
		for i := 0; i < len(items) && err == nil && !edited; i++ {
			c.last, err = first.Plus(i), visit([]byte(items[i]))
			edited = puts() != before
		}
		return err == nil && !edited
	})
	if failed != nil {
		err = failed
	}
	return c, edited, err
}
