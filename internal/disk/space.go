package disk

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dustin/go-humanize"
	usage "github.com/shirou/gopsutil/v4/disk"
)

// space refuses writes before the disk fills.
type space struct {
	free    func() (uint64, error)
	reserve uint64
	written atomic.Int64
	refused atomic.Uint64 // What the last write asked for beyond the reserve, if it was refused.

	// Asking on every commit would be a system call on the hot path.
	unasked int
	askedAt time.Time
}

func (s *space) init(dir string, p profile, free func() (uint64, error)) {
	s.reserve, s.free = p.reserveBytes, free
	if free == nil {
		s.free = func() (uint64, error) {
			u, err := usage.Usage(dir)
			if err != nil {
				return 0, fmt.Errorf("reading the free space in %s: %w", dir, err)
			}
			return u.Free, nil
		}
	}
}

func (s *space) claim(bytes int, frees bool) error {
	s.unasked += bytes
	if s.unasked > 1<<20 || time.Since(s.askedAt) > 50*time.Millisecond {
		need := s.reserve
		if frees {
			need /= 2
		}
		if err := s.require(need + 2*uint64(bytes)); err != nil {
			s.refused.Store(2 * uint64(bytes))
			return err
		}
		if !frees {
			s.unasked, s.askedAt = 0, time.Now()
			s.refused.Store(0)
		}
	}
	s.written.Add(int64(bytes))
	return nil
}

func (s *space) require(need uint64) error {
	free, err := s.free()
	if err == nil && free < need {
		return fmt.Errorf("%w: %s is free and the store needs %s; free some space",
			ErrFull, humanize.IBytes(free), humanize.IBytes(need))
	}
	return err
}

// Room returns why the given bytes could not be written, or why the last write
// still could not, if so. Any goroutine may call it.
func (db *DB) Room(bytes int64) error {
	if failed := db.failed.Load(); failed != nil {
		return *failed
	}
	if db.files == nil {
		return nil
	}
	s := &db.files.space
	return s.require(s.reserve + max(uint64(bytes), s.refused.Load()))
}

// Written returns the bytes committed since Open. Any goroutine may call it.
func (db *DB) Written() int64 {
	if db.files == nil {
		return 0
	}
	return db.files.space.written.Load()
}

// Bytes returns the space that the table's files take. Any goroutine may call it.
func (db *DB) Bytes() int64 {
	if db.files == nil {
		return 0
	}
	return allocatedBytes(db.files.dir, "")
}

// flushKey exists only to be dropped.
var flushKey = []byte("\x00flush")

// Flush moves recent writes into table files, where Compact can reach what
// they replaced. Only the writer may call it, between batches; reads wait.
// It calls published after each change of Latest.
func (db *DB) Flush(published func()) error {
	f := db.files
	if f == nil {
		return nil
	}
	if err := db.change(f.retireJournal); err != nil {
		return err
	}
	b := db.Begin()
	b.Frees = true
	b.Set(flushKey, nil)
	if err := db.dropOrphans(b); err != nil {
		return err
	}
	// A batch that has spilled goes past the journal.
	if err := errors.Join(b.Spill(), b.Commit()); err != nil {
		return err
	}
	published()
	// The flush also compacts, so what it may drop must be said first. Snapshots
	// from before hold that back, and the last is let go a turn late.
	f.flushed.Store(f.version)
	f.trimmer.between(func() {
		for range 2 {
			db.publish()
			published()
		}
	})
	// Dropping a prefix that exists is Badger's only way to flush on request.
	return db.change(func() error { return f.db.DropPrefix(flushKey) })
}

// Compact returns the space of deleted and replaced entries to the file
// system. It may run beside reads and batches, but not beside Flush.
func (db *DB) Compact() error {
	f := db.files
	if f == nil {
		return nil
	}
	if err := db.enter(); err != nil {
		return err
	}
	defer db.leave()
	if err := f.space.require(f.space.reserve / 2); err != nil {
		return err
	}
	f.trimmer.stir()
	defer f.trimmer.between(func() {}) // Only then are the replaced files gone.
	err := f.db.Flatten(1)
	for err == nil && !db.closed.Load() {
		err = f.db.RunValueLogGC(0.5)
	}
	if errors.Is(err, badger.ErrNoRewrite) {
		return nil
	}
	return err
}
