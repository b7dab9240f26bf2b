package node

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node/nodetest"
)

const (
	healTime   = 5 * time.Second
	noticeTime = 10 * time.Second
)

func TestPeersFindEachOtherThroughTheDHT(t *testing.T) {
	for _, withDHT := range []bool{true, false} {
		t.Run(fmt.Sprint("dht=", withDHT), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) {
				a := s.newPeer().start(Config{})
				if !withDHT {
					a.libp2p.RemoveStreamHandler("/plait/kad/1.0.0")
				}
				join := Config{Join: a.ticket(InviteOptions{Uses: 2, NoAddrs: true}), Bootstrap: a.Addrs()}
				b, c := s.newPeer().start(join), s.newPeer().start(join)
				if !withDHT {
					// Nothing else passes on addresses, so the other half of this test shows the DHT at work.
					spread(t, healTime, peers(b, c), peers(a, b, c))
					if time.Sleep(2 * time.Minute); b.linked(c) {
						t.Fatal("they linked without it")
					}
					return
				}
				within(t, healTime, "b and c link", func() bool { return b.linked(c) })
				a.stop()
				spread(t, time.Second, peers(b, c), peers(b, c))

				// With the bootstrap peer gone for good, they go by what they remember.
				b.stop()
				c.stop()
				spread(t, healTime, peers(b.start(join), c.start(join)), peers(b, c))
			})
		})
	}
}

func TestStartingBeforeTheBootstrapPeer(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		a := s.newPeer().start(Config{})
		join := Config{Join: a.ticket(InviteOptions{NoAddrs: true}), Bootstrap: a.Addrs()}
		a.put("early")
		a.stop()

		b := s.newPeer().start(join)
		b.awaitProblem("unreachable", "waiting to redeem the ticket", nodetest.Addr(a.place), "no answer")
		wantError(t, b.write("k"), ErrJoining, "still joining")
		wantError(t, b.Sync(t.Context(), nil), ErrNoNeighbour, "still joining")

		// The ticket and the address outlive a restart.
		b.stop()
		b.start(Config{})
		time.Sleep(10 * time.Minute)
		if !b.Status().Joining || b.Founded() {
			t.Fatal("it gave up")
		}
		a.start(Config{})
		within(t, healTime, "b joins and catches up", func() bool { return b.has("early") })
		check(t, b.AwaitJoined(t.Context()))
		spread(t, time.Second, peers(b), peers(a))
		if problems := b.Status().Problems; len(problems) > 0 {
			t.Errorf("still reported: %v", problems)
		}
	})
}

func TestASilentLinkIsNoticedAndHeals(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		all := s.mesh(2)
		a, b := all[0], all[1]
		var slowest time.Duration
		// The link comes back at every phase of the timeouts and redials.
		outages := []time.Duration{10 * time.Minute}
		for d := time.Second; d < 24*time.Second; d += 700 * time.Millisecond {
			outages = append(outages, d)
		}
		for i, outage := range outages {
			s.isolate(a)
			a.put(fmt.Sprint("a", i))
			b.put(fmt.Sprint("b", i))
			time.Sleep(outage)
			if outage >= noticeTime && (a.linked(b) || b.linked(a)) {
				t.Fatalf("a dead link stood for %v", outage)
			}
			if i == 0 {
				a.awaitProblem("unreachable", "no member is reachable", b.ID().String())
				wantError(t, a.Sync(t.Context(), nil), ErrNoNeighbour, "no answer")
			}
			s.heal()
			slowest = max(slowest, within(t, healTime, fmt.Sprint("sync resumes after ", outage), func() bool {
				return a.has(fmt.Sprint("b", i)) && b.has(fmt.Sprint("a", i))
			}))
			time.Sleep(noticeTime)
		}
		s.isolate(a)
		noticed := within(t, noticeTime, "both notice", func() bool { return !a.linked(b) && !b.linked(a) })
		t.Logf("noticed in %v, healed in at most %v", noticed, slowest)
	})
}

func TestSyncDialsThoseThatAreBack(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		all := s.mesh(3)
		for i := range 4 {
			all[2].stop()
			time.Sleep(noticeTime + time.Duration(i)*time.Second)
			key := fmt.Sprint(i)
			all[2].start(Config{}).put(key)
			if check(t, all[0].Sync(t.Context(), nil)); !all[0].has(key) {
				t.Fatal("Sync left out a member that was running")
			}
		}
	})
}

func TestPeersThatMoveAreFoundAgain(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		all := s.mesh(3)
		a, b, c := all[0], all[1], all[2]
		// Both crash and move, so only a knows where each has gone.
		s.allow(func(int, int) bool { return false })
		b.stop()
		c.stop()
		s.heal()
		b.place, c.place = s.newPlace(), s.newPlace()
		spread(t, healTime, peers(b.start(Config{}), c.start(Config{})), all)
		within(t, 2*noticeTime, "b and c link", func() bool { return b.linked(c) })
		if p := a.problem("duplicate-identity"); p != nil {
			t.Errorf("a restart was taken for a copy: %v", p)
		}
		a.stop()
		spread(t, time.Second, peers(b, c), peers(b, c))
	})
}

func TestALargeGroupHasFewLinksAndHeals(t *testing.T) { testLargeGroup(t, 14) }

