package dag

import (
	"encoding/binary"
	"fmt"

	"github.com/plaitdb/plait/internal/limit"
)

// slot is a node's place in the index. It is the command's address with a
// zero ID, which keeps the links between nodes small. Only a twin, which a
// forked replica wrote at a max cut that it had already used, keeps its ID.
// The zero value is the root.
type slot Address

func slotOf(a Address) slot { return slot{MaxCut: a.MaxCut, Replica: a.Replica} }

func (s slot) isTwin() bool { return s.ID != ID{} }

func (s slot) compare(other slot) int { return Address(s).Compare(Address(other)) }

// node is a stored command without its contents: all that a walk needs.
// Any of its links may have fallen into the base since it was written.
type node struct {
	slot    slot
	id      ID
	seq     uint64
	parents []slot // Those that were not in the base.
	prev    slot

	// The node's place in the dominator tree: see dominator.go.
	depth     uint64
	dom, skip slot
}

func (n *node) address() Address {
	return Address{MaxCut: n.slot.MaxCut, Replica: n.slot.Replica, ID: n.id}
}

// A link is a varint: how far down it leads, and these flags. 0 is the root.
const (
	linkReplica = 1 << iota // Another replica, which follows.
	linkTwin                // A twin, whose ID follows.
	linkFlags   = iota
)

func (n *node) encode() []byte {
	b := append(make([]byte, 0, 64), n.id[:]...)
	b = binary.AppendUvarint(b, n.seq)
	b = binary.AppendUvarint(b, n.slot.MaxCut-n.depth) // Constant along a run, so it compresses.
	b = n.appendLink(n.appendLink(n.appendLink(b, n.prev), n.dom), n.skip)
	for _, p := range n.parents {
		b = n.appendLink(b, p)
	}
	return b
}

func (n *node) appendLink(b []byte, to slot) []byte {
	if to.MaxCut == 0 {
		return append(b, 0)
	}
	link := (n.slot.MaxCut - to.MaxCut) << linkFlags
	if to.Replica != n.slot.Replica {
		link |= linkReplica
	}
	if to.isTwin() {
		link |= linkTwin
	}
	b = binary.AppendUvarint(b, link)
	if link&linkReplica != 0 {
		b = append(b, to.Replica[:]...)
	}
	if link&linkTwin != 0 {
		b = append(b, to.ID[:]...)
	}
	return b
}

func parseNode(at slot, value []byte) (*node, error) {
	p := parser{rest: value}
	n := &node{slot: at}
	p.fill(n.id[:])
	n.seq = p.uvarint()
	n.depth = at.MaxCut - p.uvarint()
	n.prev, n.dom, n.skip = p.link(at), p.link(at), p.link(at)
	for len(p.rest) > 0 && len(n.parents) < limit.Parents {
		n.parents = append(n.parents, p.link(at))
	}
	if !p.done() || n.depth == 0 || n.depth > at.MaxCut {
		return nil, fmt.Errorf("dag: the index entry of replica %s at max cut %d is unreadable: %w", at.Replica, at.MaxCut, ErrDamaged)
	}
	return n, nil
}

// link only ever leads down, so a walk ends even on damaged data.
func (p *parser) link(from slot) (to slot) {
	link := p.uvarint()
	if link == 0 {
		return slot{}
	}
	down := link >> linkFlags
	if down == 0 || down >= from.MaxCut {
		p.fail()
		return slot{}
	}
	to = slot{MaxCut: from.MaxCut - down, Replica: from.Replica}
	if link&linkReplica != 0 {
		p.fill(to.Replica[:])
	}
	if link&linkTwin != 0 {
		p.fill(to.ID[:])
	}
	return to
}

// nodeCache keeps the nodes that were last added or used, in two generations.
// A nil cache keeps nothing.
type nodeCache struct{ young, old map[slot]*node }

// generationNodes keeps a cache to about 1 MiB.
const generationNodes = 1024

func (c *nodeCache) get(s slot) *node {
	if c == nil {
		return nil
	}
	n := c.young[s]
	if n == nil {
		if n = c.old[s]; n != nil {
			c.put(n)
		}
	}
	return n
}

func (c *nodeCache) put(n *node) {
	if c == nil {
		return
	}
	if len(c.young) >= generationNodes {
		clear(c.old)
		c.young, c.old = c.old, c.young
	}
	if c.young == nil {
		c.young = map[slot]*node{}
	}
	c.young[n.slot] = n
}
