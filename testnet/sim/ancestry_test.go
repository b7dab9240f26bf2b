package sim

import (
	"fmt"
	"slices"
	"sync"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
)

// ancestry knows what every command descends from, also after all peers have
// pruned it. It is safe for concurrent use.
type ancestry struct {
	mu sync.Mutex
	// For each command, the highest max cut of each replica among it and its ancestors.
	reach map[dag.Address]map[dag.Replica]uint64
}

// learn takes commands whose parents it has been given.
func (a *ancestry) learn(arrivals []crdtstore.Arrival) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, arrival := range arrivals {
		addr := arrival.Command.Address()
		if a.reach[addr] != nil {
			continue
		}
		reach := map[dag.Replica]uint64{addr.Replica: addr.MaxCut}
		for _, parent := range arrival.Command.Parents {
			for replica, cut := range a.reach[parent] {
				reach[replica] = max(reach[replica], cut)
			}
		}
		a.reach[addr] = reach
	}
}

// checkHeads requires the heads to descend from all that is held. Whatever they
// leave out, no sync would pass on and no later write would follow.
func (a *ancestry) checkHeads(f *dag.Frontier) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for tip := range f.Tips() {
		if !slices.ContainsFunc(f.Heads(), func(head dag.Address) bool { return a.reach[head][tip.Replica] >= tip.MaxCut }) {
			return fmt.Errorf("lost head: command %v is held, but none of the heads %v descends from it", tip, f.Heads())
		}
	}
	return nil
}
