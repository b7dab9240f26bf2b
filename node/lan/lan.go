// Package lan finds the peers of one store on the local network, by mDNS.
//
// Anyone on that network can read what is announced and announce what they
// like, so the caller treats what is found as a hint about where to dial.
package lan

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/zeroconf/v2"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/plaitdb/plait/dag"
)

const (
	// checkEvery is how soon a new address or interface is announced.
	checkEvery = 2 * time.Second

	// AskEvery is how often a peer asks for the others, and so how often Found
	// repeats. One that is alone starts at checkEvery and slows to this.
	AskEvery = time.Minute

	// textBytes keeps an announcement within one packet.
	textBytes = 900
)

// Config says what to announce and whom to tell of what is found.
type Config struct {
	Store dag.StoreID
	Self  peer.ID

	// Addrs returns the addresses to announce. With none, nothing is sent at all.
	Addrs func() []ma.Multiaddr
	// Alone reports whether the peer is in a hurry to find another.
	Alone func() bool
	// Found is called for every other running peer, which includes a copy of Self.
	Found func(peer.ID, []ma.Multiaddr)

	Logger *slog.Logger
}

// Run announces and browses until ctx ends.
func Run(ctx context.Context, cfg Config) {
	tag := sha256.Sum256(append([]byte("plait mdns\x00"), cfg.Store[:]...))
	f := &finder{Config: cfg, service: fmt.Sprintf("_plait-%x._udp", tag[:4]), run: rand.Text()[:12]}
	defer f.withdraw()
	tick := time.NewTicker(checkEvery)
	defer tick.Stop()
	for {
		f.check(ctx)
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

type finder struct {
	Config
	service string
	run     string // Tells this run's announcements from those of a copy.

	announced string // The interfaces and the text.
	count     int
	server    *zeroconf.Server

	asked      time.Time
	pause      time.Duration
	stopBrowse context.CancelFunc
	browsing   sync.WaitGroup
}

func (f *finder) check(ctx context.Context) {
	addrs, ifaces := f.Addrs(), multicastInterfaces()
	text := f.text(addrs)
	if state := fmt.Sprint(ifaces, text); state != f.announced {
		f.withdraw()
		if len(addrs) == 0 || len(ifaces) == 0 {
			return
		}
		// A browser reports each name once, so a change needs a new name.
		f.count++
		name := fmt.Sprintf("%s-%d", f.run, f.count)
		// The text holds the addresses. The port and IP address only make the record complete.
		server, err := zeroconf.RegisterProxy(name, f.service, "local", 1, name, []string{"0.0.0.0"}, text, ifaces)
		if err != nil {
			f.Logger.Debug("mDNS is not available", "err", err)
			return
		}
		f.server, f.announced = server, state
	}
	if f.stopBrowse == nil || !f.Alone() {
		f.pause = 0
	}
	if since := time.Since(f.asked); f.stopBrowse == nil || since > AskEvery || f.Alone() && since > f.pause {
		f.pause = min(2*f.pause+checkEvery/2, AskEvery)
		f.browse(ctx, ifaces)
	}
}

func (f *finder) text(addrs []ma.Multiaddr) []string {
	text, size := []string{"id=" + f.Self.String()}, 0
	for _, a := range addrs {
		if entry := "addr=" + a.String(); len(entry) < 256 && size+len(entry) < textBytes {
			text, size = append(text, entry), size+len(entry)
		}
	}
	return text
}

// browse starts afresh, which sends a query and has every peer reported again.
func (f *finder) browse(ctx context.Context, ifaces []net.Interface) {
	f.endBrowse()
	ctx, f.stopBrowse = context.WithCancel(ctx)
	f.asked = time.Now()
	// One browser for both families fails on a network that lacks either.
	for _, family := range []zeroconf.IPType{zeroconf.IPv4, zeroconf.IPv6} {
		entries, ended := make(chan *zeroconf.ServiceEntry), make(chan struct{})
		f.browsing.Go(func() {
			defer close(ended)
			_ = zeroconf.Browse(ctx, f.service, "local", entries, zeroconf.SelectIPTraffic(family), zeroconf.SelectIfaces(ifaces))
		})
		f.browsing.Go(func() {
			for {
				select {
				case <-ended:
					return
				case e, ok := <-entries:
					if !ok {
						return
					}
					f.report(e)
				}
			}
		})
	}
}

func (f *finder) report(e *zeroconf.ServiceEntry) {
	var id peer.ID
	var addrs []ma.Multiaddr
	for _, entry := range e.Text {
		if value, ok := strings.CutPrefix(entry, "id="); ok {
			id, _ = peer.Decode(value)
		} else if value, ok := strings.CutPrefix(entry, "addr="); ok {
			if a, err := ma.NewMultiaddr(value); err == nil {
				addrs = append(addrs, a)
			}
		}
	}
	if id != "" && !strings.HasPrefix(e.Instance, f.run) {
		f.Found(id, addrs)
	}
}

func (f *finder) endBrowse() {
	if f.stopBrowse != nil {
		f.stopBrowse()
		f.browsing.Wait()
		f.stopBrowse = nil
	}
}

func (f *finder) withdraw() {
	f.endBrowse()
	if f.server != nil {
		f.server.Shutdown()
	}
	f.server, f.announced = nil, ""
}

func multicastInterfaces() []net.Interface {
	const wanted = net.FlagUp | net.FlagMulticast
	ifaces, _ := net.Interfaces() // An error leaves none, until the next check.
	return slices.DeleteFunc(ifaces, func(i net.Interface) bool { return i.Flags&wanted != wanted || i.Flags&net.FlagLoopback != 0 })
}
