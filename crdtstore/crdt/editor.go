package crdt

import (
	"bytes"

	"github.com/plaitdb/plait/internal/table"
)

// Target is a state that is being changed.
type Target struct {
	Table  table.Writer
	Totals *Totals
	Seq    uint64 // The change's position in the local log.
}

// editor joins rows into a target: the one path by which state changes. Rows go
// straight to the table, and records when it is flushed.
type editor struct {
	Target
	reader    Reader
	records   []*record
	byAddress map[address]*record // Made only when there are many records.
	dirty     []*record
	unflushed []*value
	scratch   []byte
}

func (e *editor) init(t Target, now int64) {
	e.Target = t
	e.reader.init(t.Table, t.Totals, now)
	e.reader.editor = e
}

func newEditor(t Target) *editor {
	e := new(editor)
	e.init(t, never)
	return e
}

// keyBuffer returns room for a table key, which an editor reuses.
func (r *Reader) keyBuffer(size int) []byte {
	if r.editor == nil {
		return make([]byte, 0, size)
	}
	if cap(r.editor.scratch) < size {
		r.editor.scratch = make([]byte, 0, 2*size+32)
	}
	return r.editor.scratch
}

// cached may be called on a nil editor.
func (e *editor) cached(addr address) *record {
	switch {
	case e == nil:
		return nil
	case e.byAddress != nil:
		return e.byAddress[addr]
	}
	for _, rec := range e.records {
		if rec.addr == addr {
			return rec
		}
	}
	return nil
}

func (e *editor) adopt(rec *record) {
	const fewRecords = 8
	rec.settled = rec.standing(e.Totals.Watermark)
	if rec.shelf = rec.settled.shelf; rec.shelf == timed {
		rec.indexed = rec.window()
	}
	if w := rec.winner(never); w != nil {
		rec.before = w.kind
	}
	e.records = append(e.records, rec)
	switch {
	case e.byAddress != nil:
		e.byAddress[rec.addr] = rec
	case len(e.records) > fewRecords:
		e.byAddress = make(map[address]*record, max(cap(e.records), 8*fewRecords))
		for _, rec := range e.records {
			e.byAddress[rec.addr] = rec
		}
	}
}

// mark notes that v is about to change.
func (e *editor) mark(v *value) {
	if !v.rec.dirty {
		v.rec.dirty = true
		e.dirty = append(e.dirty, v.rec)
	}
	if !v.unflushed && v.kind.flush != nil {
		v.unflushed = true
		e.unflushed = append(e.unflushed, v)
	}
}

func (e *editor) joinAll(rows []deltaRow) error {
	var rec *record
	for _, r := range rows {
		if rec == nil || rec.addr != r.addr {
			var err error
			if rec, err = e.reader.record(r.addr); err != nil {
				return err
			}
		}
		if err := e.join(rec.value(r.tag.kind()), r.tag, r.name, r.row); err != nil {
			return err
		}
	}
	return e.flush()
}

// join joins a row of v, or its presence, and may keep row.
func (e *editor) join(v *value, t tag, name, row []byte) (err error) {
	old := v.presence
	if !t.presence() {
		if old, err = v.row(name); err != nil {
			return err
		}
	}
	row, changed, err := e.combine(v, t, name, old, row)
	if !changed {
		return err
	}
	e.mark(v)
	rules := t.rules()
	wasLive, isLive := rules.isLive(name, old), rules.isLive(name, row)
	wasDue, isDue := rules.expiry(old), rules.expiry(row)
	key := v.rec.addr.appendRowKey(e.reader.keyBuffer(len(v.rec.addr)+2+len(name)), t, name)
	if old := rules.stated(old); old != nil {
		e.Totals.count(-1, Row{key, old}, wasLive && !expired(wasDue, e.Totals.Watermark))
	}
	if row := rules.stated(row); row != nil {
		e.Totals.count(+1, Row{key, row}, isLive && !expired(isDue, e.Totals.Watermark))
	}
	e.reschedule(v.rec.addr, wasDue, isDue)

	switch {
	case t.presence():
		if v.presence = row; wasLive != isLive && v.size == 0 {
			v.touch()
		}
		return nil
	case v.kind.single:
		v.only = row
	default:
		e.store(v, name, row, old != nil, wasLive, isLive)
	}
	if v.kind.joined != nil {
		return v.kind.joined(v, name, old, row)
	}
	if v.kind.absorb == nil {
		v.resize(wasLive, isLive)
	}
	return nil
}

