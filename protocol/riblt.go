package protocol

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/reconcile/riblt"
)

// ribltAnswer is what the decoder tells the initiator after its stop. Unless it
// has failed, a command stream then flows each way.
type ribltAnswer struct {
	// Failed says that the difference is past a limit.
	Failed bool `cbor:"1,keyasint,omitempty"`
	// Wants holds the decoder's tip for each replica whose tip at the initiator
	// it lacks. A max cut of zero stands for no tip.
	Wants addressList `cbor:"2,keyasint,omitempty"`
	// Declined says that the decoder takes no commands this time.
	Declined bool `cbor:"3,keyasint,omitempty"`
}

var errTooManyTips = fmt.Errorf("%w: too many of them differ", ErrIncomplete)

// ribltExchange is one side of the two command streams that follow the cells.
type ribltExchange struct {
	*Syncer
	conn   *Conn
	peer   Remote
	result *Result
	graph  *dag.Graph

	ours, theirs []dag.Address // The tips that differ.
	declined     bool          // The other side takes no commands.
	// lacking is why this side may still lack commands after a conversation
	// that otherwise went well.
	lacking error
}

func (s *Syncer) startRIBLT(ctx context.Context, open Opener, peer Remote, result *Result) error {
	snap, enc, err := s.tips.snapshot()
	if err != nil {
		return err
	}
	defer snap.Close()
	c, err := open(ctx, RIBLTID)
	if err != nil {
		return err
	}
	x := &ribltExchange{Syncer: s, conn: c, peer: peer, result: result, graph: snap.Graph}
	return x.run(ctx, func() error {
		if err := c.streamCells(s.tips.codec, enc, s.budget.tipCells); err != nil {
			return err
		}
		var answer ribltAnswer
		if err := c.Receive(&answer, limit.FrameBytes); err != nil {
			return unexpectedEOF(err)
		}
		if answer.Failed {
			x.lacking = errTooManyTips
			return nil
		}
		x.adopt(answer)
		return x.swap(ctx, x.send, x.receive)
	})
}

// ServeRIBLT answers a peer's RIBLT conversation. It returns ErrIncomplete if
// this side may still lack commands, which Sync with Sample then fetches.
//
// With take false it only sends. That is for when this side is already fetching
// the same commands from elsewhere.
func (s *Syncer) ServeRIBLT(ctx context.Context, c *Conn, peer Remote, take bool) (Result, error) {
	var result Result
	x := &ribltExchange{Syncer: s, conn: c, peer: peer, result: &result}
	err := x.run(ctx, func() error {
		snap, local, err := s.tips.snapshot()
		if err != nil {
			return err
		}
		defer snap.Close()
		x.graph = snap.Graph
		err = x.serve(ctx, local, take)
		if !take {
			x.lacking = nil
		}
		return err
	})
	return result, err
}

func (x *ribltExchange) run(ctx context.Context, talk func() error) error {
	if err := x.conn.runBulk(ctx, talk); err != nil {
		return x.store.Notice(err)
	}
	return x.lacking
}

func (x *ribltExchange) serve(ctx context.Context, local *riblt.Encoder[tipSymbol], take bool) error {
	dec, err := riblt.NewDecoderFrom(local, riblt.DecoderLimits{
		MaxCells: x.budget.tipCells, MaxDecodedSymbols: limit.Addresses,
	})
	if err != nil {
		return err
	}
	cells := cellReader[tipSymbol]{conn: x.conn, codec: x.tips.codec, maxCells: limit.TipCells}
	if err := cells.decode(dec); err != nil {
		return err
	}
	if !dec.Complete() {
		x.lacking = errTooManyTips
		if err := x.conn.Send(ribltAnswer{Failed: true}); err != nil {
			return err
		}
		return cells.drain()
	}

	x.ours, x.theirs = tipAddresses(dec.Local()), tipAddresses(dec.Remote())
	answer := ribltAnswer{Declined: !take}
	if take {
		if answer.Wants, err = x.wants(); err != nil {
			return err
		}
	}
	return x.swap(ctx, func() error {
		if err := x.conn.Send(answer); err != nil {
			return err
		}
		return x.send()
	}, func(in *intake) (commandsEnd, error) {
		if err := cells.drain(); err != nil {
			return commandsEnd{}, err
		}
		return x.receive(in)
	})
}

