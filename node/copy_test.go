package node

import (
	"testing"
	"time"
)

func TestTwoLiveCopiesLoseNoWrites(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		all := s.mesh(2)
		a, b := all[0], all[1]
		b.stop()
		twin := b.copyTo(s.newPeer())
		all = peers(a, b.start(Config{}), twin.start(Config{}))
		spread(t, healTime, all, all)
		for _, p := range all {
			p.awaitProblem("duplicate-identity", b.ID().String(), "peer reidentify")
		}
		// Neither has to wait for a turn.
		for range 5 {
			time.Sleep(7 * time.Second)
			spread(t, 200*time.Millisecond, all, all)
		}

		s.isolate(twin)
		twin.put("unsynced")
		_, err := NewIdentity(twin.dir, "")
		wantError(t, err, ErrLocked, "stop it")
		twin.stop()
		s.heal()
		_, err = NewIdentity(twin.dir, "")
		wantError(t, err, ErrNotAllowed, "--join TICKET")
		id := must(NewIdentity(twin.dir, a.ticket(InviteOptions{})))
		if twin.start(Config{}); twin.ID() != id || id == b.ID() {
			t.Fatalf("the copy is %s", twin.ID())
		}
		within(t, healTime, "its write arrives", every(all, func(p *testPeer) bool { return p.has("unsynced") && p.degree() >= 2 }))
		spread(t, time.Second, all, all)
		within(t, 2*noticeTime, "the problem clears", func() bool { return a.problem("duplicate-identity") == nil })
	})
}

func TestAnAdminsCopyAdmitsItself(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		a := s.newPeer().start(Config{})
		a.put("shared")
		a.stop()
		twin := a.copyTo(s.newPeer())
		twin.start(Config{}).put("unsynced")
		twin.stop()
		must(NewIdentity(twin.dir, ""))

		a.start(Config{}).put("later")
		twin.start(Config{Bootstrap: a.Addrs()})
		within(t, healTime, "they merge", every(peers(a, twin), func(p *testPeer) bool { return p.has("shared", "unsynced", "later") }))
		if twin.Role() != Admin || len(twin.Members().Invitations) > 0 {
			t.Errorf("got %+v", twin.Members())
		}
	})
}
