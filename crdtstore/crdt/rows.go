package crdt

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/plaitdb/plait/internal/table"
)

// Row is one row of a state, in the form that is the same on every peer. Those
// that many replicas wrote come in several parts, which have the same key.
type Row struct {
	Key, Value []byte
}

// Hash returns the row's term in the digest.
func (r Row) Hash() (sum [32]byte) {
	var small [256]byte
	b := binary.AppendUvarint(small[:0], uint64(len(r.Key)))
	if len(b)+len(r.Key)+len(r.Value) <= len(small) {
		return sha256.Sum256(append(append(b, r.Key...), r.Value...))
	}
	h := sha256.New()
	h.Write(b)
	h.Write(r.Key)
	h.Write(r.Value)
	h.Sum(sum[:0])
	return sum
}

// tag returns the tag in the row's key, and the length of the address before it.
func (r Row) tag() (_ tag, end int, _ error) {
	end = bytes.IndexByte(r.Key, terminator)
	if end < 0 || end+1 == len(r.Key) {
		return 0, 0, errors.New("a row's key names no type")
	}
	t, err := parseTag(uint64(r.Key[end+1]))
	return t, end, err
}

func (r Row) parse() (deltaRow, error) {
	t, end, err := r.tag()
	if err != nil {
		return deltaRow{}, err
	}
	row := r.Value
	if row == nil {
		row = []byte{}
	}
	return deltaRow{address(r.Key[:end]), t, r.Key[end+2:], row}, nil
}

// ScanRows visits every row of a state, until visit returns false, in an order
// that is good to join them in. A row is valid only during the call.
func ScanRows(t table.Reader, visit func(Row) bool) error {
	r := &Reader{table: t}
	going := true
	var key []byte
	var failed error
	inRecord := func(recordKey, b []byte) bool {
		var rec *record
		if rec, failed = r.decodeRecord(recordAddress(recordKey), nil, b); failed != nil {
			return false
		}
		for _, v := range rec.values {
			for i, row := range [...][]byte{v.only, v.presence} {
				t := v.kind.tag(i == 1)
				if row = t.rules().stated(row); going && row != nil {
					key = rec.addr.appendRowKey(key[:0], t, nil)
					going = visit(Row{key, row})
				}
			}
		}
		return going
	}
	alone := func(key, row []byte) bool {
		if t, _, err := (Row{Key: key}).tag(); err == nil && len(row) > 0 {
			if row = t.rules().stated(row); row == nil {
				return true
			}
		}
		going = visit(Row{key[1:], row})
		return going
	}
	shard := func(key, row []byte) bool {
		going = visit(Row{shardRowKey(key), row})
		return going
	}
	for _, space := range [...]byte{spaceKeys, spaceFields, spaceLive, spaceShards, spaceTimed, spaceVacant, spaceMarks} {
		each := inRecord
		switch space {
		case spaceLive, spaceMarks:
			each = alone
		case spaceShards:
			each = shard
		}
		if err := t.Scan([]byte{space}, nil, each); err != nil || failed != nil || !going {
			return cmp.Or(err, failed)
		}
	}
	return nil
}

// CheckRow refuses, with ErrMalformed, a row that commands up to maxCut could
// not have made. It is safe for concurrent use.
func CheckRow(row Row, maxCut uint64) error {
	r, err := row.parse()
	if err == nil {
		err = cmp.Or(r.addr.check(), r.check(source{maxCut: maxCut, unsigned: true}))
	}
	return malformed(err)
}

func malformed(err error) error {
	if err == nil {
		return nil
	}
	// Only the message is kept, lest a peer's fault pass for a caller's.
	return fmt.Errorf("%w: %s", ErrMalformed, err.Error())
}

// JoinRows joins rows that passed CheckRow, and derives everything else from
// them. Any order, batching and repetition gives the same state. It does not
// keep rows.
func JoinRows(t Target, rows []Row) error {
	parsed := make([]deltaRow, len(rows))
	for i, row := range rows {
		r, err := row.parse()
		if err != nil {
			return malformed(err)
		}
		if !r.tag.rules().single {
			r.name, r.row = bytes.Clone(r.name), bytes.Clone(r.row)
		}
		parsed[i] = r
	}
	e := newEditor(t)
	e.records = make([]*record, 0, len(rows))
	return e.joinAll(parsed)
}
