package dag

import (
	"fmt"
	"slices"

	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/internal/table"
)

// Builder makes one commit's changes to the graph. It is for one goroutine,
// and only one at a time may start from a given Frontier. To abandon a commit,
// drop the Builder with its table's writes; after a table error that is the
// only course.
type Builder struct {
	graph   Graph // Over next, with the writes so far.
	next    *Frontier
	from    *Frontier
	table   table.Writer
	changed map[Replica]*chain // Private copies, which next.chains also holds.
	forked  []Replica
}

// TipChange says that a replica's tip moved. Old is the root for a new replica.
type TipChange struct{ Old, New Address }

// NewBuilder starts a commit in w, whose graph has the frontier f.
func NewBuilder(w table.Writer, f *Frontier) *Builder {
	next := &Frontier{summary: f.summary, chains: f.chains.Copy()}
	next.heads = slices.Clone(f.heads)
	cache := f.recent.Swap(nil)
	if cache == nil {
		cache = new(nodeCache)
	}
	return &Builder{
		graph: Graph{Frontier: next, table: w, cache: cache},
		next:  next, from: f, table: w, changed: map[Replica]*chain{},
	}
}

// MaxCut returns the tallest head's max cut.
func (b *Builder) MaxCut() uint64 { return b.next.MaxCut() }

// LastSeq returns the position in the log of the last command added.
func (b *Builder) LastSeq() uint64 { return b.next.lastSeq }

// Forked returns the replicas that this commit was the first to see fork.
func (b *Builder) Forked() []Replica { return b.forked }

// Admit returns nil if c can be added, or else ErrHeld or ErrMissingParent.
// A parent is looked up by its whole address, so a false max cut finds none.
func (b *Builder) Admit(c *Command) error {
	if held, err := b.graph.Has(c.address); err != nil {
		return err
	} else if held {
		return ErrHeld
	}
	for _, p := range c.Parents {
		if err := b.require(c, p); err != nil {
			return err
		}
	}
	return b.require(c, c.Prev)
}

func (b *Builder) require(c *Command, earlier Address) error {
	held, err := b.graph.Has(earlier)
	if err == nil && !held {
		return fmt.Errorf("dag: command %s follows %s: %w", c.address, earlier, ErrMissingParent)
	}
	return err
}

// Add stores c, with a note for readers of the log, and returns its position
// there. The command must have just passed Admit, or come from Seal.
func (b *Builder) Add(c *Command, note []byte) (seq uint64, err error) {
	f := b.next
	n, dom, err := b.graph.nodeFor(c)
	if err != nil {
		return 0, err
	}
	if c.address.MaxCut <= f.Tip(c.address.Replica).MaxCut {
		if first, err := b.graph.read(n.slot); err != nil {
			return 0, err
		} else if first != nil {
			n.slot = slot(c.address)
		}
	}
	if err := b.advanceHeads(c, n, dom); err != nil {
		return 0, err
	}
	b.advanceTip(c)

	f.lastSeq++
	n.seq = f.lastSeq
	f.bytes += Entry{Command: c, Note: note}.size()
	if f.lowestCut == 0 || n.slot.MaxCut < f.lowestCut {
		f.lowestCut = n.slot.MaxCut
	}
	b.table.Set(logKey(n.seq), encodeEntry(c, note))
	b.table.Set(n.slot.key(), n.encode())
	b.graph.cache.put(n)
	return n.seq, nil
}

// nodeFor works out c's links, and also returns its nearest dominator.
func (g *Graph) nodeFor(c *Command) (n, dom *node, err error) {
	n = &node{slot: slotOf(c.address), id: c.address.ID}
	for _, p := range c.Parents {
		s, err := g.slotFor(p)
		if err != nil {
			return nil, nil, err
		} else if s.MaxCut != 0 {
			n.parents = append(n.parents, s)
		}
	}
	if n.prev, err = g.slotFor(c.Prev); err != nil {
		return nil, nil, err
	}
	if dom, err = g.meet(c.Parents); err != nil {
		return nil, nil, err
	}
	return n, dom, g.hang(n, dom)
}

// slotFor returns the slot of a held command: the root if it is in the base.
func (g *Graph) slotFor(a Address) (slot, error) {
	switch c := g.chain(a.Replica); {
	case a.MaxCut <= c.base.MaxCut:
		return slot{}, nil
	case !c.forked:
		return slotOf(a), nil
	}
	n, err := g.lookUp(a)
	if err != nil {
		return slot{}, err
	} else if n == nil {
		return slot{}, fmt.Errorf("dag: the index lacks command %s: %w", a, ErrDamaged)
	}
	return n.slot, nil
}

