package dag

import (
	"context"
	"fmt"
	"slices"
)

// Check reads the whole graph and tests every hash, signature and invariant.
// It names the first fault that it finds, as ErrDamaged.
func (g *Graph) Check(ctx context.Context, store StoreID) error {
	c := checker{
		Graph:   &Graph{Frontier: g.Frontier, table: g.table, cache: new(nodeCache)},
		store:   store,
		newest:  map[Replica]Address{},
		orphans: map[Address]bool{},
	}
	var fault error
	err := g.Log(0, func(e Entry) bool {
		if fault = ctx.Err(); fault == nil {
			fault = c.checkEntry(e)
		}
		return fault == nil
	})
	if err != nil {
		return err
	} else if fault != nil {
		return fault
	}
	for _, check := range []func() error{c.checkSignatures, c.checkTotals, c.checkChains, c.checkHeads} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

// checker recomputes from the log what the index and the frontier say.
type checker struct {
	*Graph
	store           StoreID
	unverified      []*Command
	unverifiedBytes int
	logBytes        int64
	newest          map[Replica]Address // Of the commands above the base.
	orphans         map[Address]bool    // Commands with no child so far.
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("dag: %s: %w", fmt.Sprintf(format, args...), ErrDamaged)
}

func (c *checker) checkEntry(e Entry) error {
	cmd, a := e.Command, e.Command.address
	n, err := c.lookUp(a)
	if err != nil {
		return err
	} else if n == nil || n.seq != e.Seq {
		return damaged("the index does not lead to command %s, log entry %d", a, e.Seq)
	}
	for _, p := range append(slices.Clip(cmd.Parents), cmd.Prev) {
		if earlier, err := c.find(p); err != nil {
			return err
		} else if !c.InBase(p) && (earlier == nil || earlier.seq >= e.Seq) {
			return damaged("command %s follows %s, which is not stored before it", a, p)
		}
	}
	if err := c.checkLinks(cmd, n); err != nil {
		return err
	}
	for _, p := range cmd.Parents {
		if c.IsHead(p) {
			return damaged("head %s has the child %s", p, a)
		}
		delete(c.orphans, p)
	}
	c.orphans[a] = true
	if !c.InBase(a) {
		newest, ok := c.newest[a.Replica]
		if ok && cmd.Prev != newest && !c.IsForked(a.Replica) {
			return damaged("replica %s forks at %s, which was not recorded", a.Replica, a)
		}
		if a.Compare(newest) > 0 {
			c.newest[a.Replica] = a
		}
	}
	c.logBytes += e.size()
	c.unverified = append(c.unverified, cmd)
	const holdBytes = 1 << 20
	if c.unverifiedBytes += cmd.Size(); c.unverifiedBytes >= holdBytes {
		return c.checkSignatures()
	}
	return nil
}

func (c *checker) checkLinks(cmd *Command, n *node) error {
	want, _, err := c.nodeFor(cmd)
	if err != nil {
		return err
	}
	folded := func(s slot) bool { return c.InBase(Address(s)) }
	same := slices.Equal(slices.DeleteFunc(slices.Clone(n.parents), folded), want.parents) &&
		(n.prev == want.prev || folded(n.prev) && folded(want.prev))
	// Dominators were found through commands that a base would now hide.
	if c.bases == 0 {
		same = same && n.depth == want.depth && n.dom == want.dom && n.skip == want.skip
	}
	if !same {
		return damaged("the index has wrong links for command %s", cmd.address)
	}
	return nil
}

func (c *checker) checkSignatures() error {
	if err := Verify(c.store, c.unverified); err != nil {
		return fmt.Errorf("%w: %w", err, ErrDamaged)
	}
	c.unverified, c.unverifiedBytes = nil, 0
	return nil
}

func (c *checker) checkTotals() error {
	var nodes, lowest, entries uint64
	err := c.scanIndex([]byte{indexPrefix}, nil, func(n *node) bool {
		if nodes++; nodes == 1 {
			lowest = n.slot.MaxCut
		}
		return true
	})
	if err != nil {
		return err
	}
	err = c.table.Scan([]byte{logPrefix}, nil, func(_, _ []byte) bool { entries++; return true })
	switch want := c.lastSeq - c.folded; {
	case err != nil:
		return err
	case nodes != want || entries != want:
		return damaged("%d commands are retained, but the log has %d and the index %d", want, entries, nodes)
	case lowest != c.lowestCut:
		return damaged("the lowest max cut is %d, not %d", lowest, c.lowestCut)
	case c.logBytes != c.bytes:
		return damaged("the history has %d bytes, not %d", c.logBytes, c.bytes)
	}
	return nil
}

func (c *checker) checkChains() error {
	for r, newest := range c.newest {
		if c.Tip(r) != newest {
			return damaged("the tip of replica %s is %s, not %s", r, newest, c.Tip(r))
		}
	}
	bases := 0
	for tip := range c.Tips() {
		base := c.Base(tip.Replica)
		if !base.IsRoot() {
			bases++
		}
		if _, stored := c.newest[tip.Replica]; !stored && tip.MaxCut != base.MaxCut || tip.MaxCut > c.MaxCut() {
			return damaged("tip %s is not held, or is above every head", tip)
		}
	}
	if bases != c.bases {
		return damaged("the base has %d entries, not %d", bases, c.bases)
	}
	return nil
}

func (c *checker) checkHeads() error {
	if !slices.IsSortedFunc(c.heads, Address.Compare) {
		return damaged("the heads are out of order")
	}
	for _, h := range c.heads {
		if !c.orphans[h] && !c.InBase(h) {
			return damaged("head %s is not held", h)
		}
	}
	if c.bases > 0 {
		return nil // A skipped command may be the child of any other.
	}
	for a := range c.orphans {
		// Merge goes by tips, and so may have dropped the head of a fork.
		if !c.IsHead(a) && !c.IsForked(a.Replica) {
			return damaged("command %s has no child, but is not a head", a)
		}
	}
	var want summary
	lca, err := c.meet(c.heads)
	if want.setLCA(lca); err == nil && want.lca != c.lca {
		return damaged("the heads meet at max cut %d, not %d", want.lca.MaxCut, c.lca.MaxCut)
	}
	return err
}
