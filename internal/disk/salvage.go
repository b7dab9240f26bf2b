package disk

import (
	"bytes"
	"math"
	"slices"

	badgertable "github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"

	"github.com/plaitdb/plait/internal/table"
)

// Salvage reads the latest state with scans that pass over damaged entries and
// broken blocks. It is for a DB that has not been written since Open.
func (db *DB) Salvage() table.Reader {
	f := db.files
	s := salvager{view: f.viewAt(db.Latest().version)}
	s.salvaging = true
	for _, t := range f.db.Tables() {
		for _, key := range f.blocksIfDamaged(t.ID) {
			// Seeking the first key itself would begin in the block before.
			s.restarts = append(s.restarts, append(y.ParseKey([]byte(key)), 0))
		}
	}
	slices.SortFunc(s.restarts, bytes.Compare)
	return resolving{Reader: s, salvaging: true}
}

// blocksIfDamaged returns the first key of each block of a table file, unless the file is sound.
func (f *files) blocksIfDamaged(id uint64) (keys []string) {
	// The blocks of a file that cannot be listed cannot be sought either.
	_ = withTable(f.db.Opts(), id, func(t *badgertable.Table) {
		keys = t.KeySplits(math.MaxInt, nil) // First, because the check may panic.
		if t.VerifyChecksum() == nil {
			keys = nil
		}
	})
	return keys
}

// salvager seeks afresh in each block of a damaged file, because at a broken
// one Badger's iterator silently gives up the rest of the file.
type salvager struct {
	view
	restarts [][]byte // Ascending.
}

func (s salvager) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	from = table.Start(prefix, from)
	next, _ := slices.BinarySearchFunc(s.restarts, from, bytes.Compare)
	for going := true; ; next++ {
		last := next == len(s.restarts) || !bytes.HasPrefix(s.restarts[next], prefix)
		// A scan that fails has still given all that it can.
		_ = s.view.Scan(prefix, from, func(key, value []byte) bool {
			if !last && bytes.Compare(key, s.restarts[next]) >= 0 {
				return false
			}
			going = visit(key, value)
			return going
		})
		if last || !going {
			return nil
		}
		from = s.restarts[next]
	}
}
