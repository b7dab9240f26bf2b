// Package proxy carries the traffic between peers on loopback, so that links
// can be cut and slowed without root.
//
// Each peer listens on a hidden port and announces a front port, which belongs
// to the proxy. Nobody learns a hidden port, so nobody can go round. A peer has
// one front for all comers, and the proxy must work out who is calling: QUIC
// dials from the port it listens on, and a TCP socket has an owning process.
package proxy

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitdb/plait/testnet/link"
)

// Transport is what the peers speak.
type Transport string

// The transports.
const (
	QUIC Transport = "quic"
	TCP  Transport = "tcp"
)

// Ports are taken from below every system's ephemeral range, so that no
// outgoing connection takes a hidden port while its peer is down.
const (
	firstPort = 20000
	portPairs = 6000
)

// crowd is the number of peers above which they yield to the proxy. It carries
// every packet, so an equal share of the cores would delay them all.
const crowd = 10

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// front is a peer's place on the proxy. Its port is even, and the hidden one
// follows it. Holding the first therefore reserves both against other testnets.
type front struct {
	udp    *net.UDPConn
	tcp    *net.TCPListener
	public netip.AddrPort
	hidden netip.AddrPort
}

// shape is the plan in force.
type shape struct {
	plan     link.Plan
	replaced chan struct{}
}

// Proxy is a network of peers on loopback.
type Proxy struct {
	transport Transport
	fronts    []front
	owners    owners
	shape     atomic.Pointer[shape]
	closed    chan struct{}
	relays    sync.WaitGroup
}

// New opens a front for each peer, with perfect links.
func New(peers int, transport Transport) (*Proxy, error) {
	p := &Proxy{transport: transport, closed: make(chan struct{})}
	p.shape.Store(&shape{link.Perfect, make(chan struct{})})
	for range peers {
		f, err := openFront()
		if err != nil {
			return nil, errors.Join(err, p.Close())
		}
		p.fronts = append(p.fronts, f)
	}
	for peer := range peers {
		if transport == TCP {
			p.relays.Go(func() { p.relayConnections(peer) })
		} else {
			p.relays.Go(func() { p.relayPackets(peer) })
		}
	}
	return p, nil
}

func openFront() (f front, err error) {
	for range 100 {
		port := uint16(firstPort + 2*rand.IntN(portPairs))
		f.public, f.hidden = netip.AddrPortFrom(loopback, port), netip.AddrPortFrom(loopback, port+1)
		if f.udp, f.tcp, err = bind(f.public); err != nil {
			continue
		}
		var hidden front
		if hidden.udp, hidden.tcp, err = bind(f.hidden); err == nil {
			return f, hidden.close()
		}
		_ = f.close()
	}
	return f, fmt.Errorf("proxy: no free port: %w", err)
}

func bind(addr netip.AddrPort) (*net.UDPConn, *net.TCPListener, error) {
	udp, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(addr))
	if err != nil {
		return nil, nil, err
	}
	tcp, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return nil, nil, errors.Join(err, udp.Close())
	}
	return udp, tcp, nil
}

func (f front) close() error { return errors.Join(f.udp.Close(), f.tcp.Close()) }

// Command returns the wrapper and the flags that put a peer on this network.
func (p *Proxy) Command(peer int) (wrapper, flags []string) {
	f := p.fronts[peer]
	if len(p.fronts) > crowd && runtime.GOOS != "windows" {
		wrapper = []string{"nice", "-n", "8"}
	}
	return wrapper, []string{"--no-mdns", "--listen", p.multiaddr(f.hidden), "--announce", p.multiaddr(f.public)}
}

func (p *Proxy) multiaddr(addr netip.AddrPort) string {
	if p.transport == TCP {
		return fmt.Sprintf("/ip4/%s/tcp/%d", addr.Addr(), addr.Port())
	}
	return fmt.Sprintf("/ip4/%s/udp/%d/quic-v1", addr.Addr(), addr.Port())
}

// Started says which process is now the given peer.
func (p *Proxy) Started(peer, pid int) { p.owners.add(peer, pid) }

// Reach returns the URL at which the caller finds a peer's API: its own.
func (*Proxy) Reach(_ int, url string) (string, error) { return url, nil }

// Shape puts a plan in force. Nothing sent after it returns crosses a cut.
func (p *Proxy) Shape(plan link.Plan) error {
	close(p.shape.Swap(&shape{plan, make(chan struct{})}).replaced)
	return nil
}

// Close ends every link.
func (p *Proxy) Close() (err error) {
	close(p.closed)
	for _, f := range p.fronts {
		err = errors.Join(err, f.close())
	}
	p.relays.Wait()
	return err
}

func delay(s link.State) time.Duration { return s.Delay + rand.N(s.Jitter+1) }
