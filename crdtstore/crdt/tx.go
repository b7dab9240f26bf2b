package crdt

import (
	"bytes"
	"errors"
	"math"

	"github.com/plaitdb/plait/internal/limit"
)

// Tx is a transaction: its handles write as well as read, and see its earlier
// writes. It is not safe for concurrent use.
//
// An operation that is refused changes nothing, and the transaction can go on.
// One that fails part-way, as at a limit, fails the whole transaction.
type Tx struct {
	*Reader
	editor editor
	draft  *Draft
	opts   TxOptions

	// The draft as Begin found it.
	startWeight weight
	startMerged int
	startNext   uint64

	puts     int
	stepping bool      // A delete or assignment may stop when stepLimit is reached.
	deletion *Deletion // During DeleteSome.
	failed   error
	done     bool
}

// nextDot returns the dot that dots would.
func (tx *Tx) nextDot() Dot { return Dot{tx.draft.replica, tx.draft.next} }

// dots returns the first of n fresh dots with consecutive counters.
func (tx *Tx) dots(n int) (Dot, error) {
	first := tx.nextDot()
	if uint64(n) > tx.draft.end-first.Counter {
		tx.failed = tooLarge("a transaction can make at most %d changes, counting each character of text", 1<<(offsetBits-1))
		return first, tx.failed
	}
	tx.draft.next += uint64(n)
	return first, nil
}

// attempt runs one operation, and fails the transaction if it stops half done.
func (tx *Tx) attempt(op func() error) error {
	if tx.failed != nil {
		return tx.failed
	}
	puts := tx.puts
	err := op()
	if err != nil && tx.puts != puts && tx.failed == nil && !errors.Is(err, errPaused) {
		tx.failed = err
	}
	return err
}

// step runs an operation that may pause, and reports whether it finished.
func (tx *Tx) step(op func() error) (done bool, err error) {
	tx.stepping = true
	err = op()
	tx.stepping = false
	if errors.Is(err, errPaused) {
		return false, nil
	}
	return err == nil, err
}

// pause returns an error, to be passed up, when a step has written enough.
func (v *value) pause() error {
	if tx := v.tx; tx.stepping && tx.draft.weight.minus(tx.startWeight).exceeds(stepLimit) {
		return errPaused
	}
	return nil
}

// put writes a row of v, which it keeps: into the state, and into the draft.
func (v *value) put(name, row []byte) error { return v.tx.put(v, v.kind.tag(false), name, row) }

func (tx *Tx) put(v *value, t tag, name, row []byte) error {
	tx.puts++
	var before []byte
	if v.kind.absorb != nil && !t.presence() {
		var err error
		if before, err = v.row(name); err != nil {
			return err
		}
	}
	if err := tx.editor.join(v, t, name, row); err != nil {
		return err
	}
	d, addr := tx.draft, v.rec.addr
	key := addr.appendRowKey(tx.keyBuffer(len(addr)+2+len(name)), t, name)
	if old, _ := d.rows.Get(key); old != nil {
		d.merged++
		d.weight.addRow(-1, addr, t, name, old)
		if before != nil && bytes.Equal(before, old) {
			row = v.recent.Value // The draft has all of this row, so the state has just made the same join.
		} else {
			row = t.rules().join(name, old, row)
		}
	} else if !v.billed[t&1] {
		v.billed[t&1] = true
		d.weight.addValue(addr)
	}
	d.rows.Set(key, row)
	d.weight.addRow(+1, addr, t, name, row)
	if d.weight.minus(tx.startWeight).exceeds(txLimit) {
		return tooLarge("the transaction grows too large at %s: the limits are %d rows and %d MiB (%d MiB with each row's key), "+
			"so split it, or delete a large value on its own", addr, limit.TxRows, limit.TxBytes>>20, limit.TxStoredBytes>>20)
	}
	return nil
}

// keep makes v, and the maps above it, exist until they are deleted.
func (tx *Tx) keep(v *value) error {
	for {
		if !dotSet(v.presence).live() && (v.kind.empties || v.size == 0) {
			dot, err := tx.dots(1)
			if err != nil {
				return err
			}
			if err := tx.put(v, v.kind.tag(true), nil, addedDot(dot)); err != nil {
				return err
			}
		}
		// An expired register gives way for good, lest a slower clock see a conflict.
		if old := v.rec.values[0]; old != v && old.exists() && !old.visible(tx.now) {
			if err := tx.clear(old); err != nil {
				return err
			}
		}
		tx.editor.settle(v.rec)
		if v.rec.parent == nil {
			return nil
		}
		v = v.rec.parent.value(kindsByType[TypeMap])
	}
}

// clear removes all that is seen of v, which must not be one that only grows.
func (tx *Tx) clear(v *value) error {
	defer tx.editor.settle(v.rec)
	if v.kind.flush != nil {
		tx.editor.mark(v)
	}
	if err := v.kind.clear(v); err != nil {
		return err
	}
	presence, err := v.unfold(v.kind.tag(true), nil, v.presence, math.MaxInt)
	if removal := dotSet(presence).removal(); removal != nil {
		return tx.put(v, v.kind.tag(true), nil, removal)
	}
	return err
}

// clearAll clears those of rec's values that doomed picks, or none of them if
// one only grows.
func (tx *Tx) clearAll(rec *record, doomed func(*value) bool) error {
	var values []*value
	for _, v := range rec.values {
		if !v.exists() || !doomed(v) {
			continue
		}
		if v.onlyGrows() {
			return refuseDelete(v)
		}
		values = append(values, v)
	}
	for _, v := range values {
		if err := tx.clear(v); err != nil {
			return err
		}
	}
	return nil
}

func everyValue(*value) bool { return true }

// refuseDelete names the value, v or one inside it, that only grows.
func refuseDelete(v *value) error {
	if v.kind.GrowOnly {
		return failure(ErrGrowOnly, "%s cannot be deleted: its type, %s, only grows, and keeps no record of removals", v.rec.addr, v.kind.Type)
	}
	err := v.rec.r.children(v.rec, "", "", never, func(field *record) error {
		for _, inner := range field.values {
			if inner.exists() && inner.onlyGrows() {
				return refuseDelete(inner)
			}
		}
		return nil
	})
	if err == nil {
		return failure(ErrDamaged, "%s counts a field that only grows, but has none", v.rec.addr)
	}
	return err
}
