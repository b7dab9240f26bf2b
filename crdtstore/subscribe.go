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

type subscriber struct {
	notify func(Committed)
	sealed func(*dag.Command)
}

// Subscribe calls notify after each commit that adds commands or rows, in
// order. Every write waits for notify, so it must neither block nor write.
// A call that has begun may outlast cancel.
func (s *Store) Subscribe(notify func(Committed)) (cancel func()) {
	return s.subscribe(&subscriber{notify: notify})
}

// SubscribeSealed calls sealed with local commands just before they go to disk,
// so that sending them can overlap the sync. It leaves out those that a retry
// could repeat. Subscribe's rules apply, and it too hears of each command,
// unless the disk fails and the store stops.
func (s *Store) SubscribeSealed(sealed func(*dag.Command)) (cancel func()) {
	return s.subscribe(&subscriber{sealed: sealed})
}

func (s *Store) subscribe(sub *subscriber) (cancel func()) {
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
	all := edit(slices.Clone(s.subscribed()))
	s.subscribers.Store(&all)
}

func (s *Store) subscribed() []*subscriber {
	if all := s.subscribers.Load(); all != nil {
		return *all
	}
	return nil
}

func (s *Store) announce(c Committed) {
	for _, sub := range s.subscribed() {
		if sub.notify != nil {
			sub.notify(c)
		}
	}
}

func (s *Store) foretell(arrivals []Arrival) {
	for _, sub := range s.subscribed() {
		for _, a := range arrivals {
			if sub.sealed != nil && a.Source == "" {
				sub.sealed(a.Command)
			}
		}
	}
}
