package crdtstore

import (
	"context"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

const (
	tidyInterval = 2 * time.Second
	// scrubInterval is how often the store is read through for damage, after
	// once at the start.
	scrubInterval = 24 * time.Hour
	sweepInterval = time.Hour
	// countedExpiries bounds one step of counting expired values, during which writes wait.
	countedExpiries = 2048
)

// tidyLoop does the upkeep that no caller asks for.
func (s *Store) tidyLoop() {
	var scrubbed, swept time.Time
	waste := newWaste(s.usage())
	tick := time.NewTicker(tidyInterval)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-s.ctx.Done():
			return
		}
		if s.usable() != nil {
			continue // Compacting a damaged file would drop what can still be read of it.
		}
		if time.Since(scrubbed) >= scrubInterval {
			scrubbed = time.Now()
			v := s.retainAnyway()
			s.report("checking the store", s.scrub(s.ctx, v))
			s.report("surveying the keys", v.table.Survey())
			v.table.Release()
			continue
		}
		if time.Since(swept) >= sweepInterval {
			swept = time.Now()
			s.report("dropping old idempotency keys", s.dropOldReceipts(s.ctx))
		}
		s.report("counting expired values", s.countExpired(s.ctx))
		if waste.worthReclaiming(s.usage()) {
			s.report("returning disk space", s.reclaim(s.ctx))
			waste.reset(s.usage())
		}
	}
}

// countExpired stores the totals as of now, so that Stats need not walk every
// value that has ever expired.
func (s *Store) countExpired(ctx context.Context) error {
	v, err := s.retain()
	if err != nil {
		return err
	}
	defer v.table.Release()
	now := s.opts.Now()
	if totals, err := v.meta.totals.Toward(v.table, now, 1); err != nil || sameCounts(totals, v.meta.totals) {
		return err
	}
	for done := false; !done && err == nil; {
		err = s.alone(ctx, func(g *group) (err error) {
			g.meta.totals, err = g.meta.totals.Toward(g.batch, now, countedExpiries)
			done = g.meta.totals.Watermark == now.UnixMicro()
			return err
		})
	}
	return err
}

func sameCounts(a, b crdt.Totals) bool { return a.Keys == b.Keys && a.MarkBytes == b.MarkBytes }

// reclaim compacts Badger, which by itself does so only under more writes.
func (s *Store) reclaim(ctx context.Context) error {
	// Compaction silently drops a broken block, and the rest of its file.
	if err := s.db.CheckFiles(); err != nil {
		return err
	}
	if err := s.enter(ctx); err != nil {
		return err
	}
	s.commit()
	err := s.db.Flush(func() {
		v := s.current.Load()
		s.publish(v.Frontier, v.meta)
	})
	s.leave()
	if err != nil {
		return err
	}
	return s.db.Compact()
}

func (s *Store) usage() usage {
	v := s.current.Load()
	needed := v.meta.totals.LiveBytes + v.meta.totals.MarkBytes + v.Frontier.Bytes()
	return usage{needed: needed, written: s.db.Written(), onDisk: s.db.Bytes()}
}

// usage is the store's size in bytes, three ways.
type usage struct {
	needed  int64 // Rows and history, without Badger's overhead or indexes.
	written int64 // Since Open.
	onDisk  int64
}

// waste decides when to reclaim space. Reclaiming rewrites up to the whole
// store, so it waits until a fair share of it has been replaced or deleted.
type waste struct {
	start       usage
	lastWritten int64
}

func newWaste(u usage) *waste {
	// What earlier runs replaced is unknown, so guess it from the excess.
	return &waste{start: usage{needed: u.needed, written: u.written - max(0, u.onDisk-2*u.needed)}}
}

func (w *waste) reset(u usage) { w.start, w.lastWritten = u, u.written }

func (w *waste) worthReclaiming(u usage) bool {
	const idleSlack, busySlack = 16 << 20, 256 << 20
	idle := u.written-w.lastWritten < 64<<10
	w.lastWritten = u.written
	replaced := (u.written - w.start.written) - (u.needed - w.start.needed)
	if replaced < max(idleSlack, u.onDisk/4) {
		return false
	}
	return idle || u.onDisk > u.needed*3+busySlack
}
