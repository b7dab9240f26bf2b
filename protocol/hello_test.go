package protocol

import (
	"context"
	"crypto/ed25519"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/protocol/prototest"
)

// bothSides runs both sides of a membership conversation, and returns the bytes that the second sent.
func bothSides(first, second func(*Conn) error) (answered int64, firstErr, secondErr error) {
	a, b := prototest.Pipe(prototest.Link{})
	done := make(chan error)
	go func() {
		c := NewConn(b, nil)
		done <- c.Run(context.Background(), func() error { return second(c) })
	}()
	c := NewConn(a, nil)
	firstErr = c.Run(context.Background(), func() error { return first(c) })
	secondErr = <-done
	return b.Written(), firstErr, secondErr
}

func friendlyGreeter() Greeter {
	return Greeter{
		Store: dag.StoreID{1},
		Hello: Hello{Compatibility: []byte("codec"), Replica: make([]byte, 16), Addrs: [][]byte{make([]byte, 200)}},
		Check: func([][]byte) *Dismissal { return nil },
	}
}

func TestAHelloRefusesAMismatchByName(t *testing.T) {
	greet := func(change func(*Greeter)) func(*Conn) error {
		return func(c *Conn) error {
			g := friendlyGreeter()
			change(&g)
			_, _, err := g.Greet(c)
			return err
		}
	}
	for code, dialler := range map[string]func(*Conn) error{
		"":               greet(func(*Greeter) {}),
		CodeWrongStore:   greet(func(g *Greeter) { g.Store[0]++ }),
		CodeIncompatible: greet(func(g *Greeter) { g.Hello.Compatibility = []byte("other") }),
		CodeRevoked:      greet(func(g *Greeter) { g.Proof = [][]byte{[]byte("revoked")} }),
		CodeVersion: func(c *Conn) error {
			// A later version may say anything else.
			return errors.Join(c.Send(map[int]any{1: Version + 1, 99: "new"}), c.Receive(new(helloFrame), 1<<10))
		},
	} {
		g, linked := friendlyGreeter(), false
		g.Check = func(proof [][]byte) *Dismissal {
			if proof == nil {
				return nil
			}
			return &Dismissal{&Refusal{Code: CodeRevoked}, [][]byte{[]byte("why")}}
		}
		answered, err, theirErr := bothSides(dialler, func(c *Conn) error {
			return g.Answer(c, func(Hello) (int, *Refusal) { linked = true; return 1, nil }, nil)
		})
		if code == "" {
			if err != nil || theirErr != nil || !linked {
				t.Errorf("two members: %v, %v", err, theirErr)
			}
		} else if linked || !Refused(err, code) || !Refused(theirErr, code) {
			t.Errorf("%s: %v, %v", code, err, theirErr)
		} else if code != CodeIncompatible && answered > 200 {
			t.Errorf("%s: a stranger was sent %d bytes", code, answered)
		}
		if d, ok := errors.AsType[*Dismissal](err); code == CodeRevoked && (!ok || len(d.Verdict) != 1) {
			t.Errorf("no verdict in %v", err)
		} else if code == CodeVersion && !strings.Contains(err.Error(), "version 1 met version 2") {
			t.Errorf("got %v", err)
		}
	}
}

func memberKey(n byte) ed25519.PrivateKey { return ed25519.NewKeyFromSeed(append(make([]byte, 31), n)) }

// invited adds n invitations by the founder, and returns the last one's ticket.
func invited(r *member.Roster, n int) (_ *member.Roster, ticket *member.Ticket) {
	for range n {
		var err error
		r, ticket, err = r.Invite(memberKey(0), member.Writer, time.Now().Add(time.Hour), 1)
		must(r, err)
	}
	return r, ticket
}

func TestAJoinerChecksItsWelcome(t *testing.T) {
	founded, secret := member.Found(memberKey(0), time.Now())
	other, otherSecret := member.Found(memberKey(0), time.Now())
	roster, ticket := invited(founded, 1)
	self := member.KeyOf(memberKey(1))
	admitted := must(roster.Redeem(memberKey(0), self, ticket.Claim(self), time.Now()))
	join := func(r *member.Roster, secret []byte) error {
		_, err, _ := bothSides(
			func(c *Conn) error { _, _, err := Join(c, ticket, self); return err },
			func(c *Conn) error {
				return ServeJoin(c, ticket.Store, func(member.Claim) (*member.Roster, []byte, error) { return r, secret, nil })
			})
		return err
	}
	if err := join(admitted, secret); err != nil {
		t.Fatal(err)
	}
	for i, err := range []error{join(admitted, otherSecret), join(roster, secret), join(other, otherSecret)} {
		if !errors.Is(err, ErrMisbehaved) {
			t.Errorf("false welcome %d: %v", i, err)
		}
	}
}

type heldRoster struct{ r *member.Roster }

func (h *heldRoster) Roster() *member.Roster { return h.r }

func (h *heldRoster) Merge(records [][]byte) (err error) {
	h.r, err = h.r.With(records...)
	return err
}

func TestRostersMeet(t *testing.T) {
	base, _ := member.Found(memberKey(0), time.Now())
	left, _ := invited(base, 3)
	right, ticket := invited(base, 2)
	joiner := member.KeyOf(memberKey(1))
	right = must(right.Redeem(memberKey(0), joiner, ticket.Claim(joiner), time.Now()))
	run := func(a, b *member.Roster, start func(*Conn, Rosters) error) (*member.Roster, *member.Roster, error) {
		x, y := &heldRoster{a}, &heldRoster{b}
		_, _, err := bothSides(func(c *Conn) error { return start(c, x) }, func(c *Conn) error { return ServeRoster(c, y) })
		return x.r, y.r, err
	}
	offer := func(records ...[]byte) func(*Conn, Rosters) error {
		return func(c *Conn, r Rosters) error { return OfferRecords(c, r, records) }
	}

	for i, pair := range [][2]*member.Roster{{left, right}, {base, right}, {right, base}, {left, left}} {
		want := must(pair[0].With(pair[1].Records(0)...)).Hash()
		if a, b, err := run(pair[0], pair[1], ExchangeRosters); err != nil || a.Hash() != want || b.Hash() != want {
			t.Errorf("exchange %d left %d and %d records: %v", i, a.Len(), b.Len(), err)
		}
	}
	if _, b, err := run(right, base, offer(right.Records(right.Len()-1)...)); err != nil || b.Hash() != right.Hash() {
		t.Errorf("an admission offered without its invitation: %v", err)
	}
	if _, b, err := run(right, base, offer([]byte("forged"))); !errors.Is(err, ErrMisbehaved) || b != base {
		t.Errorf("a forged record: %v", err)
	}
	_, _, err := run(base, base, func(c *Conn, _ Rosters) (err error) {
		for err == nil {
			err = c.Send(rosterFrame{More: true})
		}
		return err
	})
	if !errors.Is(err, ErrMisbehaved) {
		t.Errorf("an endless list: %v", err)
	}
}
