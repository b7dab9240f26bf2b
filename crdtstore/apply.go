package crdtstore

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
)

// Verified is commands whose signatures, authors and deltas have been checked.
type Verified struct {
	commands []*dag.Command
	deltas   []crdt.Delta
	held     int
}

// Applied counts what became of the commands given to Verify.
type Applied struct{ New, Duplicate int }

// minShare is the fewest signatures worth a goroutine: small batches cost more for each.
const minShare = 32

// Verify checks commands from another copy, on all cores. It holds up no
// write, so a caller can verify one batch while it applies another.
func (s *Store) Verify(cmds []*dag.Command) (Verified, error) {
	v, err := s.retain()
	if err != nil {
		return Verified{}, err
	}
	defer v.table.Release()
	graph, fresh := v.graph(), make([]*dag.Command, 0, len(cmds))
	for _, cmd := range cmds {
		if held, err := graph.Has(cmd.Address()); err != nil {
			return Verified{}, s.noticed(err)
		} else if !held {
			fresh = append(fresh, cmd)
		}
	}
	out := Verified{commands: fresh, deltas: make([]crdt.Delta, len(fresh)), held: len(cmds) - len(fresh)}
	if err := out.check(s.opts.Store); err != nil {
		return Verified{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	for i, cmd := range fresh {
		if (i == 0 || cmd.Author != fresh[i-1].Author) && !s.opts.MayWrite(cmd.Author) {
			return Verified{}, fmt.Errorf("command %s by %s: %w", cmd.Address().ID, cmd.Author, ErrUnknownAuthor)
		}
	}
	return out, nil
}

// check fills in the deltas.
func (v Verified) check(store dag.StoreID) error {
	n := len(v.commands)
	workers := min(runtime.GOMAXPROCS(0), n/minShare)
	if workers <= 1 {
		return v.checkRange(store, 0, n)
	}
	var group errgroup.Group
	for w := range workers {
		group.Go(func() error { return v.checkRange(store, n*w/workers, n*(w+1)/workers) })
	}
	return group.Wait()
}

func (v Verified) checkRange(store dag.StoreID, from, to int) error {
	if err := dag.Verify(store, v.commands[from:to]); err != nil {
		return err
	}
	for i := from; i < to; i++ {
		var err error
		if v.deltas[i], err = parse(v.commands[i]); err != nil {
			return err
		}
	}
	return nil
}

func parse(cmd *dag.Command) (crdt.Delta, error) {
	addr := cmd.Address()
	delta, err := crdt.Parse(cmd.Payload, crdt.Replica(addr.Replica), addr.MaxCut)
	if err != nil {
		return delta, fmt.Errorf("command %s: %w", addr.ID, err)
	}
	return delta, nil
}

// Apply adds verified commands, in order, and returns once they are on disk.
// At a command whose parent is missing it stops, keeps those before it, and
// returns dag.ErrMissingParent. Subscribers are told source, which must not be "".
func (s *Store) Apply(ctx context.Context, v Verified, source string) (Applied, error) {
	total := Applied{Duplicate: v.held}
	for len(v.commands) > 0 {
		g, applied, refused := s.applySome(ctx, v, source)
		if g == nil {
			return total, refused
		}
		if err := g.wait(); err != nil {
			return total, err
		}
		total.New += applied.New
		total.Duplicate += applied.Duplicate
		s.counts.received.Add(int64(applied.New))
		if refused != nil {
			return total, refused
		}
		n := applied.New + applied.Duplicate
		v.commands, v.deltas = v.commands[n:], v.deltas[n:]
	}
	return total, nil
}

// applySome adds commands to the open group until it is full.
func (s *Store) applySome(ctx context.Context, v Verified, source string) (_ *group, applied Applied, _ error) {
	if err := s.enter(ctx); err != nil {
		return nil, applied, err
	}
	defer s.leave()
	g := s.join()
	// The draft's dots were numbered for the heads that it began on.
	if err := s.seal(g); err != nil {
		return nil, applied, s.abort(err)
	}
	now := s.opts.Now().UnixMicro()
	for i, cmd := range v.commands {
		switch err := g.graph.Admit(cmd); {
		case errors.Is(err, dag.ErrHeld):
			applied.Duplicate++
			continue
		case errors.Is(err, dag.ErrMissingParent):
			return g, applied, err
		case err != nil:
			return nil, applied, s.abort(err)
		}
		changes, err := crdt.Apply(g.target(), v.deltas[i])
		if err == nil {
			err = g.add(cmd, changes, source)
		}
		if err != nil {
			return nil, applied, s.abort(err)
		}
		applied.New++
		s.writer.clock.follow(cmd.Stamp, now)
		if cmd.Author == s.self {
			s.sawOwnKey(cmd)
		}
		if g.full() {
			break
		}
	}
	return g, applied, nil
}

// sawOwnKey handles a command that this peer's key signed somewhere else.
func (s *Store) sawOwnKey(cmd *dag.Command) {
	if cmd.Address().Replica == s.writer.signer.Replica() {
		s.leaveClonedReplica()
	}
	// Older ones are this peer's own, from before it was restored.
	if cmd.Stamp > s.opened.UnixMicro()+maxLeadMicros {
		s.counts.twin.Store(true)
	}
}

// leaveClonedReplica stops sharing a replica with a clone of this running
// process, so that their dots and counter shares no longer collide.
func (s *Store) leaveClonedReplica() {
	s.writer.signer = dag.NewSigner(s.opts.Store, s.opts.Key)
	s.counts.forks.Add(1)
	s.counts.twin.Store(true)
	s.opts.Logger.Warn("a clone of this running peer wrote under its replica; continuing as a new replica")
}
