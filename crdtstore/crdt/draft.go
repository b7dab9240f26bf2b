package crdt

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/internal/table"
)

// Draft gathers local transactions, one at a time, into the payload of one
// command, and joins the rows that they write more than once.
type Draft struct {
	replica Replica
	next    uint64 // The counter of the next dot.
	end     uint64 // One past the last counter of this command.

	rows        table.Overlay // By Row.Key.
	weight      weight
	merged      int
	touched     map[address]touch // The keys that changed.
	mostTouched int
}

type touch struct {
	before *kind   // What the key read as before the draft.
	after  *record // As the last transaction to change it left it.
}

// NewDraft starts a command of replica whose max cut will be at least maxCut.
func NewDraft(replica Replica, maxCut uint64) *Draft {
	d := new(Draft)
	d.Reset(replica, maxCut)
	return d
}

// Reset makes d what NewDraft would return, but keeps its memory.
func (d *Draft) Reset(replica Replica, maxCut uint64) {
	touched := d.touched
	// Clearing a map costs its largest size ever, so one is kept only while it is well used.
	if d.mostTouched = max(d.mostTouched, len(touched)); d.mostTouched > min(16*len(touched)+8, limit.DraftRows) {
		touched, d.mostTouched = nil, 0
	}
	clear(touched)
	d.rows.Reset(nil)
	*d = Draft{
		replica: replica, next: maxCut << offsetBits, end: (maxCut + 1) << offsetBits,
		rows: d.rows, touched: touched, mostTouched: d.mostTouched,
	}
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
			d.touched = make(map[address]touch, len(tx.editor.records))
		}
		t, earlier := d.touched[rec.addr]
		if !earlier {
			t.before = rec.before
		}
		d.touched[rec.addr] = touch{t.before, rec}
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
// already in t. The draft must not be used again before Reset.
func (d *Draft) Seal(t Target) (payload, note []byte, err error) {
	if d.Empty() {
		return nil, nil, nil
	}
	all := d.sorted()
	r := &Reader{table: t.Table, totals: t.Totals, now: never}
	for key, rows := range byKey(all) {
		was, touched := d.touched[key]
		if !touched {
			note = append(note, unchanged)
			continue
		}
		// A register is all in its record. Other values need a reader that is still open.
		rec := was.after
		if v := rec.winner(never); v == nil || v.kind.Type != TypeRegister {
			if rec, err = r.record(key); err != nil {
				return nil, nil, err
			}
		}
		if note, err = appendNote(note, rec, was.before, rows); err != nil {
			return nil, nil, err
		}
	}
	return appendRows(make([]byte, 0, d.weight.bytes), all, &d.replica), note, nil
}
