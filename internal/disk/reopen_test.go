package disk

import (
	"crypto/rand"
	"testing"
)

// Badger compacts soon after it opens, often before the first commit.
func TestOldVersionsGoBeforeTheFirstCommit(t *testing.T) {
	const valueBytes = 50 << 10
	runs := int64(defaultProfile.levelZeroTables) + 1
	versions := 8 * runs
	dir := t.TempDir()
	// Each run leaves one table, and so many are overdue for compaction.
	for range runs {
		db := open(t, dir, Options{})
		for range versions / runs {
			value := make([]byte, valueBytes)
			_, _ = rand.Read(value)
			b := db.Begin()
			b.Set([]byte("key"), value)
			must(t, b.Commit())
			must(t, db.files.drain())
		}
		must(t, db.Close())
	}
	db := open(t, dir, Options{})
	must(t, db.Compact())
	if kept := db.Bytes() / valueBytes; kept > versions/4 {
		t.Fatalf("the files still hold about %d of %d versions", kept, versions)
	}
}
