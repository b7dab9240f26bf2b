package replicate

import (
	"context"
	"crypto/ed25519"
	"errors"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

// rogue is a member that serves syncs from an empty store, and whose push
// stream says whatever a test likes.
type rogue struct {
	*testPeer
	raw  *protocol.Conn
	push *protocol.PushConn
}

// rogue connects a new rogue to victim.
func (n *testNet) rogue(victim *testPeer) *rogue { return n.rogueEvery(victim, limit.Heartbeat) }

// rogueEvery is rogue, with the given time between heartbeats.
func (n *testNet) rogueEvery(victim *testPeer, heartbeat time.Duration) *rogue {
	r := &rogue{testPeer: n.peer()}
	streams := make(chan network.Stream, 1)
	r.SetStreamHandler(protocol.PushID, func(s network.Stream) { streams <- s })
	remote := protocol.Remote{ID: string(victim.id)}
	r.SetStreamHandler(protocol.SampleID, func(s network.Stream) {
		_, _ = r.syncer.ServeSample(n.Context(), protocol.NewConn(s, nil), remote)
	})
	r.SetStreamHandler(protocol.RIBLTID, func(s network.Stream) {
		_, _ = r.syncer.ServeRIBLT(n.Context(), protocol.NewConn(s, nil), remote, false)
	})
	n.plug(r.testPeer, victim, lan)
	victim.Add(r.id)
	r.raw = protocol.NewConn(<-streams, nil)
	r.push = protocol.NewPushConn(r.raw)
	r.say(protocol.Push{State: new(protocol.State)})

	ctx, cancel := context.WithCancel(n.Context())
	n.Cleanup(cancel)
	go func() {
		for r.raw.Send(struct{}{}) == nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(heartbeat):
			}
		}
	}()
	return r
}

func (r *rogue) say(p protocol.Push) { _ = r.push.Send(&p) }

func (r *rogue) awaitBlame(victim *testPeer, within time.Duration) {
	r.net.Helper()
	r.net.await("a drop", within, func() bool { return victim.drops()[r.id] != nil })
	if err := victim.drops()[r.id]; !errors.Is(err, protocol.ErrMisbehaved) {
		r.net.Errorf("dropped for %v", err)
	}
}

// newest returns the command that p committed last.
func (p *testPeer) newest() *dag.Command {
	snapshot := must(p.store.Snapshot())
	defer snapshot.Close()
	return must(snapshot.Graph.Entry(snapshot.Frontier.LastSeq())).Command
}

func forge(cmd *dag.Command) *dag.Command { return must(dag.Assemble(*cmd, dag.Signature{1})) }

func parentless(payloadBytes int, parent dag.Address) *dag.Command {
	_, key, _ := ed25519.GenerateKey(nil)
	return must(dag.NewSigner(dag.StoreID{}, key).Sign([]dag.Address{parent}, dag.Address{}, 1, make([]byte, payloadBytes)))
}

func TestMisbehaviourEndsInADrop(t *testing.T) {
	nowhere := dag.Address{MaxCut: 5, Replica: dag.Replica{9}, ID: dag.ID{9}}
	for name, misbehave := range map[string]func(r *rogue, victim *testPeer){
		"a frame of the wrong shape": func(r *rogue, _ *testPeer) { _ = r.raw.Send("hello") },
		"a bad signature": func(r *rogue, victim *testPeer) {
			r.say(protocol.Push{Commands: []*dag.Command{forge(victim.newest())}})
		},
		"a parentless command": func(r *rogue, _ *testPeer) {
			r.say(protocol.Push{Commands: []*dag.Command{parentless(0, nowhere)}})
		},
		"a false max cut": func(r *rogue, victim *testPeer) {
			parent := victim.newest().Address()
			parent.MaxCut--
			r.say(protocol.Push{Commands: []*dag.Command{parentless(0, parent)}})
		},
		"more orphans than there is room for": func(r *rogue, _ *testPeer) {
			for range 8 {
				r.say(protocol.Push{Commands: []*dag.Command{parentless(limit.InboxBytes/4, nowhere)}})
			}
		},
		"a verdict on a mark not sent": func(r *rogue, _ *testPeer) {
			r.say(protocol.Push{Verdict: &protocol.Verdict{Seen: 99}})
		},
		"a sync that stalls": func(r *rogue, _ *testPeer) {
			r.SetStreamHandler(protocol.RIBLTID, func(network.Stream) {})
			r.say(protocol.Push{Mark: &protocol.Mark{Number: 1, Gap: true, Heads: []dag.Address{nowhere}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, lan, func(n *testNet) {
				victim, honest := n.peer(), n.peer()
				victim.write(2)
				r := n.rogue(victim)
				misbehave(r, victim)

				honest.write(100)
				n.connect(victim, honest)
				n.converge(turnPatience+time.Second, victim, honest)
				r.awaitBlame(victim, limit.Stall+5*time.Second)
				if err := victim.drops()[honest.id]; err != nil {
					n.Errorf("the honest peer was dropped: %v", err)
				}
			})
		})
	}
}

func TestAForgedCopyDoesNotBlockTheRealCommand(t *testing.T) {
	simulate(t, wan, func(n *testNet) {
		author, relay, victim := n.peer(), n.peer(), n.peer()
		n.line(author, relay, victim)
		n.settle(author, relay, victim)
		r := n.rogue(victim)
		// The forgery arrives first, and waits for its parent.
		author.write(2)
		r.say(protocol.Push{Commands: []*dag.Command{forge(author.newest())}})
		n.converge(time.Second, author, victim)
		r.awaitBlame(victim, time.Second)
	})
}

func TestANeighbourThatSpreadsAReadersWritesIsDropped(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		reader := n.peer()
		victim := n.peer(func(_ *Config, o *crdtstore.Options) {
			o.MayWrite = func(key dag.PeerKey) bool { return key != reader.key }
		})
		n.connect(reader, victim)
		n.settle(reader, victim)
		command := reader.write(1)
		n.await("a drop", 10*time.Second, func() bool { return errors.Is(victim.drops()[reader.id], protocol.ErrMisbehaved) })
		if victim.has(command) {
			n.Error("the write was taken")
		}
	})
}

func TestFalseOffersOnlyDelay(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		author, relay, victim := n.peer(), n.peer(), n.peer()
		n.line(author, relay, victim)
		n.settle(author, relay, victim)
		r := n.rogue(victim)
		r.say(protocol.Push{Offers: []protocol.Offer{{Replica: author.store.Head().Replica, MaxCut: 1 << 30}}})
		time.Sleep(10 * time.Millisecond)
		author.write(1)
		n.converge(time.Second, author, victim)
		r.awaitBlame(victim, offerPatience+time.Second)
	})
}
