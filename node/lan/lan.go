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
	mathrand "math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/zeroconf/v2"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

const (
	// checkEvery is how soon a new address or interface is announced, and how
	// long answers are awaited.
	checkEvery = 2 * time.Second

	// headStart lets a peer link by known addresses, and so never ask at all.
	headStart = 500 * time.Millisecond

	// AskEvery is how often a peer asks for the others on a LAN with few of them.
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
	// Member reports whether the peer is worth finding. Until then it only asks.
	Member func() bool
	// Alone reports whether the peer is in a hurry to find another.
	Alone func() bool
	// Found is called for every other running peer, which includes a copy of Self.
	Found func(peer.ID, []ma.Multiaddr)

	Logger *slog.Logger
}

// Run announces and asks until ctx ends.
func Run(ctx context.Context, cfg Config) {
	tag := sha256.Sum256(append([]byte("plait mdns\x00"), cfg.Store[:]...))
	f := &finder{Config: cfg, service: fmt.Sprintf("_plait-%x._udp", tag[:4]), run: rand.Text()[:12]}
	defer f.withdraw()
	defer f.stopListening()
	// Peers that start together should not ask together.
	f.asked = time.Now().Add(-mathrand.N(AskEvery / 2))
	f.check(ctx, false)
	for wait := headStart; ; wait = checkEvery {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
			f.check(ctx, true)
		}
	}
}

type finder struct {
	Config
	service string
	run     string // Tells this run's announcements from those of a copy.

	place  string // The interfaces and addresses at the last check.
	server *zeroconf.Server

	asked    time.Time
	answers  atomic.Int64 // To the last question.
	cancel   context.CancelFunc
	browsers sync.WaitGroup
}

// check asks sparingly, because every peer answers each question and every peer
// reads each answer. Only one that is alone goes on listening, and meanwhile
// zeroconf repeats the question at growing intervals.
func (f *finder) check(ctx context.Context, mayAsk bool) {
	addrs, ifaces := f.Addrs(), multicastInterfaces()
	place := fmt.Sprint(ifaces, addrs)
	moved := f.place != place
	if f.place = place; moved || !f.Member() {
		f.withdraw()
	}
	due := moved || time.Since(f.asked) > AskEvery*time.Duration(1+f.answers.Load()/8)
	alone := f.Alone()
	if due || !alone {
		f.stopListening()
	}
	if len(addrs) == 0 || len(ifaces) == 0 {
		return
	}
	if f.server == nil && f.Member() {
		f.announce(addrs, ifaces)
	}
	if mayAsk && f.cancel == nil && (due || alone) {
		f.ask(ctx, ifaces)
	}
}

func (f *finder) announce(addrs []ma.Multiaddr, ifaces []net.Interface) {
	// A listener reports each name once, so a change needs a new name. The text holds
	// the addresses, and the port and IP address only make the record complete.
	name := f.run + rand.Text()[:6]
	var err error
	if f.server, err = zeroconf.RegisterProxy(name, f.service, "local", 1, name, []string{"0.0.0.0"}, f.text(addrs), ifaces); err != nil {
		f.Logger.Debug("mDNS is not available", "err", err)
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

// ask sends a question, and reports answers and announcements until stopListening.
func (f *finder) ask(ctx context.Context, ifaces []net.Interface) {
	ctx, f.cancel = context.WithCancel(ctx)
	f.asked = time.Now()
	// One browser for both families fails on a network that lacks either.
	for _, family := range []zeroconf.IPType{zeroconf.IPv4, zeroconf.IPv6} {
		entries, ended := make(chan *zeroconf.ServiceEntry), make(chan struct{})
		f.browsers.Go(func() {
			defer close(ended) // Browse leaves entries open if it cannot start.
			_ = zeroconf.Browse(ctx, f.service, "local", entries, zeroconf.SelectIPTraffic(family), zeroconf.SelectIfaces(ifaces))
		})
		f.browsers.Go(func() {
			for count := int64(1); ; count++ {
				select {
				case <-ended:
					return
				case e, ok := <-entries:
					if !ok {
						return
					}
					f.answers.Store(min(count, limit.Links))
					f.report(e)
				}
			}
		})
	}
}

func (f *finder) stopListening() {
	if f.cancel != nil {
		f.cancel()
		f.browsers.Wait()
		f.cancel = nil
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

func (f *finder) withdraw() {
	if f.server != nil {
		f.server.Shutdown()
		f.server = nil
	}
}

func multicastInterfaces() []net.Interface {
	const wanted = net.FlagUp | net.FlagMulticast
	ifaces, _ := net.Interfaces() // An error leaves none, until the next check.
	return slices.DeleteFunc(ifaces, func(i net.Interface) bool { return i.Flags&wanted != wanted || i.Flags&net.FlagLoopback != 0 })
}
