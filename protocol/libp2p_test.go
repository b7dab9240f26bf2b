package protocol

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/internal/limit"
)

func loopbackHost(t *testing.T, listen string) host.Host {
	h, err := libp2p.New(libp2p.ListenAddrStrings(listen), libp2p.DisableRelay(), libp2p.DisableMetrics())
	noError(t, err)
	t.Cleanup(func() { _ = h.Close() })
	return h
}

// The in-memory pipe only imitates how real streams close and time out.
func TestOverRealStreams(t *testing.T) {
	for name, listen := range map[string]string{"tcp": "/ip4/127.0.0.1/tcp/0", "quic": "/ip4/127.0.0.1/udp/0/quic-v1"} {
		t.Run(name, func(t *testing.T) {
			ctx, near, far := t.Context(), loopbackHost(t, listen), loopbackHost(t, listen)
			noError(t, near.Connect(ctx, peer.AddrInfo{ID: far.ID(), Addrs: far.Addrs()}))
			open := func(ctx context.Context, id ID) (*Conn, error) {
				s, err := near.NewStream(ctx, far.ID(), id)
				return NewConn(s, nil), err
			}

			a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
			served := make(chan error)
			for _, id := range []ID{SampleID, RIBLTID} {
				far.SetStreamHandler(id, func(s network.Stream) {
					_, err := link(a, b).serveHonestly(ctx, id, NewConn(s, nil))
					served <- err
				})
			}
			for _, how := range []Method{Sample, RIBLT} {
				a.put("a", make([]byte, 1<<20))
				b.put("b", make([]byte, 1<<20))
				_, err := a.Sync(ctx, open, b.remote(), how)
				noError(t, errors.Join(err, <-served))
			}
			wantConverged(t, a, b)

			far.SetStreamHandler(JoinID, func(s network.Stream) { served <- NewConn(s, nil).Refuse("no", "") })
			c := must(open(ctx, JoinID))
			err := c.Run(ctx, func() error { return errors.Join(c.Send(1), c.Receive(new(int), 9)) })
			if !Refused(<-served, "no") || !Refused(err, "no") {
				t.Errorf("got %v, want a refusal", err)
			}

			far.SetStreamHandler(PushID, func(network.Stream) { <-ctx.Done() })
			c = must(open(ctx, PushID))
			c.SetTimeout(50 * time.Millisecond)
			for err = nil; err == nil; {
				err = c.Send(make([]byte, limit.BatchBytes))
			}
			if readErr := c.Receive(new(int), 9); !errors.Is(err, ErrStalled) || !errors.Is(readErr, ErrStalled) {
				t.Errorf("a deaf, silent peer gave %v and %v", err, readErr)
			}
		})
	}
}
