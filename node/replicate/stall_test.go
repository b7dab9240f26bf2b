package replicate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

// pullFrom has l claim a command that nobody holds, and returns the sync that follows.
func (b *rig) pullFrom(l *link) *job {
	mark := &protocol.Mark{Number: 1, Gap: true, Heads: []dag.Address{{MaxCut: 5, Replica: dag.Replica{9}}}}
	state := l.pulse.theirs
	state.Heads[0]++
	b.received(l, &protocol.Push{State: &state, Mark: mark})
	return l.pulls.job
}

// beatFor lets time pass while l sends a heartbeat at each interval, with the given round trip.
func (b *rig) beatFor(l *link, d, interval, rtt time.Duration) {
	for range d / interval {
		b.pass(interval)
		b.received(l, &protocol.Push{Beat: &protocol.Beat{Echo: b.stamp(l) - rtt.Microseconds()}})
	}
}

func TestOnlyAStallThatLoadCannotExplainIsBlamed(t *testing.T) {
	punctual := func(b *rig, l *link) { b.beatFor(l, limit.Stall, limit.Heartbeat, time.Millisecond) }
	freeze := func(b *rig, _ *link) { b.now = b.now.Add(limit.Stall) }
	for name, c := range map[string]struct {
		meanwhile func(*rig, *link)
		err       error
		blamed    bool
	}{
		"mute between punctual heartbeats": {punctual, protocol.ErrMute, true},
		"the same, long after a late one": {func(b *rig, l *link) {
			b.pass(lateTime)
			b.beatFor(l, 2*limit.Stall, limit.Heartbeat, time.Millisecond)
		}, protocol.ErrMute, true},
		"busy, or too slow":       {punctual, protocol.ErrStalled, false},
		"its heartbeats are late": {func(b *rig, l *link) { b.beatFor(l, limit.Stall, 6*time.Second, time.Millisecond) }, protocol.ErrMute, false},
		"they stand in a queue":   {func(b *rig, l *link) { b.beatFor(l, limit.Stall, limit.Heartbeat, 6*time.Second) }, protocol.ErrMute, false},
		"this peer was frozen":    {freeze, protocol.ErrMute, false},
		"and has since read on": {func(b *rig, l *link) {
			freeze(b, l)
			b.received(l, new(protocol.Push))
		}, protocol.ErrMute, false},
	} {
		t.Run(name, func(t *testing.T) {
			b := newRig(t)
			l := b.neighbour("a")
			j := b.pullFrom(l)
			c.meanwhile(b, l)
			b.finished(j, fmt.Errorf("sync: %w", c.err))
			if b.pass(retryFirst); l.gone != c.blamed || !c.blamed && l.pulls.job == nil {
				t.Errorf("dropped: %t, asked again: %t", l.gone, l.pulls.job != nil)
			}
		})
	}
}

func TestAStallerHoldsNobodyUpASecondTime(t *testing.T) {
	b := newRig(t)
	staller, honest := b.neighbour("a"), b.neighbour("b")
	b.finished(b.pullFrom(staller), protocol.ErrStalled)
	if b.pass(retryFirst); staller.pulls.job == nil {
		t.Fatal("it was not asked again")
	}
	b.reading(staller.pulls.job, 1)
	if b.pullFrom(honest) == nil {
		t.Error("the other neighbour had to wait")
	}
}

func TestAStarvedNeighbourIsAskedUntilItAnswers(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		victim := n.peer()
		victim.write(1)
		slow := n.rogueEvery(victim, limit.Silence-time.Second)
		serve := slow.handlers[protocol.RIBLTID]
		slow.SetStreamHandler(protocol.RIBLTID, func(network.Stream) {})
		last := slow.write(3)
		slow.say(protocol.Push{Mark: &protocol.Mark{Number: 1, Gap: true, Heads: []dag.Address{last}}})
		time.Sleep(3 * limit.Stall)
		slow.SetStreamHandler(protocol.RIBLTID, serve)
		n.await("its commands", limit.Stall+retryLimit, func() bool { return victim.has(last) })
		if err := victim.drops()[slow.id]; err != nil {
			n.Errorf("it was dropped: %v", err)
		}
	})
}

