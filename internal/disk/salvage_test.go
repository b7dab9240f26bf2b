package disk

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// oneTable leaves n keys in the only table file of a new directory.
func oneTable(t *testing.T, n int) (dir, file string) {
	dir = t.TempDir()
	db := open(t, dir, Options{LowMemory: true})
	commit(t, db, func(b *Batch) {
		for i := range n {
			b.Set(fmt.Appendf(nil, "k%06d", i), []byte("a value that compresses well"))
		}
	})
	must(t, db.Close())
	names, _ := filepath.Glob(filepath.Join(dir, "*.sst"))
	if len(names) != 1 {
		t.Fatalf("table files %v, want one", names)
	}
	return dir, names[0]
}

func TestSalvageLosesOnlyTheBrokenBlocks(t *testing.T) {
	const keys, keysInABlock = 5000, 100
	dir, name := oneTable(t, keys)
	file, err := os.ReadFile(name)
	must(t, err)
	for _, at := range []int{len(file) / 10, len(file) / 2} {
		copy(file[at:], bytes.Repeat([]byte{0xff}, 32))
	}
	must(t, os.WriteFile(name, file, 0o600))

	var last []byte
	saved := 0
	must(t, open(t, dir, Options{LowMemory: true}).Salvage().Scan([]byte("k"), nil, func(key, _ []byte) bool {
		if bytes.Compare(key, last) <= 0 {
			t.Errorf("key %s follows %s", key, last)
		}
		last = bytes.Clone(key)
		saved++
		return true
	}))
	if saved == keys || saved < keys-4*keysInABlock {
		t.Errorf("%d of %d keys were saved", saved, keys)
	}
}

func TestOpenWithoutAManifestKeepsTheTables(t *testing.T) {
	dir, name := oneTable(t, 10)
	must(t, os.Remove(filepath.Join(dir, "MANIFEST")))
	db, err := Open(dir, Options{LowMemory: true})
	if err == nil {
		must(t, db.Close())
	}
	if _, statErr := os.Stat(name); statErr != nil || !errors.Is(err, ErrDamaged) {
		t.Errorf("Open gave %v, want ErrDamaged; the table: %v", err, statErr)
	}
}
