package protocol

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// Deliver verifies and commits commands that came from peer, and returns once
// they are on disk. At dag.ErrMissingParent it has kept those before.
func (s *Syncer) Deliver(ctx context.Context, peer Remote, cmds []*dag.Command) (crdtstore.Applied, error) {
	v, err := s.verify(ctx, peer, cmds)
	if err != nil {
		return crdtstore.Applied{}, err
	}
	return s.apply(ctx, peer, v)
}

func (s *Syncer) verify(ctx context.Context, peer Remote, cmds []*dag.Command) (crdtstore.Verified, error) {
	v, err := s.store.Verify(cmds)
	if errors.Is(err, crdtstore.ErrUnknownAuthor) && s.syncRoster != nil {
		// Whoever holds a command knows of its author's admission.
		if rosterErr := s.syncRoster(ctx, peer.ID); rosterErr != nil {
			// Not an ErrUnknownAuthor, which would say that the peer has no such record.
			return v, fmt.Errorf("fetching the roster for a command by an unknown author: %w", rosterErr)
		}
		v, err = s.store.Verify(cmds)
	}
	if errors.Is(err, crdtstore.ErrInvalid) {
		err = misbehaved("%w", err)
	}
	return v, err
}

func (s *Syncer) apply(ctx context.Context, peer Remote, v crdtstore.Verified) (crdtstore.Applied, error) {
	applied, err := s.store.Apply(ctx, v, peer.ID)
	s.meter.CommandsReceived.Add(int64(applied.New + applied.Duplicate))
	s.meter.CommandsDuplicate.Add(int64(applied.Duplicate))
	return applied, err
}

// intake takes the commands of one stream through a pipeline: while a frame is
// read, an earlier one is verified and one before that is committed. It holds
// only a few frames, so a slow disk slows the sender.
type intake struct {
	conn     *Conn
	received chan []*dag.Command
	done     chan struct{} // Closed once nothing more will be committed.
	err      error         // Why, if not because of finish. Read it after done.
	stages   sync.WaitGroup
}

// newIntake starts a pipeline that counts in result until finish. It calls
// failed at once with an error that finish will also return.
func (s *Syncer) newIntake(ctx context.Context, c *Conn, peer Remote, result *Result, failed func(error)) *intake {
	type verdict struct {
		commands crdtstore.Verified
		err      error
	}
	in := &intake{conn: c, received: make(chan []*dag.Command), done: make(chan struct{})}
	verdicts := make(chan verdict, s.budget.queuedFrames)
	in.stages.Go(func() {
		defer close(verdicts)
		for cmds := range in.received {
			v, err := s.verify(ctx, peer, cmds)
			select {
			case verdicts <- verdict{v, err}:
			case <-in.done:
				return
			}
			if err != nil {
				return
			}
		}
	})
	in.stages.Go(func() {
		defer close(in.done)
		for v := range verdicts {
			if in.err = v.err; in.err == nil {
				in.err = s.commit(ctx, peer, v.commands, result)
			}
			if in.err != nil {
				failed(in.err)
				return
			}
		}
	})
	return in
}

func (s *Syncer) commit(ctx context.Context, peer Remote, v crdtstore.Verified, result *Result) error {
	applied, err := s.apply(ctx, peer, v)
	result.Received += applied.New + applied.Duplicate
	result.Duplicate += applied.Duplicate
	if err != nil {
		return err
	}
	// A conversation sends no command twice, or once more after a reset.
	f := s.store.Head().Frontier
	if uint64(result.Duplicate) <= 2*f.LastSeq()+limit.Duplicates {
		return nil
	}
	if f.NumBases() > 0 {
		// A state transfer makes commands held that were never applied.
		return fmt.Errorf("%w: it sent %d commands that were already held", ErrStalled, result.Duplicate)
	}
	return misbehaved("%d duplicates of %d commands", result.Duplicate, f.LastSeq())
}

// add waits until the pipeline has room for cmds, or has failed.
func (in *intake) add(cmds []*dag.Command) error {
	for {
		// Meanwhile nobody hears the other side say that it is busy.
		in.conn.extendSend()
		select {
		case in.received <- cmds:
			return nil
		case <-in.done:
			return in.err
		case <-time.After(busyInterval):
		}
	}
}

// finish waits until all that was added is on disk, or the pipeline has failed.
func (in *intake) finish() error {
	close(in.received)
	in.stages.Wait()
	return in.err
}
