package disk

import (
	"fmt"

	"github.com/plaitdb/plait/internal/table"
)

// Batch gathers one commit. It reads its own writes, and ends with Commit or Abort.
type Batch struct {
	table.Overlay
	// Frees marks a batch that gives space back, and so may dip into the
	// reserve on a full disk.
	Frees bool

	db      *DB
	spilled bool
}

// Begin starts the next commit.
func (db *DB) Begin() *Batch {
	b := &db.batch
	b.Reset(db.Latest())
	b.Frees, b.spilled = false, false
	return b
}

// Empty reports whether the batch has written nothing.
func (b *Batch) Empty() bool { return !b.spilled && b.Len() == 0 }

// Spill moves the writes so far out of memory. They remain part of the batch:
// no snapshot sees them, and Abort or a crash undoes them.
func (b *Batch) Spill() error {
	if err := b.write(false); err != nil {
		return err
	}
	b.spilled = true
	b.Reset(b.db.snapshot())
	return nil
}

// Commit makes the batch durable and then visible. On an error it aborts.
func (b *Batch) Commit() error {
	if err := b.write(true); err != nil {
		b.Abort()
		return err
	}
	b.Reset(nil)
	b.db.publish()
	return nil
}

// Abort drops the batch.
func (b *Batch) Abort() {
	b.Reset(nil)
	if b.spilled {
		b.spilled = false
		_ = b.db.change(b.db.engine.undo) // A failure is kept, and stops the next write.
	}
}

func (b *Batch) write(settle bool) error {
	if f := b.db.files; f != nil {
		if err := f.space.claim(b.Bytes(), b.Frees); err != nil {
			return err
		}
	}
	return b.db.change(func() error { return b.db.engine.write(&b.Overlay, settle) })
}

// change runs a write, unless an earlier one failed: Badger may keep part of a
// write that it reports as failed, and only reopening finds out.
func (db *DB) change(write func() error) error {
	if err := db.enter(); err != nil {
		return err
	}
	defer db.leave()
	if failed := db.failed.Load(); failed != nil {
		return *failed
	}
	if err := write(); err != nil {
		failed := fmt.Errorf("writing to disk failed, so the store takes no writes until it is reopened: %w", err)
		db.failed.Store(&failed)
		return failed
	}
	return nil
}
