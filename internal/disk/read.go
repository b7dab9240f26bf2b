package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"github.com/plaitdb/plait/internal/table"
)

// Each value ends in a checksum of its key and itself. Badger's own checks
// cannot serve reads: they turn damage into "not found" or an empty value.
const checksumBytes = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

// unseal returns the value in an item, which it shares.
func unseal(item *badger.Item, use func(value []byte)) error {
	return item.Value(func(stored []byte) error {
		n := len(stored) - checksumBytes
		if n < 0 || binary.LittleEndian.Uint32(stored[n:]) != checksum(item.Key(), stored[:n]) {
			return fmt.Errorf("entry %.64q fails its checksum: %w", item.Key(), ErrDamaged)
		}
		use(stored[:n:n])
		return nil
	})
}

// catchDamage turns a panic in Badger, which trusts the offsets in its files, into an error.
func catchDamage(err *error) {
	if p := recover(); p != nil {
		*err = damageFrom(p)
	}
}

func damageFrom(panicked any) error { return fmt.Errorf("%.200v: %w", panicked, ErrDamaged) }

// view reads one version. A read-only managed transaction has no state that
// reads change, so goroutines share it, and it needs no Discard.
type view struct {
	txn       *badger.Txn
	salvaging bool
}

// cachedView is a view that goes through the filter and the cache.
type cachedView struct {
	view
	cache   *cache
	filter  *filter
	reads   *atomic.Int64
	version uint64
}

func (v *cachedView) Get(key []byte) ([]byte, error) {
	if v.filter.lacks(key) {
		return nil, nil
	}
	if value := v.cache.get(key, v.version); value != nil {
		return value, nil
	}
	value, err := v.view.Get(key)
	// A scan resolves even the stubs that a generation hides, whose values a checkpoint may be replacing.
	if value != nil && err == nil && !bytes.HasPrefix(key, []byte(largePrefix)) {
		v.reads.Add(1)
		v.cache.learn(key, value, v.version)
	}
	return value, err
}

func (f *files) view() (_ table.Reader, version, floor uint64) {
	stored := resolving{Reader: &cachedView{f.viewAt(f.version), f.cache, f.filter, &f.trimmer.reads, f.version}}
	return f.active.over(f.frozen.over(stored)), f.version, f.flushed.Load()
}

func (f *files) viewAt(version uint64) view { return view{txn: f.db.NewTransactionAt(version, false)} }

func (f *files) forget(version uint64) { f.db.SetDiscardTs(min(version, f.trimmer.floor.Load())) }

func (v view) Get(key []byte) ([]byte, error) {
	value, err := v.get(key)
	if errors.Is(err, ErrDamaged) {
		// Collecting the value log can move a value between finding and reading it.
		return v.get(key)
	}
	return value, err
}

func (v view) get(key []byte) (value []byte, err error) {
	defer catchDamage(&err)
	item, err := v.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = unseal(item, func(b []byte) { value = bytes.Clone(b) })
	return value, err
}

func (v view) Scan(prefix, from []byte, visit func(key, value []byte) bool) (err error) {
	visiting := false
	defer func() {
		if visiting {
			return // The caller's own panic.
		}
		if p := recover(); p != nil {
			err = damageFrom(p)
		}
	}()
	// Left to hide old versions itself, Badger would step through every one.
	it := v.txn.NewIterator(badger.IteratorOptions{Prefix: prefix, AllVersions: true})
	defer it.Close()
	from = table.Start(prefix, from)
	var key, value []byte
	for it.Seek(from); it.Valid(); passKey(it, key) {
		item := it.Item()
		if key = append(key[:0], item.Key()...); item.IsDeletedOrExpired() {
			continue
		}
		// Copied out, because Badger holds a lock on the value log during unseal.
		if err := unseal(item, func(b []byte) { value = append(value[:0], b...) }); err != nil {
			if v.salvaging {
				continue
			}
			return err
		}
		visiting = true
		more := visit(item.Key(), value)
		visiting = false
		if !more {
			break
		}
	}
	return nil
}

// passKey moves an iterator of all versions from key to the next. A key that is
// written often keeps thousands of versions until they are compacted.
func passKey(it *badger.Iterator, key []byte) {
	const stepsInASeek = 16
	for range stepsInASeek {
		if it.Next(); !it.Valid() || !bytes.Equal(it.Item().Key(), key) {
			return
		}
	}
	it.Seek(append(key, 0))
}

// CheckFiles verifies Badger's checksums on every table file.
func (db *DB) CheckFiles() (err error) {
	if db.files == nil {
		return nil
	}
	if err := db.enter(); err != nil {
		return err
	}
	defer db.leave()
	defer catchDamage(&err)
	db.files.trimmer.stir()
	if err := db.files.db.VerifyChecksum(); err != nil {
		return fmt.Errorf("%.300s: %w", firstLine(err), ErrDamaged)
	}
	return nil
}

// firstLine drops the stack trace that Badger appends to its errors.
func firstLine(err error) []byte {
	line, _, _ := bytes.Cut([]byte(err.Error()), []byte("\n"))
	return line
}
