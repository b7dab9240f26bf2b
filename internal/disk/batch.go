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

	db       *DB
	spilled  bool
	spilling chan error // The outcome of the spill under way, if any.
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

// Spill starts moving the writes so far out of memory, while the caller goes on.
// They remain part of the batch: no snapshot sees them, and Abort or a crash undoes them.
func (b *Batch) Spill() error {
	if err := b.awaitSpill(); err != nil {
		return err
	}
	leaving := b.Overlay
	leaving.Rebase(b.db.snapshot())
	b.Overlay = table.Overlay{}
	b.Reset(&leaving)
	b.spilled, b.spilling = true, make(chan error, 1)
	go func(done chan<- error) { done <- b.write(&leaving, false) }(b.spilling)
	return nil
}

func (b *Batch) awaitSpill() (err error) {
	if b.spilling != nil {
		err, b.spilling = <-b.spilling, nil
	}
	return err
}

// Commit makes the batch durable and then visible. On an error it aborts.
func (b *Batch) Commit() error {
	err := b.awaitSpill()
	if err == nil {
		err = b.write(&b.Overlay, true)
	}
	if err != nil {
		b.Abort()
		return err
	}
	b.Reset(nil)
	b.db.publish()
	return nil
}

// Abort drops the batch.
func (b *Batch) Abort() {
	_ = b.awaitSpill() // It is undone either way.
	b.Reset(nil)
	if b.spilled {
		b.spilled = false
		_ = b.db.change(b.db.engine.undo) // A failure is kept, and stops the next write.
	}
}

func (b *Batch) write(o *table.Overlay, settle bool) error {
	if f := b.db.files; f != nil {
		if err := f.space.claim(o.Bytes(), b.Frees); err != nil {
			return err
		}
	}
	return b.db.change(func() error { return b.db.engine.write(o, settle) })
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