// advanceHeads makes c a head in place of its parents.
func (b *Builder) advanceHeads(c *Command, n, dom *node) error {
	f := b.next
	onHeads := len(c.Parents) > 0
	for _, p := range c.Parents {
		onHeads = f.removeHead(p) && onHeads
	}
	f.insertHead(c.address)
	if len(f.heads) == 1 {
		f.lca = n.slot
		return nil
	} else if onHeads {
		return nil // Every path from c runs through an earlier head.
	}
	lca, err := b.graph.follow(f.lca)
	if err != nil {
		return err
	}
	lca, err = b.graph.commonDominator(lca, dom)
	f.setLCA(lca)
	return err
}

func (s *summary) setLCA(n *node) {
	if s.lca = (slot{}); n != nil {
		s.lca = n.slot
	}
}

func (s *summary) insertHead(a Address) {
	if i, found := slices.BinarySearchFunc(s.heads, a, Address.Compare); !found {
		s.heads = slices.Insert(s.heads, i, a)
	}
}

func (s *summary) removeHead(a Address) bool {
	i, found := slices.BinarySearchFunc(s.heads, a, Address.Compare)
	if found {
		s.heads = slices.Delete(s.heads, i, i+1)
	}
	return found
}

func (b *Builder) advanceTip(c *Command) {
	ch := b.change(c.address.Replica)
	if c.Prev != ch.tip && !ch.forked {
		ch.forked = true
		b.forked = append(b.forked, c.address.Replica)
	}
	// By address, not arrival, so that peers agree on the tip of a fork.
	if c.address.Compare(ch.tip) > 0 {
		ch.tip = c.address
	}
}

// change returns r's chain, for writing.
func (b *Builder) change(r Replica) *chain {
	c := b.changed[r]
	if c == nil {
		c = new(*b.next.chain(r))
		b.changed[r] = c
		b.next.chains.Set(chainItem{r, c})
	}
	return c
}

// NextMaxCut returns the max cut that Seal would now give to its last command.
func (b *Builder) NextMaxCut() uint64 {
	links := max(len(b.next.heads)-2, 0) / (limit.Parents - 1)
	return b.MaxCut() + uint64(links) + 1
}

// Seal signs a command that descends from every head. If there are more heads
// than a command may list, linking commands come before it. The caller must
// Add them all, in order, before it adds any other.
func (b *Builder) Seal(s *Signer, stamp int64, payload []byte) ([]*Command, error) {
	var cmds []*Command
	var parents []Address
	heads, prev := b.next.heads, b.next.Tip(s.Replica())
	for {
		// The tallest go first, which lifts even the first link above prev.
		rest := max(len(heads)-(limit.Parents-len(parents)), 0)
		heads, parents = heads[:rest], append(parents, heads[rest:]...)
		var carried []byte
		if rest == 0 {
			carried = payload
		}
		c, err := s.Sign(parents, prev, stamp, carried)
		if err != nil {
			return nil, err
		}
		if cmds = append(cmds, c); rest == 0 {
			return cmds, nil
		}
		prev, parents = c.address, append(parents[:0], c.address)
	}
}

// TipChanges lists the tips that this commit moved, in order of replica.
func (b *Builder) TipChanges() []TipChange {
	changes := make([]TipChange, 0, len(b.changed))
	for r, c := range b.changed {
		if old := b.from.Tip(r); old != c.tip {
			changes = append(changes, TipChange{Old: old, New: c.tip})
		}
	}
	slices.SortFunc(changes, func(x, y TipChange) int { return x.New.Replica.Compare(y.New.Replica) })
	return changes
}

// Finish writes the new frontier and returns it. If nothing changed, it writes
// nothing and returns the old one. Afterwards the Builder may only be asked
// what it did.
func (b *Builder) Finish() (*Frontier, error) {
	f := b.next
	if len(b.changed) == 0 && slices.Equal(f.heads, b.from.heads) {
		f = b.from
	} else {
		for r, c := range b.changed {
			b.table.Set(chainKey(r), c.encode())
		}
		b.table.Set([]byte{frontierPrefix}, f.encode())
		f.hashHeads()
	}
	f.recent.Store(b.graph.cache)
	return f, nil
}
