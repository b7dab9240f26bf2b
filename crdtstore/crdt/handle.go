package crdt

import (
	"errors"
	"iter"
	"time"

	"github.com/plaitdb/plait/internal/table"
)

// Reader reads one state. It gives out a typed handle for any key, at no cost:
// a handle only names a place. Outside a transaction it is as safe for
// concurrent use as its table.
//
// A key that does not exist reads as an empty collection, zero or false, and as
// ErrNotFound where a type has no empty value. Reading or writing a key as a
// type that it does not have is ErrWrongType.
type Reader struct {
	scope
	table  table.Reader
	now    int64 // In microseconds.
	totals *Totals
	editor *editor // Nil unless the state is being changed.
	tx     *Tx     // Nil outside a transaction.
}

// NewReader returns a Reader of the state t, whose totals it keeps, that hides
// what has expired by now.
func NewReader(t table.Reader, totals *Totals, now time.Time) *Reader {
	r := new(Reader)
	r.init(t, totals, now.UnixMicro())
	return r
}

func (r *Reader) init(t table.Reader, totals *Totals, now int64) {
	r.place, r.table, r.totals, r.now = handle{r: r}, t, totals, now
}

// handle names a place, or carries the error that made its name invalid.
type handle struct {
	r    *Reader
	addr address
	err  error
}

// scope is a place with named children: the store's keys, or a map's fields.
type scope struct{ place handle }

func (s scope) child(name string, path ...string) handle {
	h := s.place
	if h.err == nil {
		h.addr, h.err = h.addr.child(name)
	}
	for _, field := range path {
		if h.err == nil {
			h.addr, h.err = h.addr.child(field)
		}
	}
	return h
}

// Delete removes what this peer has seen of the named value, or of the field at
// path below it, and frees the name for any type. Deleting what does not exist
// does nothing. It fails with ErrGrowOnly for a value that only grows.
func (s scope) Delete(name string, path ...string) error {
	return s.child(name, path...).delete("")
}

// TypeOf returns the type of the named value, or ErrNotFound.
func (s scope) TypeOf(name string) (Type, error) {
	v, err := s.child(name).find("")
	if err != nil {
		return "", err
	}
	return v.kind.Type, nil
}

func (h handle) record() (*record, error) {
	switch {
	case h.err != nil:
		return nil, h.err
	case h.r.tx != nil && h.r.tx.failed != nil:
		return nil, h.r.tx.failed
	}
	return h.r.record(h.addr)
}

// read returns the value of type t, which may not exist, or may have expired.
func (h handle) read(t Type) (*value, error) {
	rec, err := h.record()
	if err != nil {
		return nil, err
	}
	k, err := kindOf(t)
	if err != nil {
		return nil, err
	}
	if err := rec.admits(k); err != nil {
		return nil, err
	}
	return rec.value(k), nil
}

// find returns the value of type t, or if that is empty whichever a read
// returns, or else ErrNotFound.
func (h handle) find(t Type) (v *value, err error) {
	if t != "" {
		v, err = h.read(t)
	} else if rec, failed := h.record(); failed != nil {
		err = failed
	} else if v = rec.winner(h.r.now); v == nil && rec.parent != nil {
		err = rec.parent.admits(kindsByType[TypeMap])
	}
	if err == nil && (v == nil || !v.visible(h.r.now)) {
		err = failure(ErrNotFound, "%s does not exist", h.addr)
	}
	return v, err
}

// attempt runs one write operation.
func (h handle) attempt(op func(tx *Tx) error) error {
	tx := h.r.tx
	if tx == nil {
		return ErrReadOnly
	}
	return tx.attempt(func() error { return op(tx) })
}

// write runs change on the value of type t, which exists from then on. Change
// must refuse what it will before it alters anything.
func (h handle) write(t Type, change func(*value) error) error { return h.edit(t, true, change) }

// amend is write for a change that should not create the value.
func (h handle) amend(t Type, change func(*value) error) error { return h.edit(t, false, change) }

func (h handle) edit(t Type, create bool, change func(*value) error) error {
	return h.attempt(func(tx *Tx) error {
		v, err := h.read(t)
		if err != nil {
			return err
		}
		keep := create || v.exists()
		if v.kind.flush != nil {
			tx.editor.mark(v) // Its cache may change without a put.
		}
		if err = change(v); !keep || err != nil && !errors.Is(err, errPaused) {
			return err
		}
		if failed := tx.keep(v); failed != nil {
			return failed
		}
		return err
	})
}

// delete removes the value of type t, or if that is empty every value.
func (h handle) delete(t Type) error {
	return h.attempt(func(tx *Tx) error {
		rec, err := h.record()
		switch {
		case err != nil:
		case t != "":
			_, err = h.read(t)
		case rec.parent != nil:
			err = rec.parent.admits(kindsByType[TypeMap])
		}
		if err != nil {
			return err
		}
		puts := tx.puts
		err = tx.clearAll(rec, func(v *value) bool { return t == "" || v.kind.Type == t })
		if err != nil || tx.puts == puts || rec.parent == nil {
			return err
		}
		return tx.keep(rec.parent.value(kindsByType[TypeMap]))
	})
}

// length returns the size of the value of type t.
func (h handle) length(t Type) (int, error) {
	v, err := h.read(t)
	if err != nil {
		return 0, err
	}
	return int(v.size), nil
}

var errStop = errors.New("the caller has seen enough")

// iterate turns a walk that an error stops into an iterator. The walk's own
// error, if any, is the last thing yielded.
func iterate[T any](walk func(visit func(T) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := walk(func(item T) error {
			if !yield(item, nil) {
				return errStop
			}
			return nil
		})
		if err = stopped(err); err != nil {
			var none T
			yield(none, err)
		}
	}
}

// stopped returns err, unless a walk was merely stopped.
func stopped(err error) error {
	if errors.Is(err, errStop) {
		return nil
	}
	return err
}
