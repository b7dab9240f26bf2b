package mesh

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

// probeTime is how long a neighbour has to show that it is alive, when another
// run of the same identity says hello.
const probeTime = 2 * time.Second

// link is a connection to one run of a member. Both end together, so the two
// sides never disagree for long about whether they are linked.
type link struct {
	name    peer.ID // The member's ID, or an alias if another copy has that.
	contact *contact
	conn    network.Conn
	replica dag.Replica
	ours    bool // This peer said hello, so it may also say goodbye.

	ctx  context.Context
	stop context.CancelFunc
	news chan struct{} // The roster has grown.

	// Guarded by Mesh.mu.
	sent     int // How many of the roster's records the other side has been offered.
	copies   int // How many copies of this peer the other side has met.
	neededAt time.Time
}

// attach makes conn a link, and returns how many copies of the member are linked.
func (m *Mesh) attach(conn network.Conn, theirs protocol.Hello, ours bool) (int, *protocol.Refusal) {
	id, replica := conn.RemotePeer(), dag.Replica(theirs.Replica)
	m.probeOtherRuns(id, replica)

	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.contact(id)
	if refusal := m.whyNot(c, ours); refusal != "" {
		return 0, &protocol.Refusal{Code: protocol.CodeBusy, Message: refusal}
	}
	for _, old := range slices.Clone(c.links) {
		if old.conn == conn {
			return len(c.links), nil
		} else if old.replica == replica {
			// It says hello only when it has no link, so it has given up the old one.
			m.endLink(old, network.ConnSupplanted)
		}
	}
	l := &link{
		name: id, contact: c, conn: conn, replica: replica, ours: ours,
		news: make(chan struct{}, 1), sent: m.roster.Len(), neededAt: time.Now(),
	}
	if m.links[id] != nil {
		l.name += peer.ID(replica[:])
	}
	l.ctx, l.stop = context.WithCancel(m.ctx)
	m.links[l.name], c.links = l, append(c.links, l)
	delete(m.loose, conn)
	m.met(c, conn, theirs)
	m.host.ConnManager().Protect(id, "plait")
	m.neighbours.Add(l.name)
	m.cfg.Logger.Debug("linked", "peer", id, "addr", conn.RemoteMultiaddr())

	hash := m.roster.Hash()
	m.spawn(func() { m.spreadRoster(l, string(hash[:]) != string(theirs.Roster)) })
	if conn.IsClosed() {
		m.endLink(l, network.ConnNoError)
	}
	poke(m.wake)
	return len(c.links), nil
}

func (m *Mesh) whyNot(c *contact, ours bool) string {
	switch {
	case !m.started.Load():
		return "it is shutting down"
	case !m.isMember(c.Peer) || c.banned():
		return "access ended during the hello"
	case !ours && c.greeting != nil && m.self < c.Peer:
		// Of two hellos that cross, the one from the lower ID makes the link.
		return "it is saying hello itself"
	case len(m.links) >= limit.Links || len(c.links) >= limit.Copies:
		return "it has as many links as it can keep"
	}
	return ""
}

func (m *Mesh) met(c *contact, conn network.Conn, theirs protocol.Hello) {
	m.told(conn, decodeAddrs(theirs.Addrs))
	m.unsaved = m.unsaved || c.LastSeen.IsZero()
	c.LastSeen, c.problem = m.cfg.Now(), nil
	c.dial.tries, c.lookup.tries, c.lookup.next = 0, 0, time.Time{}
	c.crowd, c.crowdedAt = nil, time.Now()
	for _, id := range theirs.Crowd {
		c.crowd = append(c.crowd, PeerID(KeyOf(peer.ID(id))))
	}
}

// probeOtherRuns tells a restart from a copied directory: after a restart, the
// run that this peer was linked to no longer answers.
func (m *Mesh) probeOtherRuns(id peer.ID, replica dag.Replica) {
	m.mu.Lock()
	others := slices.DeleteFunc(slices.Clone(m.contact(id).links), func(l *link) bool { return l.replica == replica })
	m.mu.Unlock()
	for _, l := range others {
		if m.tellCopies(l, len(others)+1) != nil {
			m.mu.Lock()
			m.endLink(l, network.ConnSupplanted)
			m.mu.Unlock()
		}
	}
}

