package proxy

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"time"
)

// socketBufferBytes absorbs a burst while the relay waits for a core.
const socketBufferBytes = 4 << 20

// relayPackets delivers what arrives at a peer's front. Each packet goes on
// from its sender's front, so the answer comes back through the proxy too.
func (p *Proxy) relayPackets(to int) {
	f := p.fronts[to]
	_ = f.udp.SetReadBuffer(socketBufferBytes) // A smaller one only loses packets.
	buf := make([]byte, 1<<16)
	for {
		n, source, err := f.udp.ReadFromUDPAddrPort(buf)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		from := slices.IndexFunc(p.fronts, func(f front) bool { return f.hidden == source })
		if from < 0 {
			continue
		}
		state := p.shape.Load().plan(from, to)
		if state.Cut || rand.Float64() < state.Loss {
			continue
		}
		send := func(packet []byte) { _, _ = p.fronts[from].udp.WriteToUDPAddrPort(packet, f.hidden) }
		if wait := delay(state); wait > 0 {
			packet := bytes.Clone(buf[:n])
			time.AfterFunc(wait, func() { send(packet) })
		} else {
			send(buf[:n])
		}
	}
}
