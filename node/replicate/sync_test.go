package replicate

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/protocol"
	"github.com/plaitdb/plait/protocol/prototest"
)

func TestABacklogTakesAFewRoundTrips(t *testing.T) {
	inEachMode(t, wan, func(n *testNet, mode option) {
		a, b := n.peer(mode), n.peer(mode)
		a.write(1000)
		n.connect(a, b)
		n.Log(n.converge(500*time.Millisecond, a, b))
	})
}

func TestAutoSamplesWhenBehindAndReconcilesWhenDiverged(t *testing.T) {
	simulate(t, wan, func(n *testNet) {
		a, b := n.peer(), n.peer()
		meet := func() (took time.Duration, bytes int64) {
			before := total(a, b).Traffic.BytesOut
			n.connect(a, b)
			took = n.converge(time.Second, a, b)
			n.settle(a, b)
			n.disconnect(a, b)
			return took, total(a, b).Traffic.BytesOut - before
		}
		a.write(100)
		meet()
		a.write(100)
		meet()
		if a.Status().Syncs != 0 || b.streams(protocol.SampleID) != 2 || b.streams(protocol.RIBLTID) != 0 {
			n.Errorf("behind: a opened %v and b %v", a.opened, b.opened)
		}
		a.write(1)
		b.write(1)
		took, bytes := meet()
		n.Logf("diverged by one command each: %v, %d B", took, bytes)
		if took > 7*wan.Delay || bytes > 16<<10 {
			n.Errorf("diverged: %v and %d B", took, bytes)
		}
		a.write(200)
		b.write(300)
		meet()
		if a.streams(protocol.SampleID) != 0 || b.streams(protocol.SampleID) != 2 || total(a, b).Traffic.CommandsDuplicate != 0 {
			n.Errorf("diverged: a opened %v and b %v; %+v", a.opened, b.opened, total(a, b))
		}
	})
}

func TestSeveralNeighboursSendOneBacklogOnce(t *testing.T) {
	inEachMode(t, wan, func(n *testNet, mode option) {
		peers := n.several(3, mode)
		peers[0].write(300)
		n.mesh(peers...)
		n.settle(peers...)
		newcomer, beyond := n.peer(mode), n.peer(mode)
		n.connect(newcomer, beyond)
		n.settle(newcomer, beyond)
		for _, p := range peers {
			n.connect(newcomer, p)
		}
		n.converge(time.Second, peers[0], newcomer, beyond)
		n.settle(append(peers, newcomer, beyond)...)
		if got := total(newcomer, beyond).Traffic.CommandsReceived; got != 600 {
			n.Errorf("two peers received %d commands of 300", got)
		}
	})
}

func TestASlowSourceGivesWayToAFastOne(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		slow, fast, newcomer := n.peer(), n.peer(), n.peer()
		for range 100 {
			put(slow.store, "key", 50<<10)
		}
		n.connect(slow, fast)
		n.settle(slow, fast)
		n.connectBy(newcomer, slow, prototest.Link{BytesPerSecond: 20 << 10, WindowBytes: 16 << 10})
		time.Sleep(time.Second)
		n.connect(newcomer, fast)
		n.Log(n.converge(turnLimit+time.Second, fast, newcomer)) // The slow one would take over four minutes.
	})
}

func TestTwoPrunedHalvesTakeEachOthersState(t *testing.T) {
	inEachMode(t, wan, func(n *testNet, mode option) {
		p := n.several(4, mode, shortHistory)
		n.line(p...)
		p[0].write(5)
		n.settle(p...)
		n.disconnect(p[1], p[2])
		for range 60 {
			p[0].write(1)
			p[3].write(1)
			time.Sleep(10 * time.Millisecond)
		}
		n.settle(p[0], p[1])
		n.settle(p[2], p[3])
		for _, each := range p {
			n.check(each.store.Prune(n.Context()))
		}
		n.connect(p[1], p[2])
		n.Log(n.converge(5*time.Second, p...))
		if keys := p[0].store.Head().Rows; keys != 6 || total(p[1], p[2]).Traffic.StateTransfers < 2 {
			n.Errorf("%d rows after %+v", keys, total(p...))
		}
	})
}

func TestStateIsNotTakenFromAReader(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		writer, reader, newcomer := n.peer(), n.peer(shortHistory), n.peer()
		reader.reader.Store(true)
		last := writer.write(100)
		n.connect(writer, reader)
		n.settle(writer, reader)
		n.disconnect(writer, reader)
		if !reader.HeldByWriter(last) || writer.HeldByWriter(last) {
			n.Error("only the reader has heard from a writer")
		}
		n.check(reader.store.Prune(n.Context()))

		n.connect(reader, newcomer)
		ctx, cancel := context.WithTimeout(n.Context(), time.Minute)
		defer cancel()
		if err := newcomer.Sync(ctx, nil); !errors.Is(err, protocol.ErrPruned) || !strings.Contains(newcomer.Status().Neighbours[0].Problem, "writer") {
			n.Errorf("%v; %+v", err, newcomer.Status())
		}
		if newcomer.streams(protocol.StateID) > 0 || newcomer.Status().Syncs > 20 {
			n.Errorf("opened %v", newcomer.opened)
		}
		n.connect(writer, newcomer)
		n.settle(writer, reader, newcomer)
	})
}

func TestAnUnknownAuthorIsLookedUp(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		a := n.peer()
		var b *testPeer
		b = n.peer(func(_ *Config, o *crdtstore.Options) {
			o.MayWrite = func(dag.PeerKey) bool { return b != nil && b.roster.Load() > 0 }
		})
		n.connect(a, b)
		n.settle(a, b)
		a.roster.Store(1)
		a.write(1)
		n.converge(10*time.Millisecond, a, b)
	})
}

