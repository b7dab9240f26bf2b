package protocol

import (
	"fmt"
	"slices"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/reconcile/riblt"
)

// A state transfer moves rows where no history can bring them:
//
//	receiver                       sender
//	stateRequest, tips        →
//	                          ←    stateOffer, heads, tips, skipped
//	                          ←    cells over the row hashes    (if the offer is someRows)
//	stateWants                →                                 (likewise)
//	                          ←    rowFrames, then the retained commands
//
// All that the sender says comes from one snapshot.

type stateRequest struct {
	Digest []byte `cbor:"1,keyasint"`
	Rows   int64  `cbor:"2,keyasint"`
}

type stateOffer struct {
	Digest []byte    `cbor:"1,keyasint"`
	Rows   int64     `cbor:"2,keyasint"`
	Send   rowChoice `cbor:"3,keyasint"`
}

type rowChoice uint8

const (
	noRows rowChoice = iota
	someRows
	allRows
)

// chooseRows skips the cells where the counts alone show that they would not pay.
func chooseRows(sender crdtstore.Head, r stateRequest) rowChoice {
	switch lacking := sender.Rows - r.Rows; {
	case string(r.Digest) == string(sender.Digest[:]):
		return noRows
	case lacking >= sender.Rows/2, max(lacking, -lacking) > limit.TransferCells*2/3:
		return allRows
	}
	return someRows
}

type stateWants struct {
	All     bool   `cbor:"1,keyasint,omitempty"` // The cells did not decode.
	Symbols []byte `cbor:"2,keyasint,omitempty"`
}

// rowFrame holds a piece of whole rows, or part of one: concurrent writes can
// make a row larger than any command, and so than a frame.
type rowFrame struct {
	Rows []byte `cbor:"1,keyasint,omitempty"` // Empty in the last frame.
	More bool   `cbor:"2,keyasint,omitempty"` // The piece goes on in the next.
}

func sendPiece(c *Conn, piece []byte) error {
	for more := true; more; {
		n := min(len(piece), limit.CommandBytes)
		more = n < len(piece)
		if err := c.Send(rowFrame{piece[:n], more}); err != nil {
			return err
		}
		piece = piece[n:]
	}
	return nil
}

// receivePiece returns an empty piece after the last.
func receivePiece(c *Conn) (piece []byte, err error) {
	for {
		var frame rowFrame
		if err := c.Receive(&frame, limit.FrameBytes); err != nil {
			return nil, unexpectedEOF(err)
		}
		if frame.More && len(frame.Rows) != limit.CommandBytes {
			return nil, misbehaved("rows that go on after a frame that is not full")
		}
		if piece == nil {
			piece = frame.Rows
		} else if piece = append(piece, frame.Rows...); len(piece) > limit.TransferRowBytes {
			return nil, fmt.Errorf("protocol: a row takes more than the %d bytes that a state transfer allows", limit.TransferRowBytes)
		}
		if !frame.More {
			return piece, nil
		}
	}
}

// stateHeaderBytes bounds a stateRequest or a stateOffer.
const stateHeaderBytes = 128

// rowSymbol is the start of a row's hash.
type rowSymbol = [16]byte

func symbolOf(hash crdtstore.RowHash) rowSymbol { return rowSymbol(hash[:len(rowSymbol{})]) }

// rowCells encodes a snapshot's rows by scanning them, so that memory follows
// the cells taken and not the state.
func (s *Syncer) rowCells(snap *crdtstore.Snapshot) (riblt.ArrayCodec[rowSymbol], *riblt.Encoder[rowSymbol]) {
	codec := must(riblt.NewArrayCodec[rowSymbol](s.key)) // NewSyncer has tried the key.
	return codec, must(riblt.NewScanEncoder(codec, func(add func(rowSymbol) error) error {
		return snap.ScanRows(func(_ crdt.Row, hash crdtstore.RowHash) error { return add(symbolOf(hash)) })
	}))
}

// addressFrame is part of a list. The first that is not full ends it.
type addressFrame struct {
	Addresses addressList `cbor:"1,keyasint,omitempty"`
}

func sendAddresses(c *Conn, lists ...[]dag.Address) error {
	for _, list := range lists {
		for full := true; full; {
			n := min(len(list), limit.Addresses)
			if err := c.Send(addressFrame{list[:n]}); err != nil {
				return err
			}
			list, full = list[n:], n == limit.Addresses
		}
	}
	return nil
}

func receiveAddresses(c *Conn, lists ...*[]dag.Address) error {
	for _, list := range lists {
		for full := true; full; {
			var frame addressFrame
			if err := c.Receive(&frame, limit.FrameBytes); err != nil {
				return unexpectedEOF(err)
			}
			if *list = append(*list, frame.Addresses...); len(*list) > limit.Replicas {
				return misbehaved("list of more than %d addresses", limit.Replicas)
			}
			full = len(frame.Addresses) == limit.Addresses
		}
	}
	return nil
}

func tipsOf(snap *crdtstore.Snapshot) []dag.Address { return slices.Collect(snap.Frontier.Tips()) }
