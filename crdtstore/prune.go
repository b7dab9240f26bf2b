package crdtstore

import (
	"context"
	"errors"
	"time"

	"github.com/plaitdb/plait/dag"
)

// pruneCommands bounds one step of pruning, during which writes wait.
const pruneCommands = 4096

// overgrown allows some slack, so that pruning works in steps worth a commit.
func (s *Store) overgrown(f *dag.Frontier) bool {
	return s.opts.History > 0 && f.Bytes()-s.opts.History > min(s.opts.History/16, 1<<20)
}

// Prune folds the oldest commands into the base until the history fits
// Options.History, or Options.MayFold holds one back. The store does so by
// itself; Prune is for callers that must know it has happened.
func (s *Store) Prune(ctx context.Context) error {
	for s.opts.History > 0 && s.Head().Frontier.Bytes() > s.opts.History {
		var folded int
		err := s.alone(ctx, func(g *group) (err error) {
			g.batch.Frees = true
			if folded, err = g.graph.Prune(s.opts.History, pruneCommands, s.opts.MayFold); err != nil || folded == 0 {
				return err
			}
			before := s.current.Load()
			if last := before.Frontier.FirstSeq() + uint64(folded) - 1; last > g.meta.floor.seq {
				g.meta.floor, err = before.positionAt(last)
			}
			return err
		})
		if err != nil || folded == 0 {
			return err
		}
		s.counts.pruned.Add(int64(folded))
	}
	return nil
}

func (s *Store) pruneLoop() {
	// MayFold and the free space change without a commit.
	retry := time.NewTicker(5 * time.Second)
	defer retry.Stop()
	for {
		wake := s.wakePruner
		if s.overgrown(s.Head().Frontier) {
			s.report("pruning the history", s.Prune(s.ctx))
			if s.overgrown(s.Head().Frontier) {
				wake = nil // Held back: each commit would only ask again.
			}
		}
		select {
		case <-wake:
		case <-retry.C:
		case <-s.ctx.Done():
			return
		}
	}
}

// report logs a background failure, unless it is one that Stats already shows.
func (s *Store) report(doing string, err error) {
	if err = s.noticed(err); err != nil && s.usable() == nil && !errors.Is(err, ErrDiskFull) {
		s.opts.Logger.Error(doing, "err", err)
	}
}
