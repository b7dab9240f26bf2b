package disk

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/dgraph-io/badger/v4"
	badgertable "github.com/dgraph-io/badger/v4/table"
	"github.com/prometheus/procfs"
)

func residentFileBytes() (int64, error) {
	self, err := procfs.Self()
	if err != nil {
		return 0, err
	}
	m, err := self.Statm()
	return int64(m.Shared) * int64(os.Getpagesize()), err
}

// unmapTables drops this process's pages of the table files.
func unmapTables(db *badger.DB) error {
	// The advice would wipe other memory that took a deleted table's address, so it
	// is given only for tables that an iterator holds: those there both before and after.
	before := map[uint64]bool{}
	for _, t := range db.Tables() {
		before[t.ID] = true
	}
	holder := db.NewTransactionAt(0, false).NewIterator(badger.IteratorOptions{})
	defer holder.Close()
	dir, err := filepath.Abs(db.Opts().Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return err
	}
	held := map[string]bool{}
	for _, t := range db.Tables() {
		held[badgertable.NewFilename(t.ID, dir)] = before[t.ID]
	}
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	maps, err := self.ProcMaps()
	for _, m := range maps {
		// Badger's own mappings are the writable ones.
		if held[m.Pathname] && m.Perms.Shared && m.Perms.Write {
			if _, _, errno := syscall.Syscall(syscall.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, syscall.MADV_DONTNEED); errno != 0 {
				return errno
			}
		}
	}
	return err
}
