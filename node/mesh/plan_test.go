package mesh

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"
	"pgregory.net/rapid"

	"github.com/plaitdb/plait/internal/limit"
)

// graph is the links that n members choose when only some pairs can talk.
type graph struct {
	links   []map[int]bool
	redials [][2]int
}

func plan(n int, salt int, reach func(a, b int) bool) graph {
	ids, index := make([]peer.ID, n), map[peer.ID]int{}
	g := graph{links: make([]map[int]bool, n)}
	for i := range n {
		ids[i] = PeerID(sha256.Sum256(fmt.Append(nil, salt, i)))
		index[ids[i]], g.links[i] = i, map[int]bool{}
	}
	for a, self := range ids {
		r := newRings(self, slices.Delete(slices.Clone(ids), a, a+1))
		for id, w := range r.choose(func(id peer.ID) bool { return !reach(a, index[id]) }) {
			if b := index[id]; w == chosen {
				g.links[a][b], g.links[b][a] = true, true
			} else if w == missed {
				g.redials = append(g.redials, [2]int{a, b})
			}
		}
	}
	return g
}

// hops returns the distance from one member to each that it is connected to.
func (g graph) hops(from int) map[int]int {
	hops := map[int]int{from: 0}
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		for next := range g.links[queue[0]] {
			if _, seen := hops[next]; !seen {
				hops[next], queue = hops[queue[0]]+1, append(queue, next)
			}
		}
	}
	return hops
}

func TestLinksAreFewAndPathsShort(t *testing.T) {
	everyone := func(int, int) bool { return true }
	for _, links := range plan(limit.FullMesh, 0, everyone).links {
		if len(links) != limit.FullMesh-1 {
			t.Errorf("%d links in a small store", len(links))
		}
	}
	g := plan(200, 0, everyone)
	for a, links := range g.links {
		hops := g.hops(a)
		if far := slices.Max(slices.Collect(maps.Values(hops))); len(links) > 2*limit.Rings+2 || len(hops) != 200 || far > 5 {
			t.Errorf("%d links, reaching %d members in %d hops", len(links), len(hops), far)
		}
	}
}

func TestEachSideOfAPartitionIsWholeAndDialsTheOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		side := rapid.SliceOfN(rapid.Bool(), 2, 40).Draw(t, "sides")
		g := plan(len(side), rapid.Int().Draw(t, "salt"), func(a, b int) bool { return side[a] == side[b] })
		for a := range side {
			hops := g.hops(a)
			for b := range side {
				if _, connected := hops[b]; connected != (side[a] == side[b]) {
					t.Fatalf("%d and %d: connected is %v", a, b, connected)
				}
			}
			split := len(hops) < len(side)
			if split && !slices.ContainsFunc(g.redials, func(d [2]int) bool { return side[d[0]] == side[a] && side[d[1]] != side[a] }) {
				t.Fatalf("nobody on the side of %d would notice the other coming back", a)
			}
		}
	})
}

func TestSparseNetworksUseEveryLinkTheyNeed(t *testing.T) {
	const n = 50
	for name, reach := range map[string]func(a, b int) bool{
		"line":              func(a, b int) bool { return a-b == 1 || b-a == 1 },
		"star":              func(a, b int) bool { return a == 0 || b == 0 },
		"tree":              func(a, b int) bool { return a/3 == b || b/3 == a },
		"one can be called": func(_, b int) bool { return b == 7 },
		"a site behind NAT": func(a, b int) bool { return a%2 == b%2 || b == 0 },
	} {
		for salt := range 5 {
			if reached := len(plan(n, salt, reach).hops(0)); reached != n {
				t.Errorf("%s, salt %d: %d of %d are connected", name, salt, reached, n)
			}
		}
	}
}
