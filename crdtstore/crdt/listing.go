package crdt

import (
	"bytes"
	"iter"
	"slices"
)

// children visits in order the records of parent's fields, or of the keys if it
// is nil, whose names begin with prefix and follow after. It may leave out those
// that have no value at the time now. Visit may write, but only to a record
// that it has looked up afresh.
func (r *Reader) children(parent *record, prefix, after string, now int64, visit func(*record) error) error {
	var above address
	if parent != nil {
		above = parent.addr
	}
	if r.editor != nil {
		r.editor.saveRecords()
	}
	walk := func(s shelf, visit func(*record) error) error {
		space := above.appendChildren(nil, s)
		from := slices.Concat(space, []byte(after), []byte{0})
		return r.walk(append(space, prefix...), from, func(key, b []byte) error {
			rec, err := r.decodeRecord(recordAddress(key), parent, b)
			if err != nil {
				return err
			}
			return visit(rec)
		})
	}
	var last address
	offer := func(rec *record) error {
		if rec.addr == last {
			return nil // A write moved it from one shelf to the other.
		}
		if last = rec.addr; r.editor.cached(last) != nil {
			rec = r.editor.cached(last)
		}
		return visit(rec)
	}
	if max(now, 0) >= r.totals.LastLapsed {
		return walk(listed, offer)
	}

	// The clock was set back, or the caller wants expired records too.
	next, stop := iter.Pull2(iterate(func(visit func(*record) error) error { return walk(lapsed, visit) }))
	defer stop()
	aside, err, more := next()
	offerLapsed := func(before *record) error {
		for ; err == nil && more && (before == nil || aside.addr < before.addr); aside, err, more = next() {
			if err := offer(aside); err != nil {
				return err
			}
		}
		return err
	}
	if err := walk(listed, func(rec *record) error {
		if err := offerLapsed(rec); err != nil {
			return err
		}
		return offer(rec)
	}); err != nil {
		return err
	}
	return offerLapsed(nil)
}

// walk is a scan whose visit may write, and keep what it is given. It copies
// entries in batches that start small, because most callers stop early.
func (r *Reader) walk(prefix, from []byte, visit func(key, value []byte) error) error {
	const firstBatch, largestBatch, batchBytes = 16, 2048, 256 << 10
	var batch []Row
	for want := firstBatch; ; want = min(4*want, largestBatch) {
		size, full := 0, false
		batch = batch[:0]
		err := r.table.Scan(prefix, from, func(key, value []byte) bool {
			both := slices.Concat(key, value)
			batch = append(batch, Row{both[:len(key):len(key)], both[len(key):]})
			size += len(both)
			full = len(batch) == want || size >= batchBytes
			return !full
		})
		if err != nil {
			return err
		}
		if full {
			from = append(bytes.Clone(batch[len(batch)-1].Key), 0)
		}
		for _, entry := range batch {
			if err := visit(entry.Key, entry.Value); err != nil {
				return err
			}
		}
		if !full {
			return nil
		}
	}
}
