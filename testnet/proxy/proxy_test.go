package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/plaitdb/plait/testnet/link"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t *testing.T, peers int, transport Transport) *Proxy {
	p := must(New(peers, transport))
	t.Cleanup(func() {
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	})
	return p
}

func (p *Proxy) only(from, to int, s link.State) {
	_ = p.Shape(func(a, b int) link.State {
		if a == from && b == to {
			return s
		}
		return link.State{}
	})
}

const slow = 30 * time.Millisecond

func TestPackets(t *testing.T) {
	p := open(t, 3, QUIC)
	var peers []*net.UDPConn
	for _, f := range p.fronts {
		peers = append(peers, must(net.ListenUDP("udp4", net.UDPAddrFromAddrPort(f.hidden))))
	}
	stranger := must(net.ListenUDP("udp4", &net.UDPAddr{IP: loopback.AsSlice()}))
	for _, c := range append(peers, stranger) {
		defer c.Close()
	}
	send := func(c *net.UDPConn, to int) { must(c.WriteToUDPAddrPort([]byte("x"), p.fronts[to].public)) }
	// One relay serves a front in order, so a packet that overtakes shows that the earlier ones were dropped.
	expect := func(at, from int) {
		t.Helper()
		_ = peers[at].SetReadDeadline(time.Now().Add(time.Minute))
		if _, source, err := peers[at].ReadFromUDPAddrPort(make([]byte, 1)); err != nil || source != p.fronts[from].public {
			t.Fatalf("peer %d heard from %v (%v), want the front of peer %d", at, source, err, from)
		}
	}
	for _, fault := range []link.State{{Cut: true}, {Loss: 1}} {
		p.only(0, 1, fault)
		send(stranger, 1)
		send(peers[0], 1)
		send(peers[2], 1)
		expect(1, 2)
		send(peers[1], 0)
		expect(0, 1)
	}
	p.only(0, 1, link.State{Delay: slow})
	sent := time.Now()
	send(peers[0], 1)
	if expect(1, 0); time.Since(sent) < slow {
		t.Fatal("the packet was not delayed")
	}
}

func TestConnections(t *testing.T) {
	p := open(t, 2, TCP)
	listener := must(net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(p.fronts[1].hidden)))
	defer listener.Close()
	read := func(c net.Conn, patience time.Duration) error {
		_ = c.SetReadDeadline(time.Now().Add(patience))
		_, err := c.Read(make([]byte, 1))
		return err
	}

	stranger := must(net.Dial("tcp4", p.fronts[1].public.String()))
	defer stranger.Close()
	if err := read(stranger, time.Minute); !errors.Is(err, io.EOF) {
		t.Fatalf("a process that is no peer got %v", err)
	}

	p.Started(0, os.Getpid())
	p.only(0, 1, link.State{Delay: slow})
	caller := must(net.Dial("tcp4", p.fronts[1].public.String()))
	callee := must(listener.Accept())
	defer callee.Close()
	sent := time.Now()
	must(caller.Write([]byte("a")))
	if err := read(callee, time.Minute); err != nil || time.Since(sent) < slow {
		t.Fatalf("got %v after %v", err, time.Since(sent))
	}

	p.only(0, 1, link.State{Cut: true})
	must(caller.Write([]byte("b")))
	_ = caller.Close()
	if err := read(callee, slow); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a cut is silent, but got %v", err)
	}
	_ = p.Shape(link.Perfect)
	if held, end := read(callee, time.Minute), read(callee, time.Minute); held != nil || !errors.Is(end, io.EOF) {
		t.Fatalf("after the heal got %v, then %v", held, end)
	}
}
