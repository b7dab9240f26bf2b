package crdtstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/internal/table"
)

// Receipts are filed under the period in which they were written, in the same
// commit as their write. So finding one takes a read for each period that
// could hold it, and dropping old ones needs no index.

type fingerprint [16]byte

func (o WriteOptions) fingerprint() fingerprint {
	sum := sha256.Sum256(o.Fingerprint)
	return fingerprint(sum[:len(fingerprint{})])
}

func period(now time.Time) uint64 {
	// Counted from 2, so that a clock at 1970 has periods before its own.
	return uint64(max(now.Unix(), 0))/uint64(limit.IdempotencyTime/time.Second) + 2
}

func receiptKey(period uint64, key string) []byte {
	return append(binary.BigEndian.AppendUint64(bytes.Clone(receiptPrefix), period), key...)
}

func checkIdempotencyKey(key string) error {
	if len(key) > limit.IdempotencyKeyBytes {
		return fmt.Errorf("the idempotency key is %d bytes, and the limit is %d: %w", len(key), limit.IdempotencyKeyBytes, crdt.ErrTooLarge)
	}
	return nil
}

// replay returns the receipt of an earlier write with o's key, or nil.
func (d *draft) replay(r table.Reader, o WriteOptions) (*Receipt, error) {
	matching := func(used fingerprint, receipt *Receipt) (*Receipt, error) {
		if used != o.fingerprint() {
			return nil, fmt.Errorf("key %q: %w", o.IdempotencyKey, ErrIdempotencyMismatch)
		}
		return receipt, nil
	}
	if used, ok := d.keys[o.IdempotencyKey]; ok {
		return matching(used, &d.receipt)
	}
	// The next period too, in case the clock has stepped back.
	for p := period(d.now) - 1; p <= period(d.now)+1; p++ {
		b, err := r.Get(receiptKey(p, o.IdempotencyKey))
		if err != nil {
			return nil, err
		}
		if b != nil {
			used, b := fingerprint(b), b[len(fingerprint{}):]
			command, cursor := dag.AddressFromBytes([dag.AddressSize]byte(b)), cursorFromBytes(b[dag.AddressSize:])
			return matching(used, &Receipt{Command: command, Cursor: cursor})
		}
	}
	return nil, nil
}

func (d *draft) remember(o WriteOptions) {
	if d.keys == nil {
		d.keys = map[string]fingerprint{}
	}
	d.keys[o.IdempotencyKey] = o.fingerprint()
}

func (d *draft) saveReceipts(w table.Writer) {
	for key, used := range d.keys {
		command := d.receipt.Command.Bytes()
		w.Set(receiptKey(period(d.now), key), d.receipt.Cursor.append(append(used[:], command[:]...)))
	}
}

// dropOldReceipts deletes the receipts that replay no longer looks for.
func (s *Store) dropOldReceipts(ctx context.Context) error {
	oldest := receiptKey(period(s.opts.Now())-1, "")
	for from := receiptPrefix; ; {
		v, err := s.retain()
		if err != nil {
			return err
		}
		var old [][]byte
		err = v.table.Scan(receiptPrefix, from, func(key, _ []byte) bool {
			if bytes.Compare(key, oldest) >= 0 {
				return false
			}
			old = append(old, bytes.Clone(key))
			return len(old) < groupEntries
		})
		v.table.Release()
		if err != nil || len(old) == 0 {
			return err
		}
		err = s.alone(ctx, func(g *group) error {
			g.batch.Frees = true
			for _, key := range old {
				g.batch.Delete(key)
			}
			return nil
		})
		if err != nil {
			return err
		}
		from = old[len(old)-1]
	}
}
