package rga

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func ExampleText() {
	left, right := NewText([16]byte{1}), NewText([16]byte{2})
	start, _ := left.Splice(0, 0, "milk, eggs")
	right.Merge(start)

	fromLeft, _ := left.Splice(0, 0, "oat ")
	fromRight, _ := right.Splice(6, 4, "bread")
	left.Merge(fromRight)
	right.Merge(fromLeft)

	fmt.Println(left)
	fmt.Println(right)
	// Output:
	// oat milk, bread
	// oat milk, bread
}

func TestABadSpliceChangesNothing(t *testing.T) {
	text := NewText([16]byte{1})
	edit(t, text, 0, 0, "a世c")
	for _, c := range [][2]int{{-1, 0}, {4, 0}, {0, 4}, {3, 1}, {1, -1}, {1, math.MaxInt}, {math.MaxInt, 1}, {math.MinInt, 0}} {
		if _, err := text.Splice(c[0], c[1], "x"); !errors.Is(err, ErrRange) {
			t.Errorf("Splice(%d, %d): %v", c[0], c[1], err)
		}
	}
	if _, err := text.Splice(0, 1, "\xff"); !errors.Is(err, ErrMalformed) {
		t.Errorf("bad UTF-8: %v", err)
	}
	if text.String() != "a世c" {
		t.Errorf("text is %q", text)
	}
}

func TestRemovedTextTakesNoRoom(t *testing.T) {
	text := NewText([16]byte{1})
	for i := range 200 {
		edit(t, text, i, 0, "x")
	}
	edit(t, text, 0, 200, "")
	if size := len(text.State().Append(nil)); size > 25 {
		t.Errorf("the state takes %d bytes", size)
	}
}

// BenchmarkSplice replaces one character at a random place in a text that was typed
// in pieces of 20, each at a random place.
func BenchmarkSplice(b *testing.B) {
	for _, size := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			r, text := rand.New(rand.NewPCG(1, 2)), NewText([16]byte{1})
			for text.Len() < size {
				edit(b, text, r.IntN(text.Len()+1), 0, strings.Repeat("x", 20))
			}
			for b.Loop() {
				edit(b, text, r.IntN(size), 1, "y")
			}
		})
	}
}
