package dag

import (
	"fmt"

	"github.com/plaitdb/plait/internal/table"
)

// Graph reads one state of the stored graph. It is safe for concurrent use if
// its table is.
type Graph struct {
	*Frontier
	table table.Reader
	cache *nodeCache // Only a Builder's graph has one.
}

// NewGraph returns the graph in r, whose frontier must be f.
func NewGraph(r table.Reader, f *Frontier) *Graph { return &Graph{Frontier: f, table: r} }

// Has reports whether a is stored or lies in the base.
func (g *Graph) Has(a Address) (bool, error) {
	if g.InBase(a) || g.Tip(a.Replica) == a {
		return true, nil
	}
	n, err := g.find(a)
	return n != nil, err
}

// find returns the node of a, or nil if a is not stored above the base.
func (g *Graph) find(a Address) (*node, error) {
	c := g.chain(a.Replica)
	if a.MaxCut <= c.base.MaxCut || a.MaxCut > c.tip.MaxCut {
		return nil, nil
	}
	return g.lookUp(a)
}

// lookUp returns the node of a, or nil if the index has none.
func (g *Graph) lookUp(a Address) (*node, error) {
	n, err := g.read(slotOf(a))
	if err == nil && (n == nil || n.id != a.ID) && g.IsForked(a.Replica) {
		n, err = g.read(slot(a))
	}
	if n == nil || n.id != a.ID {
		return nil, err
	}
	return n, nil
}

// follow returns the node that a link leads to, or nil for the root and the base.
func (g *Graph) follow(s slot) (*node, error) {
	if g.InBase(Address(s)) {
		return nil, nil
	}
	n, err := g.read(s)
	if n == nil && err == nil {
		err = fmt.Errorf("dag: the index lacks the command of replica %s at max cut %d: %w", s.Replica, s.MaxCut, ErrDamaged)
	}
	return n, err
}

// read returns the node in s, or nil if there is none.
func (g *Graph) read(s slot) (*node, error) {
	if n := g.cache.get(s); n != nil {
		return n, nil
	}
	value, err := g.table.Get(s.key())
	if value == nil || err != nil {
		return nil, err
	}
	n, err := parseNode(s, value)
	if err == nil {
		g.cache.put(n)
	}
	return n, err
}

// scanIndex visits nodes in ascending order, as table.Reader's Scan does.
func (g *Graph) scanIndex(prefix, from []byte, visit func(*node) bool) error {
	var damage error
	err := g.table.Scan(prefix, from, func(key, value []byte) bool {
		var n *node
		if s, ok := slotFromKey(key); ok {
			n, damage = parseNode(s, value)
		} else {
			damage = fmt.Errorf("dag: the index has a stray key %x: %w", key, ErrDamaged)
		}
		return damage == nil && visit(n)
	})
	if err != nil {
		return err
	}
	return damage
}
