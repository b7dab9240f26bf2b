package disk

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/dgraph-io/badger/v4"

	"github.com/plaitdb/plait/internal/table"
)

// A commit that outgrows one Badger transaction is written in pieces. The
// first piece stores, under undoKey, the version to return to, and the last
// deletes it. Readers are pinned to older versions throughout, and Open undoes
// a commit whose last piece is missing.
var undoKey = []byte("\x00undo")

// maxScratchBytes bounds the buffer kept between commits.
const maxScratchBytes = 1 << 20

// pieces writes entries in as many Badger transactions as they need.
type pieces struct {
	f   *files
	txn *badger.Txn
	buf []byte // Backs the keys and values of txn.
}

func (f *files) pieces() *pieces {
	return &pieces{f: f, txn: f.db.NewTransactionAt(f.version, true), buf: f.scratch[:0]}
}

// put adds an entry, or a delete if value is nil.
func (p *pieces) put(key string, value []byte) error {
	size := len(key) + len(value) + checksumBytes
	if cap(p.buf)-len(p.buf) < size {
		p.buf = make([]byte, 0, max(size, min(2*cap(p.buf)+4096, maxScratchBytes)))
	}
	start := len(p.buf)
	p.buf = append(p.buf, key...)
	k := p.buf[start:len(p.buf):len(p.buf)]
	p.f.filter.add(k)
	p.f.cache.write(k, value, p.f.version+1)
	if value != nil {
		p.buf = binary.LittleEndian.AppendUint32(append(p.buf, value...), checksum(k, value))
		value = p.buf[start+len(k):]
	}
	err := p.add(k, value)
	if errors.Is(err, badger.ErrTxnTooBig) {
		if err := p.commit(false); err != nil {
			return err
		}
		p.txn = p.f.db.NewTransactionAt(p.f.version, true)
		err = p.add(k, value)
	}
	return err
}

func (p *pieces) add(key, stored []byte) error {
	if stored == nil {
		return p.txn.Delete(key)
	}
	return p.txn.Set(key, stored)
}

// commit writes the current piece.
func (p *pieces) commit(settle bool) error {
	f := p.f
	begun := f.version != f.settled
	if !settle && !begun {
		marker := &pieces{f: f, txn: f.db.NewTransactionAt(f.version, true)}
		if err := marker.put(string(undoKey), binary.BigEndian.AppendUint64(nil, f.settled)); err != nil {
			return err
		}
		if err := marker.flush(); err != nil {
			return err
		}
	}
	if settle && begun {
		if err := p.put(string(undoKey), nil); err != nil {
			return err
		}
	}
	if err := p.flush(); err != nil {
		return err
	}
	if settle {
		f.settled = f.version
	}
	return nil
}

func (p *pieces) flush() error {
	p.f.version++
	return p.txn.CommitAt(p.f.version, nil)
}

func (f *files) write(o *table.Overlay, settle bool) error {
	p := f.pieces()
	for key, value := range o.Writes() {
		if isLarge(value) {
			if err := p.put(largePrefix+key, value); err != nil {
				return err
			}
			value = []byte(largeStub)
		}
		if err := p.put(key, value); err != nil {
			return err
		}
	}
	if cap(p.buf) <= maxScratchBytes {
		f.scratch = p.buf
	}
	return p.commit(settle)
}

// undo gives every key written since the marked version the value that it had
// then. A crash leaves the marker in place, and the next Open starts over.
func (f *files) undo() error {
	now := f.viewAt(f.version)
	marker, err := now.Get(undoKey)
	if err != nil || marker == nil {
		f.settled = f.version
		return err
	}
	f.settled = binary.BigEndian.Uint64(marker)
	then, p := f.viewAt(f.settled), f.pieces()
	it := now.txn.NewIterator(badger.IteratorOptions{AllVersions: true, SinceTs: f.settled})
	defer it.Close()
	var last []byte
	for it.Rewind(); it.Valid(); it.Next() {
		key := it.Item().Key()
		if bytes.Equal(key, last) || bytes.Equal(key, undoKey) {
			continue
		}
		last = append(last[:0], key...)
		value, err := then.Get(key)
		if err != nil {
			return err
		}
		if err := p.put(string(key), value); err != nil {
			return err
		}
	}
	return p.commit(true)
}