func TestSyncSharesAllThatAnyoneHeldWhileWritesGoOn(t *testing.T) {
	inEachMode(t, wan, func(n *testNet, mode option) {
		p := n.several(3, mode)
		held := []dag.Address{p[0].write(100), p[1].write(100), p[2].write(100)}
		n.line(p...)
		for _, each := range p {
			each.keepWriting(20 * time.Millisecond)
		}
		for range 3 {
			ctx, cancel := context.WithTimeout(n.Context(), 2*time.Second)
			n.check(p[1].Sync(ctx, nil))
			cancel()
			for i, each := range p {
				if !each.holds(held...) {
					n.Fatalf("peer %d lacks some of %v", i, held)
				}
			}
			held = []dag.Address{p[0].write(1), p[1].write(1), p[2].write(1)}
		}
	})
}

func TestSyncLeavesOutNeighboursThatAreGone(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		a, b, c := n.peer(), n.peer(), n.peer()
		if err := a.Sync(n.Context(), nil); !errors.Is(err, ErrNoNeighbour) {
			n.Errorf("alone: %v", err)
		}
		ab, ac := n.connect(a, b), n.connect(a, c)
		n.settle(a, b, c)
		ab.dead.Store(true)
		reports := 0
		n.check(a.Sync(n.Context(), func(Status) { reports++ }))
		ac.dead.Store(true)
		if err := a.Sync(n.Context(), nil); !errors.Is(err, ErrNoNeighbour) || reports == 0 {
			n.Errorf("cut off: %v, after %d reports", err, reports)
		}
	})
}

func TestAwaitReplicasCountsWritersThatHoldTheCommand(t *testing.T) {
	simulate(t, wan, func(n *testNet) {
		p, reader := n.several(4), n.peer()
		reader.reader.Store(true)
		n.line(append([]*testPeer{reader}, p...)...)
		n.settle(append(p, reader)...)
		await := func(command dag.Address, need int) (int, time.Duration, error) {
			ctx, cancel := context.WithTimeout(n.Context(), 10*time.Second)
			defer cancel()
			start := time.Now()
			confirmed, err := p[0].AwaitReplicas(ctx, command, need)
			return confirmed, time.Since(start), err
		}
		for i := range 200 {
			command := p[0].write(1)
			if got, took, err := await(command, 1); got != 1 || err != nil || took != 2*wan.Delay || !p[1].has(command) {
				n.Fatalf("write %d: %d confirmed in %v: %v", i, got, took, err)
			}
		}
		command := p[0].write(1)
		if got, took, err := await(command, 3); got != 3 || err != nil || took != 6*wan.Delay || !p[3].has(command) {
			n.Errorf("beyond the neighbours: %d confirmed in %v: %v", got, took, err)
		}
		if got, _, err := await(command, 4); got != 3 || !errors.Is(err, ErrUnconfirmed) || !errors.Is(err, context.DeadlineExceeded) {
			n.Errorf("more than there are: %d confirmed: %v", got, err)
		}

		n.disconnect(p[0], p[1])
		command = p[0].write(1)
		time.AfterFunc(3*time.Second, func() { n.connect(p[0], p[1]) })
		if got, _, err := await(command, 2); got != 2 || err != nil {
			n.Errorf("across a reconnection: %d confirmed: %v", got, err)
		}
	})
}

var churnSeeds = flag.Uint64("churn", 10, "how many random schedules to run")

func TestRandomChurnConverges(t *testing.T) {
	for seed := range *churnSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, prototest.Link{Delay: 10 * time.Millisecond}, func(n *testNet) { churn(n, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func churn(n *testNet, rng *rand.Rand) {
	var peers []*testPeer
	for range 3 + rng.IntN(4) {
		peers = append(peers, n.peer(func(c *Config, o *crdtstore.Options) {
			c.Mode, c.LowMemory = Mode(rng.IntN(3)), rng.IntN(2) == 0
			if rng.IntN(3) == 0 {
				shortHistory(c, o)
			}
		}))
	}
	var written int64
	for range 80 {
		a, b := peers[rng.IntN(len(peers))], peers[rng.IntN(len(peers))]
		switch step := rng.IntN(10); {
		case step < 5 || a == b:
			for range 1 + rng.IntN(3) + 80*(rng.IntN(40)/39) {
				n.check(a.store.Update(n.Context(), func(tx *crdtstore.Tx) error { return tx.Counter("writes").Add(1) }))
				written++
			}
		case !n.connected(a, b):
			n.connect(a, b)
		case step == 9:
			n.wires[pair(a.id, b.id)].dead.Store(true)
		case step > 6:
			n.disconnect(a, b)
		}
		time.Sleep(time.Duration(rng.ExpFloat64() * float64(60*time.Millisecond)))
	}
	// Heal only as much as a line needs, and leave other dead links to be noticed.
	for i := 1; i < len(peers); i++ {
		a, b := peers[i-1], peers[i]
		if w := n.wires[pair(a.id, b.id)]; w != nil && w.dead.Load() {
			n.disconnect(a, b)
		}
		if !n.connected(a, b) {
			n.connect(a, b)
		}
	}
	n.converge(15*time.Second, peers...)
	for _, p := range peers {
		n.check(p.store.View(func(v *crdtstore.View) error {
			if got := must(v.Counter("writes").Value()); got != written {
				n.Errorf("%s counts %d writes of %d", string(p.id), got, written)
			}
			return nil
		}))
		for id, err := range p.drops() {
			if errors.Is(err, protocol.ErrMisbehaved) {
				n.Errorf("%s accused %s: %v", string(p.id), string(id), err)
			}
		}
	}
}
