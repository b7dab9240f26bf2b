package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	mafmt "github.com/multiformats/go-multiaddr-fmt"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node/mesh"
	"github.com/plaitdb/plait/node/replicate"
)

// Config configures Open. Only Dir is required.
type Config struct {
	// Dir holds the peer's identity, its store's members and the data.
	Dir string

	// Join is a ticket. It is harmless to repeat once it has been used. It
	// replaces a store that never had a write, an invitation or another member.
	Join string

	// Bootstrap lists multiaddrs of members, each ending in /p2p/ID.
	Bootstrap []string
	// Listen lists multiaddrs to listen on. The default is TCP and QUIC on every
	// interface. Port 0 means the port of the last run, or else a free one.
	Listen []string
	// Announce replaces the addresses that this peer tells others.
	Announce []string
	// NoMDNS turns off discovery on the local network.
	NoMDNS bool

	// Host is a libp2p host to use in place of Listen and Announce. Its key must
	// be Ed25519 and the same at each Open: see Identity. It carries one Node at
	// a time, and stays open after Close.
	Host host.Host

	Sync SyncMode
	// History is how many bytes of commands to keep: 0 for the default, or crdtstore.KeepAll.
	History   int64
	LowMemory bool

	// Now is the clock for stamps and expiry. Nil is time.Now.
	Now func() time.Time
	// Logger hears of each Problem once, as a warning. Nil discards.
	Logger *slog.Logger
}

// SyncMode is how two peers learn what the other lacks.
type SyncMode = replicate.Mode

// The sync modes. Each converges a network alone.
const (
	SyncAuto   = replicate.Auto
	SyncSample = replicate.Sample
	SyncRIBLT  = replicate.RIBLT
)

// ParseSyncMode returns the mode named auto, sample or riblt.
func ParseSyncMode(name string) (mode SyncMode, err error) {
	err = mode.UnmarshalText([]byte(name))
	return mode, err
}

// settings is a Config that has been checked.
type settings struct {
	Config
	ticket           *member.Ticket
	bootstrap        []peer.AddrInfo
	listen, announce []ma.Multiaddr
}

func (c Config) check() (s settings, err error) {
	if c.Now == nil {
		c.Now = time.Now
	}
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	s.Config = c
	switch {
	case c.Dir == "":
		return s, failure(ErrInvalid, "no directory was given; set Config.Dir")
	case c.Host != nil && len(c.Listen)+len(c.Announce) > 0:
		return s, failure(ErrInvalid, "Config.Host has its own addresses; leave Listen and Announce empty")
	case len(c.Announce) > limit.PeerAddrs:
		return s, failure(ErrBadAddress, "%d addresses to announce, and the limit is %d; give fewer", len(c.Announce), limit.PeerAddrs)
	}
	if c.Join != "" {
		if s.ticket, err = parseTicket(c.Join); err != nil {
			return s, err
		}
	}
	for _, text := range c.Bootstrap {
		info, err := c.parsePeerAddr("--bootstrap", text)
		if err != nil {
			return s, err
		}
		if i := slices.IndexFunc(s.bootstrap, func(b peer.AddrInfo) bool { return b.ID == info.ID }); i >= 0 {
			s.bootstrap[i].Addrs = append(s.bootstrap[i].Addrs, info.Addrs...)
		} else {
			s.bootstrap = append(s.bootstrap, info)
		}
	}
	if s.listen, err = parseAddrs("--listen", c.Listen, checkListen); err != nil {
		return s, err
	}
	s.announce, err = parseAddrs("--announce", c.Announce, checkDialable)
	return s, err
}

func parseTicket(text string) (*member.Ticket, error) {
	t, err := member.ParseTicket(text)
	if err != nil {
		return nil, fmt.Errorf("%w; copy it again, whole, as `peer invite` printed it", err)
	}
	return t, nil
}

var transports = mafmt.Or(mafmt.TCP, mafmt.And(mafmt.UDP, mafmt.Base(ma.P_QUIC_V1)))

// parseAddr returns an address, and the peer ID at its end if it has one.
func parseAddr(flag, text string, check func(ma.Multiaddr) error) (ma.Multiaddr, peer.ID, error) {
	text = strings.Trim(text, " \t\r\n\"'")
	full, err := ma.NewMultiaddr(text)
	if err != nil {
		example := "/ip4/192.168.1.20/tcp/4100"
		if host, port, err := net.SplitHostPort(text); err == nil {
			if a, err := ma.NewMultiaddr("/ip4/" + cmp.Or(host, "0.0.0.0") + "/tcp/" + port); err == nil {
				example = a.String()
			}
		}
		// The library's message repeats the text before it gives the cause.
		cause := strings.TrimPrefix(err.Error(), fmt.Sprintf("failed to parse multiaddr %q: ", text))
		return nil, "", failure(ErrBadAddress, "%s %q is not a multiaddr (%s); write it like %s, as `peer status` does",
			flag, text, strings.Join(strings.Fields(cause), " "), example)
	}
	addr, id := peer.SplitAddr(full)
	if err := check(addr); err != nil {
		return nil, "", failure(ErrBadAddress, "%s %q %v", flag, text, err)
	}
	return addr, id, nil
}

func parseAddrs(flag string, texts []string, check func(ma.Multiaddr) error) (addrs []ma.Multiaddr, _ error) {
	for _, text := range texts {
		addr, _, err := parseAddr(flag, text, check)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(addrs, addr.Equal) {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}

func (c Config) parsePeerAddr(flag, text string) (peer.AddrInfo, error) {
	addr, id, err := parseAddr(flag, text, func(a ma.Multiaddr) error {
		// The caller's host may have other transports, and /dnsaddr stands for any.
		if len(a) > 0 && (c.Host != nil || a[0].Code() == ma.P_DNSADDR) {
			return nil
		}
		return checkDialable(a)
	})
	if err == nil && id == "" {
		err = failure(ErrBadAddress, "%s %q does not end in /p2p/ID; copy the whole address from that peer's `peer status`", flag, text)
	} else if err == nil && mesh.PeerID(mesh.KeyOf(id)) != id {
		err = failure(ErrBadAddress, "%s %q does not name a Plait peer; copy the address from that peer's `peer status`", flag, text)
	}
	return peer.AddrInfo{ID: id, Addrs: []ma.Multiaddr{addr}}, err
}

func checkTransport(a ma.Multiaddr) error {
	if !transports.Matches(a) {
		return errors.New("is neither TCP nor QUIC; write it as /ip4/HOST/tcp/PORT or /ip4/HOST/udp/PORT/quic-v1")
	}
	return nil
}

func checkListen(a ma.Multiaddr) error {
	if len(a) > 0 && mafmt.DNS.Matches(a[:1]) {
		return errors.New("has a name where an IP address is needed; listen on /ip4/0.0.0.0, and give the name to --announce")
	}
	return checkTransport(a)
}

func checkDialable(a ma.Multiaddr) error {
	if err := checkTransport(a); err != nil {
		return err
	}
	if manet.IsIPUnspecified(a) || manet.IsIP6LinkLocal(a) || portOf(a) == "0" || len(a.Bytes()) > limit.AddrBytes {
		return errors.New("is not an address that a peer could dial; give the machine's own address and port")
	}
	return nil
}

// portOf takes an address that has passed checkTransport.
func portOf(a ma.Multiaddr) string { return a[1].Value() }
