package disk

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"github.com/plaitdb/plait/internal/table"
)

// recover leaves Badger with every commit that settled and none that did not,
// and no journal. A crash during it leaves the next Open to start over.
func (f *files) recover(acceptGaps bool) error {
	if err := f.undo(); err != nil && !acceptGaps {
		return err
	}
	whole, _, err := f.readVersion(wholeKey)
	if err != nil && !acceptGaps {
		return err
	}
	files, err := f.journal.read()
	if err != nil {
		return err
	}
	runs := recordsAfter(whole, files)
	if err := checkUnbroken(whole, slices.Concat(runs...), f.version); err != nil && !acceptGaps {
		return err
	}
	for _, run := range runs {
		var o table.Overlay
		for _, r := range run {
			for c := range changesIn(r.changes) {
				if c.value == nil {
					o.Delete(c.key)
				} else {
					o.Set(c.key, c.value)
				}
			}
		}
		last := run[len(run)-1].version
		if err := f.checkpoint(changesOf(&o), last); err != nil {
			return err
		}
		f.version = max(f.version, last)
	}
	f.settled = f.version
	return f.journal.remove()
}

func (f *files) readVersion(key []byte) (version uint64, found bool, _ error) {
	b, err := f.viewAt(f.version).Get(key)
	if err != nil || b == nil {
		return 0, false, err
	}
	return binary.BigEndian.Uint64(b), true, nil
}

// recordsAfter returns the records above a version, a run for each file that has any, oldest first.
func recordsAfter(version uint64, files [][]record) (runs [][]record) {
	for _, file := range files {
		var run []record
		last := version
		for _, r := range file {
			if r.version > last {
				run, last = append(run, r), r.version
			}
		}
		if run != nil {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b []record) int { return cmp.Compare(a[0].version, b[0].version) })
	return runs
}

// checkUnbroken tells damage from a crash. A crash can tear only the last
// record, which was never acknowledged and of which Badger has seen nothing.
func checkUnbroken(whole uint64, records []record, newestInBadger uint64) error {
	next := whole + 1
	for ; len(records) > 0 && records[0].version == next; next++ {
		records = records[1:]
	}
	if len(records) > 0 || newestInBadger >= next {
		return fmt.Errorf("commit %d is missing, but later ones are not: %w", next, ErrDamaged)
	}
	return nil
}

// undo gives every key written since the version in undoKey the value that it had then.
func (f *files) undo() (err error) {
	defer catchDamage(&err)
	settled, begun, err := f.readVersion(undoKey)
	if err != nil || !begun {
		return err
	}
	const bytesInALoad = 1 << 20
	var changes []change
	size := 0
	load := func() error {
		f.version++
		err := f.load(changes, f.version)
		changes, size = changes[:0], 0
		return err
	}
	then := f.viewAt(settled)
	it := f.viewAt(f.version).txn.NewIterator(badger.IteratorOptions{AllVersions: true, SinceTs: settled})
	defer it.Close()
	var key []byte
	for it.Rewind(); it.Valid(); it.Next() {
		if bytes.Equal(it.Item().Key(), key) || bytes.Equal(it.Item().Key(), undoKey) {
			continue
		}
		key = it.Item().KeyCopy(nil)
		value, err := then.Get(key)
		if err != nil {
			return err
		}
		changes = append(changes, change{key, value})
		if size += len(key) + len(value); size >= bytesInALoad {
			if err := load(); err != nil {
				return err
			}
		}
	}
	if err := load(); err != nil {
		return err
	}
	return f.settle()
}
