package protocol

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/reconcile/sample"
)

// sampleOpening is the responder's first frame. The requester does not wait for
// it before it asks.
type sampleOpening struct {
	// HasBase says that the responder has dropped history, which excuses a missing parent.
	HasBase bool `cbor:"1,keyasint,omitempty"`
}

// sampleRequest is a sample.Request. A command stream answers it.
type sampleRequest struct {
	Sample       addressList `cbor:"1,keyasint,omitempty"`
	SessionHeads int         `cbor:"2,keyasint,omitempty"`
	AllHeads     bool        `cbor:"3,keyasint,omitempty"`
	Reset        bool        `cbor:"4,keyasint,omitempty"`
	MaxCommands  int         `cbor:"5,keyasint,omitempty"`
}

const (
	sampleOpeningBytes = 64
	sampleRequestBytes = limit.SampleAddresses*dag.AddressSize + 64
)

// errResample ends a stream whose responder believed something false.
var errResample = errors.New("the responder needs a reset")

func sampleRandom() *rand.Rand { return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())) }

// samplePull is the requester's side.
type samplePull struct {
	*Syncer
	peer      Remote
	result    *Result
	requester *sample.Requester
	opening   *sampleOpening      // Nil until this stream has brought it.
	snapshot  *crdtstore.Snapshot // What the round in progress reads.
}

func (s *Syncer) pullSampled(ctx context.Context, open Opener, peer Remote, result *Result) (err error) {
	p := &samplePull{Syncer: s, peer: peer, result: result}
	p.requester = sample.NewRequester(s.budget.profile, s.cacheFor(peer), sampleRandom())
	if p.snapshot, err = s.store.Snapshot(); err != nil {
		return err
	}
	defer func() { p.snapshot.Close() }()
	// After a missing parent the rest of a reply is useless, and may be long. So
	// the reset goes on a new stream. The requester allows only one.
	for err = errResample; errors.Is(err, errResample); {
		var c *Conn
		if c, err = open(ctx, SampleID); err != nil {
			return err
		}
		p.opening = nil
		err = p.explain(c.runBulk(ctx, func() error { return p.converse(ctx, c) }))
	}
	return err
}

// explain turns the end of a stream into the end of the sync, or errResample.
func (p *samplePull) explain(err error) error {
	cause := err
	if errors.Is(err, dag.ErrMissingParent) {
		if err = p.requester.MissingParent(); err == nil {
			return cmp.Or(p.refresh(), errResample)
		}
	}
	switch {
	case errors.Is(err, sample.ErrMalformed):
		return misbehaved("%w", err)
	case !errors.Is(err, dag.ErrPruned):
		return err
	case p.opening.HasBase || p.snapshot.Frontier.NumBases() > 0:
		// This side's base can hide a fork, whose ancestors it then wrongly claims.
		return ErrPruned
	case errors.Is(cause, dag.ErrMissingParent):
		return misbehaved("it has dropped no history, yet after a reset: %w", cause)
	default:
		return misbehaved("it has dropped no history, yet after a reset it withholds a head")
	}
}

func (p *samplePull) refresh() error {
	snapshot, err := p.store.Snapshot()
	if err != nil {
		return err
	}
	p.snapshot.Close()
	p.snapshot = snapshot
	return nil
}

func (p *samplePull) converse(ctx context.Context, c *Conn) error {
	for {
		in := p.newIntake(ctx, c, p.peer, p.result, c.abort)
		end, err := p.rounds(c, in)
		// The pipeline goes first: a bad command matters more than how the stream ended.
		if err := cmp.Or(in.finish(), err); err != nil {
			return err
		}
		if done, err := p.conclude(end); done || err != nil {
			return err
		}
	}
}

// rounds asks until a reply is not full. It does not wait for commits: what has
// arrived but is not yet on disk goes out as session heads.
func (p *samplePull) rounds(c *Conn, in *intake) (commandsEnd, error) {
	for {
		if err := p.ask(c); err != nil {
			return commandsEnd{}, err
		}
		end, err := receiveCommands(c, func(cmds []*dag.Command) error {
			if err := p.requester.Receive(cmds); err != nil {
				return err
			}
			return in.add(cmds)
		})
		if err != nil || !end.Full {
			return end, err
		}
		if _, err := p.conclude(end); err != nil {
			return end, err
		}
	}
}

func (p *samplePull) ask(c *Conn) error {
	req, err := p.requester.Request(p.snapshot.Graph)
	if err != nil {
		return err
	}
	p.meter.SampleRounds.Add(1)
	err = c.Send(sampleRequest{req.Sample, req.SessionHeads, req.AllHeads, req.Reset, req.MaxCommands})
	if err != nil || p.opening != nil {
		return err
	}
	p.opening = new(sampleOpening)
	return unexpectedEOF(c.Receive(p.opening, sampleOpeningBytes))
}

func (p *samplePull) conclude(end commandsEnd) (done bool, err error) {
	if err := p.refresh(); err != nil {
		return false, err
	}
	return p.requester.Conclude(p.snapshot.Graph, sample.Reply{Full: end.Full, Sample: end.Sample, Heads: end.Heads})
}

// ServeSample answers a peer's sampling conversation from one snapshot.
func (s *Syncer) ServeSample(ctx context.Context, c *Conn, peer Remote) (Result, error) {
	var result Result
	err := c.runBulk(ctx, func() error {
		snap, err := s.store.Snapshot()
		if err != nil {
			return err
		}
		defer snap.Close()
		if err := c.Send(sampleOpening{HasBase: snap.Frontier.NumBases() > 0}); err != nil {
			return err
		}
		responder := sample.NewResponder(s.budget.profile, s.cacheFor(peer), snap.Graph, sampleRandom())

		requests := make(chan sampleRequest)
		go readSampleRequests(c, requests)
		more := true
		for req := range requests {
			if c.failure() != nil {
				continue // Until the reader sees the reset.
			}
			if !more && !req.Reset {
				c.abort(misbehaved("a request after the last reply"))
				continue
			}
			more, err = answerSample(c, responder, req, &result)
			c.abort(err)
		}
		return c.failure()
	})
	return result, s.store.Notice(err)
}

// readSampleRequests listens also while a reply is being sent, to hear that the
// requester is busy committing it.
func readSampleRequests(c *Conn, requests chan<- sampleRequest) {
	defer close(requests)
	for c.failure() == nil {
		var req sampleRequest
		if err := c.Receive(&req, sampleRequestBytes); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			c.abort(err)
			return
		}
		requests <- req
	}
}

func answerSample(c *Conn, responder *sample.Responder, req sampleRequest, result *Result) (more bool, _ error) {
	err := responder.Accept(sample.Request{
		Sample: req.Sample, SessionHeads: req.SessionHeads, AllHeads: req.AllHeads,
		Reset: req.Reset, MaxCommands: req.MaxCommands,
	})
	if errors.Is(err, sample.ErrMalformed) {
		return false, misbehaved("%w", err)
	} else if err != nil {
		return false, err
	}
	sent, err := sendCommands(c, responder.Next)
	if result.Sent += sent; err != nil {
		return false, err
	}
	reply, err := responder.Reply()
	if err != nil {
		return false, fmt.Errorf("protocol: sample the graph: %w", err)
	}
	return reply.Full, endCommands(c, commandsEnd{Heads: someHeads(reply.Heads), Full: reply.Full, Sample: reply.Sample})
}
