package node

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	pb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-msgio/pbio"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

func TestEachRefusalHasItsOwnMessage(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		a, other := s.newPeer().start(Config{}), s.newPeer().start(Config{})
		a.put("private")
		spent, expired, cancelled := a.ticket(InviteOptions{}), a.ticket(InviteOptions{Expires: time.Minute}), a.ticket(InviteOptions{})
		s.newPeer().start(Config{Join: spent})
		must(a.Revoke(cancelled))
		time.Sleep(2 * time.Minute)

		p := s.newPeer()
		wantError(t, p.try(Config{Join: spent}), ErrRefused, "used up", "peer invite")
		wantError(t, p.try(Config{Join: expired}), ErrRefused, "expired", "peer invite")
		wantError(t, p.try(Config{Join: cancelled}), ErrRefused, "cancelled", "peer invite")
		wantError(t, p.try(Config{Join: other.ticket(InviteOptions{NoAddrs: true}), Bootstrap: a.Addrs()}), ErrRefused, "another store")
		wantError(t, p.try(Config{Bootstrap: a.Addrs()}), ErrNoStore, "peer invite", "--join")
		if holdsStore(p.dir) {
			t.Fatal("a refused peer was left with a store")
		}

		// A peer with a store of its own runs, and says why nothing arrives.
		other.stop()
		other.start(Config{Bootstrap: a.Addrs()}).awaitProblem("wrong-store", a.ID().String(), "another store")
		wantError(t, other.Connect(t.Context(), a.Addrs()[0]), ErrRefused, "another store")
		if other.has("private") {
			t.Fatal("it got the data")
		}
	})
}

func TestARefusalThatComesLate(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		a := s.newPeer().start(Config{})
		s.isolate(a)
		b := s.newPeer().start(Config{Join: a.ticket(InviteOptions{Expires: time.Minute})})
		time.Sleep(2 * time.Minute)
		s.heal()
		wantError(t, b.AwaitJoined(t.Context()), ErrRefused, "expired")
		b.awaitProblem("ticket-expired")
	})
}

func TestAnotherVersionIsNamed(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		all := s.mesh(2)
		a, b := all[0], all[1]
		ticket := a.ticket(InviteOptions{NoAddrs: true})
		b.stop()
		check(t, a.Close())

		// A host that serves no Plait protocol may only be starting up.
		joiner := s.newPeer().start(Config{Join: ticket, Bootstrap: a.Addrs()})
		joiner.awaitProblem("unreachable", "starting")
		joiner.stop()

		for _, id := range []protocol.ID{protocol.HelloID, protocol.JoinID} {
			a.libp2p.SetStreamHandler(id, func(s network.Stream) {
				_ = protocol.NewConn(s, nil).Refuse(protocol.CodeVersion, "protocol version 2 met version 1")
			})
		}
		wantError(t, joiner.try(Config{Bootstrap: a.Addrs()}), ErrRefused, "version 2", "peer version")
		b.start(Config{}).awaitProblem("version", "another version")
	})
}

func TestATicketWorksWhileItsIssuerIsOffline(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		all := s.mesh(2)
		a, writer := all[0], all[1]
		reader := s.newPeer().start(Config{Join: a.ticket(InviteOptions{Role: Reader})})
		// Not even the invitation gets out.
		s.isolate(a)
		withAddrs, without := a.ticket(InviteOptions{}), a.ticket(InviteOptions{NoAddrs: true})
		a.stop()

		c := s.newPeer().start(Config{Join: withAddrs})
		spread(t, healTime, peers(c), peers(writer, reader))

		d := s.newPeer().start(Config{Join: without, Bootstrap: reader.Addrs()})
		d.awaitProblem("cannot-admit", "not a writer or an admin")
		check(t, d.Connect(t.Context(), writer.Addrs()[0]))
		spread(t, healTime, peers(d), peers(c))
	})
}

