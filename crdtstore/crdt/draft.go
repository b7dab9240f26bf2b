package crdt

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/plaitdb/plait/internal/table"
)

// Draft gathers local transactions, one at a time, into the payload of one
// command, and joins the rows that they write more than once.
type Draft struct {
	replica Replica
	next    uint64 // The counter of the next dot.
	end     uint64 // One past the last counter of this command.

	rows    table.Overlay // By Row.Key.
	weight  weight
	merged  int
	touched map[address]*kind // The keys that changed, and what each read as before.
}

// NewDraft starts a command of replica whose max cut will be at least maxCut.
func NewDraft(replica Replica, maxCut uint64) *Draft {
	return &Draft{replica: replica, next: maxCut << offsetBits, end: (maxCut + 1) << offsetBits}
}

// TxOptions is what a transaction knows of time.
type TxOptions struct {
	Clock int64     // The hybrid logical clock, in microseconds.
	Now   time.Time // What expiry is reckoned from.

	// With HasAt, positions in a list or text mean what they meant at Seq At.
	At    uint64
	HasAt bool
}

// Begin starts a transaction that writes straight to t. The caller ends it with
// Commit, or else rolls back t's table and totals and calls Abort.
func (d *Draft) Begin(t Target, o TxOptions) *Tx {
	tx := &Tx{draft: d, opts: o, startWeight: d.weight, startMerged: d.merged, startNext: d.next}
	tx.opts.Clock = max(o.Clock, 0)
	tx.editor.init(t, o.Now.UnixMicro())
	tx.Reader = &tx.editor.reader
	tx.tx = tx
	d.rows.Save()
	return tx
}

// Commit completes tx's changes to its target, and keeps its rows. If it fails,
// tx must be rolled back and aborted.
func (d *Draft) Commit(tx *Tx) error {
	if tx.failed != nil {
		return tx.failed
	}
	if err := cmp.Or(tx.editor.flush(), tx.failed); err != nil {
		return err
	}
	tx.failed, tx.done = ErrTxDone, true
	d.rows.Release()
	for _, rec := range tx.editor.records {
		if !rec.touched {
			continue
		}
		if d.touched == nil {
			d.touched = make(map[address]*kind, len(tx.editor.records))
		}
		if _, earlier := d.touched[rec.addr]; !earlier {
			d.touched[rec.addr] = rec.before
		}
	}
	return nil
}

// Abort forgets tx, unless it has already ended.
func (d *Draft) Abort(tx *Tx) {
	if tx.done {
		return
	}
	tx.failed, tx.done = ErrTxDone, true
	d.rows.Rollback()
	d.weight, d.merged, d.next = tx.startWeight, tx.startMerged, tx.startNext
}

// Empty reports whether there is nothing to seal.
func (d *Draft) Empty() bool { return d.rows.Len() == 0 }

// Full reports whether the draft must be sealed before another transaction begins.
func (d *Draft) Full() bool {
	return d.weight.exceeds(draftLimit) || d.end-d.next < 1<<(offsetBits-1)
}

// Merged counts the deltas that were joined with an earlier one, and so are not sent.
func (d *Draft) Merged() int { return d.merged }

func (d *Draft) sorted() []deltaRow {
	rows := make([]deltaRow, 0, d.rows.Len())
	for key, row := range d.rows.Writes() {
		end := strings.IndexByte(key, terminator)
		rows = append(rows, deltaRow{address(key[:end]), tag(key[end+1]), []byte(key[end+2:]), row})
	}
	slices.SortFunc(rows, deltaRow.compare)
	return rows
}

// Seal returns the command's payload, and its note for Changes. The rows are
// already in t. The draft must not be used again.
func (d *Draft) Seal(t Target) (payload, note []byte, err error) {
	if d.Empty() {
		return nil, nil, nil
	}
	all := d.sorted()
	r := &Reader{table: t.Table, now: never}
	for key, rows := range byKey(all) {
		before, touched := d.touched[key]
		if !touched {
			note = append(note, unchanged)
			continue
		}
		rec, err := r.record(key)
		if err != nil {
			return nil, nil, err
		}
		if note, err = appendNote(note, rec, before, rows); err != nil {
			return nil, nil, err
		}
	}
	return appendRows(make([]byte, 0, d.weight.bytes), all, &d.replica), note, nil
}
