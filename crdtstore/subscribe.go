package crdtstore

import (
	"slices"

	"github.com/plaitdb/plait/dag"
)

// Arrival is a command and where it came from: the source given to Apply, or
// "" if it was written here.
type Arrival struct {
	Command *dag.Command
	Source  string
}

// Committed describes one commit. Its slices are shared, and must not be changed.
type Committed struct {
	Head
	// Commands are in the order applied, parents first.
	Commands []Arrival
	Tips     []dag.TipChange
	// Transferred marks a state transfer, whose commands are not listed.
	Transferred bool
}

type subscriber struct{ notify func(Committed) }

// Subscribe calls notify after each commit that adds commands or rows, in
// order. Every write waits for notify, so it must neither block nor write.
// A call that has begun may outlast cancel.
func (s *Store) Subscribe(notify func(Committed)) (cancel func()) {
	sub := &subscriber{notify}
	s.editSubscribers(func(all []*subscriber) []*subscriber { return append(all, sub) })
	return func() {
		s.editSubscribers(func(all []*subscriber) []*subscriber {
			return slices.DeleteFunc(all, func(other *subscriber) bool { return other == sub })
		})
	}
}

func (s *Store) editSubscribers(edit func([]*subscriber) []*subscriber) {
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	var all []*subscriber
	if old := s.subscribers.Load(); old != nil {
		all = slices.Clone(*old)
	}
	all = edit(all)
	s.subscribers.Store(&all)
}

func (s *Store) announce(c Committed) {
	if all := s.subscribers.Load(); all != nil {
		for _, sub := range *all {
			sub.notify(c)
		}
	}
}