// combine returns what takes the place of old, a row, a stub or nil, once row
// is joined in. A change to a shard need not show in its stub.
func (e *editor) combine(v *value, t tag, name, old, row []byte) (_ []byte, changed bool, _ error) {
	rules := t.rules()
	if rules.absorb != nil {
		row, err := rules.absorb(v, name, old, row)
		return row, err == nil && !bytes.Equal(row, old), err
	}
	if _, dots := rules.cut(old); dots.isStub() {
		return e.joinShards(v, t, name, old, row)
	}
	if old != nil {
		if row = rules.join(name, old, row); bytes.Equal(row, old) {
			return old, false, nil
		}
	}
	if lead, dots := rules.cut(row); dots.crowded() {
		return e.joinShards(v, t, name, append(lead, stubMark), row)
	}
	return row, true, nil
}

// resize keeps the size of a value that counts its live rows.
func (v *value) resize(wasLive, isLive bool) {
	if wasLive != isLive {
		v.size += int64(compareBools(isLive, wasLive))
		v.touch()
	}
}

func (e *editor) store(v *value, name, row []byte, existed, wasLive, isLive bool) {
	place := func(live bool) ([]byte, *int64) {
		if live {
			return v.tableKey(spaceLive, name), &v.liveRows
		}
		return v.tableKey(spaceMarks, name), &v.markRows
	}
	if existed {
		key, count := place(wasLive)
		if *count--; wasLive != isLive {
			e.Table.Delete(key)
		}
	}
	key, count := place(isLive)
	*count++
	e.Table.Set(key, row)
	v.remember(name, row)
}

// settle tells the maps above rec, or the totals, how it stands now.
func (e *editor) settle(rec *record) {
	was, is := rec.settled, rec.standing(e.Totals.Watermark)
	rec.settled = is
	if is.shelf != was.shelf {
		for _, s := range [...]shelf{timed, vacant} {
			*e.reader.shelved(rec.parent, s) += int64(compareBools(is.shelf == s, was.shelf == s))
		}
	}
	switch {
	case rec.parent == nil:
		e.Totals.Keys += int64(compareBools(is.counted, was.counted))
	case is.shelf != was.shelf || is.pinned != was.pinned:
		m := rec.parent.value(kindsByType[TypeMap])
		e.mark(m)
		m.size += int64(compareBools(is.stored(), was.stored()))
		m.pinned += int64(compareBools(is.pinned, was.pinned))
		e.settle(rec.parent)
	}
}

// flush leaves the table and the totals complete.
func (e *editor) flush() error {
	for _, v := range e.unflushed {
		e.mark(v)
		if err := v.kind.flush(v); err != nil {
			return err
		}
		v.unflushed = false
	}
	e.unflushed = e.unflushed[:0]
	e.saveRecords()
	return nil
}

func (e *editor) saveRecords() {
	// A parent that settling adds to the list is settled by the same call.
	for _, rec := range e.dirty {
		e.settle(rec)
	}
	for _, rec := range e.dirty {
		e.save(rec)
	}
	e.dirty = e.dirty[:0]
}

// save writes a settled record to its shelf, and takes it from where it was.
func (e *editor) save(rec *record) {
	key := e.reader.keyBuffer(len(rec.addr) + 10)
	s, window := rec.settled.shelf, uint64(0)
	if s != nowhere {
		e.Table.Set(rec.addr.appendRecordKey(key, s), rec.encode())
	}
	if rec.shelf != nowhere && rec.shelf != s {
		e.Table.Delete(rec.addr.appendRecordKey(key, rec.shelf))
	}
	if s == timed {
		window = rec.window()
		e.Table.Set(rec.addr.appendWindowKey(key, window), appendUint(nil, uint64(rec.winner(never).expires())))
	}
	if rec.indexed != 0 && rec.indexed != window {
		e.Table.Delete(rec.addr.appendWindowKey(key, rec.indexed))
	}
	rec.shelf, rec.indexed, rec.dirty = s, window, false
}
