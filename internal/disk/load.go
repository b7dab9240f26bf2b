package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/dgraph-io/badger/v4/pb"

	"github.com/plaitdb/plait/internal/atomicfile"
	"github.com/plaitdb/plait/internal/table"
)

// Changes reach Badger through its loader, not a transaction: that has no size
// limit, and keeps them in order, which makes inserting them much cheaper. A crash
// can cut a load short, so two keys say what Open must do about it.
var (
	// wholeKey holds the last version that Badger has all of. The journal has the later ones.
	wholeKey = []byte("\x00whole")
	// undoKey exists during a commit that went past the journal, and holds the version to return to.
	undoKey = []byte("\x00undo")
)

// deleted marks a tombstone in Badger's backup format, which the loader takes.
var deleted = []byte{1}

func changesOf(o *table.Overlay) []change {
	changes := make([]change, 0, o.Len())
	for key, value := range o.Writes() {
		changes = append(changes, change{[]byte(key), value})
	}
	return changes
}

// checkpoint stores commits that the journal holds. Doing so twice is harmless.
func (f *files) checkpoint(changes []change, version uint64) error {
	if err := f.load(stubbed(changes), version); err != nil {
		return err
	}
	return f.markWhole(version)
}

// writeThrough stores part of a commit that the journal lacks. Readers are
// pinned to older versions until it settles.
func (f *files) writeThrough(changes []change, settle bool) error {
	if f.version == f.settled {
		f.version++
		if err := f.transact(f.version, change{undoKey, binary.BigEndian.AppendUint64(nil, f.settled)}); err != nil {
			return err
		}
	}
	f.version++
	if err := f.load(stubbed(changes), f.version); err != nil || !settle {
		return err
	}
	return f.settle()
}

func (f *files) settle() error {
	f.version++
	if err := f.markWhole(f.version, change{key: undoKey}); err != nil {
		return err
	}
	f.settled = f.version
	return nil
}

func (f *files) markWhole(version uint64, also ...change) error {
	if err := f.transact(version, append(also, change{wholeKey, binary.BigEndian.AppendUint64(nil, version)})...); err != nil {
		return err
	}
	f.surveyTables()
	f.trimmer.stir()
	return atomicfile.SyncDir(f.dir) // Badger does not, after it makes a log.
}

// transact makes a few changes durable, all or none.
func (f *files) transact(version uint64, changes ...change) (err error) {
	txn := f.db.NewTransactionAt(version, true)
	for _, c := range changes {
		if stored := f.seal(nil, c, version); c.value == nil {
			err = errors.Join(err, txn.Delete(c.key))
		} else {
			err = errors.Join(err, txn.Set(c.key, stored))
		}
	}
	if err != nil {
		return err
	}
	return txn.CommitAt(version, nil)
}

// load makes changes to distinct keys durable.
func (f *files) load(changes []change, version uint64) error {
	slices.SortFunc(changes, func(a, b change) int { return bytes.Compare(a.key, b.key) })
	size := 0
	for _, c := range changes {
		size += len(c.value) + checksumBytes
	}
	loader, kv, free := f.db.NewKVLoader(2), &pb.KV{Version: version}, make([]byte, 0, size)
	for _, c := range changes {
		kv.Key, kv.Value, kv.Meta = c.key, f.seal(free, c, version), nil
		if free = kv.Value[len(kv.Value):]; c.value == nil {
			kv.Meta = deleted
		}
		if err := loader.Set(kv); err != nil {
			return err
		}
	}
	return loader.Finish()
}

// seal appends to b what Badger stores for c, and tells the filter and the cache.
func (f *files) seal(b []byte, c change, version uint64) []byte {
	f.filter.add(c.key)
	f.cache.write(c.key, c.value, version)
	if c.value == nil {
		return b
	}
	return binary.LittleEndian.AppendUint32(append(b, c.value...), checksum(c.key, c.value))
}
