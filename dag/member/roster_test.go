package member

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

var (
	now      = time.Unix(1_800_000_000, 0)
	tomorrow = now.Add(24 * time.Hour)
)

func keyFor(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

func pub(name string) dag.PeerKey { return KeyOf(keyFor(name)) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func invite(r *Roster, by string, role Role, uses int) (*Roster, *Ticket) {
	r, t, err := r.Invite(keyFor(by), role, tomorrow, uses)
	return must(r, err), t
}

func redeem(r *Roster, by, joiner string, t *Ticket) (*Roster, error) {
	return r.Redeem(keyFor(by), pub(joiner), t.Claim(pub(joiner)), now)
}

func admit(r *Roster, by, joiner string, role Role) *Roster {
	r, t := invite(r, by, role, 1)
	return must(redeem(r, by, joiner, t))
}

func union(a, b *Roster) *Roster { return must(a.With(b.Records(0)...)) }

// group has a founder, two admins, a writer and a reader.
func group() *Roster {
	r, _ := Found(keyFor("founder"), now)
	r = admit(r, "founder", "admin", Admin)
	r = admit(r, "founder", "admin2", Admin)
	r = admit(r, "admin", "writer", Writer)
	return admit(r, "admin", "reader", Reader)
}

func wantRoles(t *testing.T, r *Roster, want map[string]Role) {
	t.Helper()
	for name, role := range want {
		if got := r.Role(pub(name)); got != role {
			t.Errorf("%s is %s, want %s", name, got, role)
		}
	}
}

func TestWhoMayDoWhat(t *testing.T) {
	r, ticket := invite(group(), "founder", Admin, 1)
	inviting := func(by string, role Role) error { _, _, err := r.Invite(keyFor(by), role, tomorrow, 1); return err }
	revoking := func(by, whom string) error { _, err := r.Revoke(keyFor(by), pub(whom)); return err }
	redeeming := func(by string) error { _, err := redeem(r, by, "new", ticket); return err }
	cancelling := func(by string) error { _, err := r.Cancel(keyFor(by), ticket.Invitation()); return err }
	for i, err := range []error{
		inviting("admin", Writer), inviting("founder", Admin), revoking("admin", "writer"), revoking("founder", "admin"),
		redeeming("writer"), cancelling("founder"),
	} {
		if err != nil {
			t.Errorf("allowed case %d: %v", i, err)
		}
	}
	for i, err := range []error{
		inviting("writer", Reader), inviting("admin", Admin), inviting("stranger", Reader),
		revoking("writer", "reader"), revoking("admin", "admin2"), revoking("admin", "founder"), revoking("founder", "founder"),
		redeeming("reader"), redeeming("stranger"), cancelling("admin"),
	} {
		if !errors.Is(err, ErrNotAllowed) {
			t.Errorf("forbidden case %d: %v", i, err)
		}
	}
}

// The same rules hold against a peer that signs what its own build would not.
func TestRecordsBeyondTheSignersRoleAreInvalid(t *testing.T) {
	r, ticket := invite(group(), "admin", Writer, 1)
	by := func(name string, b body) []byte {
		b.Grant = r.seats[pub(name)].grant.id
		return b.sign(r.store, keyFor(name))
	}
	admitting := body{Kind: admission, Key: pub("new"), Time: now.Unix(), Invitation: ticket.Invitation(), Proof: [64]byte(ticket.Claim(pub("new")).Proof)}
	other, late, stray := admitting, admitting, admitting
	other.Key, late.Time, stray.Uses = pub("another"), tomorrow.Unix()+1, 3
	foreign, _ := Found(keyFor("founder"), now)
	must(r.With(by("writer", admitting)))
	for name, record := range map[string][]byte{
		"a writer invites":        by("writer", body{Kind: invitation, Key: pub("t"), Role: uint8(Reader), Uses: 1}),
		"an admin appoints":       by("admin", body{Kind: invitation, Key: pub("t"), Role: uint8(Admin), Uses: 1}),
		"a writer revokes":        by("writer", body{Kind: revocation, Key: pub("reader")}),
		"the founder is revoked":  by("admin", body{Kind: revocation, Key: pub("founder")}),
		"a reader redeems":        by("reader", admitting),
		"another's claim is used": by("writer", other),
		"it is redeemed late":     by("writer", late),
		"a field is out of place": by("writer", stray),
		"another's grant is used": body{Kind: revocation, Key: pub("reader"), Grant: ID(r.store)}.sign(r.store, keyFor("writer")),
		"another store's genesis": foreign.Records(0)[0],
		"signed for another store": body{Kind: revocation, Key: pub("reader"), Grant: ID(r.store)}.
			sign(foreign.store, keyFor("founder")),
	} {
		if next, err := r.With(record); !errors.Is(err, ErrInvalid) || next != r {
			t.Errorf("%s: %v", name, err)
		}
	}
	// This one is valid, since its signer might not have known, but does nothing.
	wantRoles(t, must(r.With(by("admin", body{Kind: revocation, Key: pub("admin2")}))), map[string]Role{"admin2": Admin})
}

func TestATicketRunsOut(t *testing.T) {
	r, ticket := invite(group(), "admin", Writer, 2)
	if _, err := r.Redeem(keyFor("writer"), pub("a"), ticket.Claim(pub("a")), tomorrow.Add(time.Second)); !errors.Is(err, ErrExpired) {
		t.Errorf("late: %v", err)
	}
	if _, err := r.Redeem(keyFor("writer"), pub("b"), ticket.Claim(pub("a")), now); !errors.Is(err, ErrInvalid) {
		t.Errorf("an overheard claim: %v", err)
	}
	// Two peers admit one joiner at once, which is one use.
	r = union(must(redeem(r, "writer", "a", ticket)), must(redeem(r, "admin", "a", ticket)))
	cancelled := must(r.Cancel(keyFor("admin2"), ticket.Invitation()))
	if _, err := redeem(cancelled, "writer", "b", ticket); !errors.Is(err, ErrCancelled) {
		t.Errorf("cancelled: %v", err)
	}
	r = must(redeem(r, "writer", "b", ticket))
	if _, err := redeem(r, "writer", "c", ticket); !errors.Is(err, ErrSpent) {
		t.Errorf("spent: %v", err)
	}
	if again, err := redeem(r, "writer", "b", ticket); err != nil || again != r {
		t.Errorf("asking again after a lost reply: %v", err)
	}
	wantRoles(t, union(r, cancelled), map[string]Role{"a": Writer, "b": None})
}

func TestATicketCarriesItsInvitation(t *testing.T) {
	r := group()
	_, ticket := invite(r, "admin", Reader, 1)
	r = must(redeem(r, "writer", "new", must(ParseTicket(ticket.Text()))))
	m, _ := r.Member(pub("new"))
	if m.Role != Reader || m.InvitedBy != pub("admin") || m.AdmittedBy != pub("writer") || r.EverWriter(m.Key) {
		t.Errorf("got %+v", m)
	}
	wantRoles(t, must(NewRoster(r.store).With(r.Proof(pub("new"))...)), map[string]Role{"new": Reader, "reader": None})
}

func TestARevokedAdminsLaterRecordsGiveAndTakeNothing(t *testing.T) {
	before, unused := invite(group(), "admin", Writer, 1)
	informed := must(before.Revoke(keyFor("founder"), pub("admin")))
	if _, err := redeem(informed, "writer", "new", unused); !errors.Is(err, ErrCancelled) {
		t.Errorf("its open ticket: %v", err)
	}

	rogue := admit(before, "admin", "puppet", Writer)
	rogue = must(redeem(rogue, "puppet", "puppet2", unused))
	rogue = must(rogue.Revoke(keyFor("admin"), pub("writer")))
	r := union(rogue, informed)
	wantRoles(t, r, map[string]Role{"admin": None, "puppet": None, "puppet2": None, "writer": Writer, "reader": Reader})
	if !r.EverWriter(pub("admin")) || !r.EverWriter(pub("puppet")) {
		t.Error("commands that were valid no longer are")
	}
	for _, name := range []string{"admin", "puppet2"} {
		wantRoles(t, must(rogue.With(r.Verdict(pub(name))...)), map[string]Role{name: None})
	}

	// Only the one that was named is out for good.
	r, fresh := invite(r, "founder", Writer, 2)
	if _, err := redeem(r, "writer", "admin", fresh); !errors.Is(err, ErrRevoked) {
		t.Errorf("the revoked admin with a new ticket: %v", err)
	}
	wantRoles(t, must(redeem(r, "writer", "puppet", fresh)), map[string]Role{"puppet": Writer})
}

func TestRevokingAMemberClosesItsTicket(t *testing.T) {
	r, ticket := invite(group(), "admin", Writer, 10)
	r = must(redeem(r, "writer", "a", ticket))
	r = must(redeem(r, "a", "b", ticket))
	offline := must(redeem(r, "b", "a-again", ticket))
	r = must(r.Revoke(keyFor("admin"), pub("a")))
	wantRoles(t, union(r, offline), map[string]Role{"a": None, "b": Writer, "a-again": None})
}

func TestAnAdminCannotUnseatAnotherThroughItsRedeemer(t *testing.T) {
	before, ticket := invite(group(), "founder", Admin, 1)
	r := union(must(redeem(before, "writer", "admin3", ticket)), must(before.Revoke(keyFor("admin"), pub("writer"))))
	wantRoles(t, r, map[string]Role{"writer": None, "admin3": Admin})
}

func TestAFullRosterStillTakesRevocations(t *testing.T) {
	r := group()
	invited, _ := invite(r, "admin", Writer, 1)
	revoked := must(r.Revoke(keyFor("admin"), pub("writer")))
	r.size = limit.RosterBytes
	next, err := r.With(append(invited.Records(r.Len()), revoked.Records(r.Len())...)...)
	if !errors.Is(err, ErrFull) || next.Len() != r.Len()+1 || !next.Revoked(pub("writer")) {
		t.Errorf("%v, with %d records taken", err, next.Len()-r.Len())
	}
}

// Peers act on their own views and meet at random. In the end they agree.
func TestAccessDoesNotDependOnOrder(t *testing.T) {
	base := group()
	names := []string{"founder", "admin", "admin2", "writer", "reader", "x", "y"}
	rapid.Check(t, func(t *rapid.T) {
		views := []*Roster{base, base, base}
		var tickets []*Ticket
		name := rapid.SampledFrom(names)
		for range 16 {
			view := &views[rapid.IntRange(0, 2).Draw(t, "view")]
			before, actor := *view, keyFor(rapid.SampledFrom(names[:4]).Draw(t, "actor"))
			switch op := rapid.IntRange(0, 4).Draw(t, "op"); {
			case op == 0 || len(tickets) == 0:
				var ticket *Ticket
				if *view, ticket, _ = before.Invite(actor, Role(rapid.IntRange(1, 3).Draw(t, "role")), tomorrow, 2); ticket != nil {
					tickets = append(tickets, ticket)
				}
			case op == 1:
				joiner := pub(name.Draw(t, "joiner"))
				*view, _ = before.Redeem(actor, joiner, rapid.SampledFrom(tickets).Draw(t, "ticket").Claim(joiner), now)
			case op == 2:
				*view, _ = before.Revoke(actor, pub(name.Draw(t, "target")))
			case op == 3:
				*view, _ = before.Cancel(actor, rapid.SampledFrom(tickets).Draw(t, "ticket").Invitation())
			default:
				*view = union(before, rapid.SampledFrom(views).Draw(t, "other"))
			}
			for _, n := range names {
				if before.EverWriter(pub(n)) && !(*view).EverWriter(pub(n)) {
					t.Fatalf("%s's commands became invalid", n)
				}
			}
		}
		a, b := union(union(views[0], views[1]), views[2]), union(union(views[2], views[1]), views[0])
		if a.Hash() != b.Hash() || a.Role(pub("founder")) != Admin {
			t.Fatal("the hashes differ, or the founder is out")
		}
		for _, n := range names {
			if k := pub(n); a.Role(k) != b.Role(k) || a.Revoked(k) != b.Revoked(k) || a.EverWriter(k) != b.EverWriter(k) {
				t.Fatalf("%s is %s in one order and %s in another", n, a.Role(k), b.Role(k))
			}
		}
	})
}

// pinned has a record of each kind, and no randomness.
func pinned() (*Roster, *Ticket) {
	key, b := keyFor("founder"), body{Kind: genesis, Key: pub("founder"), Time: now.Unix(), SecretHash: [32]byte{1}}
	store := dag.StoreID(b.hash(dag.StoreID{}, b.unsigned()))
	r := must(NewRoster(store).With(b.sign(store, key)))
	ticket := &Ticket{Store: store, seed: [16]byte{2}, Contacts: []Contact{{Peer: pub("founder"), Addrs: [][]byte{{4, 10, 0, 0, 1, 6, 16, 4}}}}}
	r = must(r.add(key, Admin, body{Kind: invitation, Key: KeyOf(ticket.key()), Time: tomorrow.Unix(), Role: uint8(Writer), Uses: 1}))
	ticket.invitation = r.records[1]
	return must(must(redeem(r, "founder", "a", ticket)).Revoke(key, pub("a"))), ticket
}

func TestSignedBytesArePinned(t *testing.T) {
	r, ticket := pinned()
	const want = "3575687380c5b953948392292d07cfd29d13cb8a20568bdccfbda5d052077b7a"
	if got := fmt.Sprintf("%x", sha256.Sum256(append(slices.Concat(r.Records(0)...), ticket.Text()...))); got != want {
		t.Errorf("records or tickets are encoded differently, which needs a new format number: %s", got)
	}
}

func FuzzRecord(f *testing.F) {
	r, _ := pinned()
	records := r.Records(0)
	for i, b := range records {
		f.Add(uint8(i), b)
	}
	f.Fuzz(func(t *testing.T, held uint8, b []byte) {
		before := must(NewRoster(r.store).With(records[:int(held)%len(records)]...))
		if next, err := before.With(b); next != before && (err != nil || !slices.ContainsFunc(records, func(x []byte) bool { return bytes.Equal(x, b) })) {
			t.Fatalf("took %x, which nobody signed (%v)", b, err)
		}
		// Signing gets the fuzzer's bodies past the signature check.
		if rec, err := parseRecord(r.store, b); err == nil {
			next, _ := before.With(rec.sign(r.store, keyFor("founder")))
			next.Members()
			next.Invitations()
			next.Verdict(rec.Key)
			if before.Len() > 0 && next.Role(pub("founder")) != Admin {
				t.Fatalf("%x unseats the founder", b)
			}
		}
	})
}
