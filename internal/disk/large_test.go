package disk

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
)

func commit(t *testing.T, db *DB, change func(*Batch)) {
	t.Helper()
	b := db.Begin()
	change(b)
	must(t, b.Commit())
}

// These are the steps of a Compact beside a busy writer, one after another.
func TestCollectingTheValueLogRevivesNothing(t *testing.T) {
	dir, large := t.TempDir(), noise(1, 1<<20)
	db := open(t, dir, Options{LowMemory: true})
	commit(t, db, func(b *Batch) {
		fill(b, 0, 4, string(large))
		b.Set([]byte("z"), nil)
	})
	must(t, db.Close()) // Badger never collects the log that it is writing.

	db = open(t, dir, Options{LowMemory: true})
	commit(t, db, func(b *Batch) {
		for i := 1; i < 4; i++ {
			b.Delete(fmt.Appendf(nil, "k%06d", i))
		}
	})
	must(t, db.Flush(func() {}))
	must(t, db.files.db.Flatten(1))

	commit(t, db, func(b *Batch) { b.Delete([]byte("k000000")) })
	must(t, db.files.drain())
	commit(t, db, func(b *Batch) { must(t, errors.Join(db.dropOrphans(b), b.Spill())) })
	must(t, db.Close()) // The delete leaves the memtable.
	db = open(t, dir, Options{LowMemory: true})
	must(t, db.files.db.RunValueLogGC(0.5))
	commit(t, db, func(b *Batch) { b.Set([]byte("z"), nil) })
	must(t, db.files.drain())
	must(t, db.Compact())
	if n := len(contents(t, db.Latest())); n != 0 {
		t.Fatalf("%d deleted keys came back", n)
	}
}

func TestValuesOfAnySizeReplaceEachOther(t *testing.T) {
	db, key := open(t, t.TempDir(), Options{LowMemory: true}), []byte("k")
	values := [][]byte{noise(1, 1<<20), []byte("small"), []byte(largeStub), noise(2, valueLogBytes-checksumBytes), nil,
		noise(3, valueLogBytes-checksumBytes-1), noise(4, 1<<20)}
	var snapshots []*Snapshot
	for _, value := range values {
		commit(t, db, func(b *Batch) {
			if b.Set(key, value); value == nil {
				b.Delete(key)
			}
		})
		db.Latest().Retain()
		snapshots = append(snapshots, db.Latest())
		b := db.Begin()
		b.Set(key, noise(5, 1<<20))
		must(t, b.Spill())
		b.Abort()
		must(t, db.Flush(func() {}))
		must(t, db.Compact())
	}
	values, snapshots = append(values, values[len(values)-1]), append(snapshots, db.Latest())
	for i, s := range snapshots {
		got, err := s.Get(key)
		must(t, err)
		if !bytes.Equal(got, values[i]) || contents(t, s)["k"] != string(values[i]) {
			t.Errorf("version %d reads as %d bytes, want %d", i, len(got), len(values[i]))
		}
	}
}