func (m *Mesh) tellCopies(l *link, copies int) error {
	ctx, cancel := m.within(l.ctx, probeTime)
	defer cancel()
	return m.converse(ctx, l.conn, protocol.HelloID, func(c *protocol.Conn) error { return protocol.TellCopies(c, copies) })
}

func (m *Mesh) noteCopies(conn network.Conn, copies int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.linkOn(conn); l != nil {
		l.copies = copies
	}
}

func (m *Mesh) linkOn(conn network.Conn) *link {
	if c := m.contacts[conn.RemotePeer()]; c != nil {
		for _, l := range c.links {
			if l.conn == conn {
				return l
			}
		}
	}
	return nil
}

// endLink does nothing to a link that has ended.
func (m *Mesh) endLink(l *link, code network.ConnErrorCode) {
	if m.links[l.name] != l {
		return
	}
	c := l.contact
	delete(m.links, l.name)
	c.links = slices.DeleteFunc(c.links, func(other *link) bool { return other == l })
	c.LastSeen = m.cfg.Now()
	l.stop()
	m.neighbours.Remove(l.name)
	m.hangUp(l.conn, code)
	m.cfg.Logger.Debug("unlinked", "peer", c.Peer)

	if len(c.links) == 0 {
		m.host.ConnManager().Unprotect(c.Peer, "plait")
	}
	copies := len(c.links)
	for _, twin := range c.links {
		m.spawn(func() { _ = m.tellCopies(twin, copies) }) // Only its status depends on this.
	}
	m.known = m.known && len(m.links) > 0
	// No poke: a dial before the connection has closed would be handed it again.
}

// hangUp does not wait, because closing may write to a link that is dead.
func (m *Mesh) hangUp(conn network.Conn, code network.ConnErrorCode) {
	delete(m.loose, conn)
	m.spawn(func() { _ = conn.CloseWithError(code) })
}

// cutOff closes every connection to c.
func (m *Mesh) cutOff(c *contact, code network.ConnErrorCode) {
	for _, l := range slices.Clone(c.links) {
		m.endLink(l, code)
	}
	for conn := range m.loose {
		if conn.RemotePeer() == c.Peer {
			m.hangUp(conn, code)
		}
	}
}

// Drop ends the link to a neighbour, and dials again. If err is a
// protocol.ErrMisbehaved, it first keeps that member out for a while.
func (m *Mesh) Drop(name peer.ID, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cfg.Logger.Debug("dropping a neighbour", "peer", PeerID(KeyOf(name)), "err", err)
	if errors.Is(err, protocol.ErrMisbehaved) {
		m.punish(m.contact(PeerID(KeyOf(name))), err)
	} else if l := m.links[name]; l != nil {
		m.endLink(l, network.ConnNoError)
	}
}

func (m *Mesh) punish(c *contact, err error) {
	if c.banned() {
		return
	}
	if time.Since(c.bannedUntil) > 4*limit.LongestBan {
		c.offences = 0
	}
	ban := min(limit.FirstBan<<min(c.offences, 10), limit.LongestBan)
	c.offences++
	c.bannedUntil, c.problem = time.Now().Add(ban), misbehaving(c.Peer, ban, err)
	m.cutOff(c, network.ConnProtocolViolation)
}

func (m *Mesh) connected(_ network.Network, conn network.Conn) {
	if !m.cfg.SharedHost {
		m.adopt(conn)
	}
}

// adopt makes it the mesh's job to close conn unless it becomes a link.
func (m *Mesh) adopt(conn network.Conn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.linkOn(conn) == nil && !conn.IsClosed() {
		m.loose[conn] = time.Now()
	}
}

func (m *Mesh) disconnected(_ network.Network, conn network.Conn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.loose, conn)
	if l := m.linkOn(conn); l != nil {
		m.endLink(l, network.ConnNoError)
	}
}
