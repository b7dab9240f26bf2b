package disk

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/plaitdb/plait/internal/table"
)

func open(t *testing.T, dir string, o Options) *DB {
	t.Helper()
	db, err := Open(dir, o)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, r table.Reader) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, r.Scan([]byte("k"), nil, func(k, v []byte) bool {
		all[string(k)] = string(v)
		return true
	}))
	return all
}

// fill sets n keys, more than one low-memory Badger transaction holds if n is 10,000.
func fill(b *Batch, from, n int, value string) {
	for i := from; i < from+n; i++ {
		b.Set(fmt.Appendf(nil, "k%06d", i), []byte(value))
	}
}

func eachEngine(t *testing.T, test func(*testing.T, *DB)) {
	t.Run("badger", func(t *testing.T) { test(t, open(t, t.TempDir(), Options{LowMemory: true})) })
	t.Run("memory", func(t *testing.T) { test(t, InMemory()) })
}

func TestLargeCommitIsSeenWholeOrNotAtAll(t *testing.T) {
	eachEngine(t, func(t *testing.T, db *DB) {
		b := db.Begin()
		fill(b, 0, 100, "old")
		must(t, b.Commit())
		before := db.Latest()
		before.Retain()
		want := contents(t, before)

		change := func() *Batch {
			b := db.Begin()
			fill(b, 50, 10_000, "new")
			b.Delete([]byte("k000000"))
			must(t, b.Spill())
			fill(b, 20_000, 10_000, "new")
			return b
		}
		b = change()
		if n := len(contents(t, b)); n != 20_049 {
			t.Fatalf("the batch reads %d keys, want 20049", n)
		}
		b.Abort()
		must(t, db.Begin().Commit())
		if !maps.Equal(contents(t, db.Latest()), want) {
			t.Fatal("an aborted batch left writes behind")
		}

		must(t, change().Commit())
		if n := len(contents(t, db.Latest())); n != 20_049 {
			t.Fatalf("%d keys after the commit, want 20049", n)
		}
		must(t, db.Flush(func() {}))
		must(t, db.Compact())
		if !maps.Equal(contents(t, before), want) {
			t.Fatal("a retained snapshot changed")
		}
	})
}

func TestOpenUndoesAnUnfinishedCommit(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, Options{LowMemory: true})
	b := db.Begin()
	fill(b, 0, 10_000, "old")
	must(t, b.Commit())
	want := contents(t, db.Latest())
	b = db.Begin()
	fill(b, 5_000, 10_000, "new")
	b.Delete([]byte("k000001"))
	must(t, errors.Join(b.Spill(), b.awaitSpill()))
	must(t, db.Close())

	for range 2 {
		db = open(t, dir, Options{})
		if !maps.Equal(contents(t, db.Latest()), want) {
			t.Fatal("part of the unfinished commit is visible")
		}
		must(t, db.Close())
	}
}

func TestOpenAfterACrash(t *testing.T) {
	dir, crashed := t.TempDir(), t.TempDir()
	db := open(t, dir, Options{})
	b := db.Begin()
	fill(b, 0, 25, string(make([]byte, 100<<10))) // More than a low-memory memtable holds, and less than the default.
	must(t, b.Commit())
	must(t, os.CopyFS(crashed, os.DirFS(dir)))
	for _, name := range []string{"00009.mem", "000009.vlog"} {
		must(t, os.WriteFile(filepath.Join(crashed, name), nil, 0o600))
	}
	if n := len(contents(t, open(t, crashed, Options{LowMemory: true}).Latest())); n != 25 {
		t.Fatalf("%d keys, want 25", n)
	}
}

func TestSecondOpenIsRefused(t *testing.T) {
	dir := t.TempDir()
	open(t, dir, Options{LowMemory: true})
	if _, err := Open(dir, Options{}); !errors.Is(err, ErrLocked) {
		t.Fatalf("got %v, want ErrLocked", err)
	}
}

func TestReadAfterCloseIsAnError(t *testing.T) {
	eachEngine(t, func(t *testing.T, db *DB) {
		s := db.Latest()
		must(t, db.Close())
		if _, err := s.Get([]byte("k")); !errors.Is(err, ErrClosed) {
			t.Fatalf("got %v, want ErrClosed", err)
		}
	})
}

func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

func TestDamageIsNeverServed(t *testing.T) {
	for ext, size := range map[string]int{".sst": 1000, ".vlog": 300 << 10} {
		t.Run(ext, func(t *testing.T) {
			dir, value := t.TempDir(), noise(1, size)
			db := open(t, dir, Options{LowMemory: true})
			b := db.Begin()
			b.Set([]byte("k"), value)
			must(t, b.Commit())
			must(t, db.Close())
			// A second run makes the first value log one that Open does not replay.
			must(t, open(t, dir, Options{LowMemory: true}).Close())

			names, _ := filepath.Glob(filepath.Join(dir, "*"+ext))
			file, err := os.ReadFile(names[0])
			must(t, err)
			file[bytes.Index(file, value[500:520])] ^= 1
			must(t, os.WriteFile(names[0], file, 0o600))

			db = open(t, dir, Options{LowMemory: true})
			if got, err := db.Latest().Get([]byte("k")); !errors.Is(err, ErrDamaged) {
				t.Errorf("Get gave %d bytes and %v, want ErrDamaged", len(got), err)
			}
			if err := db.CheckFiles(); ext == ".sst" && !errors.Is(err, ErrDamaged) {
				t.Errorf("CheckFiles gave %v, want ErrDamaged", err)
			}
		})
	}
}

func TestCompactReturnsSpace(t *testing.T) {
	for name, size := range map[string]int{"tables": 100 << 10, "value log": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			db := open(t, t.TempDir(), Options{})
			const total = 100 << 20
			value := noise(2, size)
			b := db.Begin()
			fill(b, 0, total/size, string(value))
			must(t, b.Commit())
			b = db.Begin()
			for i := 1; i < total/size; i++ {
				b.Delete(fmt.Appendf(nil, "k%06d", i))
			}
			must(t, b.Commit())
			must(t, db.Flush(func() {}))
			must(t, db.Compact())
			if got := db.Bytes(); got > total/4 {
				t.Errorf("%d bytes on disk after deleting %d", got, total)
			}
			if got, err := db.Latest().Get([]byte("k000000")); err != nil || !bytes.Equal(got, value) {
				t.Errorf("the kept value was lost: %v", err)
			}
		})
	}
}
