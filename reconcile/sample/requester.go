package sample

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/plaitdb/plait/dag"
)

const (
	// growth multiplies the next reply after one that wasted nothing.
	growth = 16
	// maxReplyCommands ends the growth before an int overflows.
	maxReplyCommands = 1 << 26
	// trackedAddresses bounds each set that a conversation keeps. A guess;
	// beyond it the requester only tells the responder less than it could.
	trackedAddresses = 1 << 14
)

// Requester is the side of one conversation that lacks commands.
type Requester struct {
	profile Profile
	cache   *Cache
	rng     *rand.Rand

	// arrived holds the received commands that no later one descends from,
	// until they are seen to be committed.
	arrived map[dag.Address]bool
	// told holds what the responder has sent or been sent. Its plan remembers
	// those, so when heads compete for slots the others go first.
	told     map[dag.Address]bool
	hasReset bool

	// The round in progress.
	graph         *dag.Graph
	maxCommands   int
	fresh, wasted int
}

// NewRequester starts a conversation with the peer that cache describes.
func NewRequester(profile Profile, cache *Cache, rng *rand.Rand) *Requester {
	return &Requester{
		profile: profile, cache: cache, rng: rng, maxCommands: profile.Commands,
		arrived: map[dag.Address]bool{}, told: map[dag.Address]bool{},
	}
}

// Request opens a round from g, the commands committed so far. Receive reads
// g until the round ends.
func (r *Requester) Request(g *dag.Graph) (Request, error) {
	r.graph, r.fresh, r.wasted = g, 0, 0
	session, err := r.settle(g, nil)
	if err != nil {
		return Request{}, err
	}
	req := Request{MaxCommands: r.maxCommands, Reset: !r.hasReset && !r.cache.isTrusted()}
	if req.Reset {
		r.hasReset = true
		clear(r.told)
	}

	p, shared := r.profile, r.cache.Heads()
	sample := subset(session, p.headSlots(), r.rng)
	req.SessionHeads = len(sample)
	for _, told := range []bool{false, true} {
		for _, heads := range [][]dag.Address{shared, g.Heads()} {
			sample = p.fillHeads(sample, heads, func(a dag.Address) bool { return r.told[a] == told }, r.rng)
		}
	}
	req.AllHeads = req.SessionHeads == len(session) &&
		!slices.ContainsFunc(g.Heads(), func(h dag.Address) bool { return !slices.Contains(sample, h) })
	for _, a := range sample {
		track(r.told, a)
	}
	req.Sample, err = p.fillRandom(sample, g, shared, r.rng)
	return req, err
}

func track(set map[dag.Address]bool, a dag.Address) {
	if len(set) < trackedAddresses {
		set[a] = true
	}
}

// settle caches the arrivals that g holds, along with what it holds of theirs,
// and returns the other arrivals: the session heads.
func (r *Requester) settle(g *dag.Graph, theirs []dag.Address) (session []dag.Address, err error) {
	theirs = slices.Clip(theirs)
	// In order, so that a run depends on its random source alone.
	for _, a := range slices.SortedFunc(maps.Keys(r.arrived), dag.Address.Compare) {
		track(r.told, a)
		if held, err := g.Has(a); err != nil {
			return nil, err
		} else if held {
			delete(r.arrived, a)
			theirs = append(theirs, a)
		} else {
			session = append(session, a)
		}
	}
	return session, r.cache.learn(g, theirs, r.profile.CacheHeads, r.rng)
}

// Receive notes some of a round's commands, which the caller goes on to verify
// and commit. It may open the next round before those commits are done.
func (r *Requester) Receive(cmds []*dag.Command) error {
	for _, c := range cmds {
		if held, err := r.graph.Has(c.Address()); err != nil {
			return err
		} else if held {
			r.wasted++
		} else {
			r.fresh++
		}
		for _, p := range c.Parents {
			delete(r.arrived, p)
		}
		track(r.arrived, c.Address())
	}
	return nil
}

// Conclude ends a round, and reports whether g holds all that the responder
// does. Unless the reply is full, every commit must be done and visible in g.
// It returns dag.ErrPruned if the responder can no longer send what is missing.
func (r *Requester) Conclude(g *dag.Graph, reply Reply) (done bool, err error) {
	r.graph = nil
	if r.hasReset {
		r.cache.setTrusted(true)
	}
	if reply.Full {
		if r.fresh+r.wasted == 0 {
			return false, fmt.Errorf("sample: a full reply has no commands: %w", ErrMalformed)
		}
		if err := checkSample(reply.Sample); err != nil {
			return false, err
		}
		r.resize()
		_, err := r.settle(g, reply.Sample)
		return false, err
	}
	for _, h := range reply.Heads {
		if held, err := g.Has(h); err != nil {
			return false, err
		} else if !held {
			return false, r.MissingParent()
		}
	}
	r.cache.replace(reply.Heads, r.profile.CacheHeads, r.rng)
	return true, nil
}

// resize sets the size of the next reply by the worth of the last, so that
// waste stays in proportion to what is gained.
func (r *Requester) resize() {
	const slightWaste = 8 // One command in so many.
	next := min(r.fresh, maxReplyCommands)
	switch {
	case r.wasted == 0:
		next *= growth
	case r.wasted*slightWaste <= r.fresh:
		next *= 2
	}
	r.maxCommands = max(next, r.profile.Commands)
}

// MissingParent ends a round, in place of Conclude, when a command could not
// be committed for want of a parent. The responder believed something false,
// so the next request resets it; the caller must first drop any commands that
// still wait. If it has been reset already, the parent lies in its base, and
// the result is dag.ErrPruned.
func (r *Requester) MissingParent() error {
	r.graph, r.maxCommands = nil, r.profile.Commands
	clear(r.arrived)
	r.cache.setTrusted(false)
	if r.hasReset {
		return fmt.Errorf("sample: the peer no longer has commands that we lack: %w", dag.ErrPruned)
	}
	return nil
}
