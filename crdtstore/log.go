package crdtstore

import (
	"context"
	"iter"
	"slices"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
)

// LogEntry is a command and what it changed when it arrived here.
type LogEntry struct {
	Command *dag.Command
	Changes []crdt.Change
}

// Log yields the retained commands, latest arrival first. Given a key, it
// yields only those that changed it.
func (s *Store) Log(ctx context.Context, key string) iter.Seq2[LogEntry, error] {
	return func(yield func(LogEntry, error) bool) {
		if err := s.log(ctx, key, yield); err != nil {
			yield(LogEntry{}, s.noticed(err))
		}
	}
}

func (s *Store) log(ctx context.Context, key string, yield func(LogEntry, error) bool) error {
	v, err := s.retain()
	if err != nil {
		return err
	}
	defer v.table.Release()
	graph := v.graph()
	for seq, err := range candidates(ctx, graph, key) {
		if err != nil {
			return err
		}
		cmd, entry, err := readChanges(graph, seq)
		if err != nil {
			return err
		}
		if key != "" {
			entry.changes = slices.DeleteFunc(entry.changes, func(c crdt.Change) bool { return c.Key != key })
			if len(entry.changes) == 0 {
				continue
			}
		}
		if !yield(LogEntry{cmd, entry.changes}, nil) {
			break
		}
	}
	return nil
}

// candidates yields, latest first, the log positions of the commands that may
// have changed key, or of all if it is empty. The log scans only forwards, so
// it searches in stretches, which start short because most callers stop early.
func candidates(ctx context.Context, g *dag.Graph, key string) iter.Seq2[uint64, error] {
	const longestStretch = 1024
	return func(yield func(uint64, error) bool) {
		for last, stretch := g.LastSeq(), uint64(1); last >= g.FirstSeq(); {
			before := last - min(stretch, last+1-g.FirstSeq())
			found, err := []uint64{last}, ctx.Err()
			if key != "" && err == nil {
				found, stretch = nil, min(2*stretch, longestStretch)
				err = g.Log(before, func(e dag.Entry) bool {
					if crdt.MayChange(e.Command.Payload, key) {
						found = append(found, e.Seq)
					}
					return e.Seq < last
				})
			}
			if err != nil {
				yield(0, err)
				return
			}
			for _, seq := range slices.Backward(found) {
				if !yield(seq, nil) {
					return
				}
			}
			last = before
		}
	}
}

// loggedChanges is one log entry, decoded.
type loggedChanges struct {
	position
	changes []crdt.Change
	bytes   int
}

func readChanges(g *dag.Graph, seq uint64) (*dag.Command, *loggedChanges, error) {
	e, err := g.Entry(seq)
	if err != nil {
		return nil, nil, err
	}
	m, note, err := splitNote(e)
	if err != nil {
		return nil, nil, err
	}
	changes, err := crdt.Changes(e.Command.Payload, note)
	return e.Command, &loggedChanges{position{seq, m}, changes, e.Command.Size() + len(note)}, err
}
