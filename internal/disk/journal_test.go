package disk

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/plaitdb/plait/internal/table"
)

// small makes a generation of about ten of numbered's commits.
var small = Options{LowMemory: true, generationBytes: 2 << 10}

// numbered makes commit i, after which the table holds afterNumbered(i).
func numbered(b *Batch, i int) {
	b.Set([]byte("k count"), fmt.Append(nil, i))
	b.Set(fmt.Appendf(nil, "k%06d", i), fmt.Appendf(nil, "value %06d", i))
	b.Delete(fmt.Appendf(nil, "k%06d", i-numberedKept))
}

const numberedKept = 25

func afterNumbered(n int) map[string]string {
	want := map[string]string{"k count": fmt.Sprint(n)}
	for i := max(1, n-numberedKept+1); i <= n; i++ {
		want[fmt.Sprintf("k%06d", i)] = fmt.Sprintf("value %06d", i)
	}
	return want
}

func commitNumbered(t *testing.T, db *DB, from, to int) {
	t.Helper()
	for i := from; i <= to; i++ {
		commit(t, db, func(b *Batch) { numbered(b, i) })
	}
}

// crash returns a copy of db's directory as a kill would leave it.
func crash(t *testing.T, db *DB) string {
	t.Helper()
	must(t, db.files.awaitCheckpoint())
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(db.files.dir)))
	return dir
}

// editJournal changes the journal file that holds a value.
func editJournal(t *testing.T, dir, value string, edit func(file []byte, at int)) {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(dir, "*"+journalExt))
	for _, name := range names {
		file, err := os.ReadFile(name)
		must(t, err)
		if at := bytes.Index(file, []byte(value)); at >= 0 {
			edit(file, at)
			must(t, os.WriteFile(name, file, 0o600))
			return
		}
	}
	t.Fatalf("no journal file holds %q", value)
}

func flip(file []byte, at int) { file[at] ^= 1 }

func expectNumbered(t *testing.T, dir string, n int) {
	t.Helper()
	db := open(t, dir, small)
	if got := contents(t, db.Latest()); !maps.Equal(got, afterNumbered(n)) {
		t.Fatalf("the table is not as commit %d left it: %v", n, got)
	}
	commitNumbered(t, db, n+1, n+2)
	if got := contents(t, open(t, crash(t, db), small).Latest()); !maps.Equal(got, afterNumbered(n+2)) {
		t.Fatalf("after a second crash, the table is not as commit %d left it: %v", n+2, got)
	}
}

func TestATornRecordLosesOnlyItsOwnCommit(t *testing.T) {
	db := open(t, t.TempDir(), small)
	commitNumbered(t, db, 1, 100) // Both files have been reused.
	dir := crash(t, db)
	editJournal(t, dir, "value 000100", flip)
	expectNumbered(t, dir, 99)
}

func TestACheckpointCutShortIsRepeated(t *testing.T) {
	db := open(t, t.TempDir(), small)
	commitNumbered(t, db, 1, 50)
	f := db.files
	must(t, f.awaitCheckpoint())
	// As freeze would, but the checkpoint gets halfway while the next generation fills.
	changes := f.active.newest()
	must(t, f.load(changes[:len(changes)/2], f.version))
	f.active = nil
	commitNumbered(t, db, 51, 53)
	expectNumbered(t, crash(t, db), 53)
}

func TestOldRecordsDoNotUndoALargeCommit(t *testing.T) {
	db := open(t, t.TempDir(), small)
	commitNumbered(t, db, 1, 3)
	commit(t, db, func(b *Batch) {
		for i := 4; i <= 200; i++ {
			numbered(b, i)
		}
	})
	expectNumbered(t, crash(t, db), 200)
}

func TestAValueIsNeverTakenForARecord(t *testing.T) {
	db := open(t, t.TempDir(), small)
	commitNumbered(t, db, 1, 2)
	var forgery table.Overlay
	forgery.Set([]byte("k forged"), nil)
	own := slices.Clone(db.files.active.log[:db.files.active.logBytes])
	commit(t, db, func(b *Batch) {
		b.Set([]byte("k torn"), slices.Concat(own, appendRecord(nil, salt{1}, 3, &forgery)))
	})
	dir := crash(t, db)
	editJournal(t, dir, "k torn", flip)
	expectNumbered(t, dir, 2)
}

