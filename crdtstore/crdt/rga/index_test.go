package rga

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomText(r *rand.Rand, n int) []rune {
	text := make([]rune, n)
	for i := range text {
		text[i] = []rune("abcdefghijé世😀")[r.IntN(13)]
	}
	return text
}

func randomLength(r *rand.Rand) int {
	if r.IntN(30) == 0 {
		return 1 + r.IntN(2*BlockSize)
	}
	return 1 + r.IntN(3)
}

// randomHistory returns n deltas that no editor need have made, and their meaning. Some
// name parents that never come. With forks, some reuse IDs for other parents and values.
func randomHistory(t *testing.T, r *rand.Rand, n int, forks bool) (deltas []Delta[rune], m *model) {
	m = newModel()
	ids := []ID{{}}
	var next [4]uint64
	for range n {
		pick, length := ids[r.IntN(len(ids))], randomLength(r)
		if r.IntN(4) == 0 && pick != (ID{}) {
			deltas = append(deltas, removal(t, pick, length))
			for i := range length {
				m.removed[pick.Plus(i)] = true
			}
			continue
		}
		switch r.IntN(100) {
		case 0:
			pick = ID{pick.Counter + 1, replica(9)}
		case 1, 2, 3, 4, 5, 6, 7, 8, 9, 10:
			pick = ids[r.IntN(min(len(ids), 3))] // Many siblings.
		}
		writer := r.IntN(len(next))
		first := ID{max(next[writer], pick.Counter+1), replica(writer)}
		if forks && r.IntN(10) == 0 {
			first.Counter = pick.Counter + 1 + r.Uint64N(5)
		}
		next[writer] = max(next[writer], first.Counter+uint64(length))
		values := randomText(r, length)
		deltas = append(deltas, insertion(t, first, pick, values...))
		for i, value := range values {
			m.insert(first.Plus(i), pick, value)
			pick = first.Plus(i)
		}
		ids = append(ids, pick, first.Plus(r.IntN(length)))
	}
	return deltas, m
}

func TestAnyArrivalOrderMatchesTheModel(t *testing.T) {
	for seed := range uint64(80) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			n, forks := 5+r.IntN(150), seed%2 == 1
			if seed%20 == 0 {
				n = 2500 // Three levels.
			}
			deltas, m := randomHistory(t, r, n, forks)
			if seed%3 > 0 {
				deltas = append(deltas, deltas[:n/4]...)
				r.Shuffle(len(deltas), func(i, j int) { deltas[i], deltas[j] = deltas[j], deltas[i] })
			}
			text, s := NewText([16]byte{}), newStored(t)
			for _, d := range deltas {
				text.Merge(d)
				s.commit(d)
			}
			if got, want := text.String(), m.String(); got != want {
				t.Fatalf("text is %q, want %q", got, want)
			}
			want := m.order()
			for _, x := range []*Index{text.index, s.open()} {
				checkTree(t, x, x.root)
				if !slices.Equal(orderOf(x, nil), want) || x.Len() != len(want) {
					t.Fatal("the order differs from the model's")
				}
				for i := 0; i < len(want); i += 1 + r.IntN(50) {
					if after, err := x.After(want[i]); after != i+1 || err != nil {
						t.Fatalf("After(element %d) = %d, %v", i, after, err)
					}
				}
			}
		})
	}
}

func TestPinnedPositionsIgnoreLaterEditsButNotTheirOwn(t *testing.T) {
	for seed := range uint64(25) {
		r := rand.New(rand.NewPCG(seed, 1))
		s, next := newStored(t), ID{1, replica(1)}
		// spliceAtRandom makes an edit, and returns what it should turn seen into.
		spliceAtRandom := func(x *Index, seen []ID) (Delta[rune], []ID) {
			index := r.IntN(len(seen) + 1)
			count, first := min(r.IntN(6), len(seen)-index), next
			d, after, err := Splice(x, index, count, randomText(r, r.IntN(10)), next)
			s.check(err)
			var added []ID
			for next = first; next != after; next = next.Plus(1) {
				added = append(added, next)
			}
			return d, slices.Replace(seen, index, index+count, added...)
		}
		var present, pinned []ID
		var at uint64
		for range 2 {
			at, pinned = s.now, slices.Clone(present)
			for range r.IntN(500) {
				var d Delta[rune]
				d, present = spliceAtRandom(s.open(), present)
				s.commit(d)
			}
		}
		x := s.open()
		s.check(x.Pin(at))
		s.now += seed % 2 // Earlier transactions may share the time of this one.
		for range 40 {
			var d Delta[rune]
			d, pinned = spliceAtRandom(x, pinned)
			for b := range d.Blocks() {
				s.check(x.Own(&b.Shape))
			}
			s.apply(x, d)
			if !slices.Equal(orderOf(x, x.view), pinned) || x.size(x.view, x.root) != len(pinned) {
				t.Fatalf("the pinned view is wrong (seed %d)", seed)
			}
		}
	}
}

func TestReorderingMakesEarlierTimesStale(t *testing.T) {
	s, a := newStored(t), ID{1, replica(1)}
	s.commit(insertion(t, a, ID{}, 'a'))
	s.commit(insertion(t, a.Plus(5), ID{}, 'b'))
	s.commit(insertion(t, a.Plus(5), a, 'b'))
	if err := s.open().Pin(2); !errors.Is(err, ErrStale) {
		t.Errorf("Pin before the reordering: %v", err)
	}
	s.check(s.open().Pin(3))
}

func TestAnEditTouchesOnePathWhateverTheShape(t *testing.T) {
	const n = 30_000
	origin := ID{1, replica(1)}
	nth := func(i int) ID { return origin.Plus(10 + 2*i) }
	shapes := map[string]func(i int) ID{
		"wide": func(int) ID { return origin },
		"deep": func(i int) ID {
			if i == 0 {
				return origin
			}
			return nth(i - 1)
		},
	}
	for name, parent := range shapes {
		s := newStored(t)
		s.now++
		x := s.open()
		deltas := []Delta[rune]{insertion(t, origin, ID{}, 'a')}
		for i := range n {
			deltas = append(deltas, insertion(t, nth(i), parent(i), 'b'))
		}
		s.apply(x, Combine(deltas...))

		// The oldest possible sibling belongs after all the others.
		last := ID{2, replica(2)}
		s.table.reads, s.table.bytesWritten = 0, 0
		s.commit(insertion(t, last, origin, 'z'))
		x = s.open()
		s.check(x.Pin(1))
		_, _, err := Splice(x, n/2, 1, []rune("y"), nth(n))
		s.check(err)
		if s.table.reads > 20 || s.table.bytesWritten > 1500 {
			t.Errorf("%s: %d reads and %d bytes written", name, s.table.reads, s.table.bytesWritten)
		}
		if after, err := x.After(last); after != n+2 || err != nil {
			t.Errorf("%s: the late sibling ends at %d, %v", name, after, err)
		}
	}
}

func TestAMissingNodeIsAnError(t *testing.T) {
	s := newStored(t)
	s.commit(insertion(t, ID{1, replica(1)}, ID{}, make([]rune, 100*BlockSize)...))
	s.table.Delete(s.open().nodeKey(rootNumber + 1))
	if err := s.open().Walk(0, func(ID, int) bool { return true }); !errors.Is(err, ErrMalformed) {
		t.Errorf("Walk: %v", err)
	}
}
