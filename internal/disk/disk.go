// Package disk puts Badger behind the table model: snapshots that never wait
// for a writer, and durable commits that are atomic at any size.
//
// The caller allows one Batch at a time. Keys must pass ValidKey.
package disk

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/plaitdb/plait/internal/table"
)

var (
	// ErrClosed reports a use after Close.
	ErrClosed = errors.New("the store is closed")
	// ErrLocked reports that the directory is open elsewhere.
	ErrLocked = errors.New("the directory is in use by another process")
	// ErrFull reports a write refused for want of disk space.
	ErrFull = errors.New("the disk is nearly full")
	// ErrDamaged reports stored bytes that are not what was written.
	ErrDamaged = errors.New("the stored data is damaged")
)

// FirstKey is the least valid key. Those below it are this package's and Badger's.
var FirstKey = []byte("0")

// ValidKey reports whether key may be stored.
func ValidKey(key []byte) bool {
	const maxKeyBytes = 65000 - len(largePrefix) // From Badger's.
	return len(key) > 0 && len(key) <= maxKeyBytes && key[0] >= FirstKey[0]
}

// Options configures Open.
type Options struct {
	LowMemory bool
	Logger    *slog.Logger
	// FreeBytes reports the space left. Nil asks the file system.
	FreeBytes func() (uint64, error)

	// See profile.
	remains         bool
	generationBytes int
}

// engine is a table with versions. Writes stay invisible until settled.
type engine interface {
	// view reads everything written so far. While it is in use, nothing from floor on may be forgotten.
	view() (_ table.Reader, version, floor uint64)
	// write stores the overlay. A crash undoes every write since the last one that settled.
	write(o *table.Overlay, settle bool) error
	// undo drops the writes since the last one that settled.
	undo() error
	// forget allows versions older than the given one to be dropped.
	forget(version uint64)
	close() error
}

// DB is an open table.
type DB struct {
	engine engine
	files  *files // Nil in memory.

	batch  Batch
	live   []*Snapshot // Oldest first; the DB holds a reference to the last.
	failed atomic.Pointer[error]

	// Badger unmaps its files on close, so Close waits for calls in progress.
	calls   atomic.Int64
	closed  atomic.Bool
	drained chan struct{}
}

// Open opens or creates the table in dir, and recovers from any crash.
func Open(dir string, o Options) (*DB, error) {
	f, err := openFiles(dir, o)
	if err != nil {
		return nil, err
	}
	db := newDB(f)
	db.files = f
	return db, nil
}

// InMemory returns an empty table that is lost on Close.
func InMemory() *DB { return newDB(new(memory)) }

func newDB(e engine) *DB {
	db := &DB{engine: e, drained: make(chan struct{}, 1)}
	db.batch.db = db
	db.live = []*Snapshot{db.snapshot()}
	e.forget(db.live[0].floor) // A compaction may come before any commit.
	return db
}

// Latest returns the last committed state. It stays readable until the commit
// after next, or for as long as it is retained. Only the writer may call it.
func (db *DB) Latest() *Snapshot { return db.live[len(db.live)-1] }

// publish makes what has been written the latest state.
func (db *DB) publish() {
	// The state before this one is let go a commit late, so that the caller
	// can hand readers the new one first.
	if n := len(db.live); n > 1 {
		db.live[n-2].Release()
	}
	db.live = slices.DeleteFunc(db.live, func(s *Snapshot) bool { return s.refs.Load() == 0 })
	db.live = append(db.live, db.snapshot())
	db.engine.forget(db.live[0].floor)
}

func (db *DB) enter() error {
	db.calls.Add(1)
	if db.closed.Load() {
		db.leave()
		return ErrClosed
	}
	return nil
}

func (db *DB) leave() {
	if db.calls.Add(-1) == 0 && db.closed.Load() {
		select {
		case db.drained <- struct{}{}:
		default:
		}
	}
}

// Close waits for calls in progress and closes the table. Later calls, on
// snapshots too, return ErrClosed.
func (db *DB) Close() error {
	if db.closed.Swap(true) {
		return nil
	}
	for db.calls.Load() > 0 {
		<-db.drained
	}
	if err := db.engine.close(); err != nil {
		return fmt.Errorf("closing the store: %w", err)
	}
	return nil
}

// Snapshot is one committed state. It is safe for concurrent use.
type Snapshot struct {
	db      *DB
	reader  table.Reader
	version uint64
	floor   uint64
	refs    atomic.Int64
}

func (db *DB) snapshot() *Snapshot {
	s := &Snapshot{db: db}
	s.reader, s.version, s.floor = db.engine.view()
	s.refs.Store(1)
	return s
}

// Version is zero for a table that has never been written.
func (s *Snapshot) Version() uint64 { return s.version }

// Retain keeps s readable until Release. It fails if s has already been let go.
func (s *Snapshot) Retain() bool {
	for {
		n := s.refs.Load()
		if n == 0 {
			return false
		}
		if s.refs.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

// Release ends a successful Retain.
func (s *Snapshot) Release() { s.refs.Add(-1) }

// Get implements table.Reader.
func (s *Snapshot) Get(key []byte) ([]byte, error) {
	if err := s.db.enter(); err != nil {
		return nil, err
	}
	defer s.db.leave()
	return s.reader.Get(key)
}

// Scan implements table.Reader.
func (s *Snapshot) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	if err := s.db.enter(); err != nil {
		return err
	}
	defer s.db.leave()
	const bulkEntries = 64
	visited := 0
	err := s.reader.Scan(prefix, from, func(key, value []byte) bool {
		if visited++; visited%bulkEntries == 0 && s.db.files != nil {
			s.db.files.trimmer.stir()
		}
		return !s.db.closed.Load() && visit(key, value)
	})
	if s.db.closed.Load() {
		return ErrClosed
	}
	return err
}
