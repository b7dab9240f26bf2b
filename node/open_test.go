package node

import (
	"bytes"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	madns "github.com/multiformats/go-multiaddr-dns"

	"github.com/plaitdb/plait/crdtstore"
)

const (
	anyTCP  = "/ip4/127.0.0.1/tcp/0"
	anyQUIC = "/ip4/127.0.0.1/udp/0/quic-v1"
)

func withoutID(addr string) string {
	before, _, _ := strings.Cut(addr, "/p2p/")
	return before
}

func TestJoiningOverEachKindOfAddress(t *testing.T) {
	// Not every machine gives localhost an IPv6 address.
	six := &madns.MockResolver{IP: map[string][]net.IPAddr{"six.test": {{IP: net.IPv6loopback}}}}
	system := madns.DefaultResolver
	defer func() { madns.DefaultResolver = system }()
	madns.DefaultResolver = must(madns.NewResolver(madns.WithDomainResolver("test", six)))

	for _, c := range []struct{ listen, ip, name string }{
		{anyTCP, "", ""},
		{anyQUIC, "", ""},
		{anyTCP, "/ip4/127.0.0.1", "/dns4/localhost"},
		{"/ip6/::1/udp/0/quic-v1", "/ip6/::1", "/dns6/six.test"},
	} {
		t.Run(c.listen+c.name, func(t *testing.T) {
			if c.ip == "/ip6/::1" {
				l, err := net.Listen("tcp6", "[::1]:0")
				if err != nil || l.Close() != nil {
					t.Skip("no IPv6 here")
				}
			}
			a := newPeer(t).start(Config{Listen: []string{c.listen}})
			b := newPeer(t).start(Config{
				Listen:    []string{c.listen},
				Join:      a.ticket(InviteOptions{NoAddrs: true}),
				Bootstrap: []string{strings.Replace(a.Addrs()[0], c.ip, c.name, 1)},
			})
			check(t, b.AwaitJoined(t.Context()))
			a.put("a")
			b.put("b")
			check(t, b.Sync(t.Context(), nil))
			status := b.Status()
			if !a.has("b") || !b.has("a") || !a.Founded() || b.Founded() || status.Digest != a.Status().Digest ||
				len(status.Peers) != 1 || !status.Peers[0].Connected || status.Role != Writer || status.Keys != 2 {
				t.Errorf("got %+v", status)
			}
		})
	}
}

func TestMistakesAtStartUp(t *testing.T) {
	t.Parallel()
	a := newPeer(t).start(Config{Listen: []string{anyTCP, anyQUIC}})
	_, err := Open(t.Context(), Config{Dir: a.dir, Listen: []string{anyTCP}, NoMDNS: true})
	wantError(t, err, ErrLocked, a.dir, "--dir")
	wantError(t, a.Sync(t.Context(), nil), ErrNoNeighbour, "peer invite")
	wantError(t, a.Connect(t.Context(), a.Addrs()[0]), ErrBadAddress, "this peer")

	p, ticket := newPeer(t), a.ticket(InviteOptions{})
	for _, addr := range a.Addrs() {
		wantError(t, p.try(Config{Listen: []string{anyTCP, withoutID(addr)}}), ErrPortInUse, portOf(ma.StringCast(addr)), "--listen")
	}
	wantError(t, p.try(Config{Join: ticket[:len(ticket)-9]}), ErrBadTicket, "mistyped", "peer invite")
	for typed, words := range map[string]string{
		"192.168.1.7:4100":                      "/ip4/192.168.1.7/tcp/4100",
		"/ip4/127.0.0.1/tpc/4100":               "tpc",
		"/ip4/127.0.0.300/tcp/4100":             "127.0.0.300",
		"/ip4/127.0.0.1/tcp/4100":               "/p2p/ID",
		"/ip4/127.0.0.1/udp/4100":               "quic-v1",
		"/ip4/0.0.0.0/tcp/4100":                 "could dial",
		"/p2p/" + a.ID().String():               "neither TCP nor QUIC",
		a.Addrs()[0][:len(a.Addrs()[0])-1]:      "not a multiaddr",
		"/ip4/127.0.0.1/tcp/1\n/ip4/127.0.0.1/": "not a multiaddr",
		"":                                      "not a multiaddr",
	} {
		wantError(t, p.try(Config{Join: ticket, Bootstrap: []string{typed}}), ErrBadAddress, "--bootstrap", words)
	}
	wantError(t, p.try(Config{Listen: []string{"/dns4/localhost/tcp/0"}}), ErrBadAddress, "--announce")
	wantError(t, p.try(Config{Announce: []string{anyTCP}}), ErrBadAddress, "--announce")
	if holdsStore(p.dir) {
		t.Error("a failed start left a store")
	}

	// The right address with the wrong peer, and then nobody at all.
	wrong := withoutID(a.Addrs()[0]) + "/p2p/" + PeerID([32]byte(newKey()[32:])).String()
	wantError(t, p.start(Config{}).Connect(t.Context(), wrong), ErrUnreachable, "another peer answers")
	a.stop()
	wantError(t, p.Connect(t.Context(), wrong), ErrUnreachable, "refused")
}

