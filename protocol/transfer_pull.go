package protocol

import (
	"context"
	"errors"
	"fmt"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/reconcile/riblt"
)

// PullState joins a peer's state into this store, whole or not at all. Rows are
// unsigned, so the peer must be one that may write. Progress hears how many
// rows and commands have arrived.
func (s *Syncer) PullState(ctx context.Context, open Opener, peer Remote, progress func(arrived int64)) error {
	c, err := open(ctx, StateID)
	if err != nil {
		return err
	}
	p := &statePull{Syncer: s, conn: c, progress: progress}
	err = c.runBulk(ctx, func() error { return p.receive(ctx, peer) })
	if p.transfer != nil {
		defer p.transfer.Close()
	}
	if err == nil {
		err = p.transfer.Commit(ctx)
	}
	if errors.Is(err, crdtstore.ErrInvalid) && !errors.Is(err, ErrMisbehaved) {
		return misbehaved("%w", err)
	} else if err == nil {
		s.meter.StateTransfers.Add(1)
	}
	return err
}

type statePull struct {
	*Syncer
	conn     *Conn
	progress func(int64)
	arrived  int64

	offer    stateOffer
	wanted   map[rowSymbol]struct{} // Those yet to come, if the offer is someRows.
	transfer *crdtstore.Transfer
}

func (p *statePull) receive(ctx context.Context, peer Remote) error {
	outline, err := p.negotiate()
	if err != nil {
		return err
	}
	if p.transfer, err = p.store.BeginTransfer(outline); err != nil {
		return err
	}
	if err := p.receiveRows(); err != nil {
		return err
	}
	if err := p.receiveHistory(ctx, peer); err != nil {
		return err
	}
	return p.conn.CloseWrite()
}

// negotiate settles which rows are to come.
func (p *statePull) negotiate() (o crdtstore.Outline, err error) {
	snap, err := p.store.Snapshot()
	if err != nil {
		return o, err
	}
	defer snap.Close()
	c := p.conn
	if err := c.Send(stateRequest{Digest: snap.Digest[:], Rows: snap.Rows}); err != nil {
		return o, err
	}
	if err := sendAddresses(c, tipsOf(snap)); err != nil {
		return o, err
	}
	if err := c.Receive(&p.offer, stateHeaderBytes); err != nil {
		return o, unexpectedEOF(err)
	}
	if err := receiveAddresses(c, &o.Heads, &o.Tips, &o.Skipped); err != nil {
		return o, err
	}
	switch send := p.offer.Send; {
	case send == someRows:
		return o, p.decodeWants(snap)
	case send == allRows, send == noRows && string(p.offer.Digest) == string(snap.Digest[:]):
		return o, nil
	}
	return o, misbehaved("offer of no rows, though the digests differ")
}

func (p *statePull) decodeWants(snap *crdtstore.Snapshot) error {
	codec, local := p.rowCells(snap)
	dec, err := riblt.NewDecoderFrom(local, riblt.DecoderLimits{MaxCells: limit.TransferCells, MaxDecodedSymbols: limit.TransferCells})
	if err != nil {
		return err
	}
	cells := cellReader[rowSymbol]{conn: p.conn, codec: codec, maxCells: limit.TransferCells}
	if err := cells.decode(dec); err != nil {
		return err
	}
	wants := stateWants{All: !dec.Complete()}
	if wants.All {
		p.offer.Send = allRows
	} else {
		p.wanted = map[rowSymbol]struct{}{}
		for _, symbol := range dec.Remote() {
			p.wanted[symbol] = struct{}{}
			wants.Symbols = append(wants.Symbols, symbol[:]...)
		}
	}
	// Drained first, or both sides could block sending.
	if err := cells.drain(); err != nil {
		return err
	}
	return p.conn.Send(wants)
}

// receiveRows fails unless exactly the rows agreed on arrive, since taking the
// sender's tips claims that all their effects are here.
func (p *statePull) receiveRows() error {
	var sum crdt.Digest
	seen := func(hash crdtstore.RowHash) error {
		p.arrived++
		if p.offer.Send == allRows && p.arrived <= p.offer.Rows {
			sum.Add(hash)
			return nil
		}
		if _, ok := p.wanted[symbolOf(hash)]; !ok {
			return errors.New("a row that was not asked for")
		}
		delete(p.wanted, symbolOf(hash))
		return nil
	}
	for {
		piece, err := receivePiece(p.conn)
		if err != nil {
			return err
		}
		if len(piece) == 0 {
			break
		}
		if err := p.transfer.AddRows(piece, seen); err != nil {
			return err
		}
		p.progress(p.arrived)
	}
	if len(p.wanted) > 0 {
		return misbehaved("%d rows that were asked for did not come", len(p.wanted))
	}
	if p.offer.Send == allRows && string(sum[:]) != string(p.offer.Digest) {
		return misbehaved("the rows do not add up to the digest offered")
	}
	return nil
}

func (p *statePull) receiveHistory(ctx context.Context, peer Remote) error {
	var duplicates uint64
	_, err := receiveCommands(p.conn, func(cmds []*dag.Command) error {
		// Some are fair: they may have come from elsewhere since this began.
		f := p.store.Head().Frontier
		for _, cmd := range cmds {
			if f.Covers(cmd.Address()) {
				duplicates++
				p.meter.CommandsDuplicate.Add(1)
			}
		}
		if duplicates > f.LastSeq()+limit.Duplicates {
			return fmt.Errorf("%w: it sent %d commands that were already held", ErrStalled, duplicates)
		}
		v, err := p.verify(ctx, peer, cmds)
		if err != nil {
			return err
		}
		p.meter.CommandsReceived.Add(int64(len(cmds)))
		p.arrived += int64(len(cmds))
		p.progress(p.arrived)
		return p.transfer.AddCommands(v)
	})
	return err
}
