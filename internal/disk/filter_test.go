package disk

import (
	"fmt"
	"testing"
)

func TestTheFilterHidesNoKeyOfAnyVersion(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, Options{LowMemory: true})
	commit(t, db, func(b *Batch) { fill(b, 0, 100, "from before") })
	must(t, db.Close())

	db = open(t, dir, Options{LowMemory: true})
	old := db.Latest()
	old.Retain()
	holds := func(s *Snapshot, from, to int) {
		t.Helper()
		for i := range 300 {
			value, err := s.Get(fmt.Appendf(nil, "k%06d", i))
			if want := from <= i && i < to; err != nil || want != (value != nil) {
				t.Fatalf("key %d reads as %q, %v", i, value, err)
			}
		}
	}
	holds(old, 0, 100)
	commit(t, db, func(b *Batch) { b.Delete([]byte("k000000")) })
	must(t, db.Latest().Survey())
	commit(t, db, func(b *Batch) { fill(b, 100, 100, "new") })
	holds(db.Latest(), 1, 200)
	must(t, db.Flush(func() {}))
	holds(old, 0, 100)
	holds(db.Latest(), 1, 200)
	if !db.files.filter.lacks([]byte("never written")) {
		t.Error("the filter does not rule out an absent key")
	}
}