func testLargeGroup(t *testing.T, n int) {
	simulate(t, func(t *testing.T, s *simulation) {
		all := s.group(n)
		bounded := func(live []*testPeer) func() bool {
			return every(live, func(p *testPeer) bool {
				most := 2*limit.Rings + 4
				if p == all[0] {
					most += limit.Crowd
				}
				return p.degree() >= limit.Rings && p.degree() <= most && len(p.libp2p.Network().Conns()) == p.degree()
			})
		}
		time.Sleep(15 * time.Second)
		within(t, 20*time.Second, "few links, and no other connections", bounded(all))
		spread(t, time.Second, all[n-2:], all)

		// Each half has enough peers to fill everyone's links.
		s.allow(func(a, b int) bool { return a%2 == b%2 })
		time.Sleep(20 * time.Second)
		all[0].put("odd")
		all[1].put("even")
		within(t, time.Second, "each half is whole", every(all, func(p *testPeer) bool {
			return p.has("odd") == (p.place%2 == 1) && p.has("even") == (p.place%2 == 0)
		}))
		s.heal()
		merged := within(t, healTime, "the halves merge", every(all, func(p *testPeer) bool { return p.has("odd", "even") }))
		within(t, 40*time.Second, "the extra links go", bounded(all))
		var degrees []int
		for _, p := range all {
			degrees = append(degrees, p.degree())
		}
		slices.Sort(degrees[1:])
		t.Logf("merged in %v; links: bootstrap peer %d, others %d to %d, median %d", merged, degrees[0], degrees[1], degrees[n-1], degrees[n/2])

		within(t, 5*time.Minute, "everyone knows where everyone is", every(all, func(p *testPeer) bool {
			known := p.mesh.Peers()
			return !slices.ContainsFunc(all, func(o *testPeer) bool { return o != p && known[o.ID()].Addr == nil })
		}))

		// All but two leave, the bootstrap peer among them.
		for _, p := range all[:n-2] {
			p.stop()
		}
		last := all[n-2:]
		spread(t, healTime+time.Duration(n)*time.Second, last, last)

		// Dialling all those that are gone does not hold up the one that returns.
		s.isolate(last[0])
		time.Sleep(time.Minute)
		s.heal()
		spread(t, healTime, last, last)
	})
}

func TestOnlyAFewPairsCanTalk(t *testing.T) {
	const n = limit.FullMesh + 1
	shapes := map[string]func(a, b int) bool{
		"line": func(a, b int) bool { return b == a+1 },
		"ring": func(a, b int) bool { return b == a+1 || a == 1 && b == n },
		"star": func(a, _ int) bool { return a == 1 },
		// Two sites, and one pair that reaches across.
		"bridge": func(a, b int) bool { return (a <= n/2) == (b <= n/2) || b == a+1 },
	}
	for name, joined := range shapes {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *simulation) {
				s.allow(func(a, b int) bool { return joined(min(a, b), max(a, b)) })
				all := peers(s.newPeer().start(Config{}))
				ticket := all[0].ticket(InviteOptions{Uses: n, NoAddrs: true})
				for range n - 1 {
					p := s.newPeer()
					via := all[slices.IndexFunc(all, func(o *testPeer) bool { return joined(o.place, p.place) && (name != "ring" || o.place == p.place-1) })]
					all = append(all, p.start(Config{Join: ticket, Bootstrap: via.Addrs()}))
				}
				time.Sleep(15 * time.Second)
				spread(t, 2*time.Second, peers(all[0], all[n-1]), all)
				if name == "ring" {
					// Nobody was told of the last link, and now all depends on it.
					all[n/2].stop()
					rest := slices.Delete(all, n/2, n/2+1)
					spread(t, 3*time.Minute, peers(rest[0], rest[n-2]), rest)
				}
			})
		})
	}
}

// A peer's neighbours see where its packets come from, and one of them was given
// that address. Neither may pass it on.
func TestOnlyAnnouncedAddressesArePassedOn(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		hidden, proxy := s.newPeer(), ma.StringCast(nodetest.Addr(999))
		hidden.options = []libp2p.Option{libp2p.AddrsFactory(func([]ma.Multiaddr) []ma.Multiaddr { return []ma.Multiaddr{proxy} })}
		hidden.start(Config{})
		direct := nodetest.Addr(hidden.place) + "/p2p/" + hidden.ID().String()
		b := s.newPeer().start(Config{Join: hidden.ticket(InviteOptions{}), Bootstrap: []string{direct}})
		ticket := hidden.ticket(InviteOptions{NoAddrs: true})
		within(t, healTime, "b links", func() bool { return b.linked(hidden) })
		c := s.newPeer().start(Config{Join: ticket, Bootstrap: b.Addrs()})
		time.Sleep(2 * time.Minute)

		hidden.stop()
		time.Sleep(2 * time.Minute)
		for _, e := range c.mesh.Remembered() {
			if known := slices.Concat(e.Told, e.Heard, c.libp2p.Peerstore().Addrs(e.Peer)); e.Peer != b.ID() &&
				(len(known) == 0 || slices.ContainsFunc(known, func(a ma.Multiaddr) bool { return !a.Equal(proxy) })) {
				t.Errorf("c knows it at %v", known)
			}
		}
	})
}
