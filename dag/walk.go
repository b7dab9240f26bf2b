package dag

import "slices"

// walk visits nodes from the highest down, each once, and stops at the base.
// It holds only the links that it has yet to follow.
type walk struct {
	graph *Graph
	queue []slot // Ascending, without repeats.

	// A scan reads a node for a fraction of a get's cost, so a walk that is
	// taking most of what it passes reads ahead.
	ahead  []*node // Ascending.
	mark   uint64  // The max cut at which visits was last zero.
	visits uint64
	brief  bool // The walk will end too soon to gain.
}

const (
	// A walk reads ahead after leastVisits, by at most mostAhead nodes.
	leastVisits, mostAhead = 16, 4096
	// aheadPerVisit bounds what reading ahead can waste.
	aheadPerVisit = 8
)

func newWalk(g *Graph) *walk { return &walk{graph: g} }

func (w *walk) push(slots ...slot) {
	for _, s := range slots {
		if w.graph.InBase(Address(s)) {
			continue
		}
		if i, found := slices.BinarySearchFunc(w.queue, s, slot.compare); !found {
			w.queue = slices.Insert(w.queue, i, s)
		}
	}
}

func (w *walk) more() bool { return len(w.queue) > 0 }

func (w *walk) top() slot { return w.queue[len(w.queue)-1] }

func (w *walk) drop() { w.queue = w.queue[:len(w.queue)-1] }

// visit removes the highest slot and returns its node.
func (w *walk) visit() (*node, error) {
	s := w.top()
	w.drop()
	if !w.brief && w.visits >= leastVisits && (len(w.ahead) == 0 || w.ahead[0].slot.compare(s) > 0) {
		if err := w.readAhead(s); err != nil {
			return nil, err
		}
	}
	if w.visits++; w.visits == 1 {
		w.mark = s.MaxCut
	}
	for i := len(w.ahead) - 1; i >= 0 && w.ahead[i].slot.compare(s) >= 0; i-- {
		n := w.ahead[i]
		if w.ahead = w.ahead[:i]; n.slot == s {
			return n, nil
		}
	}
	return w.graph.follow(s)
}

// readAhead scans the levels at and under s, going by the visits since it last ran.
func (w *walk) readAhead(s slot) error {
	visits, levels := w.visits, w.mark-s.MaxCut+1
	w.ahead, w.visits = w.ahead[:0], 0
	if levels > aheadPerVisit/2*visits {
		return nil // Too sparse.
	}
	// Twice as far as last time, if the nodes wanted would fill only a quarter of the room.
	room := min(aheadPerVisit*visits, mostAhead)
	levels = min(2*levels, levels*room/(4*visits)+1, s.MaxCut)
	return w.graph.scanIndex([]byte{indexPrefix}, levelKey(s.MaxCut-levels+1), func(n *node) bool {
		if uint64(len(w.ahead)) == room {
			w.ahead = w.ahead[:0] // The graph is too wide to reach s.
			return false
		}
		w.ahead = append(w.ahead, n)
		return n.slot.compare(s) < 0
	})
}