func TestALostCommitIsReportedAndTheRestSalvaged(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(t *testing.T, dir string)
		lost   string
	}{
		"a record": {func(t *testing.T, dir string) { editJournal(t, dir, "value 000098", flip) }, "k000098"},
		"Badger's log": {func(t *testing.T, dir string) {
			names, _ := filepath.Glob(filepath.Join(dir, "*.mem"))
			must(t, os.Remove(names[0]))
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			db := open(t, t.TempDir(), small)
			commitNumbered(t, db, 1, 100)
			dir := crash(t, db)
			c.damage(t, dir)
			for range 2 {
				if _, err := Open(dir, small); !errors.Is(err, ErrDamaged) {
					t.Fatalf("Open gave %v, want ErrDamaged", err)
				}
			}
			remains, err := OpenRemains(dir, filepath.Join(t.TempDir(), "scratch"), Options{})
			must(t, err)
			defer remains.Close()
			saved := contents(t, remains.Salvage())
			for key, value := range afterNumbered(100) {
				if key != c.lost && key > "k000089" && saved[key] != value {
					t.Errorf("%s was saved as %q, want %q", key, saved[key], value)
				}
			}
		})
	}
}

func TestDamageAtTheStartOfAJournalIsReported(t *testing.T) {
	db := open(t, t.TempDir(), Options{LowMemory: true})
	commitNumbered(t, db, 1, 50)
	for name, damage := range map[string]func([]byte, int){
		"a bit":    func(file []byte, _ int) { flip(file, 3) },
		"a sector": func(file []byte, _ int) { clear(file[:512]) },
	} {
		dir := crash(t, db)
		editJournal(t, dir, "value 000050", damage)
		if _, err := Open(dir, small); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: Open gave %v, want ErrDamaged", name, err)
		}
	}
}

// On a disk that fills while Badger writes, the process ends.
func TestOpenAsksForRoomToReplayTheJournal(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	commit(t, db, func(b *Batch) { fill(b, 0, 1500, string(noise(1, 1000))) })
	free := func() (uint64, error) { return uint64(defaultProfile.memtableBytes) + 1<<20, nil }
	if _, err := Open(crash(t, db), Options{FreeBytes: free}); !errors.Is(err, ErrFull) {
		t.Fatalf("Open gave %v, want ErrFull", err)
	}
}

func TestAKillDuringALongScanRevivesNothing(t *testing.T) {
	db, key, kilobyte := open(t, t.TempDir(), Options{LowMemory: true}), []byte("z"), string(noise(1, 1000))
	nearlyAMemtable := int(lowMemoryProfile.memtableBytes-100<<10) / 1100
	commit(t, db, func(b *Batch) { fill(b, 0, nearlyAMemtable, kilobyte); b.Set(key, nil) })
	first, _ := filepath.Glob(filepath.Join(db.files.dir, "*.mem"))
	commit(t, db, func(b *Batch) { fill(b, 3000, 450, kilobyte) })
	commit(t, db, func(b *Batch) { b.Delete(key) })
	scanned := db.Latest()
	scanned.Retain()
	var dir string
	must(t, scanned.Scan(nil, nil, func(_, _ []byte) bool {
		must(t, db.Flush(func() {}))
		must(t, db.Compact())
		dir = crash(t, db)
		return false
	}))
	if _, err := os.Stat(filepath.Join(dir, filepath.Base(first[0]))); err != nil {
		t.Fatalf("the scan did not keep the first log: %v", err)
	}
	if got, err := open(t, dir, Options{LowMemory: true}).Latest().Get(key); got != nil || err != nil {
		t.Fatalf("a deleted key reads as %q, %v", got, err)
	}
}

func TestAFailedJournalStopsWritesAndLosesNothing(t *testing.T) {
	dir := t.TempDir()
	db, err := Open(dir, small)
	must(t, err)
	commitNumbered(t, db, 1, 3)
	must(t, db.files.journal.current().Close())
	for range 2 {
		b := db.Begin()
		if numbered(b, 4); b.Commit() == nil {
			t.Fatal("a commit succeeded without its journal")
		}
	}
	if got := contents(t, db.Latest()); !maps.Equal(got, afterNumbered(3)) {
		t.Fatalf("a failed commit shows: %v", got)
	}
	_ = db.Close() // It reports the file that is closed already.
	expectNumbered(t, dir, 3)
}

func TestCloseLeavesNoJournal(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, small)
	commitNumbered(t, db, 1, 30)
	must(t, db.Close())
	if names, _ := filepath.Glob(filepath.Join(dir, "*"+journalExt)); names != nil {
		t.Errorf("%v remain", names)
	}
	expectNumbered(t, dir, 30)
}

// A journal that one release leaves in a crash is read by the next.
func TestRecordsKeepTheirFormat(t *testing.T) {
	var o table.Overlay
	o.Set([]byte("key"), []byte("value"))
	o.Set([]byte("empty"), nil)
	o.Delete([]byte("gone"))
	const want = "0102030405060708" + "73f81b28" + "17000000" + "0900000000000000" + "03066b657976616c7565" + "0501656d707479" + "0400676f6e65"
	if got := fmt.Sprintf("%x", appendRecord(nil, salt{1, 2, 3, 4, 5, 6, 7, 8}, 9, &o)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
