package node

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/sec"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/quic-go/quic-go"

	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node/mesh"
)

// ownHost is a libp2p host with TCP, QUIC and identify, and nothing else. It is
// put together by hand because libp2p.New links every transport there is.
type ownHost struct {
	host.Host
	swarm *swarm.Swarm
	parts []io.Closer // In the order made.
}

func (h *ownHost) Close() (err error) {
	for _, part := range slices.Backward(h.parts) {
		err = errors.Join(err, part.Close())
	}
	return err
}

// newHost returns a host that is not yet listening.
func newHost(key ed25519.PrivateKey, announce []ma.Multiaddr, lowMemory bool) (_ *ownHost, err error) {
	h, id, bus := new(ownHost), PeerID(member.KeyOf(key)), eventbus.NewBus()
	defer func() {
		if err != nil {
			err = errors.Join(err, h.Close())
		}
	}()
	private, err := crypto.UnmarshalEd25519PrivateKey(key)
	if err != nil {
		return nil, err
	}
	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return nil, err
	}
	h.parts = append(h.parts, peers)
	if err := errors.Join(peers.AddPrivKey(id, private), peers.AddPubKey(id, private.GetPublic())); err != nil {
		return nil, err
	}
	resources, err := newResourceManager()
	if err != nil {
		return nil, err
	}
	h.parts = append(h.parts, resources)
	quicConns, err := newQUICManager(key, resources)
	if err != nil {
		return nil, err
	}
	h.parts = append(h.parts, quicConns)

	h.swarm, err = swarm.NewSwarm(id, peers, bus,
		swarm.WithResourceManager(resources),
		swarm.WithDialRanker(tcpFirst),
		swarm.WithDialTimeout(mesh.DialTime),
		swarm.WithDialTimeoutLocal(mesh.DialTime),
		// Redialling members that are offline would look like a network that drops UDP or IPv6.
		swarm.WithUDPBlackHoleSuccessCounter(nil),
		swarm.WithIPv6BlackHoleSuccessCounter(nil),
	)
	if err != nil {
		return nil, err
	}
	h.parts = append(h.parts, h.swarm)
	if err := h.addTransports(private, resources, quicConns, lowMemory); err != nil {
		return nil, err
	}
	// With no manager of observed addresses, the host says only what this function does.
	basic, err := basichost.NewHost(h.swarm, &basichost.HostOpts{
		EventBus: bus, UserAgent: "plait", DisableSignedPeerRecord: true,
		AddrsFactory: func([]ma.Multiaddr) []ma.Multiaddr {
			if len(announce) > 0 {
				return slices.Clone(announce)
			}
			return interfaceAddrs(h.swarm.ListenAddresses())
		},
	})
	if err != nil {
		return nil, err
	}
	basic.Start()
	h.Host, h.parts = basic, append(h.parts, basic)
	return h, nil
}

func (h *ownHost) addTransports(key crypto.PrivKey, resources network.ResourceManager, quicConns *quicreuse.ConnManager, lowMemory bool) error {
	muxer := *yamux.DefaultTransport
	if lowMemory {
		muxer.MaxStreamWindowSize = 1 << 20
	}
	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: &muxer}}
	withTLS, err := libp2ptls.New(libp2ptls.ID, key, muxers)
	if err != nil {
		return err
	}
	withNoise, err := noise.New(noise.ID, key, muxers) // For a member that brings its own host.
	if err != nil {
		return err
	}
	up, err := upgrader.New([]sec.SecureTransport{withTLS, withNoise}, muxers, nil, resources, nil)
	if err != nil {
		return err
	}
	// With port reuse, two peers could listen on one port and neither would notice.
	overTCP, err := tcp.NewTCPTransport(up, resources, nil, tcp.DisableReuseport())
	if err != nil {
		return err
	}
	overQUIC, err := libp2pquic.NewTransport(key, quicConns, nil, nil, resources)
	if err != nil {
		return err
	}
	return errors.Join(h.swarm.AddTransport(overTCP), h.swarm.AddTransport(overQUIC))
}

// newResourceManager replaces libp2p's limits, which follow the machine's memory
// and allow 8 connections from one address: too few for an office behind a NAT.
func newResourceManager() (network.ResourceManager, error) {
	limits := rcmgr.PartialLimitConfig{
		System:      rcmgr.ResourceLimits{Conns: limit.PeerConnections, Memory: limit.StreamMemory},
		PeerDefault: rcmgr.ResourceLimits{Conns: 4 * limit.Copies, StreamsInbound: limit.Streams, Memory: limit.StreamMemory / 8},
	}.Build(rcmgr.InfiniteLimits)
	const perAddress = limit.PeerConnections / 2
	return rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits),
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: perAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 56, ConnCount: perAddress}}),
		rcmgr.WithConnRateLimiters(&rate.Limiter{}),
	)
}

// newQUICManager derives its keys from the identity, so that after a restart
// the peer can tell others that their old connections are gone.
func newQUICManager(key ed25519.PrivateKey, resources network.ResourceManager) (*quicreuse.ConnManager, error) {
	keys, err := hkdf.Key(sha256.New, key.Seed(), nil, "plait quic", 64)
	if err != nil {
		return nil, err
	}
	return quicreuse.NewConnManager(quic.StatelessResetKey(keys[:32]), quic.TokenGeneratorKey(keys[32:]),
		quicreuse.VerifySourceAddress(func(a net.Addr) bool { return resources.VerifySourceAddress(a) }),
		// Count a connection from its first packet, not from the end of its handshake.
		quicreuse.ConnContext(func(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
			from, _ := quicreuse.ToQuicMultiaddr(client.RemoteAddr, quic.Version1)
			scope, err := resources.OpenConnection(network.DirInbound, false, from)
			if err != nil {
				return ctx, err
			}
			context.AfterFunc(ctx, scope.Done)
			return network.WithConnManagementScope(ctx, scope), nil
		}))
}

// tcpFirst staggers dials, and starts the next at once when one fails. TCP goes
// first because it costs less CPU for each byte, and shows a crash at once.
func tcpFirst(addrs []ma.Multiaddr) (order []network.AddrDelay) {
	var tcps, others time.Duration
	for _, a := range slices.SortedFunc(slices.Values(addrs), func(a, b ma.Multiaddr) int { return cmp.Compare(nearness(a), nearness(b)) }) {
		if mesh.IsTCP(a) {
			order, tcps = append(order, network.AddrDelay{Addr: a, Delay: tcps}), tcps+30*time.Millisecond
		} else {
			order, others = append(order, network.AddrDelay{Addr: a, Delay: 300*time.Millisecond + others}), others+30*time.Millisecond
		}
	}
	return order
}

func nearness(a ma.Multiaddr) int {
	if manet.IsIPLoopback(a) {
		return 0
	} else if manet.IsPrivateAddr(a) {
		return 1
	}
	return 2
}

// interfaceAddrs asks the system each time. libp2p's own answer is up to a
// minute old, which is too long to wait after a laptop changes network.
func interfaceAddrs(listen []ma.Multiaddr) (addrs []ma.Multiaddr) {
	var interfaces []ma.Multiaddr
	if slices.ContainsFunc(listen, manet.IsIPUnspecified) {
		interfaces, _ = manet.InterfaceMultiaddrs() // An error leaves those that are spelt out.
	}
	for _, a := range listen {
		resolved, _ := manet.ResolveUnspecifiedAddress(a, interfaces) // It fails if the family has no address.
		addrs = append(addrs, resolved...)
	}
	return slices.DeleteFunc(addrs, manet.IsIP6LinkLocal)
}
