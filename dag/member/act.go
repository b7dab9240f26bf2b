package member

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/plaitdb/plait/dag"
)

// Found starts a store. The secret keys its RIBLTs, and goes to each joiner.
func Found(key ed25519.PrivateKey, now time.Time) (r *Roster, secret []byte) {
	secret = make([]byte, 32)
	rand.Read(secret)
	b := body{Kind: genesis, Key: KeyOf(key), Time: now.Unix(), SecretHash: sha256.Sum256(secret)}
	store := dag.StoreID(b.hash(dag.StoreID{}, b.unsigned()))
	r, err := NewRoster(store).With(b.sign(store, key))
	if err != nil {
		panic(err)
	}
	return r, secret
}

// add signs b under the signer's best grant, which must give at least need.
func (r *Roster) add(key ed25519.PrivateKey, need Role, b body) (*Roster, error) {
	s := r.seats[KeyOf(key)]
	if s.role < need {
		return r, fmt.Errorf("%w: it takes the role %s, and this peer's is %s", ErrNotAllowed, need, s.role)
	}
	b.Grant = s.grant.id
	return r.With(b.sign(r.store, key))
}

// Invite adds an invitation by key's owner, and returns its ticket.
func (r *Roster) Invite(key ed25519.PrivateKey, role Role, expires time.Time, uses int) (*Roster, *Ticket, error) {
	if role == Admin && KeyOf(key) != r.Founder() {
		return r, nil, fmt.Errorf("%w: only the founder appoints admins", ErrNotAllowed)
	}
	t := &Ticket{Store: r.store}
	rand.Read(t.seed[:])
	next, err := r.add(key, Admin, body{Kind: invitation, Key: KeyOf(t.key()), Time: expires.Unix(), Role: uint8(role), Uses: uint32(uses)})
	if err != nil {
		return r, nil, err
	}
	t.invitation = next.records[next.Len()-1]
	return next, t, nil
}

// Claim is what a joiner shows of its ticket. It is of no use to another peer.
type Claim struct {
	Invitation []byte `cbor:"1,keyasint"`
	Proof      []byte `cbor:"2,keyasint"`
}

// Redeem admits joiner, if its claim is good as far as r knows. A joiner that
// has the claimed role already uses nothing up, so it is safe to ask again.
func (r *Roster) Redeem(key ed25519.PrivateKey, joiner dag.PeerKey, c Claim, now time.Time) (*Roster, error) {
	rec, err := parseRecord(r.store, c.Invitation)
	if err != nil {
		return r, err
	}
	if rec.Kind != invitation || !ed25519.Verify(rec.Key[:], proofMessage(r.store, joiner), c.Proof) {
		return r, fmt.Errorf("%w: the joiner does not hold the ticket", ErrInvalid)
	}
	// The ticket may have come faster than its invitation.
	next, err := r.With(c.Invitation)
	if err != nil {
		return r, err
	}
	inv, _ := next.Invitation(rec.id)
	if r.Revoked(joiner) {
		return r, ErrRevoked
	} else if r.Role(joiner) >= inv.Role {
		return r, nil
	} else if err := inv.Usable(now); err != nil {
		return r, err
	}
	next, err = next.add(key, Writer, body{
		Kind: admission, Key: joiner, Time: now.Unix(), Invitation: rec.id, Proof: [ed25519.SignatureSize]byte(c.Proof),
	})
	if err != nil {
		return r, err
	}
	return next, nil
}

// Revoke puts peer out for good, and closes every ticket whose secret it knows:
// those it used and those it issued. What it did so far, as r knows it, stands.
func (r *Roster) Revoke(key ed25519.PrivateKey, peer dag.PeerKey) (*Roster, error) {
	switch {
	case peer == r.Founder():
		return r, fmt.Errorf("%w: the founder cannot be revoked", ErrNotAllowed)
	case r.Role(peer) == Admin && KeyOf(key) != r.Founder():
		return r, fmt.Errorf("%w: only the founder revokes admins", ErrNotAllowed)
	case r.Revoked(peer) && r.Role(KeyOf(key)) == Admin:
		return r, nil
	}
	var known []ID
	for _, inv := range r.Invitations() {
		if inv.Issuer == peer || slices.Contains(inv.Joiners, peer) {
			known = append(known, inv.ID)
		}
	}
	return r.revoke(key, peer, known)
}

// Cancel closes an invitation. Those it has admitted, as r knows it, stay.
func (r *Roster) Cancel(key ed25519.PrivateKey, id ID) (*Roster, error) {
	inv, ok := r.Invitation(id)
	switch {
	case !ok:
		return r, ErrMissing
	case inv.Role == Admin && KeyOf(key) != r.Founder():
		return r, fmt.Errorf("%w: only the founder cancels an invitation for an admin", ErrNotAllowed)
	case r.closed[id] != nil && r.Role(KeyOf(key)) == Admin:
		return r, nil
	}
	return r.revoke(key, dag.PeerKey{}, []ID{id})
}

func (r *Roster) revoke(key ed25519.PrivateKey, peer dag.PeerKey, invitations []ID) (*Roster, error) {
	slices.SortFunc(invitations, compareIDs)
	b := body{Kind: revocation, Key: peer, Close: invitations}
	for _, rec := range r.records {
		_, closing := slices.BinarySearchFunc(invitations, rec.Invitation, compareIDs)
		if (closing || rec.signer == peer) && r.fallen[rec.id] == nil {
			b.Keep = append(b.Keep, rec.id)
		}
	}
	slices.SortFunc(b.Keep, compareIDs)
	return r.add(key, Admin, b)
}
