package crdtstore

import (
	"errors"
	"sync/atomic"
)

// Stats describes a store's size and health, and its work since Open.
type Stats struct {
	Keys int64 `json:"keys"`
	Rows int64 `json:"rows"`
	// LiveBytes is the rows that make up values.
	LiveBytes int64 `json:"live_bytes"`
	// MarkBytes is the rows that record removals and expiries, which are permanent.
	MarkBytes       int64 `json:"mark_bytes"`
	HistoryBytes    int64 `json:"history_bytes"`
	HistoryCommands int64 `json:"history_commands"`
	Replicas        int64 `json:"replicas"`
	DiskBytes       int64 `json:"disk_bytes"`

	Commits          int64 `json:"commits"`
	Transactions     int64 `json:"transactions"`
	CommandsWritten  int64 `json:"commands_written"`
	CommandsReceived int64 `json:"commands_received"`
	CommandsPruned   int64 `json:"commands_pruned"`
	// DeltasMerged counts the deltas that coalescing saved.
	DeltasMerged int64 `json:"deltas_merged"`

	// Forks counts the times that a clone of this running process made it change replica.
	Forks int64 `json:"forks"`
	// Twin is set once another live copy has been seen to write with this peer's key.
	Twin bool `json:"twin"`

	// Problem is why writes are refused: ErrDamaged, ErrDiskFull or a failed disk.
	Problem error `json:"-"`
}

type counts struct {
	commits, transactions, written, received, pruned, deltasMerged, forks atomic.Int64
	twin                                                                  atomic.Bool
}

// Stats works on a damaged store too.
func (s *Store) Stats() Stats {
	v := s.retainAnyway()
	defer v.table.Release()
	totals, err := v.meta.totals.At(v.table, s.opts.Now())
	if s.noticed(err) != nil {
		totals = v.meta.totals
	}
	problem := s.usable()
	if !errors.Is(problem, ErrDamaged) {
		problem = s.db.Room(0)
	}
	return Stats{
		Keys:            totals.Keys,
		Rows:            totals.Rows,
		LiveBytes:       totals.LiveBytes,
		MarkBytes:       totals.MarkBytes,
		HistoryBytes:    v.Frontier.Bytes(),
		HistoryCommands: v.commands(),
		Replicas:        int64(v.Frontier.NumTips()),
		DiskBytes:       s.db.Bytes(),

		Commits:          s.counts.commits.Load(),
		Transactions:     s.counts.transactions.Load(),
		CommandsWritten:  s.counts.written.Load(),
		CommandsReceived: s.counts.received.Load(),
		CommandsPruned:   s.counts.pruned.Load(),
		DeltasMerged:     s.counts.deltasMerged.Load(),

		Forks:   s.counts.forks.Load(),
		Twin:    s.counts.twin.Load(),
		Problem: problem,
	}
}
