package disk

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"github.com/plaitdb/plait/internal/table"
)

// Badger keeps large values in a log. Collecting that log writes old versions
// anew, above the tombstones that hid them, and a compaction that then drops
// such a tombstone brings the key back. So a large value lies under a key of
// its own, and counts only while its owner holds largeStub, which is never in the log.

// valueLogBytes is the size from which Badger puts a value in its log.
const valueLogBytes = 128 << 10

const (
	largePrefix = "\x00large"
	largeStub   = "\x00large value"
)

func isStub(value []byte) bool { return string(value) == largeStub }

// isLarge includes a value that would otherwise be taken for the stub.
func isLarge(value []byte) bool { return len(value)+checksumBytes >= valueLogBytes || isStub(value) }

// stubbed moves each large value to its own key.
func stubbed(changes []change) []change {
	for i, c := range changes {
		if isLarge(c.value) {
			changes[i].value = []byte(largeStub)
			changes = append(changes, change{slices.Concat([]byte(largePrefix), c.key), c.value})
		}
	}
	return changes
}

// resolving reads the values that stubs stand for.
type resolving struct {
	table.Reader
	salvaging bool // Scans pass over a value that cannot be read.
}

func (r resolving) Get(key []byte) ([]byte, error) {
	value, err := r.Reader.Get(key)
	if err != nil || !isStub(value) {
		return value, err
	}
	return r.large(key)
}

func (r resolving) large(key []byte) ([]byte, error) {
	value, err := r.Reader.Get(slices.Concat([]byte(largePrefix), key))
	if value == nil && err == nil {
		err = fmt.Errorf("entry %.64q has lost its value: %w", key, ErrDamaged)
	}
	return value, err
}

func (r resolving) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	var failed error
	err := r.Reader.Scan(prefix, table.Start(FirstKey, from), func(key, value []byte) bool {
		if isStub(value) {
			var err error
			if value, err = r.large(key); err != nil {
				if !r.salvaging {
					failed = err
				}
				return r.salvaging
			}
		}
		return visit(key, value)
	})
	return cmp.Or(err, failed)
}

// dropOrphans deletes, in b, the large values whose owners have moved on.
// Everything must be in Badger, and b must go straight there.
func (db *DB) dropOrphans(b *Batch) (err error) {
	if err := db.enter(); err != nil {
		return err
	}
	defer db.leave()
	defer catchDamage(&err)
	now := db.files.viewAt(db.files.version)
	it := now.txn.NewIterator(badger.IteratorOptions{Prefix: []byte(largePrefix)})
	defer it.Close()
	for it.Rewind(); it.Valid(); it.Next() {
		key := it.Item().Key()
		owner, err := now.Get(key[len(largePrefix):])
		if err != nil {
			return err
		}
		if !isStub(owner) {
			b.Delete(key)
		}
	}
	return nil
}
