package mesh

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/internal/limit"
)

// rings decides whom a peer links to.
//
// Every member sorts the roster into the same few rings, each by another hash.
// On each ring a peer links to the first member after it that it can reach, and
// keeps dialling those that it had to skip. One ring alone connects all who can
// reach each other, and several make paths short. When a partition heals, some
// skipped member answers, and the halves are one again. Where only a few pairs
// can talk at all, the walk goes all the way round and finds those pairs.
type rings struct {
	after [][]peer.ID // For each ring, the other members, nearest first.
	small bool        // Link to them all.
}

func newRings(self peer.ID, others []peer.ID) rings {
	if len(others) < limit.FullMesh {
		return rings{after: [][]peer.ID{others}, small: true}
	}
	var r rings
	for ring := range byte(limit.Rings) {
		place := func(id peer.ID) uint64 {
			sum := sha256.Sum256(append([]byte{ring}, id...))
			return binary.BigEndian.Uint64(sum[:])
		}
		start := place(self)
		distance := make(map[peer.ID]uint64, len(others))
		for _, id := range others {
			distance[id] = place(id) - start
		}
		r.after = append(r.after, slices.SortedFunc(slices.Values(others), func(a, b peer.ID) int {
			return cmp.Compare(distance[a], distance[b])
		}))
	}
	return r
}

// want is why a peer is dialled. The zero value means that it is not.
type want uint8

const (
	skipped want = iota + 1 // It is down, and a ring has passed it by.
	missed                  // Likewise, but it was that ring's first choice.
	chosen                  // It is linked, or there is no sign that it is down.
)

// choose returns the members to link to or to keep dialling.
func (r rings) choose(down func(peer.ID) bool) map[peer.ID]want {
	wants := map[peer.ID]want{}
	for _, ring := range r.after {
		for i, id := range ring {
			if wants[id] == chosen {
				continue // A second ring adds nothing by using the same link.
			}
			if !down(id) {
				if wants[id] = chosen; !r.small {
					break
				}
			} else if i == 0 || r.small {
				wants[id] = missed
			} else {
				wants[id] = max(wants[id], skipped)
			}
		}
	}
	return wants
}
