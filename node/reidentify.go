package node

import (
	"crypto/ed25519"
	"errors"
	"path/filepath"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/internal/atomicfile"
)

// NewIdentity gives a stopped peer a new key, and keeps its data and any writes
// that it has not yet passed on. It is for a directory that was copied from
// another, and for a revoked peer that has been invited back.
//
// With a ticket, the peer redeems it at its next start. An admin needs none: it
// admits the new key itself, as a writer, or as an admin if it is the founder.
// The old key stays a member, because the original still uses it.
func NewIdentity(dir, ticket string) (_ peer.ID, err error) {
	if !holdsStore(dir) {
		_, err := readDir(dir)
		return "", err
	}
	lock, err := lockDir(dir)
	if errors.Is(err, ErrLocked) {
		return "", failure(err, "a peer is running on %s; stop it first", dir)
	} else if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	d, err := readDir(dir)
	if err != nil {
		return "", err
	}
	key := newKey()
	// The new key is saved last, so a crash leaves a peer that can try again.
	if err := d.edit(func(m *membership) error { return d.enrol(m, key, ticket) }); err != nil {
		return "", err
	}
	// The ports are the original's, which may be on this machine.
	remembered, _ := readAddresses(dir)
	remembered.Listen = nil
	if err := remembered.save(dir); err != nil {
		return "", err
	}
	if err := atomicfile.Write(filepath.Join(dir, identityFile), encodeIdentity(key)); err != nil {
		return "", err
	}
	return PeerID(member.KeyOf(key)), nil
}

// enrol arranges for key to be a member.
func (d *directory) enrol(m *membership, key ed25519.PrivateKey, ticket string) error {
	if ticket != "" {
		t, err := parseTicket(ticket)
		if err != nil {
			return err
		} else if t.Store != m.roster.Store() {
			return failure(ErrOtherStore, "the ticket is for another store than the one in %s; ask an admin of this store for one", d.path)
		}
		m.ticket = t
		return nil
	}
	if d.role() < Admin {
		return failure(ErrNotAllowed, "only an admin can admit its own copy; run `peer invite` on an admin, and add --join TICKET")
	}
	role, now, self := Writer, time.Now(), member.KeyOf(key)
	if d.self == m.roster.Founder() {
		role = Admin
	}
	roster, t, err := m.roster.Invite(d.key, role, now, 1)
	if err == nil {
		roster, err = roster.Redeem(d.key, self, t.Claim(self), now)
	}
	if err == nil {
		m.roster, m.ticket = roster, nil
	}
	return err
}
