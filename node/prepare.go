package node

import (
	"crypto/ed25519"
	"errors"
	"slices"

	"github.com/libp2p/go-libp2p/core/crypto"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag/member"
)

// identify returns the key of the locked directory, which must be the host's.
func (s settings) identify() (ed25519.PrivateKey, error) {
	if !holdsStore(s.Dir) && s.ticket == nil && len(s.bootstrap) > 0 {
		return nil, failure(ErrNoStore, "--bootstrap says where a store is, but joining it takes a ticket; run `peer invite` on an admin of that store, and add --join TICKET")
	}
	if s.Host == nil {
		return ensureIdentity(s.Dir, nil)
	}
	private, ok := s.Host.Peerstore().PrivKey(s.Host.ID()).(*crypto.Ed25519PrivateKey)
	if !ok {
		return nil, failure(ErrInvalid, "Config.Host does not have an Ed25519 key; build it with the key from node.Identity")
	}
	hosts, err := private.Raw()
	if err != nil {
		return nil, err
	}
	key, err := ensureIdentity(s.Dir, hosts)
	if err == nil && !key.Equal(ed25519.PrivateKey(hosts)) {
		err = failure(ErrInvalid, "Config.Host is peer %s, but %s belongs to peer %s; build the host with the key from node.Identity",
			s.Host.ID(), s.Dir, PeerID(member.KeyOf(key)))
	}
	return key, err
}

// prepare settles which store the directory holds: the one it held, a new one,
// or the ticket's.
func (s settings) prepare(key ed25519.PrivateKey) (d *directory, founded bool, err error) {
	if holdsStore(s.Dir) {
		if d, err = readDir(s.Dir); err != nil || s.ticket == nil {
			return d, false, err
		}
		if s.ticket.Store == d.Roster().Store() {
			return d, false, d.offer(s.ticket)
		}
		if err := d.vacate(s.LowMemory); err != nil {
			return nil, false, err
		}
	}
	d = newDirectory(s.Dir, key)
	if s.ticket != nil {
		return d, false, d.save(membership{roster: member.NewRoster(s.ticket.Store), ticket: s.ticket})
	}
	roster, secret := member.Found(key, s.Now())
	return d, true, d.save(membership{roster: roster, secret: secret})
}

// offer takes up a ticket for the directory's own store, if it has anything to give.
func (d *directory) offer(t *member.Ticket) error {
	roster := d.Roster()
	if inv, _ := roster.Invitation(t.Invitation()); d.role() >= t.Role() || slices.Contains(inv.Joiners, d.self) {
		return nil
	}
	if roster.Revoked(d.self) {
		p := d.outsider()
		return failure(ErrRefused, "this peer has been revoked, so no ticket admits it; %s", p.Next)
	}
	return d.edit(func(m *membership) error {
		m.ticket = t
		return nil
	})
}

// vacate discards a store that nobody could miss, and refuses any other.
func (d *directory) vacate(lowMemory bool) error {
	unused := d.Roster().Len() <= 1
	if unused && exists(dataDir(d.path)) {
		options := d.storeOptions()
		options.LowMemory = lowMemory
		store, err := crdtstore.Open(dataDir(d.path), options)
		if err != nil {
			return err
		}
		unused = store.Head().Frontier.MaxCut() == 0
		if err := store.Close(); err != nil {
			return err
		}
	}
	if !unused {
		return failure(errors.Join(ErrOtherStore, ErrRefused),
			"the ticket is for another store than the one in %s, which is in use; join in an empty directory with --dir, or leave out --join", d.path)
	}
	return forget(d.path)
}
