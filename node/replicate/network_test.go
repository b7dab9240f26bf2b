package replicate

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/protocol"
	"github.com/plaitdb/plait/protocol/prototest"
)

// testNet is replicators on in-memory stores, joined by pipes, on a simulated clock.
type testNet struct {
	*testing.T
	link prototest.Link

	mu    sync.Mutex
	peers map[peer.ID]*testPeer
	wires map[[2]peer.ID]*wire
}

// wire is the connection between two peers.
type wire struct {
	link    prototest.Link
	streams []*prototest.Stream
	dead    atomic.Bool // It swallows whatever is written.
}

type testPeer struct {
	*Replicator
	net    *testNet
	id     peer.ID
	key    dag.PeerKey
	store  *crdtstore.Store
	reader atomic.Bool
	roster atomic.Int32

	// Guarded by net.mu.
	handlers map[protocol.ID]network.StreamHandler
	opened   map[protocol.ID]int
	dropped  map[peer.ID]error
}

var lan = prototest.Link{Delay: time.Millisecond}

func simulate(t *testing.T, link prototest.Link, story func(*testNet)) {
	synctest.Test(t, func(t *testing.T) {
		story(&testNet{T: t, link: link, peers: make(map[peer.ID]*testPeer), wires: make(map[[2]peer.ID]*wire)})
	})
}

func inEachMode(t *testing.T, link prototest.Link, story func(*testNet, option)) {
	for _, mode := range []Mode{Auto, Sample, RIBLT} {
		t.Run(mode.String(), func(t *testing.T) {
			simulate(t, link, func(n *testNet) { story(n, func(c *Config, _ *crdtstore.Options) { c.Mode = mode }) })
		})
	}
}

type option func(*Config, *crdtstore.Options)

func lowMemory(c *Config, _ *crdtstore.Options) { c.LowMemory = true }

func shortHistory(_ *Config, o *crdtstore.Options) { o.History = 2 << 10 }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (n *testNet) check(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n *testNet) peer(options ...option) *testPeer {
	public, private, _ := ed25519.GenerateKey(nil)
	p := &testPeer{
		net: n, key: dag.PeerKey(public),
		handlers: make(map[protocol.ID]network.StreamHandler), opened: make(map[protocol.ID]int), dropped: make(map[peer.ID]error),
	}
	n.mu.Lock()
	p.id = peer.ID(fmt.Sprintf("peer%03d", len(n.peers)))
	n.peers[p.id] = p
	n.mu.Unlock()
	cfg := Config{
		Host: p, Key: make([]byte, 32),
		MayWrite:   func(id peer.ID) bool { other := n.find(id); return other != nil && !other.reader.Load() },
		RosterHash: func() [32]byte { return [32]byte{byte(p.roster.Load())} },
		SyncRoster: func(_ context.Context, id peer.ID) error {
			other := n.find(id)
			newest := max(p.roster.Load(), other.roster.Load())
			p.roster.Store(newest)
			other.roster.Store(newest)
			return nil
		},
		Drop: func(id peer.ID, err error) {
			n.mu.Lock()
			defer n.mu.Unlock()
			p.dropped[id] = err
		},
	}
	opts := crdtstore.Options{InMemory: true, Key: private}
	for _, o := range options {
		o(&cfg, &opts)
	}
	p.store = must(crdtstore.Open("", opts))
	cfg.Store = p.store
	p.Replicator = must(New(cfg))
	n.Cleanup(func() {
		p.Close()
		n.check(p.store.Close())
	})
	return p
}

func (n *testNet) several(count int, options ...option) (peers []*testPeer) {
	for range count {
		peers = append(peers, n.peer(options...))
	}
	return peers
}

func (n *testNet) find(id peer.ID) *testPeer {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.peers[id]
}

func pair(a, b peer.ID) [2]peer.ID { return [2]peer.ID{min(a, b), max(a, b)} }

// plug lays a wire, but makes nobody a neighbour.
func (n *testNet) plug(a, b *testPeer, link prototest.Link) *wire {
	w := &wire{link: link}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.wires[pair(a.id, b.id)] = w
	return w
}

func (n *testNet) connectBy(a, b *testPeer, link prototest.Link) *wire {
	w := n.plug(a, b, link)
	a.Add(b.id)
	b.Add(a.id)
	return w
}

func (n *testNet) connect(a, b *testPeer) *wire { return n.connectBy(a, b, n.link) }

func (n *testNet) connected(a, b *testPeer) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.wires[pair(a.id, b.id)] != nil
}

func (n *testNet) disconnect(a, b *testPeer) {
	n.mu.Lock()
	w := n.wires[pair(a.id, b.id)]
	delete(n.wires, pair(a.id, b.id))
	n.mu.Unlock()
	a.Remove(b.id)
	b.Remove(a.id)
	for _, s := range w.streams {
		_ = s.Reset()
	}
	synctest.Wait()
}

func (n *testNet) line(peers ...*testPeer) {
	for i := 1; i < len(peers); i++ {
		n.connect(peers[i-1], peers[i])
	}
}

func (n *testNet) mesh(peers ...*testPeer) {
	for i, a := range peers {
		for _, b := range peers[:i] {
			n.connect(a, b)
		}
	}
}

