// Package link describes the links between the peers of a testnet, which are
// numbered from 0. Packages proxy and netns make the description real.
package link

import "time"

// State is how a link treats the traffic of one direction. The zero value is a perfect link.
type State struct {
	Cut    bool          // Nothing arrives, and the sender is not told.
	Delay  time.Duration // Added to every packet.
	Jitter time.Duration // The most that is added to Delay, at random.
	Loss   float64       // The share of packets dropped.
}

// Plan gives the state of every link. Its answers must not change.
type Plan func(from, to int) State

// Perfect is the plan with no fault.
func Perfect(_, _ int) State { return State{} }

// Topology says which peers have a link at all.
type Topology string

// The topologies. Peer 0 is the hub of a star.
const (
	Mesh Topology = "mesh"
	Line Topology = "line"
	Ring Topology = "ring"
	Star Topology = "star"
)

// Topologies lists them all.
var Topologies = []Topology{Mesh, Line, Ring, Star}

// Joins reports whether a and b, out of n peers, have a link.
func (t Topology) Joins(a, b, n int) bool {
	apart := max(a-b, b-a)
	switch t {
	case Line:
		return apart == 1
	case Ring:
		return apart == 1 || apart == n-1
	case Star:
		return a == 0 || b == 0
	default:
		return true
	}
}

// Sponsor returns an earlier peer that the given one has a link to, and so can join through.
func (t Topology) Sponsor(peer int) int {
	if t == Line || t == Ring {
		return peer - 1
	}
	return 0
}
