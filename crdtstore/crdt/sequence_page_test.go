package crdt_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/table"
)

func TestSequencePagesJoinUpWhileOthersEdit(t *testing.T) {
	m := crdt.NewMemory(crdt.Replica{1})
	editSequence(t, m, splicing(0, 0, "a世cdefg"))
	read := func(after string) (crdt.Value, error) {
		return m.Reader().Read("k", crdt.ReadOptions{After: after, Limit: 3})
	}
	first, _ := read("")
	editSequence(t, m, splicing(2, 1, ""), splicing(0, 0, "shift"))
	second, _ := read(first.Next)
	third, _ := read(second.Next)
	byNumber, _ := read("5")
	beyond, _ := read("99")
	got := string(first.Value) + string(second.Value) + string(third.Value) + third.Next + string(byNumber.Value) + string(beyond.Value)
	if want := `"a世c""def""g""a世d"""`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for after, want := range map[string]error{
		"-1": crdt.ErrInvalid, "x": crdt.ErrInvalid, "3:AA": crdt.ErrInvalid, "3:B" + first.Next[3:]: crdt.ErrStalePosition,
	} {
		if _, err := read(after); !errors.Is(err, want) {
			t.Errorf("after %q: %v", after, err)
		}
	}
}

// inSteps repeats a step until it is done, and returns the bytes that each wrote.
func inSteps(t *testing.T, m *crdt.Memory, step func(*crdt.Tx) (bool, error)) (sizes []int) {
	for done := false; !done; {
		u := editSequence(t, m, func(tx *crdt.Tx) (err error) {
			done, err = step(tx)
			return err
		})
		if len(u.Payload) > 0 {
			sizes = append(sizes, len(u.Payload))
		}
	}
	return sizes
}

func assignInSteps(t *testing.T, m *crdt.Memory, pages ...crdt.Value) (sizes []int) {
	for _, page := range pages {
		sizes = append(sizes, inSteps(t, m, func(tx *crdt.Tx) (bool, error) { return tx.AssignSome(page) })...)
	}
	return sizes
}

func TestAssigningASequenceWritesOnlyTheDifference(t *testing.T) {
	r, m := rand.New(rand.NewPCG(1, 2)), crdt.NewMemory(crdt.Replica{1})
	margin := strings.Repeat("a", 500)
	for i := range 200 {
		want := margin
		for range r.IntN(6) {
			want += string(rune('a' + r.IntN(2)))
		}
		want += margin
		value := crdt.Value{Key: "k", Type: crdt.TypeText, Value: json.RawMessage(strconv.Quote(want))}
		sizes := assignInSteps(t, m, value)
		if got := readSequence(t, m.Reader()); got != want || i > 0 && len(sizes) > 0 && sizes[0] > 300 {
			t.Fatalf("round %d wrote %v bytes and left %q", i, sizes, strings.Trim(got, "a"))
		}
		if again := assignInSteps(t, m, value); again != nil {
			t.Fatalf("round %d wrote %v bytes the second time", i, again)
		}
	}
}

func TestLargeSequencesGoInSteps(t *testing.T) {
	items := make([]string, 30_000)
	for i := range items {
		items[i] = strconv.Itoa(i) + strings.Repeat("é", 60+i%20) // Some too long to share a row.
	}
	want := strings.Join(items, "")
	asList, _ := json.Marshal(items)
	asText, _ := json.Marshal(want)
	for typ, value := range map[crdt.Type][]byte{crdt.TypeList: asList, crdt.TypeText: asText} {
		source, target := crdt.NewMemory(crdt.Replica{1}), crdt.NewMemory(crdt.Replica{2})
		if steps := assignInSteps(t, source, crdt.Value{Key: "k", Type: typ, Value: value}); len(steps) < 2 {
			t.Errorf("%s: assigned in steps of %v bytes", typ, steps)
		}
		var pages []crdt.Value
		for page, err := range source.Reader().Export("") {
			if err != nil {
				t.Fatal(err)
			}
			pages = append(pages, page)
		}
		editSequence(t, target, func(tx *crdt.Tx) error { return sequencePlace{typ: typ}.splice(tx, 0, 0, []string{"old"}) })
		if _, err := target.Update(func(tx *crdt.Tx) error { return tx.Assign(pages[1]) }); !errors.Is(err, crdt.ErrRange) {
			t.Errorf("%s: a page out of turn: %v", typ, err)
		}
		assignInSteps(t, target, pages...)
		if readSequence(t, target.Reader()) != want || assignInSteps(t, target, pages...) != nil {
			t.Errorf("%s: the imported pages read wrongly, or were written twice", typ)
		}
		// Split gives the pages of a whole value, and the last of them drops what follows.
		pages, err := crdt.Value{Key: "k", Type: typ, Value: value}.Split()
		if len(pages) < 3 || err != nil || assignInSteps(t, target, pages...) != nil {
			t.Errorf("%s: split into %d pages that change it: %v", typ, len(pages), err)
		}
		editSequence(t, target, func(tx *crdt.Tx) error { return sequencePlace{typ: typ}.splice(tx, 29_000, 0, []string{"extra"}) })
		if assignInSteps(t, target, pages...); readSequence(t, target.Reader()) != want {
			t.Errorf("%s: the split pages read wrongly", typ)
		}
		deletion := &crdt.Deletion{Key: "k"}
		steps := inSteps(t, target, func(tx *crdt.Tx) (bool, error) { return tx.DeleteSome(deletion) })
		if readSequence(t, target.Reader()) != "(none)" || typ == crdt.TypeList && len(steps) < 2 {
			t.Errorf("%s: not deleted after steps of %v bytes", typ, steps)
		}
	}
}

func TestASequenceIsRebuiltFromItsRowsInAnyOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	source := crdt.Target{Table: new(table.Overlay), Totals: new(crdt.Totals)}
	m := crdt.NewMemory(crdt.Replica{1})
	for length := range 1500 {
		u := editSequence(t, m, splicing(r.IntN(length+1), 0, strconv.Itoa(10+r.IntN(90))), splicing(r.IntN(length+2), 1, ""))
		source.Seq++
		delta, err := crdt.Parse(u.Payload, u.Author, u.MaxCut)
		if err == nil {
			_, err = crdt.Apply(source, delta)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	var rows []crdt.Row
	err := crdt.ScanRows(source.Table, func(row crdt.Row) bool {
		rows = append(rows, crdt.Row{Key: slices.Clone(row.Key), Value: slices.Clone(row.Value)})
		return true
	})
	for range 2 { // As scanned, then shuffled.
		copied := crdt.Target{Table: new(table.Overlay), Totals: new(crdt.Totals), Seq: 1}
		for batch := range slices.Chunk(rows, 100) {
			err = errors.Join(err, crdt.JoinRows(copied, batch))
		}
		got := readSequence(t, crdt.NewReader(copied.Table, copied.Totals, time.Now()))
		if got != readSequence(t, m.Reader()) || *copied.Totals != *source.Totals || err != nil {
			t.Errorf("the copy differs: %v", err)
		}
		r.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	}
}
