package dag

import "slices"

// walk visits nodes from the highest down, each once, and stops at the base.
// It holds only the links that it has yet to follow.
type walk struct {
	graph *Graph
	queue []slot // Ascending, without repeats.
}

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
	return w.graph.follow(s)
}
