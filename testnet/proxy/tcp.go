package proxy

import (
	"bytes"
	"errors"
	"net"
	"sync"
	"time"

	sockets "github.com/shirou/gopsutil/v4/net"
)

// A link holds this much in flight before it pushes back on the sender.
const (
	chunkBytes     = 16 << 10
	chunksInFlight = 256
)

// handshakeTime is how long a call across a cut waits for it to heal, much as
// a kernel repeats its SYN for a while.
const handshakeTime = 10 * time.Second

func (p *Proxy) relayConnections(to int) {
	for {
		caller, err := p.fronts[to].tcp.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil {
			p.relays.Go(func() { p.relayConnection(caller, to) })
		}
	}
}

func (p *Proxy) relayConnection(caller *net.TCPConn, to int) {
	defer caller.Close()
	from, known := p.owners.find(caller)
	if !known || !p.awaitLink(from, to, time.After(handshakeTime)) {
		return
	}
	callee, err := net.DialTCP("tcp4", nil, net.TCPAddrFromAddrPort(p.fronts[to].hidden))
	if err != nil {
		return
	}
	defer callee.Close()
	ended := make(chan struct{}, 2)
	p.relays.Go(func() { p.carry(caller, callee, from, to); ended <- struct{}{} })
	p.relays.Go(func() { p.carry(callee, caller, to, from); ended <- struct{}{} })
	select {
	case <-ended: // libp2p never half-closes a connection.
	case <-p.closed:
	}
}

// carry copies one direction. A cut holds back the bytes and the close alike,
// so neither end can tell it from silence.
func (p *Proxy) carry(src, dst net.Conn, from, to int) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	inFlight, stop := make(chan chunk, chunksInFlight), make(chan struct{})
	defer close(stop)
	p.relays.Go(func() {
		defer close(inFlight)
		buf := make([]byte, chunkBytes)
		for {
			n, err := src.Read(buf)
			select {
			case inFlight <- chunk{bytes.Clone(buf[:n]), time.Now().Add(delay(p.shape.Load().plan(from, to)))}:
			case <-stop:
				return
			}
			if err != nil {
				return
			}
		}
	})
	for c := range inFlight {
		time.Sleep(time.Until(c.due))
		if !p.awaitLink(from, to, nil) {
			return
		}
		if _, err := dst.Write(c.data); err != nil {
			return
		}
	}
}

// awaitLink waits while a link is cut, and reports whether it healed.
func (p *Proxy) awaitLink(from, to int, giveUp <-chan time.Time) bool {
	for {
		s := p.shape.Load()
		if !s.plan(from, to).Cut {
			return true
		}
		select {
		case <-s.replaced:
		case <-giveUp:
			return false
		case <-p.closed:
			return false
		}
	}
}

// owners finds the peer behind a TCP connection.
type owners struct {
	peers sync.Map // Process ID to peer.

	mu      sync.Mutex
	listed  time.Time
	sockets []sockets.ConnectionStat
}

func (o *owners) add(peer, pid int) { o.peers.Store(int32(pid), peer) }

func (o *owners) find(c *net.TCPConn) (peer int, known bool) {
	accepted := time.Now()
	source, front := uint32(c.RemoteAddr().(*net.TCPAddr).Port), uint32(c.LocalAddr().(*net.TCPAddr).Port)
	o.mu.Lock()
	defer o.mu.Unlock()
	// Listing is slow, so callers that waited together share one list. It is
	// not a snapshot and may skip a socket, so a miss gets a second look.
	for range 2 {
		if !o.listed.After(accepted) {
			o.listed = time.Now()
			o.sockets, _ = sockets.ConnectionsWithoutUids("tcp4") // A caller not found is hung up on.
		}
		for _, s := range o.sockets {
			if peer, ok := o.peers.Load(s.Pid); ok && s.Laddr.Port == source && s.Raddr.Port == front {
				return peer.(int), true
			}
		}
		accepted = time.Now()
	}
	return 0, false
}
