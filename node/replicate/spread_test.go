package replicate

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/protocol"
	"github.com/plaitdb/plait/protocol/prototest"
)

var wan = prototest.Link{Delay: 25 * time.Millisecond}

func TestAWriteReachesEachNeighbourInOneTripAndOnce(t *testing.T) {
	simulate(t, wan, func(n *testNet) {
		peers := n.several(3)
		n.mesh(peers...)
		n.settle(peers...)
		for i := range 30 {
			peers[i%3].write(1)
			n.converge(wan.Delay, peers...)
		}
		n.settle(peers...)
		if sum := total(peers...); sum.Traffic.CommandsReceived != 60 || sum.Syncs != 0 {
			n.Errorf("30 writes to two neighbours: %+v", sum)
		}
	})
}

func TestWritesTravelALineWithoutWaitingForOffers(t *testing.T) {
	simulate(t, wan, func(n *testNet) {
		peers := n.several(5)
		n.line(peers...)
		n.settle(peers...)
		peers[0].write(1)
		n.converge(10*wan.Delay+5*time.Millisecond, peers...) // An offer and a want on each further hop.
		peers[0].write(1)
		n.converge(4*wan.Delay+2*time.Millisecond, peers...)
	})
}

// crowd has every peer write once, and then random peers write 500 commands a
// second in all. For each peer and command, it returns the commands received
// from the start, and the bytes sent in the second part.
func crowd(t *testing.T, size, commands int) (received, bytes float64) {
	simulate(t, prototest.Link{Delay: 2 * time.Millisecond}, func(n *testNet) {
		rng := rand.New(rand.NewPCG(1, 2))
		peers := n.several(size)
		n.web(rng, 8, peers)
		n.settle(peers...)
		for _, p := range peers {
			p.write(1)
			time.Sleep(2 * time.Millisecond)
		}
		n.settle(peers...)
		before := total(peers...)
		for range commands {
			peers[rng.IntN(size)].write(1)
			time.Sleep(2 * time.Millisecond)
		}
		n.converge(time.Second, peers...)
		after := total(peers...)
		received = float64(after.Traffic.CommandsReceived) / float64((size+commands)*(size-1))
		bytes = float64(after.Traffic.BytesOut-before.Traffic.BytesOut) / float64(commands*(size-1))
		n.Logf("%d peers: each command is received %.3f times and costs %.0f B a peer; %d syncs", size, received, bytes, after.Syncs)
		if after.Syncs > 0 {
			n.Errorf("%d syncs", after.Syncs)
		}
	})
	return received, bytes
}

func TestManyWritersCauseFewDuplicates(t *testing.T) {
	if received, _ := crowd(t, 32, 100); received > 1.1 {
		t.Errorf("each command was received %.2f times", received)
	}
}

func TestSteadyWritingStartsNoSync(t *testing.T) {
	simulate(t, wan, func(n *testNet) {
		peers := n.several(4)
		n.line(append(peers, peers[0])...)
		n.settle(peers...)
		for i, p := range peers {
			p.keepWriting(time.Duration(190+70*i) * time.Millisecond)
		}
		time.Sleep(2*markTime + 5*time.Second)
		if sum := total(peers...); sum.Syncs != 0 || sum.Traffic.CommandsDuplicate != 0 {
			n.Errorf("%+v", sum)
		}
		for _, nb := range peers[0].Status().Neighbours {
			if nb.LagMillis > 300 || nb.BehindMillis > 300 {
				n.Errorf("%+v", nb)
			}
		}
	})
}

func TestAnIdlePairIsQuietAndStaysConnected(t *testing.T) {
	simulate(t, wan, func(n *testNet) {
		a := n.peer()
		b := n.peer(func(c *Config, _ *crdtstore.Options) {
			c.Now = func() time.Time { return time.Now().Add(time.Hour) }
		})
		a.write(200)
		n.connect(a, b)
		n.settle(a, b)
		before := total(a, b).Traffic.BytesOut
		time.Sleep(10 * time.Minute)
		rate := (total(a, b).Traffic.BytesOut - before) / 600
		if n.Logf("%d B/s", rate); rate > 50 || len(a.drops())+len(b.drops()) > 0 {
			n.Errorf("%d B/s; dropped %v and %v", rate, a.drops(), b.drops())
		}
		if nb := a.Status().Neighbours[0]; !nb.Synced || nb.RTTMillis != 50 || nb.SkewMillis != time.Hour.Milliseconds() || nb.LagMillis != 0 {
			n.Errorf("%+v", nb)
		}
	})
}