func TestWhatJoinDoesToADirectory(t *testing.T) {
	t.Parallel()
	a := newPeer(t).start(Config{})
	ticket := a.ticket(InviteOptions{})
	for name, use := range map[string]func(*testPeer){
		"written": func(p *testPeer) { p.put("k") },
		"invited": func(p *testPeer) { p.ticket(InviteOptions{}) },
	} {
		p := newPeer(t).start(Config{})
		use(p)
		before := p.Status()
		p.stop()
		wantError(t, p.try(Config{Join: ticket}), ErrOtherStore, "--dir")
		if after := p.start(Config{}).Status(); after.Store != before.Store || after.Digest != before.Digest {
			t.Errorf("the %s store changed", name)
		}
	}

	p := newPeer(t).start(Config{})
	p.stop()
	check(t, p.start(Config{Join: " '" + ticket + "'\n"}).AwaitJoined(t.Context()))
	spread(t, soon, peers(p), peers(a))
	p.stop()
	a.stop()
	if p.start(Config{Join: ticket}); p.Joining() || p.Status().Keys != 1 {
		t.Error("repeating the ticket did harm")
	}
}

func TestPortsAreReusedAndAnnouncedAddressesReplaceThem(t *testing.T) {
	t.Parallel()
	cfg := Config{Listen: []string{anyTCP, anyQUIC}}
	a := newPeer(t).start(cfg)
	first := a.Addrs()
	a.stop()
	if again := a.start(cfg).Addrs(); len(first) != 2 || !slices.Equal(first, again) {
		t.Errorf("%v became %v", first, again)
	}
	a.stop()

	// Being up matters more than the usual port.
	squatter := newPeer(t).start(Config{Listen: []string{withoutID(first[0])}})
	if a.start(cfg).Addrs()[0] == first[0] || !strings.Contains(a.log.String(), "usual port is taken") {
		t.Errorf("got %v", a.Addrs())
	}
	direct := a.Addrs()[0]
	a.stop()

	cfg.Announce = []string{withoutID(squatter.Addrs()[0])}
	a.start(cfg)
	ticket := a.ticket(InviteOptions{})
	b := newPeer(t).start(Config{Join: ticket, Bootstrap: []string{direct}})
	spread(t, soon, peers(a), peers(b))
	want := ma.StringCast(cfg.Announce[0])
	told, inTicket := b.mesh.Remembered()[0].Told, must(parseTicket(ticket)).Contacts[0].Addrs
	if !slices.Equal(a.Addrs(), []string{withID(want, a.ID())}) || len(told) != 1 || !told[0].Equal(want) ||
		len(inTicket) != 1 || !bytes.Equal(inTicket[0], want.Bytes()) {
		t.Errorf("it gives %v, told b %v, and put %x in a ticket", a.Addrs(), told, inTicket)
	}
}

func TestSecretsArePrivateAndNeverLogged(t *testing.T) {
	t.Parallel()
	a, b := newPeer(t).start(Config{}), newPeer(t)
	b.dir = filepath.Join(b.dir, "new")
	ticket := a.ticket(InviteOptions{})
	spread(t, soon, peers(a), peers(b.start(Config{Join: ticket})))
	b.stop()
	members := string(must(os.ReadFile(filepath.Join(b.dir, membersFile))))
	if all := a.log.String() + b.log.String() + members; strings.Contains(all, ticket[60:90]) {
		t.Error("the ticket was logged or kept")
	}
	for _, name := range []string{".", identityFile, membersFile, addressesFile, "data"} {
		if mode := must(os.Stat(filepath.Join(b.dir, name))).Mode(); mode&fs.ModePerm&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", name, mode)
		}
	}
}

func TestDamagedAndNewerFilesAreNamed(t *testing.T) {
	t.Parallel()
	p := newPeer(t).start(Config{})
	p.put("k")
	p.stop()
	with := func(name string, change func([]byte) []byte) error {
		path := filepath.Join(p.dir, name)
		before := must(os.ReadFile(path))
		check(t, os.WriteFile(path, change(slices.Clone(before)), 0o600))
		defer func() { check(t, os.WriteFile(path, before, 0o600)) }()
		defer p.stop()
		return p.try(Config{})
	}
	flip := func(b []byte) []byte { b[len(b)-40] ^= 1; return b }
	wantError(t, with(identityFile, flip), nil, identityFile, "damaged")
	wantError(t, with(membersFile, flip), nil, membersFile, "damaged")
	wantError(t, with(membersFile, func(b []byte) []byte { return bytes.Replace(b, []byte(`"format": 1`), []byte(`"format": 2`), 1) }),
		crdtstore.ErrFormat, "format 2")
	check(t, with(addressesFile, func(b []byte) []byte { return b[:9] }))

	// Data without members is not an empty directory.
	check(t, os.Remove(filepath.Join(p.dir, membersFile)))
	wantError(t, p.try(Config{}), fs.ErrNotExist, "members")
}

func TestAHostOfOnesOwn(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		all := s.mesh(2)
		a, b := all[0], all[1]
		// The program's own connection is none of the node's business.
		guest := must(s.NewHost(must(Identity(t.TempDir())), s.newPlace()))
		defer func() { check(t, guest.Close()) }()
		check(t, a.libp2p.Connect(t.Context(), peer.AddrInfo{ID: guest.ID(), Addrs: guest.Addrs()}))
		check(t, a.Close())
		for _, id := range a.libp2p.Mux().Protocols() {
			if strings.HasPrefix(string(id), "/plait") {
				t.Errorf("%s is still served", id)
			}
		}

		_, err := Open(t.Context(), Config{Dir: a.dir, Host: guest, NoMDNS: true})
		wantError(t, err, ErrInvalid, "node.Identity")
		a.Node = must(Open(t.Context(), Config{Dir: a.dir, Host: a.libp2p, NoMDNS: true, LowMemory: true}))
		spread(t, healTime, peers(a, b), all)
		if len(a.libp2p.Network().ConnsToPeer(guest.ID())) != 1 {
			t.Error("the guest was cut off")
		}
	})
}
