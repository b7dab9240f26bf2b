// Package mesh keeps a peer linked to a few other members of its store, so
// that together the links connect everyone who can be reached.
//
// A link is a connection on which both sides have proved membership. The mesh
// finds addresses, dials, redeems tickets and spreads membership records. What
// else is said on a link is up to the caller, who hears of links through
// Neighbours and talks on them through Streams.
package mesh

import (
	"context"
	"crypto/ed25519"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	dht "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
	"github.com/plaitdb/plait/reconcile/riblt"
)

// Membership is a peer's durable copy of the roster.
type Membership interface {
	// Roster is empty until the peer has joined.
	Roster() *member.Roster
	// Secret is nil until the peer has joined.
	Secret() []byte
	// Update saves what change returns, even with an error. Calls run one at a time.
	Update(change func(*member.Roster) (*member.Roster, error)) error
}

// Neighbours hears of links as they come and go. Its methods must not block or
// call the mesh. A second live copy of an identity is named by an alias: see KeyOf.
type Neighbours interface {
	Add(peer.ID)
	Remove(peer.ID)
}

// Config holds what a Mesh works with.
type Config struct {
	Host host.Host
	// SharedHost is set if other code uses Host, and may have connections of its own.
	SharedHost bool

	Key     ed25519.PrivateKey
	Members Membership
	Replica dag.Replica // The one at the start. It tells this run from others.

	Remembered []Entry
	Bootstrap  []peer.AddrInfo

	Meter  *protocol.Meter
	Now    func() time.Time // For what is recorded or shown. Waits use the real clock.
	Logger *slog.Logger
}

// Mesh is safe for concurrent use.
type Mesh struct {
	cfg      Config
	host     host.Host
	self     peer.ID
	notifiee network.Notifiee
	wake     chan struct{} // Something changed that the plan depends on.
	news     chan struct{} // An address was learnt, for Join.
	knocks   chan struct{} // A slot for each stream from a peer not known to be a member.

	ctx     context.Context
	cancel  context.CancelFunc
	life    sync.Mutex // Orders the start of work against Close.
	work    sync.WaitGroup
	started atomic.Bool

	// Set by Start.
	neighbours    Neighbours
	compatibility [32]byte
	dht           *dht.IpfsDHT

	mu       sync.Mutex
	contacts map[peer.ID]*contact
	links    map[peer.ID]*link          // By name.
	loose    map[network.Conn]time.Time // Connections that are not links, and since when.
	tended   chan struct{}              // Closed and replaced after each pass of tend.
	seeking  bool                       // That pass left a dial or a first lookup under way.
	roster   *member.Roster             // The last one acted on.
	rings    rings
	dials    int
	surveyed time.Time
	lookups  int
	known    bool // The DHT has been told where this peer is.
	unsaved  bool // Remembered would give other addresses than last time.
}

// New returns a mesh that can Join. It turns every other peer away until Start.
func New(cfg Config) *Mesh {
	m := &Mesh{
		cfg: cfg, host: cfg.Host, self: cfg.Host.ID(),
		wake: make(chan struct{}, 1), news: make(chan struct{}, 1), tended: make(chan struct{}),
		knocks:   make(chan struct{}, limit.Knocks),
		contacts: map[peer.ID]*contact{}, links: map[peer.ID]*link{}, loose: map[network.Conn]time.Time{},
	}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.remember(cfg.Remembered, cfg.Bootstrap)
	m.notifiee = &network.NotifyBundle{ConnectedF: m.connected, DisconnectedF: m.disconnected}
	m.host.Network().Notify(m.notifiee)
	m.host.SetStreamHandler(protocol.HelloID, m.tracked(m.answerHello))
	m.host.SetStreamHandler(protocol.JoinID, m.tracked(m.answerJoin))
	m.Streams().SetStreamHandler(protocol.RosterID, m.tracked(m.answerRoster))
	return m
}

// Start begins to make and take links. The peer must have the store's secret.
func (m *Mesh) Start(neighbours Neighbours) error {
	codec, err := riblt.NewArrayCodec[[dag.AddressSize]byte](m.cfg.Members.Secret())
	if err != nil {
		return err
	}
	m.neighbours, m.compatibility = neighbours, codec.CompatibilityID()
	if m.dht, err = m.newDHT(); err != nil {
		return err
	}
	if err := m.followAddresses(); err != nil {
		return err
	}
	m.rosterChanged(nil)
	m.started.Store(true)
	m.spawn(m.tend)
	return nil
}

// Close ends every link and waits for the mesh's work. It leaves the host open.
func (m *Mesh) Close() error {
	for _, id := range []protocol.ID{protocol.HelloID, protocol.JoinID, protocol.RosterID, dhtProtocol} {
		m.host.RemoveStreamHandler(id)
	}
	m.mu.Lock()
	m.started.Store(false)
	for _, l := range m.links {
		m.endLink(l, network.ConnShutdown)
	}
	for conn := range m.loose {
		m.hangUp(conn, network.ConnShutdown)
	}
	m.mu.Unlock()

	m.life.Lock()
	m.cancel()
	m.life.Unlock()
	m.work.Wait()
	m.host.Network().StopNotify(m.notifiee)
	if m.dht != nil {
		return m.dht.Close()
	}
	return nil
}

// begin counts work that Close must wait for, unless it is too late for that.
func (m *Mesh) begin() bool {
	m.life.Lock()
	defer m.life.Unlock()
	if m.ctx.Err() != nil {
		return false
	}
	m.work.Add(1)
	return true
}

func (m *Mesh) spawn(f func()) {
	if m.begin() {
		go func() {
			defer m.work.Done()
			f()
		}()
	}
}

// tracked makes Close wait for a handler, and bounds what strangers can have it hold.
func (m *Mesh) tracked(handle network.StreamHandler) network.StreamHandler {
	return func(s network.Stream) {
		if !m.isMember(s.Conn().RemotePeer()) {
			select {
			case m.knocks <- struct{}{}:
				defer func() { <-m.knocks }()
			default:
				_ = s.ResetWithError(network.StreamResourceLimitExceeded)
				return
			}
		}
		if !m.begin() {
			_ = s.Reset()
			return
		}
		defer m.work.Done()
		handle(s)
	}
}

// within returns a context that also ends at Close and after d.
func (m *Mesh) within(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, d)
	stop := context.AfterFunc(m.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

func poke(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
