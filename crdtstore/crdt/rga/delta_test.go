package rga

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// anyDelta crowds its IDs around one block boundary, so that deltas collide.
func anyDelta[E Element](value *rapid.Generator[E]) *rapid.Generator[Delta[E]] {
	id := rapid.Custom(func(t *rapid.T) ID {
		return ID{rapid.Uint64Range(BlockSize-6, BlockSize+6).Draw(t, "counter"), replica(rapid.IntRange(0, 1).Draw(t, "replica"))}
	})
	part := rapid.Custom(func(t *rapid.T) Delta[E] {
		first, parent := id.Draw(t, "first"), id.Draw(t, "parent")
		if parent.Counter >= first.Counter {
			parent = ID{}
		}
		values := rapid.SliceOfN(value, 1, 5).Draw(t, "values")
		d, _, err := Insert(first, parent, values)
		if rapid.IntRange(0, 3).Draw(t, "kind") == 0 {
			d, err = Remove[E](first, len(values))
		}
		if err != nil {
			t.Fatal(err)
		}
		return d
	})
	return rapid.Map(rapid.SliceOfN(part, 0, 4), func(parts []Delta[E]) Delta[E] { return Combine(parts...) })
}

func checkLaws[E Element](value *rapid.Generator[E]) func(*rapid.T) {
	return func(t *rapid.T) {
		a, b, c := anyDelta(value).Draw(t, "a"), anyDelta(value).Draw(t, "b"), anyDelta(value).Draw(t, "c")
		before := b.Append(a.Append(nil))
		all := Combine(a, Combine(b, c))
		parsed, err := ParseDelta[E](all.Append(nil))
		for law, holds := range map[string]bool{
			"commutative":      Combine(a, b).Equal(Combine(b, a)),
			"associative":      all.Equal(Combine(Combine(a, b), c)),
			"idempotent":       Combine(a, a).Equal(a),
			"zero is empty":    Combine(a, Delta[E]{}).Equal(a),
			"survives parsing": err == nil && parsed.Equal(all),
			"equal as encoded": a.Equal(b) == bytes.Equal(a.Append(nil), b.Append(nil)),
			"inputs unchanged": bytes.Equal(before, b.Append(a.Append(nil))),
		} {
			if !holds {
				t.Errorf("not %s", law)
			}
		}
	}
}

func TestDeltasFormALattice(t *testing.T) {
	t.Run("text", rapid.MakeCheck(checkLaws(rapid.RuneFrom([]rune("ab世\x00\uFFFD")))))
	t.Run("list", rapid.MakeCheck(checkLaws(rapid.SampledFrom([]string{"", "a", "\xff", strings.Repeat("x", SmallItemBytes+1)}))))
}

func TestEncodingIsPinned(t *testing.T) {
	first := ID{300, replica(2)}
	d := Combine(insertion(t, first, ID{7, replica(1)}, []rune("hé!")...), removal(t, first.Plus(2), 1))
	const want = "01" + "00000000000000000000000000000002" + "1e" + // Block 1, its replica, its length.
		"012c2e" + "012e2e" + // Inserted 44 to 46, removed 46.
		"01" + "2c02a502" + "01000000000000000000000000000001" + // The parent of 44 is 293 lower, and foreign.
		"68c3a9"
	if got := hex.EncodeToString(d.Append(nil)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestBadBlocksAreRefused(t *testing.T) {
	for fault, data := range map[string]string{
		"cut short":          "\x01\x01",
		"it is empty":        "\x00\x00\x00",
		"ranges touch":       "\x02\x01\x01\x02\x02\x00\x00ab",
		"a counter is zero":  "\x01\x00\x00\x00\x00a",
		"not older":          "\x01\x05\x05\x00\x01\x05\x01\x00a",
		"link is out of":     "\x01\x05\x05\x00\x01\x05\x01\x01a",
		"padded":             "\x01\x05\x05\x00\x80\x00a",
		"not UTF-8":          "\x01\x05\x05\x00\x00\xff",
		"the right length":   "\x01\x05\x05\x00\x00ab",
		"is written wrongly": "\x01\x05\x05\x00\x01\x05\x02\x02" + strings.Repeat("\x00", 16) + "a",
	} {
		if _, err := ParseBlock[rune](BlockID{}, []byte(data)); !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), fault) {
			t.Errorf("want %q, got %v", fault, err)
		}
	}
	large := "\x01\x05\x05\x00\x00\x81\x01" + strings.Repeat("x", 129)
	if _, err := ParseBlock[string](BlockID{}, []byte(large)); err == nil || !strings.Contains(err.Error(), "large item") {
		t.Errorf("a large item inside a block: %v", err)
	}
}

func TestALargeItemHasItsBlockToItself(t *testing.T) {
	items := []string{"a", "b", strings.Repeat("x", 1000), "c"}
	var got []string
	var sizes []int
	parent := ID{}
	for b := range insertion(t, ID{1, replica(1)}, parent, items...).Blocks() {
		sizes = append(sizes, len(b.All()))
		for n := range b.Nodes() {
			if n.Parent != parent {
				t.Errorf("%v follows %v, want %v", n.ID, n.Parent, parent)
			}
			got, parent = append(got, n.Value), n.ID
		}
	}
	if !slices.Equal(got, items) || !slices.Equal(sizes, []int{2, 1, 1}) {
		t.Errorf("blocks of %v hold %.10q", sizes, got)
	}
}

// FuzzDelta checks that whatever parses is canonical, and merges in either order.
func FuzzDelta(f *testing.F) {
	text := NewText([16]byte{1})
	f.Add(edit(f, text, 0, 0, "héllo").Append(nil), edit(f, text, 1, 2, "x").Append(nil))
	f.Add(text.State().Append(nil), edit(f, NewText([16]byte{1}), 0, 0, "fork").Append(nil))
	f.Add(insertion(f, ID{255, replica(1)}, ID{}, "a", "", "c").Append(nil), []byte{})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		if d, err := ParseDelta[string](first); err == nil && !bytes.Equal(d.Append(nil), first) {
			t.Fatal("a list delta has two encodings")
		}
		a, errA := ParseDelta[rune](first)
		b, errB := ParseDelta[rune](second)
		if errA != nil || errB != nil {
			return
		}
		if !bytes.Equal(a.Append(nil), first) {
			t.Fatal("a text delta has two encodings")
		}
		ab, ba := NewText([16]byte{}), NewText([16]byte{})
		ab.Merge(a)
		ab.Merge(b)
		ba.Merge(b)
		ba.Merge(a)
		checkTree(t, ab.index, ab.index.root)
		if ab.String() != ba.String() || !ab.State().Equal(ba.State()) {
			t.Fatalf("%q one way, %q the other", ab, ba)
		}
	})
}
