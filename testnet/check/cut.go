package check

import (
	"fmt"
	"slices"
)

// cut is a partition in force.
type cut struct {
	far  []int  // The peers on one side.
	sent Counts // The most that can have crossed.
}

func (c *cut) side(peer int) bool { return slices.Contains(c.far, peer) }

// Cut records that the given peers have just been parted from the rest. Until
// Heal, a snapshot with a later write from across the cut is an error.
func (l *Ledger) Cut(far []int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = &cut{far, slices.Clone(l.sent)}
}

// WroteApart returns nil once both sides of the cut have acknowledged writes
// that were sent during it. Without those, seeing nothing cross proves nothing.
func (l *Ledger) WroteApart() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	wrote := map[bool]bool{}
	for w, n := range l.acked {
		if n > l.cut.sent[w] {
			wrote[l.cut.side(l.home(w))] = true
		}
	}
	if len(wrote) < 2 {
		return fmt.Errorf("one side of the cut at peers %v has acknowledged no write", l.cut.far)
	}
	return nil
}

// Heal records that the cut is about to end.
func (l *Ledger) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = nil
}
