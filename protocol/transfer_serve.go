package protocol

import (
	"context"
	"slices"
	"sync"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// ServeState answers a peer's PullState.
func (s *Syncer) ServeState(ctx context.Context, c *Conn) error {
	err := c.runBulk(ctx, func() error {
		var request stateRequest
		var theirTips []dag.Address
		if err := c.Receive(&request, stateHeaderBytes); err != nil {
			return unexpectedEOF(err)
		}
		if err := receiveAddresses(c, &theirTips); err != nil {
			return err
		}
		snap, err := s.store.Snapshot()
		if err != nil {
			return err
		}
		defer snap.Close()
		plan, skipped, err := snap.Graph.Retained(theirTips)
		if err != nil {
			return err
		}
		offer := stateOffer{Digest: snap.Digest[:], Rows: snap.Rows, Send: chooseRows(snap.Head, request)}
		if err := c.Send(offer); err != nil {
			return err
		}
		if err := sendAddresses(c, snap.Frontier.Heads(), tipsOf(snap), skipped); err != nil {
			return err
		}
		var wanted func(crdtstore.RowHash) bool
		switch offer.Send {
		case allRows:
			wanted = everyRow
		case someRows:
			if wanted, err = s.learnWants(c, snap); err != nil {
				return err
			}
		}

		var listening sync.WaitGroup
		listening.Go(func() { c.abort(c.awaitEnd()) })
		c.abort(sendState(c, snap, wanted, plan))
		listening.Wait()
		return c.failure()
	})
	return s.store.Notice(err)
}

func everyRow(crdtstore.RowHash) bool { return true }

// learnWants returns nil if no row is wanted.
func (s *Syncer) learnWants(c *Conn, snap *crdtstore.Snapshot) (func(crdtstore.RowHash) bool, error) {
	codec, cells := s.rowCells(snap)
	if err := c.streamCells(codec, cells, limit.TransferCells); err != nil {
		return nil, err
	}
	var wants stateWants
	if err := c.Receive(&wants, limit.FrameBytes); err != nil {
		return nil, unexpectedEOF(err)
	}
	switch {
	case wants.All:
		return everyRow, nil
	case len(wants.Symbols) == 0:
		return nil, nil
	case len(wants.Symbols)%len(rowSymbol{}) != 0:
		return nil, misbehaved("list of row hashes ends inside one")
	}
	set := make(map[rowSymbol]struct{}, len(wants.Symbols)/len(rowSymbol{}))
	for symbol := range slices.Chunk(wants.Symbols, len(rowSymbol{})) {
		set[rowSymbol(symbol)] = struct{}{}
	}
	return func(hash crdtstore.RowHash) bool {
		_, ok := set[symbolOf(hash)]
		return ok
	}, nil
}

func sendState(c *Conn, snap *crdtstore.Snapshot, wanted func(crdtstore.RowHash) bool, plan *dag.Plan) error {
	if wanted != nil {
		if err := snap.EncodeRows(wanted, func(piece []byte) error { return sendPiece(c, piece) }); err != nil {
			return err
		}
	}
	if err := sendPiece(c, nil); err != nil {
		return err
	}
	if _, err := sendCommands(c, plan.Next); err != nil {
		return err
	}
	return endCommands(c, commandsEnd{})
}
