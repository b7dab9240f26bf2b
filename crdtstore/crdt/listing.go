package crdt

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/plaitdb/plait/internal/table"
)

// Expired records are permanent, so those that can expire have a shelf of their
// own, and an index of it by window: their expiry, rounded up by less than their
// lifetime. So few windows are open at a time, each holds its names in order,
// and a listing can merge those and never see the rest. Nothing has to move
// when a value expires, and so nothing depends on a clock.

// window returns the end of the window of a record on the timed shelf, in microseconds.
func (rec *record) window() uint64 {
	const shortest = 1 << 20
	r := parseRegister(rec.winner(never).only)
	width := uint64(1) << (bits.Len64(uint64(max(r.expires-r.stamp.Wall, shortest))) - 1)
	return (uint64(r.expires) + width - 1) &^ (width - 1)
}

// appendWindow appends the prefix of a window's entries for the children of a.
func (a address) appendWindow(b []byte, end uint64) []byte {
	return binary.BigEndian.AppendUint64(a.appendChildren(append(b, spaceWindows), listed), end)
}

func (a address) appendWindowKey(b []byte, end uint64) []byte {
	parent, name := a.split()
	return append(parent.appendWindow(b, end), name...)
}

// children visits in order the records of parent's fields, or of the keys if it
// is nil, whose names begin with prefix and follow after. It may leave out those
// that have expired by now. Visit may write, but only to a record that it has
// looked up afresh.
func (r *Reader) children(parent *record, prefix, after string, now int64, visit func(*record) error) error {
	l := listing{r: r, parent: parent, prefix: prefix, last: []byte(after), now: now}
	if parent != nil {
		l.above = parent.addr
	}
	if r.editor != nil {
		r.editor.saveRecords()
	}
	l.open(l.above.appendChildren(nil, listed))
	if *r.shelved(parent, timed) > 0 {
		l.open(l.above.appendChildren(nil, timed))
	}
	for {
		from, err := l.least()
		if from == nil {
			return err
		}
		rec, err := l.take(from)
		if rec != nil {
			err = visit(rec)
		}
		if err != nil {
			return err
		}
	}
}

// listing merges runs of entries, each in order of name.
type listing struct {
	r      *Reader
	parent *record
	above  address
	prefix string
	now    int64

	runs []*run // The listed shelf, then the timed one or its windows.
	last []byte // The name last taken.

	// Reading the timed shelf is quicker than its index while enough of it is
	// alive. This is how far it falls short of that.
	waste   int
	decided bool // The windows have been looked for.
}

type run struct {
	scanner
	skip int // The bytes of a key before its name.
}

func (u *run) name() []byte { return u.batch[0].Key[u.skip:] }

func (l *listing) open(space []byte) {
	s := scanner{table: l.r.table, prefix: slices.Concat(space, []byte(l.prefix)), from: slices.Concat(space, l.last, []byte{0})}
	l.runs = append(l.runs, &run{s, len(space)})
}

// least returns the run with the next name, or nil.
func (l *listing) least() (least *run, _ error) {
	for _, u := range l.runs {
		if err := u.fill(); err != nil {
			return nil, err
		}
		if len(u.batch) > 0 && (least == nil || bytes.Compare(u.name(), least.name()) < 0) {
			least = u
		}
	}
	return least, nil
}

// take moves past u's next entry, and returns its record unless it has none to show.
func (l *listing) take(u *run) (_ *record, err error) {
	name, space, b := u.name(), u.prefix[0], u.batch[0].Value
	u.batch = u.batch[1:]
	if bytes.Compare(name, l.last) <= 0 {
		return nil, nil // A write has moved it from one run to another.
	}
	l.last = name
	addr := l.above.join(address(name))
	if rec := l.r.editor.cached(addr); rec != nil {
		return rec, nil
	}
	if space == spaceWindows {
		if expired((&cborReader{rest: b}).int(), l.now) {
			return nil, nil
		}
		if b, err = l.r.table.Get(addr.appendRecordKey(nil, timed)); err != nil {
			return nil, err
		}
	}
	rec, err := l.r.decodeRecord(addr, l.parent, b)
	if err != nil || space != spaceTimed || l.decided {
		return rec, err
	}
	const mostWaste, worthOfALiveRecord = 16, 2
	if rec.winner(l.now) != nil {
		l.waste -= worthOfALiveRecord
	} else if l.waste++; l.waste >= mostWaste {
		return nil, l.useWindows()
	}
	return rec, nil
}

// useWindows puts the open windows in the place of the timed shelf, unless they
// are too many, as they may be to a clock that is far behind the writers'.
func (l *listing) useWindows() error {
	const mostWindows = 128
	l.decided = true
	var windows [][]byte
	for end, found := uint64(l.now), true; found; {
		if len(windows) > mostWindows {
			return nil
		}
		found = false
		from := l.above.appendWindow(nil, end+1)
		err := l.r.table.Scan(from[:len(from)-8], from, func(key, _ []byte) bool {
			end, found = binary.BigEndian.Uint64(key[len(from)-8:]), true
			windows = append(windows, bytes.Clone(key[:len(from)]))
			return false
		})
		if err != nil {
			return err
		}
	}
	l.runs = l.runs[:1]
	for _, window := range windows {
		l.open(window)
	}
	return nil
}

// scanner is a scan whose user may write, and keep what it is given. It copies
// entries in batches that start small, because most users stop early.
type scanner struct {
	table        table.Reader
	prefix, from []byte // From is nil after the last batch.
	batch        []Row  // What is left of it.
	room         []Row
	want         int
}

// fill leaves the batch empty only at the end.
func (s *scanner) fill() error {
	const firstBatch, largestBatch, batchBytes = 16, 2048, 256 << 10
	if len(s.batch) > 0 || s.from == nil {
		return nil
	}
	from, size := s.from, 0
	s.from, s.room, s.want = nil, s.room[:0], min(max(4*s.want, firstBatch), largestBatch)
	err := s.table.Scan(s.prefix, from, func(key, value []byte) bool {
		both := slices.Concat(key, value)
		s.room = append(s.room, Row{both[:len(key):len(key)], both[len(key):]})
		if size += len(both); len(s.room) == s.want || size >= batchBytes {
			s.from = slices.Concat(key, []byte{0})
		}
		return s.from == nil
	})
	s.batch = s.room
	return err
}

// walk visits what a scanner finds. From must not be nil.
func (r *Reader) walk(prefix, from []byte, visit func(key, value []byte) error) error {
	for s := (scanner{table: r.table, prefix: prefix, from: from}); ; s.batch = s.batch[1:] {
		if err := s.fill(); err != nil || len(s.batch) == 0 {
			return err
		}
		if err := visit(s.batch[0].Key, s.batch[0].Value); err != nil {
			return err
		}
	}
}
