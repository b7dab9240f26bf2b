// Package nodetest provides a simulated network for tests of whole peers. Under
// testing/synctest, minutes on it pass in milliseconds.
package nodetest

import (
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/x/simlibp2p"
	"github.com/marcopolo/simnet"
)

// Lost is the delay of a packet that never arrives.
const Lost = 100_000 * time.Hour

// Route gives the delay of one packet between two numbered places.
type Route func(from, to int) time.Duration

// Network joins hosts at numbered places. It carries QUIC.
type Network struct {
	sim   simnet.Simnet
	route atomic.Pointer[Route]
}

// NewNetwork starts a network in which every packet takes the given time.
func NewNetwork(delay time.Duration) *Network {
	n := new(Network)
	n.SetRoute(func(int, int) time.Duration { return delay })
	n.sim.Logger = slog.New(slog.DiscardHandler)
	n.sim.LatencyFunc = func(p *simnet.Packet) time.Duration { return (*n.route.Load())(placeOf(p.From), placeOf(p.To)) }
	n.sim.Start()
	return n
}

// SetRoute decides the fate of packets from now on. Calls of route do not overlap.
func (n *Network) SetRoute(route Route) { n.route.Store(&route) }

// Close stops the network. Close its hosts first.
func (n *Network) Close() { n.sim.Close() }

// Addr returns the multiaddr of a place.
func Addr(place int) string {
	return fmt.Sprintf("/ip4/%s/udp/4100/quic-v1", netip.AddrFrom4([4]byte{10, 1, byte(place >> 8), byte(place)}))
}

func placeOf(a net.Addr) int {
	ip := a.(*net.UDPAddr).IP
	return int(ip[len(ip)-2])<<8 | int(ip[len(ip)-1])
}

// NewHost returns a host for node.Config.Host, which takes over its place. It
// must not be called from two goroutines at once.
func (n *Network) NewHost(key crypto.PrivKey, place int, more ...libp2p.Option) (host.Host, error) {
	link := simnet.LinkSettings{BitsPerSecond: 1000 * simlibp2p.OneMbps}
	return libp2p.New(append(more,
		libp2p.Identity(key),
		libp2p.Transport(libp2pquic.NewTransport),
		simlibp2p.QUICSimnet(&n.sim, simnet.NodeBiDiLinkSettings{Uplink: link, Downlink: link}),
		libp2p.ListenAddrStrings(Addr(place)),
		libp2p.ResourceManager(&network.NullResourceManager{}),
		libp2p.ConnectionManager(connmgr.NullConnMgr{}),
		libp2p.DisableIdentifyAddressDiscovery(),
		libp2p.DisableRelay(),
		libp2p.DisableMetrics(),
	)...)
}