func TestRolesAndTheRoster(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		a := s.newPeer().start(Config{})
		admin := s.newPeer().start(Config{Join: a.ticket(InviteOptions{Role: Admin})})
		reader := s.newPeer().start(Config{Join: admin.ticket(InviteOptions{Role: Reader, Uses: 3})})
		spread(t, healTime, peers(admin), peers(a, reader))
		wantError(t, reader.write("k"), crdtstore.ErrReadOnly, "reader")
		_, err := reader.Invite(InviteOptions{})
		wantError(t, err, ErrNotAllowed, "admin")
		_, err = admin.Invite(InviteOptions{Role: Admin})
		wantError(t, err, ErrNotAllowed, "only the founder")
		_, err = admin.Invite(InviteOptions{Uses: limit.TicketUses + 1})
		wantError(t, err, ErrInvalid, "10000")
		_, err = admin.Revoke(a.ID().String())
		wantError(t, err, ErrNotAllowed, "founder")
		_, err = admin.Revoke("12D3KooW")
		wantError(t, err, ErrNotFound, "peer members")

		within(t, healTime, "a meets the reader", func() bool { return a.linked(reader) })
		id, left := reader.ID().String(), time.Now()
		reader.stop()
		time.Sleep(time.Minute)
		list := a.Members()
		m, inv := list.Members[len(list.Members)-1], list.Invitations[0]
		if m.Peer != id { // They joined within one second.
			m = list.Members[1]
		}
		if len(list.Members) != 3 || !list.Members[0].Founder || m.Peer != id || m.Role != Reader || m.InvitedBy != admin.ID().String() ||
			m.Connected || m.LastSeen.Sub(left).Abs() > noticeTime || len(list.Invitations) != 1 || inv.Used != 1 || inv.Uses != 3 {
			t.Errorf("got %+v", list)
		}
		if got := must(a.Revoke(inv.ID[:6])); got != (Revoked{"invitation", inv.ID}) {
			t.Errorf("got %+v", got)
		}
		within(t, time.Second, "the cancellation spreads", func() bool { return len(admin.Members().Invitations) == 0 })

		// A better ticket raises a member's role.
		reader.start(Config{Join: a.ticket(InviteOptions{})})
		spread(t, healTime, peers(reader), peers(a, admin))
	})
}

// A reader that runs a build without the local check gets nowhere.
func TestEveryPeerRefusesAReadersWrites(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		a := s.newPeer().start(Config{})
		reader := s.newPeer().start(Config{Join: a.ticket(InviteOptions{Role: Reader})})
		options := reader.Node.dir.storeOptions()
		reader.stop()
		options.MayWrite, options.Writable = nil, nil
		store := must(crdtstore.Open(dataDir(reader.dir), options))
		check(t, store.Update(t.Context(), func(tx *crdtstore.Tx) error { return tx.Register("forged").Set([]byte("x")) }))
		check(t, store.Close())

		reader.start(Config{})
		if time.Sleep(2 * time.Minute); a.has("forged") || a.Status().Keys != 0 {
			t.Fatal("a took it")
		}
	})
}

func TestARevocationCutsAMemberOffEverywhere(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		all := s.mesh(4)
		gone, rest := all[3], all[:3]
		spread(t, time.Second, peers(gone), all)
		must(all[0].Revoke(gone.ID().String()))
		if all[0].linked(gone) {
			t.Error("the link outlived Revoke")
		}
		within(t, 200*time.Millisecond, "every link closes", every(rest, func(p *testPeer) bool { return !p.linked(gone) }))
		spread(t, time.Second, rest, rest)
		gone.awaitProblem("revoked", "has been revoked", "peer reidentify")
		wantError(t, gone.write("k"), crdtstore.ErrReadOnly, "revoked")
		if time.Sleep(time.Minute); gone.Status().Keys != 1 || rest[1].Status().Keys != 4 {
			t.Error("it still gets writes, or its earlier one is gone")
		}

		gone.stop()
		ticket := all[0].ticket(InviteOptions{})
		wantError(t, gone.try(Config{Join: ticket}), ErrRefused, "revoked", "peer reidentify")
		must(NewIdentity(gone.dir, ticket))
		spread(t, healTime, peers(gone.start(Config{})), all)
	})
}

// Whoever is offline when records are offered gets them at its next hello, and
// whoever misses an offer on a live link gets them by the heartbeat.
func TestAMissedRosterChangeIsMadeGood(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		all := s.mesh(3)
		a, b, c := all[0], all[1], all[2]
		c.stop()
		b.libp2p.RemoveStreamHandler(protocol.RosterID)
		a.ticket(InviteOptions{})
		within(t, noticeTime, "b asks", func() bool { return len(b.Members().Invitations) == 1 })
		c.start(Config{})
		within(t, time.Second, "c is told", func() bool { return len(c.Members().Invitations) == 1 })
	})
}

func TestAMisbehavingMemberIsBackedOff(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		all := s.mesh(3)
		a, honest, bad := all[0], all[1], all[2]
		for _, ban := range []time.Duration{limit.FirstBan, 2 * limit.FirstBan} {
			stream := must(bad.mesh.Streams().NewStream(t.Context(), a.ID(), protocol.RosterID))
			must(stream.Write([]byte("\xff\xff\xff\xff\xff")))
			within(t, time.Second, "a hangs up", func() bool { return !a.linked(bad) })
			_ = stream.Reset()
			start := time.Now()
			a.awaitProblem("misbehaved", bad.ID().String(), ban.String())
			bad.awaitProblem("backed-off")
			spread(t, time.Second, peers(a, honest), peers(a, honest))
			within(t, ban+healTime, "it is let in again", func() bool { return a.linked(bad) && bad.linked(a) })
			if kept := time.Since(start); kept < ban-time.Second {
				t.Errorf("kept out for %v, want %v", kept, ban)
			}
		}
	})
}

