package crdtstore

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// Event is what one command changed, or the values that expired at one instant.
type Event struct {
	// Cursor continues the watch after this event.
	Cursor Cursor
	// Changes may be shared with other watchers, and must not be modified.
	Changes []crdt.Change
	// Reload says that changes were missed, so the watcher must read again.
	// The watch goes on from Cursor.
	Reload bool
	// More says that another event follows at once, so output need not be flushed yet.
	More bool
}

// Watch yields, in order, the changes after a cursor to keys with a prefix. A
// zero cursor means from the call on. It ends with an error: ctx's, or the store's.
//
// Events are read from the log as the caller asks for them, so a slow watcher
// costs no memory and holds up nothing.
func (s *Store) Watch(ctx context.Context, prefix string, after Cursor) iter.Seq2[Event, error] {
	if after.IsZero() {
		after = Cursor{s.current.Load().position(), s.opts.Now().UnixMicro()}
	}
	return func(yield func(Event, error) bool) {
		w := watcher{store: s, prefix: prefix, cursor: after}
		for {
			err := s.noticed(w.poll())
			for i, event := range w.events {
				event.More = i < len(w.events)-1
				if !yield(event, nil) {
					return
				}
			}
			if err == nil {
				err = w.wait(ctx)
			}
			if err != nil {
				yield(Event{}, err)
				return
			}
		}
	}
}

// pollBytes bounds the log that one poll reads, and so the events in memory.
const pollBytes = 256 << 10

type watcher struct {
	store  *Store
	prefix string
	cursor Cursor
	begun  bool // The cursor is known to have been in the log.

	// The result of the last poll.
	events     []Event
	superseded <-chan struct{} // Nil if there is more to read. The version itself would keep its table in memory.
	nextExpiry int64           // Zero if there is none.
}

func (w *watcher) poll() error {
	clear(w.events)
	w.events, w.superseded = w.events[:0], nil
	v, err := w.store.retain()
	if err != nil {
		return err
	}
	defer v.table.Release()
	now := w.store.opts.Now()
	// If the clock went back, values that had expired will do so again.
	w.cursor.micros = min(w.cursor.micros, now.UnixMicro())

	if err := w.continues(v); errors.Is(err, ErrStaleCursor) {
		w.cursor = Cursor{v.position(), now.UnixMicro()}
		w.events = append(w.events, Event{Cursor: w.cursor, Reload: true})
	} else if err != nil {
		return err
	}
	for read := 0; w.cursor.seq < v.Frontier.LastSeq(); {
		if read >= pollBytes {
			return nil
		}
		entry, err := w.store.recent.read(v, w.cursor.seq+1)
		if err != nil {
			return err
		}
		read += entry.bytes
		w.cursor.position = entry.position
		if changes := w.filter(entry.changes); len(changes) > 0 {
			w.events = append(w.events, Event{Cursor: w.cursor, Changes: changes})
		}
	}
	return w.pollExpiries(v, now)
}

// continues is version.continues, which reads the log only for the caller's own cursor.
func (w *watcher) continues(v *version) error {
	if w.begun && w.cursor.seq > v.meta.floor.seq {
		return nil
	}
	w.begun = true
	return v.continues(w.cursor.position)
}

// filter keeps the changes under the prefix. A value that expired behind the
// cursor gets no event of its own, so its arrival is reported as the expiry.
func (w *watcher) filter(all []crdt.Change) []crdt.Change {
	kept, shared := crdt.WithPrefix(all, w.prefix), true
	for i := range kept {
		if c := &kept[i]; !c.Expires.IsZero() && c.Expires.UnixMicro() <= w.cursor.micros {
			if shared {
				kept, shared = slices.Clone(kept), false
			}
			kept[i] = crdt.Change{Key: c.Key, Type: c.Type, Kind: crdt.ChangeExpire, Expires: c.Expires}
		}
	}
	return kept
}

// pollExpiries reports the values in v that expired since the cursor.
func (w *watcher) pollExpiries(v *version, now time.Time) error {
	const maxInstants = 1024
	reader, until := crdt.NewReader(v.table, &v.meta.totals, now), now.UnixMicro()
	next, err := v.nextExpiry.after(reader, w.cursor.micros)
	if err != nil {
		return err
	}
	if next == 0 || next > until {
		w.cursor.micros, w.superseded, w.nextExpiry = until, v.superseded, next
		return nil
	}
	first, instants := len(w.events), 0
	err = reader.Expiries(w.cursor.micros, until, func(micros int64, c crdt.Change) bool {
		if micros != w.cursor.micros {
			if instants++; instants > maxInstants {
				return false
			}
			w.cursor.micros = micros
		}
		if strings.HasPrefix(c.Key, w.prefix) {
			if n := len(w.events); n == first || w.events[n-1].Cursor != w.cursor {
				w.events = append(w.events, Event{Cursor: w.cursor})
			}
			last := &w.events[len(w.events)-1]
			last.Changes = append(last.Changes, c)
		}
		return true
	})
	if err != nil {
		w.events = w.events[:first] // The last instant may be incomplete.
	} else if instants <= maxInstants {
		w.cursor.micros = until
	}
	return err
}

// wait returns when the next poll could find something.
func (w *watcher) wait(ctx context.Context) error {
	if w.superseded == nil {
		return ctx.Err()
	}
	var expired <-chan time.Time
	if w.nextExpiry != 0 {
		// Timers do not follow the wall clock when it is set, so look again often.
		timer := time.NewTimer(min(time.UnixMicro(w.nextExpiry).Sub(w.store.opts.Now()), time.Second))
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-w.superseded:
	case <-expired:
	case <-w.store.ctx.Done():
	case <-ctx.Done():
	}
	return ctx.Err()
}

// expiryMemo lets the watchers of one version share a search for the next expiry.
type expiryMemo struct{ found atomic.Pointer[expiryGap] }

// expiryGap is a span (from, next) with no expiry; next is zero if it has no end.
type expiryGap struct{ from, next int64 }

func (m *expiryMemo) after(r *crdt.Reader, micros int64) (int64, error) {
	if gap := m.found.Load(); gap != nil && gap.from <= micros && (gap.next == 0 || micros < gap.next) {
		return gap.next, nil
	}
	next, err := r.NextExpiry(micros)
	if err == nil {
		m.found.Store(&expiryGap{micros, next})
	}
	return next, err
}

// recentChanges lets many watchers share one decoding of each new command. Its
// pointers are weak, so that it keeps no command in memory, however large.
type recentChanges [256]struct {
	sync.Mutex
	entry weak.Pointer[loggedChanges]
}

func (r *recentChanges) read(v *version, seq uint64) (*loggedChanges, error) {
	slot := &r[seq%uint64(len(r))]
	slot.Lock()
	defer slot.Unlock()
	if entry := slot.entry.Value(); entry != nil && entry.seq == seq {
		return entry, nil
	}
	_, entry, err := readChanges(v.graph(), seq)
	if err == nil {
		slot.entry = weak.Make(entry)
	}
	return entry, err
}
