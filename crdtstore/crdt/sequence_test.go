package crdt_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
)

func ExampleText() {
	laptop, phone := crdt.NewMemory(crdt.Replica{1}), crdt.NewMemory(crdt.Replica{2})
	start, err := laptop.Update(func(tx *crdt.Tx) error { return tx.Text("note").Append("milk, eggs") })
	if err := cmp.Or(err, phone.Apply(start)); err != nil {
		log.Fatal(err)
	}
	read := laptop.Seq() // The laptop shows "milk, eggs", and its user selects "eggs".

	oat, err := phone.Update(func(tx *crdt.Tx) error { return tx.Text("note").Splice(0, 0, "oat ") })
	if err := cmp.Or(err, laptop.Apply(oat)); err != nil {
		log.Fatal(err)
	}
	_, err = laptop.UpdateAt(read, func(tx *crdt.Tx) error { return tx.Text("note").Splice(6, 4, "bread") })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(laptop.Reader().Text("note").Get())
	// Output: oat milk, bread <nil>
}

func ExampleList() {
	m := crdt.NewMemory(crdt.Replica{1})
	_, err := m.Update(func(tx *crdt.Tx) error {
		todo := tx.List("todo")
		return errors.Join(todo.Append([]byte("wash"), []byte("dry")), todo.Insert(1, []byte("rinse")), todo.Remove(0, 1))
	})
	if err != nil {
		log.Fatal(err)
	}
	for item, err := range m.Reader().List("todo").All() {
		fmt.Println(string(item), err)
	}
	// Output:
	// rinse <nil>
	// dry <nil>
}

type sequenceEdit = func(*crdt.Tx) error

func splicing(index, count int, text string) sequenceEdit {
	return func(tx *crdt.Tx) error { return tx.Text("k").Splice(index, count, text) }
}

func editSequence(tb testing.TB, m *crdt.Memory, edits ...sequenceEdit) crdt.Update {
	tb.Helper()
	u, err := m.Update(func(tx *crdt.Tx) (err error) {
		for _, edit := range edits {
			err = cmp.Or(err, edit(tx))
		}
		return err
	})
	if err != nil {
		tb.Fatal(err)
	}
	return u
}

func receiveSequence(tb testing.TB, m *crdt.Memory, updates ...crdt.Update) {
	tb.Helper()
	for _, u := range updates {
		if err := m.Apply(u); err != nil {
			tb.Fatal(err)
		}
	}
}

// readSequence returns the elements of "k" side by side, or "(none)".
func readSequence(tb testing.TB, r *crdt.Reader) string {
	tb.Helper()
	typ, err := r.TypeOf("k")
	if errors.Is(err, crdt.ErrNotFound) {
		return "(none)"
	}
	var all strings.Builder
	if typ == crdt.TypeText {
		var text string
		text, err = r.Text("k").Get()
		all.WriteString(text)
	} else {
		for item, failed := range r.List("k").All() {
			all.Write(item)
			err = cmp.Or(err, failed)
		}
	}
	if err != nil {
		tb.Fatal(err)
	}
	return all.String()
}

func TestConcurrentSequenceEdits(t *testing.T) {
	type edit struct {
		index, count int
		text         string
	}
	deletion := edit{index: -1}
	for _, c := range []struct {
		name      string
		low, high edit // By the lower and the higher replica, on "abcd".
		want      string
	}{
		{"inserts at two places", edit{1, 0, "X"}, edit{3, 0, "Y"}, "aXbcYd"},
		{"inserts at one place stay whole", edit{2, 0, "XX"}, edit{2, 0, "YY"}, "abYYXXcd"},
		{"inserts at the start", edit{0, 0, "X"}, edit{0, 0, "Y"}, "YXabcd"},
		{"inserts at the end", edit{4, 0, "X"}, edit{4, 0, "Y"}, "abcdYX"},
		{"an insert inside a removed range", edit{2, 0, "X"}, edit{1, 2, ""}, "aXd"},
		{"the same removal", edit{1, 1, ""}, edit{1, 1, ""}, "acd"},
		{"overlapping removals", edit{0, 2, ""}, edit{1, 2, ""}, "d"},
		{"removals that leave nothing", edit{0, 2, ""}, edit{2, 2, ""}, ""},
		{"two replacements", edit{1, 2, "X"}, edit{1, 2, "Y"}, "aYXd"},
		{"a delete and an insert", deletion, edit{2, 0, "Y"}, "Y"},
		{"a delete and a removal", deletion, edit{0, 1, ""}, "(none)"},
		{"two deletes", deletion, deletion, "(none)"},
	} {
		for _, typ := range []crdt.Type{crdt.TypeText, crdt.TypeList} {
			do := func(m *crdt.Memory, e edit) crdt.Update {
				return editSequence(t, m, func(tx *crdt.Tx) error {
					if e == deletion {
						return tx.Delete("k")
					}
					return sequencePlace{typ: typ}.splice(tx, e.index, e.count, strings.Split(e.text, ""))
				})
			}
			low, high := crdt.NewMemory(crdt.Replica{1}), crdt.NewMemory(crdt.Replica{2})
			receiveSequence(t, high, do(low, edit{0, 0, "abcd"}))
			fromLow, fromHigh := do(low, c.low), do(high, c.high)
			receiveSequence(t, low, fromHigh)
			receiveSequence(t, high, fromLow)
			if a, b := readSequence(t, low.Reader()), readSequence(t, high.Reader()); a != c.want || b != c.want {
				t.Errorf("%s, %s: %q and %q, want %q", typ, c.name, a, b, c.want)
			}
		}
	}
}

