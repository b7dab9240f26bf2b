package sample

import (
	"errors"
	"fmt"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// ErrMalformed marks a message that no correct peer would send.
var ErrMalformed = errors.New("malformed message")

// Profile sets one side's budgets. The two sides need not agree.
type Profile struct {
	// Addresses is the size of a sample, from 2 to limit.SampleAddresses.
	Addresses int
	// Commands is the size of a reply until there is reason to ask for more.
	// It is at least 1.
	Commands int
	// CacheHeads bounds a Cache.
	CacheHeads int
}

var (
	// Standard is the usual profile.
	Standard = Profile{Addresses: 100, Commands: 100, CacheHeads: 100}
	// LowMemory is for small devices.
	LowMemory = Profile{Addresses: 20, Commands: 5, CacheHeads: 100}
)

// Request opens a round.
type Request struct {
	// Sample lists commands that the requester holds.
	Sample []dag.Address
	// SessionHeads is how many of the first in Sample are not yet committed.
	// The requester may still lose those, so the responder does not cache them.
	SessionHeads int
	// AllHeads says that Sample includes every head of the requester.
	AllHeads bool
	// Reset tells the responder to forget what it knew of the requester.
	Reset bool
	// MaxCommands is how many commands the responder may send on a guess. One
	// that knows exactly what is missing sends it all.
	MaxCommands int
}

// Reply follows a round's commands, and ends it.
type Reply struct {
	// Full says that the responder stopped at the limit, and has more.
	Full bool
	// Sample lists, in a full reply, some of the commands still to come.
	Sample []dag.Address
	// Heads lists, in any other reply, all the heads of the responder.
	Heads []dag.Address
}

func checkSample(sample []dag.Address) error {
	if len(sample) > limit.SampleAddresses {
		return fmt.Errorf("sample: %d addresses, limit is %d: %w", len(sample), limit.SampleAddresses, ErrMalformed)
	}
	return nil
}

func (r Request) check() error {
	if r.SessionHeads < 0 || r.SessionHeads > len(r.Sample) {
		return fmt.Errorf("sample: %d session heads among %d addresses: %w", r.SessionHeads, len(r.Sample), ErrMalformed)
	}
	if r.MaxCommands < 1 {
		return fmt.Errorf("sample: request for %d commands: %w", r.MaxCommands, ErrMalformed)
	}
	return checkSample(r.Sample)
}
