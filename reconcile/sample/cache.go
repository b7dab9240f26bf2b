package sample

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/plaitdb/plait/dag"
)

// Cache remembers the highest commands that this peer shares with one other.
// Conversations with that peer, in either role, may use it at the same time.
// The zero value is empty. It must not outlive the open store: keep it in memory.
type Cache struct {
	mu      sync.Mutex
	replica dag.Replica
	heads   []dag.Address // Replaced whole, never changed in place.
	// trusted says that the peer has answered since we last had cause to doubt
	// what it knows of us. Until then, requests carry Reset.
	trusted bool
}

// Bind says which replica the peer now is, and must precede each conversation.
// A peer that has restarted may have lost commands, so the cache then empties.
// Otherwise our samples would stay above all that the peer still holds.
func (c *Cache) Bind(peer dag.Replica) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if peer != c.replica {
		c.replica, c.heads, c.trusted = peer, nil, false
	}
}

// Heads returns the cached commands. The caller must not change the slice.
func (c *Cache) Heads() []dag.Address {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.heads)
}

// replace keeps heads, or a random subset of them if there are more than most.
// Losing one only risks sending its branch again.
func (c *Cache) replace(heads []dag.Address, most int, rng *rand.Rand) {
	heads = subset(heads, most, rng)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heads = heads
}

// learn adds those of the peer's commands that g holds too. The lock is not
// held over reads, so of two calls at once, one may be forgotten.
func (c *Cache) learn(g *dag.Graph, theirs []dag.Address, most int, rng *rand.Rand) error {
	if len(theirs) == 0 {
		return nil
	}
	heads, err := g.Highest(slices.Concat(c.Heads(), theirs))
	if err == nil {
		c.replace(heads, most, rng)
	}
	return err
}

func (c *Cache) isTrusted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.trusted
}

func (c *Cache) setTrusted(trusted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trusted = trusted
}
