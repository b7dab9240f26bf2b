package mesh

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

const (
	// DialTime bounds a dial. A longer one would sit out the growing pauses
	// between retransmissions after a link has come back.
	DialTime = 4 * time.Second

	helloTime = 8 * time.Second
)

// Connect links to the peer at the given addresses, and remembers them.
func (m *Mesh) Connect(ctx context.Context, info peer.AddrInfo) error {
	m.mu.Lock()
	c := m.contact(info.ID)
	before := c.Given
	c.give(info.Addrs)
	m.mu.Unlock()

	err := m.reach(ctx, c)
	if protocol.Refused(err, protocol.CodeBusy) && sleep(ctx, time.Second) {
		err = m.reach(ctx, c)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil && len(c.links) == 0 {
		c.Given = before
		return explain(info.ID, info.Addrs, err)
	}
	m.unsaved = true
	return nil
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// dial returns a connection to c, which may be one that was already open.
func (m *Mesh) dial(ctx context.Context, c *contact) (network.Conn, error) {
	m.mu.Lock()
	addrs := c.addrs()
	m.mu.Unlock()
	m.host.Peerstore().AddAddrs(c.Peer, addrs, peerstore.TempAddrTTL)

	ctx, cancel := m.within(ctx, DialTime)
	defer cancel()
	if !slices.ContainsFunc(addrs, isRelayed) {
		// Otherwise libp2p would not try a failed address again for minutes.
		ctx = network.WithForceDirectDial(ctx, "the mesh paces its own dials")
	}
	existing := m.host.Network().ConnsToPeer(c.Peer)
	conn, err := m.host.Network().DialPeer(ctx, c.Peer)
	if err == nil && m.cfg.SharedHost && !slices.Contains(existing, conn) {
		m.adopt(conn)
	}
	return conn, err
}

func isRelayed(a ma.Multiaddr) bool {
	_, err := a.ValueForProtocol(ma.P_CIRCUIT)
	return err == nil
}

// reach dials c and says hello, unless there is a link by then.
func (m *Mesh) reach(ctx context.Context, c *contact) error {
	conn, err := m.dial(ctx, c)
	if err != nil {
		return err
	}
	m.mu.Lock()
	for c.greeting != nil {
		other := c.greeting
		m.mu.Unlock()
		<-other
		m.mu.Lock()
	}
	if len(c.links) > 0 {
		m.mu.Unlock()
		return nil
	}
	c.greeting = make(chan struct{})
	m.mu.Unlock()

	err = m.greet(ctx, conn)

	m.mu.Lock()
	defer m.mu.Unlock()
	close(c.greeting)
	c.greeting = nil
	if errors.Is(err, protocol.ErrMisbehaved) {
		m.punish(c, err)
	}
	// The connection may be dead, and the next dial would be handed it again.
	if err != nil && m.linkOn(conn) == nil && !answered(err) {
		m.hangUp(conn, network.ConnNoError)
	}
	return err
}

func (m *Mesh) greet(ctx context.Context, conn network.Conn) error {
	ctx, cancel := m.within(ctx, helloTime)
	defer cancel()
	var theirs protocol.Hello
	var copies int
	err := m.converse(ctx, conn, protocol.HelloID, func(c *protocol.Conn) (err error) {
		theirs, copies, err = m.greeter(conn.RemotePeer()).Greet(c)
		return err
	})
	if d, ok := errors.AsType[*protocol.Dismissal](err); ok {
		m.acceptVerdict(d.Verdict)
	}
	if err != nil {
		return err
	}
	if _, refusal := m.attach(conn, theirs, true); refusal != nil {
		return errors.New(refusal.Message)
	}
	m.noteCopies(conn, copies)
	return nil
}

func (m *Mesh) answerHello(s network.Stream) {
	ctx, cancel := m.within(m.ctx, helloTime)
	defer cancel()
	conn, c := s.Conn(), protocol.NewConn(s, m.cfg.Meter)
	err := c.Run(ctx, func() error {
		if !m.started.Load() {
			return c.Refuse(protocol.CodeBusy, "it has not joined its store yet")
		}
		return m.greeter(conn.RemotePeer()).Answer(c,
			func(theirs protocol.Hello) (int, *protocol.Refusal) { return m.attach(conn, theirs, false) },
			func(copies int) { m.noteCopies(conn, copies) })
	})
	if errors.Is(err, protocol.ErrMisbehaved) && m.isMember(conn.RemotePeer()) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.punish(m.contact(conn.RemotePeer()), err)
	} else if err != nil {
		m.cfg.Logger.Debug("hello not answered", "peer", conn.RemotePeer(), "err", err)
	}
}

func (m *Mesh) greeter(other peer.ID) protocol.Greeter {
	roster := m.cfg.Members.Roster()
	hash := roster.Hash()
	g := protocol.Greeter{
		Store: roster.Store(),
		// A peer that has been put out says so, and is then let in only by one
		// that knows the revocation to have fallen.
		Proof: append(roster.Proof(KeyOf(m.self)), roster.Verdict(KeyOf(m.self))...),
		Hello: protocol.Hello{Compatibility: m.compatibility[:], Replica: m.cfg.Replica[:], Roster: hash[:], Addrs: encodeAddrs(m.Addrs())},
		Check: func(proof [][]byte) *protocol.Dismissal { return m.check(other, proof) },
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.links) >= limit.Crowd {
		for _, l := range m.links {
			g.Hello.Crowd = append(g.Hello.Crowd, []byte(l.contact.Peer))
		}
	}
	return g
}

// check takes records from a peer only if they leave it a member, and none from
// one that is known to be revoked.
func (m *Mesh) check(id peer.ID, proof [][]byte) *protocol.Dismissal {
	key := KeyOf(id)
	roster := m.cfg.Members.Roster()
	if !roster.Revoked(key) {
		roster, _ = roster.With(proof...)
	}
	dismiss := func(code, message string, verdict [][]byte) *protocol.Dismissal {
		return &protocol.Dismissal{Refusal: &protocol.Refusal{Code: code, Message: message}, Verdict: verdict}
	}
	switch {
	case roster.Revoked(key):
		return dismiss(protocol.CodeRevoked, "this peer has been revoked", roster.Verdict(key))
	case roster.Role(key) == member.None:
		return dismiss(protocol.CodeStranger, "this peer is not a member of the store", roster.Verdict(key))
	case m.isBanned(id):
		return dismiss(protocol.CodeBackedOff, "this peer broke the protocol", nil)
	}
	_ = m.merge(proof, nil) // If the peer is no member after this, attach says so.
	return nil
}

// acceptVerdict takes records from anyone, if they show that this peer is out.
func (m *Mesh) acceptVerdict(records [][]byte) {
	if next, err := m.cfg.Members.Roster().With(records...); err == nil && next.Role(KeyOf(m.self)) == member.None {
		_ = m.merge(records, nil) // If they are not saved, the next hello brings them again.
	}
}

func (m *Mesh) isBanned(id peer.ID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.contacts[id]
	return c != nil && c.banned()
}