// web makes a ring with random chords, of about the given degree, on links of uneven delay.
func (n *testNet) web(rng *rand.Rand, degree int, peers []*testPeer) {
	join := func(a, b *testPeer) {
		if a != b && !n.connected(a, b) {
			n.connectBy(a, b, prototest.Link{Delay: n.link.Delay/2 + time.Duration(rng.Int64N(int64(n.link.Delay)))})
		}
	}
	for i, p := range peers {
		join(p, peers[(i+1)%len(peers)])
	}
	for range degree/2 - 1 {
		for i, j := range rng.Perm(len(peers)) {
			join(peers[i], peers[j])
		}
	}
}

// await lets time pass until done, and returns how much did.
func (n *testNet) await(what string, most time.Duration, done func() bool) time.Duration {
	n.Helper()
	start := time.Now()
	for synctest.Wait(); !done(); synctest.Wait() {
		if time.Since(start) > most {
			for _, id := range slices.Sorted(maps.Keys(n.peers)) {
				n.Logf("%s: %+v, dropped %v", string(id), n.peers[id].Status(), n.peers[id].drops())
			}
			n.Fatalf("%s: not within %v", what, most)
		}
		time.Sleep(max(time.Millisecond, time.Since(start)/50))
	}
	return time.Since(start)
}

func agree(peers ...*testPeer) bool {
	first := peers[0].store.Head()
	return !slices.ContainsFunc(peers, func(p *testPeer) bool {
		head := p.store.Head()
		return head.Digest != first.Digest || head.Frontier.HeadsHash() != first.Frontier.HeadsHash()
	})
}

func (n *testNet) converge(most time.Duration, peers ...*testPeer) time.Duration {
	n.Helper()
	return n.await("agreement", most, func() bool { return agree(peers...) })
}

// settle waits for agreement, and for every neighbour to know of it.
func (n *testNet) settle(peers ...*testPeer) {
	n.Helper()
	n.converge(time.Minute, peers...)
	n.await("synced", 5*time.Second, func() bool {
		return !slices.ContainsFunc(peers, func(p *testPeer) bool {
			return slices.ContainsFunc(p.Status().Neighbours, func(nb Neighbour) bool { return !nb.Synced || nb.Activity != "" })
		})
	})
}

// total adds up the counts of peers.
func total(peers ...*testPeer) (sum Status) {
	for _, p := range peers {
		s := p.Status()
		sum.Syncs += s.Syncs
		sum.Repairs += s.Repairs
		sum.Traffic.BytesOut += s.Traffic.BytesOut
		sum.Traffic.CommandsReceived += s.Traffic.CommandsReceived
		sum.Traffic.CommandsDuplicate += s.Traffic.CommandsDuplicate
		sum.Traffic.StateTransfers += s.Traffic.StateTransfers
	}
	return sum
}

func put(store *crdtstore.Store, key string, valueBytes int) dag.Address {
	return must(store.Commit(context.Background(), crdtstore.WriteOptions{}, func(tx *crdtstore.Tx) error {
		return tx.Register(key).Set(make([]byte, valueBytes))
	})).Command
}

// write makes count commands, and returns the last.
func (p *testPeer) write(count int) (last dag.Address) {
	for i := range count {
		last = put(p.store, fmt.Sprintf("%s/%d", string(p.id), i%100), 100)
	}
	return last
}

// keepWriting writes at intervals until stop is called.
func (p *testPeer) keepWriting(every time.Duration) (stop func()) {
	var stopped atomic.Bool
	var writing sync.WaitGroup
	writing.Go(func() {
		for ; !stopped.Load(); time.Sleep(every) {
			p.write(1)
		}
	})
	stop = func() {
		stopped.Store(true)
		writing.Wait()
	}
	p.net.Cleanup(stop)
	return stop
}

func (p *testPeer) has(a dag.Address) bool { return p.holds(a) }

func (p *testPeer) drops() map[peer.ID]error {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	return maps.Clone(p.dropped)
}

func (p *testPeer) streams(id protocol.ID) int {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	return p.opened[id]
}

func (p *testPeer) ID() peer.ID { return p.id }

func (p *testPeer) SetStreamHandler(id protocol.ID, handler network.StreamHandler) {
	p.net.mu.Lock()
	defer p.net.mu.Unlock()
	p.handlers[id] = handler
}

func (p *testPeer) RemoveStreamHandler(id protocol.ID) { p.SetStreamHandler(id, nil) }

func (p *testPeer) NewStream(_ context.Context, to peer.ID, ids ...protocol.ID) (network.Stream, error) {
	n := p.net
	n.mu.Lock()
	defer n.mu.Unlock()
	w, handler := n.wires[pair(p.id, to)], n.peers[to].handlers[ids[0]]
	if w == nil || handler == nil {
		return nil, errors.New("not connected")
	}
	p.opened[ids[0]]++
	near, far := prototest.Pipe(w.link)
	w.streams = append(w.streams, near, far)
	if !w.dead.Load() {
		go handler(testStream{Stream: far, wire: w, remote: p.id})
	}
	return testStream{Stream: near, wire: w, remote: to}, nil
}

type testStream struct {
	*prototest.Stream
	unusedMethods
	wire   *wire
	remote peer.ID
}

type unusedMethods struct{ network.Stream }

func (s testStream) Write(p []byte) (int, error) {
	if s.wire.dead.Load() {
		return len(p), nil
	}
	return s.Stream.Write(p)
}

func (s testStream) Reset() error {
	if s.wire.dead.Load() {
		return s.SetReadDeadline(time.Now())
	}
	return s.Stream.Reset()
}

func (s testStream) Conn() network.Conn { return testConn{remote: s.remote} }

type testConn struct {
	network.Conn
	remote peer.ID
}

func (c testConn) RemotePeer() peer.ID { return c.remote }
