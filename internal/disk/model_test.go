package disk

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

// Commits of every size, some spilled or aborted, cross many generations. Each
// snapshot must go on reading as a map did when it was taken.
func TestSnapshotsMatchAModel(t *testing.T) {
	const keys = 60
	random := rand.New(rand.NewPCG(1, 2))
	key := func() string { return fmt.Sprintf("k%02d", random.IntN(keys)) }
	db := open(t, t.TempDir(), small)
	model, held := map[string]string{}, map[*Snapshot]map[string]string{}
	for step := range 1200 {
		b, next := db.Begin(), maps.Clone(model)
		for range []int{0, 1, 1, 2, 3, 3, 5, 8, 8, keys}[random.IntN(10)] {
			switch k := key(); random.IntN(200) {
			case 0:
				must(t, b.Spill())
			case 1, 2, 3:
				next[k] = largeStub
				b.Set([]byte(k), []byte(largeStub))
			default:
				if next[k] = string(noise(byte(step), random.IntN(40))); random.IntN(4) > 0 {
					b.Set([]byte(k), []byte(next[k]))
				} else {
					delete(next, k)
					b.Delete([]byte(k))
				}
			}
		}
		if random.IntN(10) == 0 {
			b.Abort()
		} else {
			must(t, b.Commit())
			model = next
		}
		if held[db.Latest()] == nil && db.Latest().Retain() {
			held[db.Latest()] = model
		}
		if step%400 == 399 {
			must(t, db.Flush(func() {}))
			must(t, db.Compact())
		}
		from := key()
		for s, want := range held {
			matchModel(t, s, want, from)
		}
		for _, s := range slices.SortedFunc(maps.Keys(held), func(a, b *Snapshot) int { return int(a.version - b.version) }) {
			if random.IntN(10) == 0 {
				s.Release()
				delete(held, s)
			}
		}
	}
	if got := contents(t, open(t, crash(t, db), Options{}).Latest()); !maps.Equal(got, model) {
		t.Fatalf("after a crash the table is %q, want %q", got, model)
	}
}

func matchModel(t *testing.T, s *Snapshot, model map[string]string, from string) {
	t.Helper()
	value, err := s.Get([]byte(from))
	must(t, err)
	if want, found := model[from]; string(value) != want || found != (value != nil) {
		t.Fatalf("version %d: %s is %q, want %q", s.version, from, value, want)
	}
	var got, want []string
	must(t, s.Scan([]byte(from[:2]), []byte(from), func(k, v []byte) bool {
		got = append(got, string(k), string(v))
		return true
	}))
	for _, k := range slices.Sorted(maps.Keys(model)) {
		if k >= from && k[:2] == from[:2] {
			want = append(want, k, model[k])
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("version %d: a scan from %s gave %q, want %q", s.version, from, got, want)
	}
}

func TestReadersSeeWholeCommitsBesideCheckpoints(t *testing.T) {
	db := open(t, t.TempDir(), small)
	commitNumbered(t, db, 1, 1)
	var latest atomic.Pointer[Snapshot]
	latest.Store(db.Latest())
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for s := latest.Load(); s != nil; s = latest.Load() {
				if !s.Retain() {
					continue
				}
				count, _ := s.Get([]byte("k count"))
				n, _ := strconv.Atoi(string(count))
				got := map[string]string{}
				err := s.Scan([]byte("k"), nil, func(k, v []byte) bool { got[string(k)] = string(v); return true })
				if s.Release(); err != nil || !maps.Equal(got, afterNumbered(n)) {
					t.Errorf("commit %d reads as %v (error %v)", n, got, err)
					return
				}
			}
		})
	}
	defer readers.Wait()
	defer latest.Store(nil)
	for i := 2; i <= 300; i++ {
		commitNumbered(t, db, i, i)
		latest.Store(db.Latest())
	}
}
