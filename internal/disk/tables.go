package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
	badgertable "github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

// checkTables runs before Badger opens a directory. Badger would delete every
// table file if the manifest were missing, and on one that is cut short it
// panics in a goroutine of its own, which ends the process.
func checkTables(o badger.Options) error {
	f, err := os.Open(filepath.Join(o.Dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		entries, err := os.ReadDir(o.Dir)
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return filepath.Ext(e.Name()) == ".sst" }) {
			return fmt.Errorf("the %s file is missing", badger.ManifestFilename)
		}
		return err
	} else if err != nil {
		return err
	}
	manifest, _, err := badger.ReplayManifestFile(f, o.ExternalMagicVersion, o)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	for id, t := range manifest.Tables {
		if err := withTable(o.WithCompression(t.Compression), id, func(*badgertable.Table) {}); err != nil {
			return fmt.Errorf("table file %s: %w", badgertable.IDToFilename(id), err)
		}
	}
	return nil
}

// withTable lends a table file to use. It fails if the file's index or last
// block cannot be read, or if use panics.
func withTable(o badger.Options, id uint64, use func(*badgertable.Table)) (err error) {
	f, err := os.Open(badgertable.NewFilename(id, o.Dir))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	file, err := z.OpenMmapFileUsing(f, 0, false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, z.Munmap(file.Data)) }()
	defer catchDamage(&err)
	t, err := badgertable.OpenInMemoryTable(file.Data, id, &badgertable.Options{Compression: o.Compression, BlockSize: o.BlockSize})
	if err == nil {
		use(t)
	}
	return err
}

// surveyTables notes the size of the table files, and a version that is wholly in them.
//
// Only that much may be forgotten beside a scan, which keeps the logs of Badger's
// memtables on disk even once they are flushed. A crash would replay them, and
// bring back any key whose tombstone had been dropped.
func (f *files) surveyTables() {
	flushed, bytes := f.flushed.Load(), int64(0)
	for _, t := range f.db.Tables() {
		flushed = max(flushed+1, t.MaxVersion) - 1 // Its last version may go on in a memtable.
		bytes += int64(t.OnDiskSize)
	}
	f.flushed.Store(flushed)
	f.trimmer.tableBytes.Store(bytes)
}
