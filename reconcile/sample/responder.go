package sample

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/plaitdb/plait/dag"
)

// Responder is the side of one conversation that sends commands.
type Responder struct {
	profile Profile
	cache   *Cache
	rng     *rand.Rand
	graph   *dag.Graph

	// plan is walked once and then only shrinks, as commands are sent and
	// samples arrive. So nothing is sent twice, which ends every conversation
	// however many heads there are, and N commands cost O(N) in all.
	plan      *dag.Plan
	hasReset  bool
	allowance int // Commands left in this round.
}

// NewResponder starts a conversation with the peer that cache describes. It
// serves g, and reads it until the conversation ends.
func NewResponder(profile Profile, cache *Cache, g *dag.Graph, rng *rand.Rand) *Responder {
	return &Responder{profile: profile, cache: cache, rng: rng, graph: g}
}

// Accept opens a round.
func (r *Responder) Accept(req Request) error {
	if err := req.check(); err != nil {
		return err
	}
	if req.Reset {
		// Each reset costs a new walk, and a second could change nothing.
		if r.hasReset {
			return fmt.Errorf("sample: a second reset in one conversation: %w", ErrMalformed)
		}
		r.plan, r.hasReset = nil, true
	}
	exact, err := r.isExact(req)
	if err != nil {
		return err
	}
	cached := r.cache.Heads()
	if req.Reset || exact {
		cached = nil
		r.cache.replace(nil, 0, r.rng)
	}
	if err := r.cover(req.Sample, cached); err != nil {
		return err
	}
	if r.allowance = req.MaxCommands; exact {
		r.allowance = math.MaxInt
	}
	// Never the commands sent: only a sample shows that they arrived.
	return r.cache.learn(r.graph, req.Sample[req.SessionHeads:], r.profile.CacheHeads, r.rng)
}

// isExact reports whether the requester is only behind, so that its sample
// leaves no doubt and no command can be wasted.
func (r *Responder) isExact(req Request) (bool, error) {
	if !req.AllHeads {
		return false, nil
	}
	for _, a := range req.Sample {
		if held, err := r.graph.Has(a); !held {
			return false, err
		}
	}
	// A requester that has nothing above our base probably lacks part of it,
	// and a short reply lets it find that out cheaply.
	aboveBase := func(a dag.Address) bool { return !r.graph.InBase(a) }
	return r.graph.NumBases() == 0 || slices.ContainsFunc(req.Sample, aboveBase), nil
}

func (r *Responder) cover(sample, cached []dag.Address) (err error) {
	if r.plan == nil {
		r.plan, err = r.graph.Missing(slices.Concat(sample, cached))
		return err
	}
	for _, a := range sample {
		if err := r.plan.Cover(a); err != nil {
			return err
		}
	}
	return nil
}

// Next returns more of the round's commands, as [dag.Plan.Next] does, and
// none once it is time for Reply.
func (r *Responder) Next(maxCommands, maxBytes int) ([]*dag.Command, error) {
	cmds, err := r.plan.Next(min(maxCommands, r.allowance), maxBytes)
	r.allowance -= len(cmds)
	return cmds, err
}

// Reply ends a round. If there is more to send, it samples that, so that each
// round trip searches both graphs for the overlap.
func (r *Responder) Reply() (Reply, error) {
	if r.plan.Len() == 0 {
		return Reply{Heads: r.graph.Heads()}, nil
	}
	// What was sent or covered would tell the requester nothing.
	var failure error
	pending := func(a dag.Address) bool {
		ok, err := r.plan.Contains(a)
		if err != nil {
			failure = err
		}
		return ok
	}
	// Each candidate costs a read, and there may be thousands of heads.
	const candidatesPerSlot = 8
	heads := subset(r.graph.Heads(), candidatesPerSlot*r.profile.headSlots(), r.rng)
	sample := r.profile.fillHeads(nil, heads, pending, r.rng)
	sample, err := r.profile.fillRandom(sample, r.graph, r.cache.Heads(), r.rng)
	if err != nil {
		return Reply{}, err
	}
	sample = slices.DeleteFunc(sample, func(a dag.Address) bool { return !pending(a) })
	return Reply{Full: true, Sample: sample}, failure
}
