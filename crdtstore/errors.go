package crdtstore

import (
	"errors"
	"fmt"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/disk"
)

// Errors to test for with errors.Is. Package crdt has those about values.
var (
	// ErrClosed reports a use after Close.
	ErrClosed = disk.ErrClosed
	// ErrLocked reports a directory that is already open.
	ErrLocked = disk.ErrLocked
	// ErrDiskFull reports a write refused for want of space. Nothing changed.
	ErrDiskFull = disk.ErrFull
	// ErrDamaged reports stored bytes that are not what was written. See Repair.
	ErrDamaged = disk.ErrDamaged
	// ErrFormat reports a directory or backup that this build cannot read.
	ErrFormat = errors.New("unsupported format")

	// ErrReadOnly reports a write by a peer that may only read.
	ErrReadOnly = errors.New("this peer may not write")
	// ErrStaleCursor reports a cursor that was pruned, or comes from another
	// peer or from before a restore or a state transfer.
	ErrStaleCursor = errors.New("the cursor can no longer be used; read again for a new one")
	// ErrIdempotencyMismatch reports an idempotency key reused for a different write.
	ErrIdempotencyMismatch = errors.New("the idempotency key was already used for a different request")

	// ErrInvalid reports a command or row that no honest peer would send.
	ErrInvalid = errors.New("invalid data from a peer")
	// ErrUnknownAuthor reports a command whose author is not yet known to be a
	// writer. It may become valid.
	ErrUnknownAuthor = errors.New("the author is not a known writer")
)

func isDamage(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, dag.ErrDamaged) || errors.Is(err, crdt.ErrDamaged)
}

// withAdvice makes damage from any layer an ErrDamaged that names the way out.
func withAdvice(err error) error {
	if !isDamage(err) {
		return err
	}
	if !errors.Is(err, ErrDamaged) {
		err = fmt.Errorf("%w: %w", err, ErrDamaged)
	}
	return fmt.Errorf("%w; stop the peer and run `peer verify --repair`", err)
}
