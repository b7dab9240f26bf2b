package crdtstore

import (
	"context"
	"runtime"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/disk"
)

// Writes pass through a gate one at a time, each on its own goroutine, and add
// to the open group. Whoever finds nobody behind it commits the group. So a
// lone write pays for no hand-over, and writes that queued during one disk
// sync share the next.

// A group is committed at this size even if writes are waiting, which bounds
// its memory and the wait of its first member.
const (
	groupBytes   = 1 << 20
	groupEntries = 8192
)

// writer is what only the holder of the gate may touch.
type writer struct {
	signer      *dag.Signer
	clock       clock
	group       *group
	draft       crdt.Draft // Reused, for the sake of its tables.
	lastMembers int
}

// group is one commit in the making.
type group struct {
	batch    *disk.Batch
	graph    *dag.Builder
	meta     meta
	draft    *draft // Local writes that are in batch but not yet in a command.
	arrivals []Arrival
	members  int
	// transferred is set when rows arrived other than by a command.
	transferred bool

	done chan struct{}
	err  error // Set before done closes.
}

func (g *group) full() bool { return g.batch.Bytes() >= groupBytes || g.batch.Len() >= groupEntries }

// target is where the next command's rows go.
func (g *group) target() crdt.Target {
	return crdt.Target{Table: g.batch, Totals: &g.meta.totals, Seq: g.graph.LastSeq() + 1}
}

// add logs a command whose rows are in the batch.
func (g *group) add(cmd *dag.Command, changes []byte, source string) error {
	g.meta.mark = g.meta.mark.next(cmd.Address().ID)
	if _, err := g.graph.Add(cmd, g.meta.mark.note(changes)); err != nil {
		return err
	}
	if !g.transferred {
		g.arrivals = append(g.arrivals, Arrival{cmd, source})
	}
	return nil
}

// wait returns once the group is on disk, or has failed as a whole.
func (g *group) wait() error {
	<-g.done
	return g.err
}

// enter makes the caller the writer, until it calls leave.
func (s *Store) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.waiting.Add(1)
	select {
	case s.gate <- struct{}{}:
		s.waiting.Add(-1)
	case <-ctx.Done():
		// A writer may have left its group for this one to commit.
		go func() {
			s.gate <- struct{}{}
			s.waiting.Add(-1)
			s.leave()
		}()
		return ctx.Err()
	}
	if err := s.usable(); err != nil {
		s.leave()
		return err
	}
	return nil
}

func (s *Store) leave() {
	defer func() { <-s.gate }()
	g := s.writer.group
	if g == nil {
		return
	}
	// The last group's members have just been woken, and are likely to write
	// again. Letting them queue first saves a sync for a group of one.
	if g.members < s.writer.lastMembers && s.waiting.Load() == 0 {
		runtime.Gosched()
	}
	if g.full() || s.waiting.Load() == 0 {
		s.commit()
	}
}

// join returns the open group, starting one if need be.
func (s *Store) join() *group {
	if s.writer.group == nil {
		v, batch := s.current.Load(), s.db.Begin()
		s.writer.group = &group{batch: batch, graph: dag.NewBuilder(batch, v.Frontier), meta: v.meta, done: make(chan struct{})}
	}
	s.writer.group.members++
	return s.writer.group
}

// alone runs change in a group of its own, and commits it.
func (s *Store) alone(ctx context.Context, change func(*group) error) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.leave()
	s.commit()
	g := s.join()
	if err := change(g); err != nil {
		return s.abort(err)
	}
	s.commit()
	return g.err
}

// abort fails the open group and all its members.
func (s *Store) abort(err error) error {
	g := s.writer.group
	s.writer.group = nil
	g.batch.Abort()
	g.err = s.noticed(err)
	close(g.done)
	return g.err
}

// commit ends the open group, if there is one.
func (s *Store) commit() {
	g := s.writer.group
	if g == nil {
		return
	}
	if err := s.write(g); err != nil {
		_ = s.abort(err) // The members get it from g.
		return
	}
	s.writer.group, s.writer.lastMembers = nil, g.members
	close(g.done)
}

func (s *Store) write(g *group) error {
	if err := s.seal(g); err != nil {
		return err
	}
	frontier, err := g.graph.Finish()
	if err != nil {
		return err
	}
	if g.batch.Empty() && g.meta == s.current.Load().meta {
		return nil
	}
	g.meta.save(g.batch)
	if err := g.batch.Commit(); err != nil {
		return err
	}
	s.counts.commits.Add(1)
	v := s.publish(frontier, g.meta)
	if len(g.arrivals) > 0 || g.transferred {
		s.announce(Committed{Head: v.Head, Commands: g.arrivals, Tips: g.graph.TipChanges(), Transferred: g.transferred})
	}
	if s.overgrown(frontier) {
		select {
		case s.wakePruner <- struct{}{}:
		default:
		}
	}
	return nil
}
