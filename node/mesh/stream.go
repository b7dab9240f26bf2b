package mesh

import (
	"context"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multistream"

	"github.com/plaitdb/plait/protocol"
)

// Streams is the part of a libp2p host that deals in streams, confined to links:
// its handlers never see a stranger, and its peer IDs are the names of links.
type Streams struct{ m *Mesh }

// Streams returns the way to talk to neighbours.
func (m *Mesh) Streams() Streams { return Streams{m} }

// ID returns this peer's ID.
func (h Streams) ID() peer.ID { return h.m.self }

// NewStream never dials, and speaks the first of the protocols.
func (h Streams) NewStream(ctx context.Context, name peer.ID, ids ...protocol.ID) (network.Stream, error) {
	l := h.m.link(name)
	if l == nil {
		return nil, network.ErrNoConn
	}
	s, err := openStream(ctx, l.conn, ids[0])
	if err != nil {
		return nil, err
	}
	return l.named(s), nil
}

// SetStreamHandler serves a protocol to neighbours.
func (h Streams) SetStreamHandler(id protocol.ID, handle network.StreamHandler) {
	h.m.host.SetStreamHandler(id, func(s network.Stream) {
		if l := h.m.awaitLink(s.Conn()); l != nil {
			handle(l.named(s))
		} else {
			_ = s.ResetWithError(network.StreamGated)
		}
	})
}

// RemoveStreamHandler undoes SetStreamHandler.
func (h Streams) RemoveStreamHandler(id protocol.ID) { h.m.host.RemoveStreamHandler(id) }

func (m *Mesh) link(name peer.ID) *link {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.links[name]
}

// awaitLink allows for a stream that overtakes the last frame of a hello.
func (m *Mesh) awaitLink(conn network.Conn) *link {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.contacts[conn.RemotePeer()]; c != nil && c.greeting != nil && m.linkOn(conn) == nil {
		greeting := c.greeting
		m.mu.Unlock()
		<-greeting
		m.mu.Lock()
	}
	return m.linkOn(conn)
}

// named makes s report the link's name as its remote peer.
func (l *link) named(s network.Stream) network.Stream {
	if l.name == l.contact.Peer {
		return s
	}
	return aliasStream{s, aliasConn{l.conn, l.name}}
}

type aliasStream struct {
	network.Stream
	conn aliasConn
}

func (s aliasStream) Conn() network.Conn { return s.conn }

type aliasConn struct {
	network.Conn
	name peer.ID
}

func (c aliasConn) RemotePeer() peer.ID { return c.name }

// converse has one conversation on conn.
func (m *Mesh) converse(ctx context.Context, conn network.Conn, id protocol.ID, talk func(*protocol.Conn) error) error {
	s, err := openStream(ctx, conn, id)
	if err != nil {
		return err
	}
	c := protocol.NewConn(s, m.cfg.Meter)
	return c.Run(ctx, func() error { return talk(c) })
}

// openStream is the host's NewStream for one chosen connection. The host would
// pick any to that peer ID, which may lead to another copy or be dead.
func openStream(ctx context.Context, conn network.Conn, id protocol.ID) (network.Stream, error) {
	s, err := conn.NewStream(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.SetProtocol(id); err != nil {
		_ = s.Reset()
		return nil, err
	}
	return lazyStream{s, multistream.NewMSSelect(s, id)}, nil
}

// lazyStream names its protocol along with its first bytes, to save a round trip.
type lazyStream struct {
	network.Stream
	lazy multistream.LazyConn
}

func (s lazyStream) Read(p []byte) (int, error)  { return s.lazy.Read(p) }
func (s lazyStream) Write(p []byte) (int, error) { return s.lazy.Write(p) }

func (s lazyStream) CloseWrite() error {
	_ = s.lazy.Flush() // A broken stream fails the next call too.
	return s.Stream.CloseWrite()
}

func (s lazyStream) Close() error {
	// Closing waits for the other side to accept the protocol.
	_ = s.SetReadDeadline(time.Now().Add(probeTime))
	return s.lazy.Close()
}
