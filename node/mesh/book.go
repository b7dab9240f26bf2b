package mesh

import (
	"cmp"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/internal/limit"
)

// Entry is what a peer remembers of another across restarts.
//
// Invariant: Told and Heard hold only what the peer once said of itself, and
// only they are passed on. Where a connection came from is never kept, so a
// peer that announces a proxy's address is not dialled round the proxy.
type Entry struct {
	Peer     peer.ID        `json:"peer"`
	Given    []ma.Multiaddr `json:"given,omitempty"` // By this peer's operator.
	Told     []ma.Multiaddr `json:"told,omitempty"`  // By the peer, when last met.
	Heard    []ma.Multiaddr `json:"heard,omitempty"` // From a ticket, mDNS or the DHT since then, newest first.
	LastSeen time.Time      `json:"last_seen,omitzero"`
}

func (e *Entry) addrs() []ma.Multiaddr { return slices.Concat(e.Given, e.Told, e.Heard) }

func (e *Entry) give(addrs []ma.Multiaddr) {
	e.Given = usable(slices.Concat(addrs, e.Given[:min(len(e.Given), limit.PeerAddrs/2)]))
}

// shared returns the addresses to pass on. Loopback goes only if it is all there is.
func (e *Entry) shared() []ma.Multiaddr {
	addrs := e.Told
	if len(addrs) == 0 {
		addrs = e.Heard
	}
	if remote := WithoutLoopback(addrs); len(remote) > 0 {
		return remote
	}
	return slices.Clone(addrs)
}

// contact is all that the mesh knows of another peer. Mesh.mu guards it.
type contact struct {
	Entry
	links []*link // One for each live copy.

	dial     retry
	lookup   retry
	surveyed time.Time
	problem  *Problem      // Why the last dial failed. Nil once a link is made.
	greeting chan struct{} // Set while a hello of ours is under way, and closed after it.

	offences    int
	bannedUntil time.Time

	crowd     []peer.ID // Its neighbours, if it had too many at the last hello.
	crowdedAt time.Time
}

// retry paces something that is tried until it works.
type retry struct {
	running bool
	tries   int // Since the last success.
	began   time.Time
	next    time.Time
}

func (r *retry) due(now time.Time) bool { return !r.running && !now.Before(r.next) }

func (c *contact) banned() bool { return time.Now().Before(c.bannedUntil) }

func (m *Mesh) contact(id peer.ID) *contact {
	c := m.contacts[id]
	if c == nil {
		c = &contact{Peer: id}
		m.contacts[id] = c
	}
	return c
}

func (m *Mesh) isMember(id peer.ID) bool {
	return m.cfg.Members.Roster().Role(KeyOf(id)) != member.None
}

// isLead reports whether c may or may not be a member, for all this peer knows.
func (m *Mesh) isLead(c *contact) bool {
	_, admitted := m.cfg.Members.Roster().Member(KeyOf(c.Peer))
	return !admitted && len(c.Given) == 0
}

// worthKeeping includes the bootstrap peers of one that knows no members yet.
func (m *Mesh) worthKeeping(e Entry) bool {
	return m.isMember(e.Peer) || len(e.Given) > 0 && m.cfg.Members.Roster().Len() == 0
}

func (m *Mesh) remember(entries []Entry, bootstrap []peer.AddrInfo) {
	for _, e := range entries {
		if e.Peer != m.self && m.worthKeeping(e) {
			m.contact(e.Peer).Entry = Entry{e.Peer, usable(e.Given), usable(e.Told), usable(e.Heard), e.LastSeen}
		}
	}
	for _, info := range bootstrap {
		// One list may be given to every machine.
		if info.ID != m.self {
			m.contact(info.ID).Given, m.unsaved = info.Addrs, true
		}
	}
}

// Remembered returns what to keep for Config.Remembered.
func (m *Mesh) Remembered() (entries []Entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.contacts {
		if m.worthKeeping(c.Entry) {
			entries = append(entries, m.entry(c))
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Peer, b.Peer) })
	return entries
}

func (m *Mesh) entry(c *contact) Entry {
	e := c.Entry
	if len(c.links) > 0 {
		e.LastSeen = m.cfg.Now()
	}
	return e
}

// Learnt reports whether an address has changed since the last call.
func (m *Mesh) Learnt() (changed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	changed, m.unsaved = m.unsaved, false
	return changed
}

// Hear takes note of where a peer is said to be.
func (m *Mesh) Hear(id peer.ID, addrs []ma.Multiaddr) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if id == m.self || m.contacts[id] == nil && !m.isMember(id) && len(m.leads()) >= limit.Leads {
		return
	}
	c := m.contact(id)
	known := c.addrs()
	fresh := slices.DeleteFunc(usable(addrs), func(a ma.Multiaddr) bool { return slices.ContainsFunc(known, a.Equal) })
	if len(fresh) == 0 || len(c.links) > 0 {
		return
	}
	c.Heard = append(fresh, c.Heard...)
	c.Heard = c.Heard[:min(len(c.Heard), limit.PeerAddrs)]
	c.dial.next, m.unsaved = time.Time{}, true
	poke(m.wake)
	poke(m.news)
}

func (m *Mesh) leads() (leads []*contact) {
	for _, c := range m.contacts {
		if m.isLead(c) {
			leads = append(leads, c)
		}
	}
	return leads
}

// told records what a member has said of itself on conn.
func (m *Mesh) told(conn network.Conn, addrs []ma.Multiaddr) {
	if !manet.IsIPLoopback(conn.RemoteMultiaddr()) {
		addrs = WithoutLoopback(addrs)
	}
	c := m.contact(conn.RemotePeer())
	if addrs = usable(addrs); c.Heard != nil || !slices.EqualFunc(addrs, c.Told, ma.Multiaddr.Equal) {
		c.Told, c.Heard, m.unsaved = addrs, nil, true
	}
}

// followAddresses learns of moves from libp2p's identify protocol, which runs
// on every connection and again when a peer's addresses change.
func (m *Mesh) followAddresses() error {
	sub, err := m.host.EventBus().Subscribe(
		[]any{new(event.EvtPeerIdentificationCompleted), new(event.EvtLocalAddressesUpdated)}, eventbus.BufSize(64))
	if err != nil {
		return err
	}
	m.spawn(func() {
		defer func() { _ = sub.Close() }()
		for {
			select {
			case <-m.ctx.Done():
				return
			case e := <-sub.Out():
				m.mu.Lock()
				if met, ok := e.(event.EvtPeerIdentificationCompleted); !ok {
					m.known = false
				} else if m.isMember(met.Peer) {
					m.told(met.Conn, met.ListenAddrs)
				}
				m.mu.Unlock()
			}
		}
	})
	return nil
}
