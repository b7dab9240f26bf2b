package protocol

import (
	"encoding/binary"
	"errors"
	"sync/atomic"
	"time"

	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/reconcile/riblt"
)

// cellBurst goes from the encoder to the decoder.
type cellBurst struct {
	Cells []byte `cbor:"1,keyasint,omitempty"`
	End   bool   `cbor:"2,keyasint,omitempty"` // No cell follows.
}

// cellReport goes from the decoder to the encoder.
type cellReport struct {
	Taken int  `cbor:"1,keyasint,omitempty"` // So many cells were not enough.
	Stop  bool `cbor:"2,keyasint,omitempty"`
}

const cellReportBytes = 32

// The encoder does not wait for the decoder, but it paces itself, because every
// cell sent in the round trip that a stop takes is wasted. Unprompted, it sends
// small bursts at doubling intervals. A report that n cells were too few proves
// that the difference is large, and lets it run on to cellsAfter(n).
const (
	cellsAtFirst    = 64 // Nearly always enough for 20 symbols.
	cellsUnprompted = 32
	cellPause       = 25 * time.Millisecond
)

// cellsAfter grows gently at first, where a small difference that was unlucky
// is still likely, and then fourfold.
func cellsAfter(taken int) int { return max(taken+cellsAtFirst, 4*(taken-cellsAtFirst)) }

// streamCells sends enc's cells until the decoder says stop. It stops by itself
// at maxCells, which must not exceed the cellReader's. Call it within Conn.Run.
func (c *Conn) streamCells[T any](codec riblt.WireCodec[T], enc *riblt.Encoder[T], maxCells int) error {
	var taken atomic.Int64
	reported, stopped := make(chan struct{}, 1), make(chan error, 1)
	go func() {
		err := readCellReports(c, maxCells, &taken, reported)
		c.abort(err)
		stopped <- err
	}()

	now := make(chan time.Time)
	close(now)
	goal, pause := cellsAtFirst, cellPause
	for enc.Position() < maxCells {
		goal = max(goal, cellsAfter(int(taken.Load())))
		var due <-chan time.Time = now
		if enc.Position() >= goal {
			due = time.After(pause)
		}
		select {
		case err := <-stopped:
			if err != nil {
				return err
			}
			return c.Send(cellBurst{End: true})
		case <-reported:
			continue
		case <-due:
		}
		if enc.Position() >= goal {
			goal, pause = goal+cellsUnprompted, 2*pause
		}
		// With the decoder's stop in hand, no burst is worth a pass over the set.
		if len(stopped) > 0 {
			continue
		}
		if err := c.sendCells(codec, enc, min(goal, maxCells)-enc.Position()); err != nil {
			return err
		}
	}
	if err := c.Send(cellBurst{End: true}); err != nil {
		return err
	}
	return <-stopped
}

func (c *Conn) sendCells[T any](codec riblt.WireCodec[T], enc *riblt.Encoder[T], n int) error {
	cells, err := enc.Burst(min(n, limit.BurstCells))
	if err != nil {
		return err
	}
	burst, err := riblt.AppendCells(nil, codec, cells)
	if err != nil {
		return err
	}
	return c.Send(cellBurst{Cells: burst})
}

// readCellReports returns nil once the decoder says stop.
func readCellReports(c *Conn, maxCells int, taken *atomic.Int64, reported chan<- struct{}) error {
	for {
		var r cellReport
		if err := c.Receive(&r, cellReportBytes); err != nil {
			return unexpectedEOF(err)
		}
		if r.Stop {
			return nil
		}
		if before := taken.Load(); int64(r.Taken) <= before || r.Taken > maxCells {
			return misbehaved("report of %d cells taken, after one of %d", r.Taken, before)
		}
		taken.Store(int64(r.Taken))
		select {
		case reported <- struct{}{}:
		default:
		}
	}
}

// cellReader is the decoder's side of streamCells: first decode, then drain.
type cellReader[T any] struct {
	conn     *Conn
	codec    riblt.WireCodec[T]
	maxCells int
	received int
	ended    bool
}

// decode feeds dec until it is complete or a limit on either side is reached,
// and then says stop. Only dec.Complete tells which.
func (r *cellReader[T]) decode(dec *riblt.Decoder[T]) error {
	defer func() { r.conn.meter.RIBLTCells.Add(int64(dec.Received())) }()
	for {
		cells, err := r.next()
		if err != nil {
			return err
		}
		complete, err := dec.AddBurst(cells)
		switch {
		case complete, r.ended, errors.Is(err, riblt.ErrLimit):
			return r.conn.Send(cellReport{Stop: true})
		case errors.Is(err, riblt.ErrMalformed):
			return misbehaved("%w", err)
		case err != nil:
			return err
		}
		if err := r.conn.Send(cellReport{Taken: r.received}); err != nil {
			return err
		}
	}
}

// drain discards the cells that crossed the stop. It takes a round trip, in
// which another goroutine may already send what comes next.
func (r *cellReader[T]) drain() error {
	for !r.ended {
		if _, err := r.next(); err != nil {
			return err
		}
	}
	return nil
}

func (r *cellReader[T]) next() ([]riblt.CodedSymbol[T], error) {
	const checksumAndCount = 8 + binary.MaxVarintLen64
	var burst cellBurst
	if err := r.conn.Receive(&burst, limit.BurstCells*(r.codec.Width()+checksumAndCount)+32); err != nil {
		return nil, unexpectedEOF(err)
	}
	if r.ended = burst.End; r.ended {
		return nil, nil
	}
	cells, err := riblt.ParseCells(burst.Cells, r.codec, limit.BurstCells)
	r.received += len(cells)
	switch {
	case err != nil:
		return nil, misbehaved("%w", err)
	case len(cells) == 0:
		return nil, misbehaved("burst of no cells")
	case r.received > r.maxCells:
		return nil, misbehaved("%d cells, limit is %d", r.received, r.maxCells)
	}
	return cells, nil
}