func TestSplicesAtOneReadSeeEachOtherAndNothingElse(t *testing.T) {
	m := crdt.NewMemory(crdt.Replica{1})
	editSequence(t, m, splicing(0, 0, "one two three"))
	read := m.Seq()
	editSequence(t, m, splicing(4, 4, ""), splicing(0, 0, "zero "))
	_, err := m.UpdateAt(read, func(tx *crdt.Tx) error {
		text := tx.Text("k")
		if err := text.Splice(14, 0, "!"); !errors.Is(err, crdt.ErrRange) {
			t.Errorf("past the end of what was read: %v", err)
		}
		return errors.Join(
			text.Splice(4, 3, "2"), // Someone else has removed "two" already.
			text.Splice(6, 5, "3"),
			text.Append(" four"),
			text.Splice(8, 1, "F"),
		)
	})
	if got := readSequence(t, m.Reader()); got != "zero one 23 Four" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAClonedReplicaConverges(t *testing.T) {
	a, b := crdt.NewMemory(crdt.Replica{1}), crdt.NewMemory(crdt.Replica{1})
	receiveSequence(t, b, editSequence(t, a, splicing(0, 0, "abc")))
	fromA, fromB := editSequence(t, a, splicing(1, 0, "XYZ")), editSequence(t, b, splicing(2, 0, "pq"))
	read := a.Seq()
	receiveSequence(t, a, fromB)
	receiveSequence(t, b, fromA)
	if x, y := readSequence(t, a.Reader()), readSequence(t, b.Reader()); x != "abpqZc" || y != x || a.Digest() != b.Digest() {
		t.Errorf("%q and %q", x, y)
	}
	if _, err := a.UpdateAt(read, splicing(1, 1, "")); !errors.Is(err, crdt.ErrStalePosition) {
		t.Errorf("an edit from before the reordering: %v", err)
	}
}

func TestTypingInOneTransactionShipsOneRun(t *testing.T) {
	var keys []sequenceEdit
	for i := range 200 {
		keys = append(keys, splicing(i, 0, "x"), splicing(i+1, 0, ""))
	}
	typed := editSequence(t, crdt.NewMemory(crdt.Replica{1}), keys...)
	pasted := editSequence(t, crdt.NewMemory(crdt.Replica{1}), splicing(0, 0, strings.Repeat("x", 200)))
	if len(typed.Payload) > len(pasted.Payload)+8 || len(pasted.Payload) > 260 {
		t.Errorf("typing takes %d bytes and pasting %d", len(typed.Payload), len(pasted.Payload))
	}
}

func TestOnlyItsReplicaInsertsUnderADot(t *testing.T) {
	u := editSequence(t, crdt.NewMemory(crdt.Replica{1}), splicing(0, 0, "a"))
	m := crdt.NewMemory(crdt.Replica{2})
	receiveSequence(t, m, u)
	removal := editSequence(t, m, splicing(0, 1, ""))
	if _, err := crdt.Parse(removal.Payload, removal.Author, removal.MaxCut); err != nil {
		t.Errorf("a removal of another's element: %v", err)
	}
	if _, err := crdt.Parse(removal.Payload, removal.Author, 0); !errors.Is(err, crdt.ErrMalformed) {
		t.Errorf("a removal beyond the max cut: %v", err)
	}
	// Swapping a removal's two sets of offsets makes it insert an empty item.
	items := crdt.NewMemory(crdt.Replica{3})
	receiveSequence(t, items, editSequence(t, crdt.NewMemory(crdt.Replica{1}), func(tx *crdt.Tx) error { return tx.List("k").Append(nil) }))
	forged := editSequence(t, items, func(tx *crdt.Tx) error { return tx.List("k").Remove(0, 1) })
	payload := strings.Replace(string(forged.Payload), "\x45\x00\x01\x00\x00\x00", "\x46\x01\x00\x00\x00\x00\x00", 1)
	if _, err := crdt.Parse([]byte(payload), forged.Author, forged.MaxCut); err == nil || !strings.Contains(err.Error(), "writes under replica") {
		t.Errorf("an insert under another's replica: %v", err)
	}
}

func TestRefusedSequenceEditsLeaveTheTransactionUsable(t *testing.T) {
	m, huge := crdt.NewMemory(crdt.Replica{1}), make([]byte, limit.ValueBytes+1)
	editSequence(t, m, splicing(0, 0, "a世c"), func(tx *crdt.Tx) error {
		_, pastEnd := tx.Text("k").Slice(2, 2)
		_, noItem := tx.List("l").Get(0)
		for i, c := range [][2]error{
			{tx.Text("k").Splice(4, 0, "x"), crdt.ErrRange},
			{tx.Text("k").Splice(-1, 0, "x"), crdt.ErrRange},
			{tx.Text("k").Splice(1, 3, "x"), crdt.ErrRange},
			{tx.Text("k").Splice(0, 1, "\xff"), crdt.ErrInvalid},
			{tx.Text("k").Append(string(huge)), crdt.ErrTooLarge},
			{tx.List("k").Append(nil), crdt.ErrWrongType},
			{tx.List("l").Insert(1, nil), crdt.ErrRange},
			{tx.List("l").Remove(0, 1), crdt.ErrRange},
			{tx.List("l").Append(nil, huge), crdt.ErrTooLarge},
			{pastEnd, crdt.ErrRange},
			{noItem, crdt.ErrRange},
		} {
			if !errors.Is(c[0], c[1]) {
				t.Errorf("case %d: %v, want %v", i, c[0], c[1])
			}
		}
		return nil
	})
	if got, err := m.Reader().Text("k").Slice(1, 2); got != "世c" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := m.Reader().TypeOf("l"); !errors.Is(err, crdt.ErrNotFound) {
		t.Errorf("a refused edit made a key: %v", err)
	}
}

func TestSequenceOperationsFromJSON(t *testing.T) {
	m := crdt.NewMemory(crdt.Replica{1})
	for _, line := range []string{
		`{"key":"t","type":"text","op":"splice","index":0,"count":0,"value":"hello"}`,
		`{"key":"t","type":"text","op":"splice","index":"0","count":1}`,
		`{"key":"t","type":"text","op":"append","value":"!"}`,
		`{"key":"l","type":"list","op":"append","value":"a"}`,
		`{"key":"l","type":"list","op":"append","value":"b"}`,
		`{"key":"l","type":"list","op":"insert","index":1,"value":"/w==","encoding":"base64"}`,
		`{"key":"l","type":"list","op":"remove","index":0}`,
		`{"key":"l","type":"list","op":"remove","index":1,"count":1}`,
	} {
		editSequence(t, m, func(tx *crdt.Tx) error {
			var op crdt.Op
			return cmp.Or(json.Unmarshal([]byte(line), &op), tx.Do(op))
		})
	}
	for key, want := range map[string]string{"t": `"ello!"`, "l": `["/w=="]`} {
		if got, err := m.Reader().Read(key, crdt.ReadOptions{}); string(got.Value) != want || err != nil {
			t.Errorf("%s is %s, %v", key, got.Value, err)
		}
	}
}

func TestAListCanBeEditedWhileItIsWalked(t *testing.T) {
	m := crdt.NewMemory(crdt.Replica{1})
	var seen strings.Builder
	editSequence(t, m, func(tx *crdt.Tx) error {
		err := sequencePlace{typ: crdt.TypeList}.splice(tx, 0, 0, strings.Split("abcde", ""))
		for item, failed := range tx.List("k").From(1) {
			seen.Write(item)
			err = cmp.Or(err, failed, tx.List("k").Remove(0, 1))
		}
		return err
	})
	if got := readSequence(t, m.Reader()); seen.String() != "bcde" || got != "e" {
		t.Errorf("saw %q and left %q", seen.String(), got)
	}
}