func (x *ribltExchange) wants() (addressList, error) {
	var wants addressList
	for _, theirs := range x.theirs {
		if held, err := x.graph.Has(theirs); err != nil {
			return nil, err
		} else if !held {
			tip := x.graph.Tip(theirs.Replica)
			tip.Replica = theirs.Replica
			wants = append(wants, tip)
		}
	}
	return wants, nil
}

// adopt works out, at the initiator, the tips that the answer says differ.
func (x *ribltExchange) adopt(answer ribltAnswer) {
	x.declined = answer.Declined
	seen := make(map[dag.Replica]bool, len(answer.Wants))
	for _, theirs := range answer.Wants {
		ours := x.graph.Tip(theirs.Replica)
		if ours.IsRoot() || seen[ours.Replica] {
			continue
		}
		seen[ours.Replica] = true
		x.ours = append(x.ours, ours)
		if theirs.MaxCut > 0 {
			x.theirs = append(x.theirs, theirs)
		}
	}
}

// swap runs both streams at once. Each side closes its half once it has sent
// all and committed all, so a return of nil means that both have.
func (x *ribltExchange) swap(ctx context.Context, send func() error, receive func(*intake) (commandsEnd, error)) error {
	c := x.conn
	var sending, listening sync.WaitGroup
	sending.Go(func() { c.abort(send()) })

	in := x.newIntake(ctx, c, x.peer, x.result, func(err error) {
		if !errors.Is(err, dag.ErrMissingParent) {
			c.abort(err)
		}
	})
	end, err := receive(in)
	if err == nil {
		listening.Go(func() { c.abort(c.awaitEnd()) })
	}
	missing := in.finish()
	c.abort(err)
	sending.Wait()
	c.abort(c.CloseWrite())
	listening.Wait()

	switch {
	case c.failure() != nil:
		return c.failure()
	case missing != nil:
		x.lacking = fmt.Errorf("%w: %w", ErrIncomplete, missing)
		return nil
	}
	return x.checkHeads(end)
}

func (x *ribltExchange) send() error {
	if x.declined {
		return endCommands(x.conn, commandsEnd{})
	}
	end := commandsEnd{Heads: someHeads(x.doubtfulHeads())}
	plan, err := x.graph.Since(x.ours, x.theirs)
	if end.Pruned = errors.Is(err, dag.ErrPruned); !end.Pruned {
		if err != nil {
			return err
		}
		if x.result.Sent, err = sendCommands(x.conn, plan.Next); err != nil {
			return err
		}
	}
	return endCommands(x.conn, end)
}

// doubtfulHeads leaves out the heads that the other side is known to hold,
// because they are tips and do not differ. There may be thousands.
func (x *ribltExchange) doubtfulHeads() []dag.Address {
	differs := make(map[dag.Address]bool, len(x.ours))
	for _, tip := range x.ours {
		differs[tip] = true
	}
	var heads []dag.Address
	for _, head := range x.graph.Heads() {
		if differs[head] || x.graph.Tip(head.Replica) != head {
			heads = append(heads, head)
		}
	}
	return heads
}

// receive reads on past a missing parent, for the sake of the other stream.
func (x *ribltExchange) receive(in *intake) (commandsEnd, error) {
	unwanted := 0
	return receiveCommands(x.conn, func(cmds []*dag.Command) error {
		err := in.add(cmds)
		if !errors.Is(err, dag.ErrMissingParent) {
			return err
		}
		for _, cmd := range cmds {
			unwanted += cmd.Size()
		}
		if unwanted > limit.UnwantedBytes {
			return fmt.Errorf("%w: %w", ErrIncomplete, err)
		}
		return nil
	})
}

func (x *ribltExchange) checkHeads(end commandsEnd) error {
	snap, err := x.store.Snapshot()
	if err != nil {
		return err
	}
	defer snap.Close()
	for _, head := range end.Heads {
		switch held, err := snap.Graph.Has(head); {
		case err != nil:
			return err
		case !held && end.Pruned:
			x.lacking = fmt.Errorf("%w: %w", ErrIncomplete, ErrPruned)
			return nil
		case !held:
			x.lacking = fmt.Errorf("%w: head %s did not arrive", ErrIncomplete, head)
			return nil
		}
	}
	return nil
}
