package dag

import (
	"errors"
	"fmt"
	"slices"

	"github.com/plaitdb/plait/internal/limit"
)

// Prune folds the oldest commands into the base until the history fits in
// keepBytes, maxCommands are folded, or mayFold, which may be nil, refuses one.
// It returns how many it folded.
func (b *Builder) Prune(keepBytes int64, maxCommands int, mayFold func(Address) bool) (n int, err error) {
	f := b.next
	if f.bytes <= keepBytes || maxCommands <= 0 {
		return 0, nil
	}
	// A table cannot be written during a scan.
	var folding []Address
	bytes := f.bytes
	err = b.graph.Log(0, func(e Entry) bool {
		if mayFold != nil && !mayFold(e.Command.address) {
			return false
		}
		folding = append(folding, e.Command.address)
		bytes -= e.size()
		return bytes > keepBytes && len(folding) < maxCommands
	})
	if err != nil || len(folding) == 0 {
		return 0, err
	}
	f.bytes = bytes
	for _, a := range folding {
		f.folded++
		b.table.Delete(logKey(f.folded))
		// A twin arrived after the command in the plain slot, which has gone already.
		b.table.Delete(slotOf(a).key())
		if f.IsForked(a.Replica) {
			b.table.Delete(slot(a).key())
		}
		b.raiseBase(a)
	}
	from := levelKey(f.lowestCut)
	f.lowestCut = 0
	return len(folding), b.graph.scanIndex([]byte{indexPrefix}, from, func(lowest *node) bool {
		f.lowestCut = lowest.slot.MaxCut
		return false
	})
}

func (b *Builder) raiseBase(a Address) {
	c := b.change(a.Replica)
	if c.base.IsRoot() {
		b.next.bases++
	}
	if a.Compare(c.base) > 0 {
		c.base = a
	}
	if a.Compare(c.tip) > 0 {
		c.tip = a
	}
}

// Skip raises the base to those of the addresses that are not held: a state
// transfer brought their effects, and they themselves will never come. The
// commands that came with the transfer can then be added, after Adopt, and
// Merge must follow.
// Stored commands that fall under the base stay in the log until pruned.
func (b *Builder) Skip(addresses []Address) error {
	var skipped []Address
	for _, a := range addresses {
		if a.MaxCut == 0 || a.MaxCut > limit.MaxCut {
			return fmt.Errorf("dag: address has max cut %d, outside 1 to %d: %w", a.MaxCut, int64(limit.MaxCut), ErrMalformed)
		}
		held, err := b.graph.Has(a)
		if err != nil {
			return err
		}
		// The twin of a folded tip counts as held, but both peers must list it.
		if !held || b.next.InBase(a) && !b.next.Covers(a) {
			skipped = append(skipped, a)
		}
	}
	if len(skipped) == 0 {
		return nil
	}
	for _, a := range skipped {
		b.raiseBase(a)
	}
	// Each is a head until a child arrives or Merge learns of one.
	f := b.next
	f.heads = append(f.heads, skipped...)
	slices.SortFunc(f.heads, Address.Compare)
	f.heads, f.lca = slices.Compact(f.heads), slot{}
	return nil
}

// Adopt is Admit for a command that came with a state transfer. Tips hide the
// other branch of a fork, so the sender may have left out a parent: that is
// skipped too.
func (b *Builder) Adopt(c *Command) error {
	if err := b.Admit(c); !errors.Is(err, ErrMissingParent) {
		return err
	}
	earlier := slices.DeleteFunc(append(slices.Clone(c.Parents), c.Prev), b.next.InBase)
	return b.Skip(earlier)
}

// Merge ends a state transfer from a peer with the given heads and tips.
// Whichever of them are still not held are skipped. A head survives if both
// sides list it, or the other side's tips do not cover it.
func (b *Builder) Merge(heads, tips []Address) error {
	if err := b.Skip(slices.Concat(heads, tips)); err != nil {
		return err
	}
	listed := make(map[Address]bool, len(heads))
	for _, h := range heads {
		listed[h] = true
	}
	theirs := byReplica(tips)
	// All their heads are held now, so any that should survive is among ours.
	// The tallest can have no child, whatever the other side says.
	f, tallest := b.next, b.MaxCut()
	f.heads = slices.DeleteFunc(f.heads, func(h Address) bool {
		return !listed[h] && covers(theirs[h.Replica], h) && h.MaxCut < tallest
	})
	lca, err := b.graph.meet(f.heads)
	f.setLCA(lca)
	return err
}

func byReplica(tips []Address) map[Replica]Address {
	m := make(map[Replica]Address, len(tips))
	for _, t := range tips {
		m[t.Replica] = t
	}
	return m
}
