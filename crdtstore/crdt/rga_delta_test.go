package crdt_test

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

func ExampleRGADelta() {
	var empty crdt.RGADelta
	ana, ben := crdt.Replica{1}, crdt.Replica{2}
	start, tea, err1 := empty.Insert(crdt.Dot{Replica: ana, Counter: 1}, crdt.Dot{}, []byte("tea"))
	milk, _, err2 := empty.Insert(crdt.Dot{Replica: ana, Counter: 2}, tea, []byte("milk"))
	lemon, _, err3 := empty.Insert(crdt.Dot{Replica: ben, Counter: 2}, tea, []byte("lemon"))
	if err := cmp.Or(err1, err2, err3); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", milk.Merge(lemon).Items()) // Their parent has not arrived.
	fmt.Printf("%s\n", milk.Merge(lemon).Merge(start).Items())
	fmt.Printf("%s\n", empty.Remove(tea).Merge(milk).Merge(start).Items())
	// Output:
	// []
	// [tea lemon milk]
	// [milk]
}

func TestTextDeltasFormALattice(t *testing.T) {
	dot := rapid.Custom(func(t *rapid.T) crdt.Dot {
		return crdt.Dot{Replica: crdt.Replica{rapid.ByteRange(1, 2).Draw(t, "replica")}, Counter: rapid.Uint64Range(252, 260).Draw(t, "counter")}
	})
	delta := rapid.Custom(func(t *rapid.T) (d crdt.TextDelta) {
		for _, next := range rapid.SliceOfN(dot, 0, 3).Draw(t, "runs") {
			parent := dot.Draw(t, "parent")
			if parent.Counter >= next.Counter {
				parent = crdt.Dot{}
			}
			var err error
			if d, _, err = d.Insert(next, parent, rapid.StringN(0, 4, -1).Draw(t, "text")); err != nil {
				t.Fatal(err)
			}
		}
		return d.Remove(rapid.SliceOfN(dot, 0, 2).Draw(t, "removed")...)
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := delta.Draw(t, "a"), delta.Draw(t, "b"), delta.Draw(t, "c")
		all := a.Merge(b).Merge(c)
		if !all.Equal(c.Merge(a.Merge(b))) || !all.Equal(a.Merge(b.Merge(c))) || !all.Equal(all.Merge(b)) {
			t.Error("the order or number of merges matters")
		}
		var decoded crdt.TextDelta
		encoded, err := all.MarshalCBOR()
		if err = cmp.Or(err, decoded.UnmarshalCBOR(encoded)); err != nil || !decoded.Equal(all) {
			t.Errorf("it does not survive encoding: %v", err)
		}
		if len([]rune(all.Text())) != len(all.Dots()) {
			t.Errorf("%q has %d dots", all.Text(), len(all.Dots()))
		}
	})
}

func TestRGADeltaNamesTheDotsThatItUsed(t *testing.T) {
	at := func(counter uint64) crdt.Dot { return crdt.Dot{Replica: crdt.Replica{1}, Counter: counter} }
	d, last, err := crdt.RGADelta{}.Insert(at(5), crdt.Dot{}, nil, make([]byte, 1000), nil)
	if want := []crdt.Dot{at(5), at(256), at(512)}; err != nil || last != want[2] || !slices.Equal(d.Dots(), want) {
		t.Errorf("dots %v, last %v, %v", d.Dots(), last, err)
	}
	if same, _, err := d.Insert(at(7), last, nil); !errors.Is(err, crdt.ErrInvalid) || !same.Equal(d) {
		t.Errorf("an item older than its parent: %v", err)
	}
}
