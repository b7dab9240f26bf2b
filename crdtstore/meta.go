package crdtstore

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/disk"
	"github.com/plaitdb/plait/internal/table"
)

// The store's own keys begin with a digit, the graph's with a capital and the
// values' with a small letter.
var (
	storeKey      = []byte("0store")
	metaKey       = []byte("0meta")
	receiptPrefix = []byte("2")
)

// A mark is a running hash of the order in which commands arrived, from a
// random start. It tells this log's position 7 from another log's, and from
// position 7 of this log before it was put back to an older copy.
type mark uint64

const markBytes = 8

func newMark() mark {
	var b [markBytes]byte
	_, _ = rand.Read(b[:]) // Never fails.
	return mark(binary.BigEndian.Uint64(b[:]))
}

func (m mark) next(id dag.ID) mark {
	const odd = 0x9e3779b97f4a7c15
	return mark(bits.RotateLeft64(uint64(m)*odd, 29) ^ binary.BigEndian.Uint64(id[:]))
}

// note builds what is stored beside a command in the log: its mark, then what it changed.
func (m mark) note(changes []byte) []byte {
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, markBytes+len(changes)), uint64(m)), changes...)
}

func splitNote(e dag.Entry) (m mark, changes []byte, err error) {
	if len(e.Note) < markBytes {
		return 0, nil, fmt.Errorf("log entry %d has no mark: %w", e.Seq, ErrDamaged)
	}
	if len(e.Note) > markBytes {
		changes = e.Note[markBytes:]
	}
	return mark(binary.BigEndian.Uint64(e.Note)), changes, nil
}

// position is a place in this copy's log.
type position struct {
	seq  uint64
	mark mark
}

// meta is the record that every commit rewrites.
type meta struct {
	mark   mark     // After the last command.
	floor  position // The oldest position that a cursor can continue from.
	totals crdt.Totals
}

// restart cuts off every existing cursor, for when values changed other than by a command.
func (m *meta) restart(lastSeq uint64) {
	m.mark = newMark()
	m.floor = position{lastSeq, m.mark}
}

func (m *meta) save(w table.Writer) {
	b := make([]byte, 0, 128)
	for _, n := range [...]uint64{uint64(m.mark), m.floor.seq, uint64(m.floor.mark)} {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	w.Set(metaKey, m.totals.Append(b))
}

func readMeta(r table.Reader) (m meta, err error) {
	b, err := r.Get(metaKey)
	if err != nil {
		return m, err
	}
	if len(b) < 24 {
		return m, fmt.Errorf("the store's totals are missing: %w", ErrDamaged)
	}
	u := binary.BigEndian.Uint64
	m.mark, m.floor = mark(u(b)), position{u(b[8:]), mark(u(b[16:]))}
	m.totals, err = crdt.ParseTotals(b[24:])
	return m, err
}

// loadMeta reads the record, or writes it in an empty table.
func loadMeta(db *disk.DB, store dag.StoreID) (m meta, err error) {
	stored, err := db.Latest().Get(storeKey)
	if err != nil {
		return m, err
	}
	if stored != nil {
		if !bytes.Equal(stored, store[:]) {
			return m, fmt.Errorf("it holds the data of store %x, not %x", stored, store[:])
		}
		return readMeta(db.Latest())
	}
	if db.Latest().Version() != 0 {
		return m, fmt.Errorf("the store's ID is missing: %w", ErrDamaged)
	}
	m.restart(0)
	b := db.Begin()
	b.Set(storeKey, store[:])
	m.save(b)
	return m, b.Commit()
}