// askDHT returns the addresses that a peer gives for another.
func askDHT(ctx context.Context, from host.Host, asked, about peer.ID) (addrs [][]byte, _ error) {
	s, err := from.NewStream(ctx, asked, "/plait/kad/1.0.0")
	if err != nil {
		return nil, err
	}
	defer func() { _ = s.Reset() }()
	var reply pb.Message
	err = errors.Join(pbio.NewDelimitedWriter(s).WriteMsg(pb.NewMessage(pb.Message_FIND_NODE, []byte(about), 0)),
		pbio.NewDelimitedReader(s, 1<<20).ReadMsg(&reply))
	for _, p := range reply.CloserPeers {
		addrs = append(addrs, p.Addrs...)
	}
	return addrs, err
}

// The tests from here on use real sockets.

func TestAStrangerLearnsNothing(t *testing.T) {
	t.Parallel()
	a := newPeer(t).start(Config{})
	b := newPeer(t).start(Config{Join: a.ticket(InviteOptions{})})
	spread(t, soon, peers(a), peers(b))
	if addrs, err := askDHT(t.Context(), b.host, a.ID(), b.ID()); err != nil || len(addrs) == 0 {
		t.Fatalf("a member got %d addresses: %v", len(addrs), err)
	}

	stranger := must(newHost(newKey(), nil, true))
	defer func() { check(t, stranger.Close()) }()
	check(t, stranger.Connect(t.Context(), *must(peer.AddrInfoFromString(a.Addrs()[0]))))
	if addrs, err := askDHT(t.Context(), stranger, a.ID(), b.ID()); err == nil || len(addrs) > 0 {
		t.Errorf("the DHT answered with %d addresses", len(addrs))
	}
	for _, id := range a.host.Mux().Protocols() {
		if !strings.HasPrefix(string(id), "/plait/") || id == protocol.HelloID || id == protocol.JoinID {
			continue
		}
		s := must(stranger.NewStream(t.Context(), a.ID(), id))
		got, err := io.ReadAll(s)
		if gated, ok := errors.AsType[*network.StreamError](err); len(got) > 0 || !ok || gated.ErrorCode != network.StreamGated {
			t.Errorf("%s gave %d bytes and %v", id, len(got), err)
		}
	}

	// Knowing the store's ID, and even a member's proof, does not help.
	g := protocol.Greeter{Store: a.StoreID(), Proof: b.Node.dir.Roster().Records(0)}
	_, _, err := g.Greet(protocol.NewConn(must(stranger.NewStream(t.Context(), a.ID(), protocol.HelloID)), nil))
	if !protocol.Refused(err, protocol.CodeStranger) {
		t.Errorf("the hello ended with %v", err)
	}
	if known := stranger.Peerstore().Addrs(b.ID()); len(known) > 0 {
		t.Errorf("it knows b at %v", known)
	}
}

func TestARevokedMemberCannotDeliverItsOfflineWrites(t *testing.T) {
	t.Parallel()
	a := newPeer(t).start(Config{})
	join := Config{Join: a.ticket(InviteOptions{Uses: 2})}
	b, gone := newPeer(t).start(join), newPeer(t).start(join)
	within(t, soon, "a full mesh", every(peers(a, b, gone), func(p *testPeer) bool { return p.degree() == 2 }))
	id, addrs := gone.ID(), b.Addrs()
	a.stop()
	b.stop()
	gone.put("offline")
	gone.stop()

	must(a.start(Config{}).Revoke(id.String()))
	spread(t, soon, peers(a, b.start(Config{})), peers(a, b))
	within(t, soon, "b knows", func() bool { return b.Status().Members == 2 })
	a.stop() // What b was told is enough.
	gone.start(Config{Bootstrap: addrs}).awaitProblem("revoked")
	wantError(t, gone.Connect(t.Context(), addrs[0]), ErrRefused, "revoked")

	check(t, a.start(Config{}).Sync(t.Context(), nil))
	if a.has("offline") || b.has("offline") || a.Status().Digest != b.Status().Digest || gone.Status().Keys != 1 {
		t.Error("writes crossed the revocation, or the members differ")
	}
}
