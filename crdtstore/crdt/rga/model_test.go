package rga

import (
	"maps"
	"slices"
	"testing"

	"github.com/plaitdb/plait/internal/table"
)

// model is the definition of a text, one element at a time.
type model struct {
	parents map[ID]ID
	values  map[ID]rune
	removed map[ID]bool
}

func newModel() *model { return &model{map[ID]ID{}, map[ID]rune{}, map[ID]bool{}} }

func (m *model) insert(id, parent ID, value rune) {
	if parent.Compare(m.parents[id]) >= 0 {
		m.parents[id] = parent
	}
	m.values[id] = max(m.values[id], value)
}

func (m *model) order() (ids []ID) {
	children := map[ID][]ID{}
	for _, id := range slices.SortedFunc(maps.Keys(m.parents), ID.Compare) {
		children[m.parents[id]] = append(children[m.parents[id]], id)
	}
	var visit func(ID)
	visit = func(parent ID) {
		for _, id := range slices.Backward(children[parent]) {
			if !m.removed[id] {
				ids = append(ids, id)
			}
			visit(id)
		}
	}
	visit(ID{})
	return ids
}

func (m *model) String() string {
	var text []rune
	for _, id := range m.order() {
		text = append(text, m.values[id])
	}
	return string(text)
}

// stored is a sequence whose index lives in a table.
type stored struct {
	tb     testing.TB
	table  countingTable
	blocks map[BlockID]*Block[rune]
	now    uint64
}

type countingTable struct {
	table.Overlay
	reads, bytesWritten int
}

func (c *countingTable) Get(key []byte) ([]byte, error) {
	c.reads++
	return c.Overlay.Get(key)
}

func (c *countingTable) Set(key, value []byte) {
	c.bytesWritten += len(key) + len(value)
	c.Overlay.Set(key, value)
}

func newStored(tb testing.TB) *stored { return &stored{tb: tb, blocks: map[BlockID]*Block[rune]{}} }

func (s *stored) check(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}

func (s *stored) open() *Index {
	x, err := OpenIndex(&s.table)
	s.check(err)
	return x
}

// commit applies d at a new time, with nothing cached from before.
func (s *stored) commit(d Delta[rune]) {
	s.now++
	s.apply(s.open(), d)
}

func (s *stored) apply(x *Index, d Delta[rune]) {
	for from := range d.Blocks() {
		b := s.blocks[from.ID()]
		if b == nil {
			b = new(NewBlock[rune](from.ID()))
			s.blocks[from.ID()] = b
		}
		if c := b.Join(from); !c.Relinked {
			s.check(x.Update(&b.Shape, &c, s.now))
			continue
		}
		var shapes []*Shape
		for _, b := range s.blocks {
			shapes = append(shapes, &b.Shape)
		}
		s.check(x.Rebuild(shapes, s.now))
	}
	x.Flush()
}

func orderOf(x *Index, v *view) (ids []ID) {
	x.walk(v, x.root, 0, func(first ID, n int) bool {
		for i := range n {
			ids = append(ids, first.Plus(i))
		}
		return true
	})
	return ids
}

// checkTree checks the summaries, the links up, and the directories below n.
func checkTree(tb testing.TB, x *Index, n *node) {
	if size := len(n.spans) + len(n.children); size > fanout || size == 0 && n != x.root {
		tb.Fatalf("node %d has %d entries", n.number, size)
	}
	for i, s := range n.spans {
		for _, k := range []int{0, s.n - 1} {
			if leaf, gotI, gotK := x.locate(x.directory(s.first.Block()), s.first.Plus(k)); leaf != n || gotI != i || gotK != k {
				tb.Fatalf("element %d of span %d of node %d is not where its directory says", k, i, n.number)
			}
		}
	}
	for i := range n.children {
		c := &n.children[i]
		below := x.descend(c)
		if want := below.summary(); below.parent != n.number || c.live != want.live || c.least != want.least || c.newest != want.newest {
			tb.Fatalf("node %d has summary %+v, want %+v", below.number, *c, want)
		}
		checkTree(tb, x, below)
	}
}

func replica(n int) Replica { return ReplicaOf([16]byte{0: byte(n % 2), 15: byte(n)}) }

func insertion[E Element](tb testing.TB, first, parent ID, values ...E) Delta[E] {
	d, _, err := Insert(first, parent, values)
	if err != nil {
		tb.Fatal(err)
	}
	return d
}

func removal(tb testing.TB, first ID, n int) Delta[rune] {
	d, err := Remove[rune](first, n)
	if err != nil {
		tb.Fatal(err)
	}
	return d
}

func edit(tb testing.TB, text *Text, index, count int, s string) Delta[rune] {
	d, err := text.Splice(index, count, s)
	if err != nil {
		tb.Fatal(err)
	}
	return d
}
