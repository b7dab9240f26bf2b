package protocol

import (
	"errors"
	"fmt"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/internal/limit"
)

// Codes with which only a join is refused.
const (
	CodeSpent       = "ticket-spent"
	CodeExpired     = "ticket-expired"
	CodeCancelled   = "ticket-cancelled"
	CodeForged      = "ticket-invalid"
	CodeRosterFull  = "roster-full"
	CodeCannotAdmit = "cannot-admit" // Another member may, or this one later.
)

var joinCodes = map[error]string{
	member.ErrSpent:     CodeSpent,
	member.ErrExpired:   CodeExpired,
	member.ErrCancelled: CodeCancelled,
	member.ErrRevoked:   CodeRevoked,
	member.ErrInvalid:   CodeForged,
	member.ErrFull:      CodeRosterFull,
}

type joinRequest struct {
	Version uint         `cbor:"1,keyasint"`
	Store   []byte       `cbor:"2,keyasint"`
	Claim   member.Claim `cbor:"3,keyasint"`
}

// joinReply is followed by the whole roster.
type joinReply struct {
	Secret []byte `cbor:"1,keyasint"`
}

// Join redeems a ticket for self, and returns the store's roster and secret.
// The ticket's own secret is not sent, and all that comes back is checked
// against the store's ID, so it is safe to ask a peer that nothing vouches for.
func Join(c *Conn, t *member.Ticket, self dag.PeerKey) (*member.Roster, []byte, error) {
	if err := c.Send(joinRequest{Version: Version, Store: t.Store[:], Claim: t.Claim(self)}); err != nil {
		return nil, nil, err
	}
	var reply joinReply
	if err := c.Receive(&reply, limit.HelloBytes); err != nil {
		return nil, nil, unexpectedEOF(err)
	}
	roster := member.NewRoster(t.Store)
	_, err := receiveRecords(c, func(records [][]byte) (err error) {
		roster, err = roster.With(records...)
		return err
	})
	// A roster that is nearly full may not fit in another order. It only has to admit self.
	if err != nil && !errors.Is(err, member.ErrFull) {
		return nil, nil, err
	}
	if !roster.IsSecret(reply.Secret) || roster.Role(self) < t.Role() {
		return nil, nil, misbehaved("its welcome does not admit this peer to the ticket's store")
	}
	return roster, reply.Secret, nil
}

// ServeJoin answers Join. Redeem makes the admission durable before it returns.
func ServeJoin(c *Conn, store dag.StoreID, redeem func(member.Claim) (r *member.Roster, secret []byte, err error)) error {
	var req joinRequest
	if err := c.Receive(&req, limit.HelloBytes); err != nil {
		return unexpectedEOF(err)
	}
	if err := refuseMismatch(c, req.Version, req.Store, store); err != nil {
		return err
	}
	roster, secret, err := redeem(req.Claim)
	if err != nil {
		return c.Refuse(joinRefusal(err))
	}
	if err := c.Send(joinReply{Secret: secret}); err != nil {
		return err
	}
	if err := sendRecords(c, roster.Records(0), nil); err != nil {
		return fmt.Errorf("sending the roster: %w", err)
	}
	return nil
}

// joinRefusal keeps the text of local errors, with their paths, from a stranger.
func joinRefusal(err error) (code, message string) {
	for cause, code := range joinCodes {
		if errors.Is(err, cause) {
			return code, cause.Error()
		}
	}
	switch {
	case errors.Is(err, member.ErrNotAllowed):
		return CodeCannotAdmit, "it is not a writer or an admin"
	case errors.Is(err, member.ErrMissing):
		return CodeCannotAdmit, "it has not yet heard of the ticket's issuer"
	default:
		return CodeCannotAdmit, "it could not save the admission"
	}
}