func TestARosterThatIsSlowToComeIsNoOffence(t *testing.T) {
	for _, failure := range []error{protocol.ErrStalled, context.DeadlineExceeded} {
		simulate(t, lan, func(n *testNet) {
			arrives := time.Now().Add(time.Minute)
			author := n.peer()
			victim := n.peer(func(c *Config, o *crdtstore.Options) {
				o.MayWrite = func(dag.PeerKey) bool { return time.Now().After(arrives) }
				c.SyncRoster = func(context.Context, peer.ID) error { return failure }
			})
			author.write(1)
			n.connect(author, victim)
			n.converge(time.Minute+2*retryLimit, author, victim)
			if err := errors.Join(victim.drops()[author.id], author.drops()[victim.id]); err != nil {
				n.Errorf("after %v, there was a drop: %v", failure, err)
			}
		})
	}
}

func TestOffersThinOutWhileALinkHasAQueue(t *testing.T) {
	b := newRig(t)
	l := b.neighbour("a")
	b.received(l, &protocol.Push{Wants: []protocol.Want{{Kind: protocol.WantNone, Replica: b.head.Replica}}})
	const ticks, far = 40, 600 * time.Millisecond
	for _, c := range []struct {
		rtt         time.Duration
		least, most int
	}{{far, ticks, ticks}, {far + 3*time.Second, 4, 7}, {far, ticks, ticks}} {
		b.beatFor(l, limit.Stall, limit.Heartbeat, c.rtt)
		frames := 0
		for range ticks {
			put(b.store, "key", 1)
			b.pass(tickTime)
			frames += len(b.sent(l).Offers)
		}
		if frames < c.least || frames > c.most {
			t.Errorf("round trips of %v: %d offers in %d ticks, want %d to %d", c.rtt, frames, ticks, c.least, c.most)
		}
	}
}

func TestAStrandedReaderIsReportedAndLeftInPeace(t *testing.T) {
	inEachMode(t, lan, func(n *testNet, mode option) {
		lost, reader, writer := n.peer(mode), n.peer(mode, shortHistory), n.peer(mode)
		reader.reader.Store(true)
		lost.write(100)
		n.connect(lost, reader)
		n.settle(lost, reader)
		n.disconnect(lost, reader)
		n.check(reader.store.Prune(n.Context()))

		n.connect(reader, writer)
		stranded := func() bool {
			return slices.ContainsFunc(writer.Status().Neighbours, func(nb Neighbour) bool { return nb.Stranded })
		}
		n.await("a report", 2*retryLimit, stranded)
		last := writer.write(1)
		n.await("a new write at the reader", time.Second, func() bool { return reader.has(last) })
		time.Sleep(2 * retryLimit)
		before := total(reader, writer)
		time.Sleep(10 * time.Minute)
		if after := total(reader, writer); after.Syncs != before.Syncs || after.Repairs > 0 || !stranded() {
			n.Errorf("from %+v to %+v; reported: %t", before, after, stranded())
		}

		n.connect(lost, writer)
		n.settle(lost, reader, writer)
		n.await("an end to the report", 2*retryLimit, func() bool { return !stranded() })
	})
}

func TestAStarvedPeerDoesNotFetchOneBacklogFromEveryone(t *testing.T) {
	const queue = 6 * time.Second
	for name, c := range map[string]struct {
		others time.Duration // The round trip to the neighbours that wait.
		waits  bool
	}{"every link is slow": {queue, true}, "only one is": {time.Millisecond, false}} {
		t.Run(name, func(t *testing.T) {
			b := newRig(t)
			first, second, third := b.neighbour("a"), b.neighbour("b"), b.neighbour("c")
			b.pass(queue)
			b.beatFor(first, tickTime, tickTime, queue)
			b.beatFor(second, tickTime, tickTime, c.others)
			b.beatFor(third, tickTime, tickTime, c.others)
			b.pullFrom(first)
			b.pullFrom(second)
			if b.pass(queue); (second.pulls.job == nil) != c.waits {
				t.Errorf("after one round trip, the second neighbour waits: %t", !c.waits)
			}
			if b.pass(turnPatience + queue); second.pulls.job == nil {
				t.Error("a neighbour that sends nothing keeps its turn")
			}
		})
	}
}

func TestASyncKeepsItsTurnWhileThisPeerIsSlowToCommitIt(t *testing.T) {
	b := newRig(t)
	first, second := b.neighbour("a"), b.neighbour("b")
	b.reading(b.pullFrom(first), limit.BatchBytes)
	b.pullFrom(second)
	if b.beatFor(first, turnLimit/2, limit.Heartbeat, time.Millisecond); second.pulls.job != nil {
		t.Fatal("the same backlog is being fetched twice")
	}
	if b.pass(lateTime); second.pulls.job == nil {
		t.Error("a neighbour that has gone silent keeps its turn")
	}
}
