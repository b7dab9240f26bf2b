package crdtstore

import (
	"slices"
	"testing"

	"github.com/plaitdb/plait/dag"
)

func TestLogOfAKeyFindsEachChangeLatestFirst(t *testing.T) {
	c := openAt(t, "", Options{InMemory: true, History: 16 << 10})
	var want []dag.Address
	for i := range int64(200) {
		switch i % 7 {
		case 0, 1:
			want = append(want, c.write(func(tx *Tx) error { return tx.Map("k").Counter("n").Add(1) }).Command)
		case 2:
			c.write(func(tx *Tx) error { return tx.Map("other").Counter("k").Add(1) }) // Has the key's bytes.
		default:
			c.write(add("kk", i))
		}
	}
	ok(t, c.Prune(t.Context()))
	oldest := c.history()[0].Address()
	want = slices.DeleteFunc(want, func(a dag.Address) bool { return a.MaxCut < oldest.MaxCut })
	slices.Reverse(want)

	var got []dag.Address
	for entry, err := range c.Log(t.Context(), "k") {
		ok(t, err)
		got = append(got, entry.Command.Address())
	}
	if len(want) < 10 || oldest.MaxCut < 2 || !slices.Equal(got, want) {
		t.Fatalf("from %v on, got %v, want %v", oldest, got, want)
	}
}