func TestADeadLinkIsNoticedAndGoneAround(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		//   b
		//  / \
		// a   d, where a-b-d is the faster way until a-b dies.
		//  \ /
		//   c
		a, b, c, d := n.peer(), n.peer(), n.peer(), n.peer()
		dying := n.connect(a, b)
		n.connect(b, d)
		n.connectBy(a, c, wan)
		n.connect(c, d)
		a.write(1)
		n.settle(a, b, c, d)
		a.write(1)
		n.settle(a, b, c, d)

		dying.dead.Store(true)
		a.write(1)
		n.converge(1500*time.Millisecond, a, b, c, d)
		a.write(1)
		n.converge(wan.Delay+5*time.Millisecond, a, c, d)
		if lag := a.Status().Neighbours[0].LagMillis; lag < 500 {
			n.Errorf("the dead neighbour lags by %d ms", lag)
		}
		n.await("a drop", 8*time.Second, func() bool { return a.drops()[b.id] != nil && b.drops()[a.id] != nil })
		if err := a.drops()[b.id]; !errors.Is(err, protocol.ErrStalled) || errors.Is(err, protocol.ErrMisbehaved) {
			n.Errorf("dropped for %v", err)
		}
		n.settle(a, b, c, d)
	})
}

func TestABurstSharesCommitsAndItsDelayEndsWithIt(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		a, b := n.peer(), n.peer()
		n.connect(a, b)
		n.settle(a, b)
		const writes = 200
		for range writes {
			time.Sleep(burstGap / 6)
			put(a.store, "key", 100)
		}
		n.converge(burstPause+lan.Delay, a, b)
		if commits := b.store.Stats().Commits; commits > writes/10 {
			n.Errorf("the neighbour made %d commits for %d writes", commits, writes)
		}
		for i := range 5 {
			time.Sleep(burstPause + burstGap*time.Duration(i))
			put(a.store, "key", 100)
			n.converge(lan.Delay, a, b)
		}
	})
}

func TestASlowNeighbourSlowsNobodyAndLosesNothing(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		a, fast, slow := n.peer(lowMemory), n.peer(), n.peer()
		n.connect(a, fast)
		n.connectBy(a, slow, prototest.Link{BytesPerSecond: 200 << 10, WindowBytes: 64 << 10})
		n.settle(a, fast, slow)
		for range 100 {
			time.Sleep(burstGap) // Each write gets a frame of its own.
			start := time.Now()
			if put(a.store, "key", 50<<10); time.Since(start) > 0 {
				n.Fatal("a write waited")
			}
			n.converge(lan.Delay, a, fast)
		}
		n.settle(a, fast, slow)
		if slow.Status().Syncs == 0 || len(a.drops())+len(slow.drops()) > 0 {
			n.Errorf("the queue did not turn into a sync: %+v, dropped %v and %v", slow.Status(), a.drops(), slow.drops())
		}
	})
}

func TestABurstFasterThanTheLinksWastesLittle(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		n.link.BytesPerSecond = 10 << 20
		p := n.several(4, lowMemory)
		n.mesh(p[:3]...)
		n.line(p[1], p[3], p[2])
		n.settle(p...)
		const commands = 200 // About 20 MiB, which one link carries in two seconds.
		start := time.Now()
		for range commands {
			put(p[0].store, "key", 100<<10)
			time.Sleep(4 * time.Millisecond)
		}
		n.converge(time.Minute, p...)
		took, sent := time.Since(start), float64(total(p...).Traffic.BytesOut)/(3*commands*100<<10)
		if n.Logf("%v, %.2f times the bytes", took, sent); took > 4*time.Second || sent > 1.5 {
			n.Errorf("%+v", total(p...))
		}
	})
}

func TestTheLargestWritesReachTheSmallestPeer(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		peers := n.several(3, lowMemory)
		n.line(peers...)
		n.settle(peers...)
		for range 3 {
			put(peers[0].store, "key", 2<<20)
		}
		n.converge(time.Second, peers...)
	})
}

func TestRostersThatDifferAreExchanged(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		peers := n.several(3)
		n.line(peers...)
		n.settle(peers...)
		peers[0].roster.Store(1)
		n.await("the roster", 5*time.Second, func() bool { return peers[2].roster.Load() == 1 })
	})
}
