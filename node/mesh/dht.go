package mesh

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	dht "github.com/libp2p/go-libp2p-kad-dht"
	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/plaitdb/plait/protocol"
)

// The DHT answers one question, for members only: where is this member?
const (
	dhtProtocol protocol.ID = "/plait/kad/1.0.0"

	// Each peer that a lookup asks costs a handshake, and a store is far smaller
	// than the networks that the defaults are for.
	dhtBucketSize  = 8
	dhtConcurrency = 2

	maxLookups    = 4
	lookupTime    = 10 * time.Second
	slowestLookup = time.Minute
	surveyEvery   = time.Second
)

var errNotDialled = errors.New("not a member, or known to be down")

func (m *Mesh) newDHT() (*dht.IpfsDHT, error) {
	return dht.New(dhtHost{m.host, m},
		dht.ProtocolPrefix("/plait"),
		dht.Mode(dht.ModeServer),
		dht.DisableValues(),
		dht.DisableProviders(),
		// Links and lookups fill the table, and an idle store should stay idle.
		dht.DisableAutoRefresh(),
		dht.BucketSize(dhtBucketSize),
		dht.Concurrency(dhtConcurrency),
		dht.RoutingTableFilter(func(_ any, id peer.ID) bool { return m.isMember(id) }),
		dht.QueryFilter(func(_ any, info peer.AddrInfo) bool { return m.isMember(info.ID) }),
	)
}

// startLookup asks the DHT for c. What it learns arrives through Hear.
func (m *Mesh) startLookup(c *contact, now time.Time) {
	if len(m.links) == 0 || m.lookups >= maxLookups {
		return
	}
	c.lookup.start(now, slowestLookup)
	m.query(func(ctx context.Context) {
		_, _ = m.dht.FindPeer(ctx, c.Peer)
		m.mu.Lock()
		defer m.mu.Unlock()
		c.lookup.running = false
	})
}

// introduce meets the members whom others will ask for this peer's addresses.
func (m *Mesh) introduce() {
	if !m.known && !m.rings.small && len(m.links) > 0 {
		m.known = true
		m.query(func(ctx context.Context) { _, _ = m.dht.GetClosestPeers(ctx, string(m.self)) })
	}
}

// survey asks one neighbour about one member that has no address yet. It costs
// no connection, and in time lets any two members find each other with all the
// rest gone.
func (m *Mesh) survey(now time.Time) {
	if m.rings.small || len(m.links) == 0 || now.Sub(m.surveyed) < surveyEvery {
		return
	}
	m.surveyed = now
	var about *contact
	for _, id := range m.rings.after[0] {
		if c := m.contact(id); len(c.Told)+len(c.Heard) == 0 && (about == nil || c.surveyed.Before(about.surveyed)) {
			about = c
		}
	}
	if about == nil || now.Sub(about.surveyed) < slowestLookup/2 {
		return
	}
	about.surveyed = now
	linked := m.linked()
	m.spawn(func() {
		ctx, cancel := m.within(m.ctx, lookupTime)
		defer cancel()
		ask, err := pb.NewProtocolMessenger(m.dht.MessageSender())
		if err != nil {
			return
		}
		answers, _ := ask.GetClosestPeers(ctx, linked[rand.IntN(len(linked))], about.Peer)
		for _, info := range answers {
			m.hearOfMember(info.ID, info.Addrs)
		}
	})
}

func (m *Mesh) hearOfMember(id peer.ID, addrs []ma.Multiaddr) {
	if m.isMember(id) {
		m.Hear(id, addrs)
	}
}

func (m *Mesh) linked() (ids []peer.ID) {
	for _, l := range m.links {
		ids = append(ids, l.contact.Peer)
	}
	return ids
}

func (m *Mesh) query(ask func(context.Context)) {
	linked := m.linked()
	m.lookups++
	m.spawn(func() {
		// The table drops a peer at its first failure, and turned away those that
		// connected before they were members.
		for _, id := range linked {
			_, _ = m.dht.RoutingTable().TryAddPeer(id, true, true)
		}
		ctx, cancel := m.within(m.ctx, lookupTime)
		defer cancel()
		ask(ctx)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.lookups--
		poke(m.wake)
	})
}

// dhtHost keeps the DHT among members, and to the addresses in the mesh's book.
type dhtHost struct {
	host.Host
	m *Mesh
}

func (m *Mesh) mayAsk(id peer.ID) bool { return m.isMember(id) && !m.isBanned(id) }

func (h dhtHost) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	h.Host.SetStreamHandler(id, func(s network.Stream) {
		if h.m.mayAsk(s.Conn().RemotePeer()) {
			handle(memberStream{s, h.m})
		} else {
			_ = s.ResetWithError(network.StreamGated)
		}
	})
}

// memberStream stops answering once its peer has lost access, whoever's
// connection it is on.
type memberStream struct {
	network.Stream
	m *Mesh
}

func (s memberStream) Write(p []byte) (int, error) {
	if !s.m.isMember(s.Conn().RemotePeer()) {
		return 0, network.ErrReset
	}
	return s.Stream.Write(p)
}

func (h dhtHost) NewStream(ctx context.Context, id peer.ID, ids ...protocol.ID) (network.Stream, error) {
	if !h.m.mayAsk(id) {
		return nil, errNotDialled
	}
	return h.Host.NewStream(network.WithNoDial(ctx, "Connect dials"), id, ids...)
}

// Connect leaves a member that is down to the mesh's own dials.
func (h dhtHost) Connect(ctx context.Context, info peer.AddrInfo) error {
	if !h.m.mayAsk(info.ID) {
		return errNotDialled
	}
	h.m.mu.Lock()
	c := h.m.contact(info.ID)
	down := c.problem != nil && time.Since(c.dial.began) < slowRedial
	h.m.mu.Unlock()
	if down {
		return errNotDialled
	}
	_, err := h.m.dial(ctx, c)
	if err != nil && ctx.Err() == nil {
		h.m.mu.Lock()
		defer h.m.mu.Unlock()
		if len(c.links) == 0 && !c.dial.running {
			c.problem, c.dial.began = explain(c.Peer, c.addrs(), err), time.Now()
		}
	}
	return err
}

// ConnManager keeps the DHT from protecting connections on a shared host.
func (h dhtHost) ConnManager() connmgr.ConnManager { return connmgr.NullConnMgr{} }

func (h dhtHost) Peerstore() peerstore.Peerstore { return dhtPeerstore{h.Host.Peerstore(), h.m} }

type dhtPeerstore struct {
	peerstore.Peerstore
	m *Mesh
}

func (p dhtPeerstore) AddAddrs(id peer.ID, addrs []ma.Multiaddr, _ time.Duration) {
	p.m.hearOfMember(id, addrs)
}

func (p dhtPeerstore) Addrs(id peer.ID) []ma.Multiaddr {
	p.m.mu.Lock()
	defer p.m.mu.Unlock()
	if c := p.m.contacts[id]; c != nil && p.m.isMember(id) {
		return c.shared()
	}
	return nil
}

func (p dhtPeerstore) PeerInfo(id peer.ID) peer.AddrInfo {
	return peer.AddrInfo{ID: id, Addrs: p.Addrs(id)}
}
