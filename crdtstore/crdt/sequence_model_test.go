package crdt_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// naiveID orders as a dot does when each transaction makes one edit.
type naiveID struct{ maxCut, offset, replica int }

func (a naiveID) compare(b naiveID) int {
	return cmp.Or(a.maxCut-b.maxCut, a.offset-b.offset, a.replica-b.replica)
}

// naiveSequence is a list or text as a tree of single elements, merged by union.
type naiveSequence struct {
	parents  map[naiveID]naiveID
	values   map[naiveID]string
	presence map[naiveID]bool
	removed  map[naiveID]bool // Elements and presence alike.
}

func (s naiveSequence) merge(o naiveSequence) {
	maps.Copy(s.parents, o.parents)
	maps.Copy(s.values, o.values)
	maps.Copy(s.presence, o.presence)
	maps.Copy(s.removed, o.removed)
}

func (s naiveSequence) order(parent naiveID) (shown []naiveID) {
	var children []naiveID
	for id, p := range s.parents {
		if p == parent {
			children = append(children, id)
		}
	}
	slices.SortFunc(children, func(a, b naiveID) int { return b.compare(a) })
	for _, id := range children {
		if !s.removed[id] {
			shown = append(shown, id)
		}
		shown = append(shown, s.order(id)...)
	}
	return shown
}

func (s naiveSequence) present() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.presence)), func(id naiveID) bool { return !s.removed[id] })
}

func (s naiveSequence) splice(id naiveID, seen []naiveID, index, count int, values []string) {
	if !s.present() {
		s.presence[naiveID{id.maxCut, -1, id.replica}] = true
	}
	for _, gone := range seen[index : index+count] {
		s.removed[gone] = true
	}
	var parent naiveID
	if index > 0 {
		parent = seen[index-1]
	}
	for _, value := range values {
		s.parents[id], s.values[id] = parent, value
		parent, id.offset = id, id.offset+1
	}
}

func (s naiveSequence) delete() {
	for id := range s.parents {
		s.removed[id] = true
	}
	maps.Copy(s.removed, s.presence)
}

// sequenceWriter is a real replica beside its model.
type sequenceWriter struct {
	*crdt.Memory
	model   naiveSequence
	updates []crdt.Update
	maxCut  int

	readSeq  uint64 // Its last read, for edits that come late.
	readSeen []naiveID
}

// sequencePlace is where the value under test lives.
type sequencePlace struct {
	typ  crdt.Type
	path []string
}

func (p sequencePlace) splice(tx *crdt.Tx, index, count int, values []string) error {
	text, list := tx.Text("k"), tx.List("k")
	if p.path != nil {
		text, list = tx.Map("k").Text(p.path[0]), tx.Map("k").List(p.path[0])
	}
	if p.typ == crdt.TypeText {
		return text.Splice(index, count, strings.Join(values, ""))
	}
	items := make([][]byte, len(values))
	for i, value := range values {
		items[i] = []byte(value)
	}
	return cmp.Or(list.Insert(index, items...), list.Remove(index+len(items), count))
}

func (p sequencePlace) check(t *testing.T, w *sequenceWriter) {
	t.Helper()
	values := []string{}
	for _, id := range w.model.order(naiveID{}) {
		values = append(values, w.model.values[id])
	}
	want, _ := json.Marshal(values)
	if p.typ == crdt.TypeText {
		want, _ = json.Marshal(strings.Join(values, ""))
	}
	if len(values) == 0 && !w.model.present() {
		want = nil
	}
	got, err := w.Reader().Read("k", crdt.ReadOptions{Path: p.path})
	if string(got.Value) != string(want) || err != nil && !errors.Is(err, crdt.ErrNotFound) {
		t.Fatalf("read %s, %v\nwant %s", got.Value, err, want)
	}
}

func (w *sequenceWriter) write(t *testing.T, r *rand.Rand, p sequencePlace, replica int) {
	id, seen, update := naiveID{w.maxCut + 1, 0, replica}, w.model.order(naiveID{}), w.Update
	if r.IntN(3) == 0 {
		seen = w.readSeen
		update = func(write func(*crdt.Tx) error) (crdt.Update, error) { return w.UpdateAt(w.readSeq, write) }
	}
	u, err := update(func(tx *crdt.Tx) error {
		if r.IntN(12) == 0 {
			w.model.delete()
			return tx.Delete("k", p.path...)
		}
		values := make([]string, r.IntN(4))
		for i := range values {
			values[i] = string([]rune("abcdefgé世😀")[r.IntN(10)])
		}
		if p.typ == crdt.TypeList && len(values) > 1 && r.IntN(4) == 0 {
			values[1] = strings.Repeat(values[1], 200)
		}
		index := r.IntN(len(seen) + 1)
		count := r.IntN(min(3, len(seen)-index+1))
		w.model.splice(id, seen, index, count, values)
		return p.splice(tx, index, count, values)
	})
	if err != nil {
		t.Fatal(err)
	}
	w.updates, w.maxCut = append(w.updates, u), id.maxCut
}

// pull takes all that from has, in any order and with repeats.
func (w *sequenceWriter) pull(t *testing.T, r *rand.Rand, from *sequenceWriter) {
	for _, i := range r.Perm(len(from.updates)) {
		u := from.updates[i]
		held := slices.ContainsFunc(w.updates, func(own crdt.Update) bool { return own.Author == u.Author && own.MaxCut == u.MaxCut })
		if !held {
			w.updates = append(w.updates, u)
		} else if r.IntN(10) > 0 {
			continue
		}
		if err := w.Apply(u); err != nil {
			t.Fatal(err)
		}
	}
	w.model.merge(from.model)
	w.maxCut = max(w.maxCut, from.maxCut)
}

func TestSequencesMatchANaiveModel(t *testing.T) {
	places := []sequencePlace{{crdt.TypeText, nil}, {crdt.TypeList, nil}, {crdt.TypeText, []string{"f"}}, {crdt.TypeList, []string{"f"}}}
	for seed := range uint64(60) {
		p, r := places[seed%4], rand.New(rand.NewPCG(seed, 0))
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			writers := make([]*sequenceWriter, 3)
			for i := range writers {
				model := naiveSequence{map[naiveID]naiveID{}, map[naiveID]string{}, map[naiveID]bool{}, map[naiveID]bool{}}
				writers[i] = &sequenceWriter{Memory: crdt.NewMemory(crdt.Replica{byte(i + 1)}), model: model}
			}
			for range 80 {
				i := r.IntN(len(writers))
				switch w := writers[i]; r.IntN(6) {
				case 0:
					w.readSeq, w.readSeen = w.Seq(), w.model.order(naiveID{})
				case 1, 2:
					w.pull(t, r, writers[(i+1+r.IntN(2))%3])
				default:
					w.write(t, r, p, i)
				}
				p.check(t, writers[i])
			}
			for i := range 4 {
				writers[(i+1)%3].pull(t, r, writers[i%3])
			}
			for _, w := range writers {
				if p.check(t, w); w.Digest() != writers[0].Digest() {
					t.Fatal("digests differ")
				}
			}
		})
	}
}
