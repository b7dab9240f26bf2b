package node

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/internal/limit"
)

// Role is what a member may do.
type Role = member.Role

// The roles. Each includes those before it.
const (
	Reader = member.Reader // Holds and passes on all data.
	Writer = member.Writer // Also writes, and redeems tickets.
	Admin  = member.Admin  // Also invites and revokes.
)

// ParseRole returns the role named reader, writer or admin.
func ParseRole(name string) (Role, error) {
	role, err := member.ParseRole(name)
	if err != nil {
		return role, failure(ErrInvalid, "%v", err)
	}
	return role, nil
}

// Role returns what this peer may do. It is zero before admission and after revocation.
func (n *Node) Role() Role { return n.dir.role() }

// InviteOptions describes a ticket. The zero value admits one writer within a day.
type InviteOptions struct {
	Role    Role
	Expires time.Duration
	Uses    int
	// NoAddrs leaves out where to find members, so the joiner needs mDNS or Bootstrap.
	NoAddrs bool
}

// Invite returns a ticket for Config.Join. It is a secret, and is not kept.
func (n *Node) Invite(o InviteOptions) (string, error) {
	o.Role, o.Expires, o.Uses = cmp.Or(o.Role, Writer), cmp.Or(o.Expires, 24*time.Hour), cmp.Or(o.Uses, 1)
	switch {
	case o.Role > Admin:
		return "", failure(ErrInvalid, "%v is not a role; use reader, writer or admin", o.Role)
	case o.Expires < 0:
		return "", failure(ErrInvalid, "a ticket cannot expire in the past (%v); give a time such as 24h", o.Expires)
	case o.Uses < 0 || o.Uses > limit.TicketUses:
		return "", failure(ErrInvalid, "a ticket cannot have %d uses; give a number from 1 to %d", o.Uses, limit.TicketUses)
	}
	var ticket *member.Ticket
	err := n.amend("invite", func(r *member.Roster) (_ *member.Roster, err error) {
		r, ticket, err = r.Invite(n.dir.key, o.Role, n.cfg.Now().Add(o.Expires), o.Uses)
		return r, err
	})
	if err != nil {
		return "", err
	}
	if !o.NoAddrs {
		ticket.Contacts = n.mesh.Contacts()
	}
	return ticket.Text(), nil
}

func (n *Node) amend(verb string, change func(*member.Roster) (*member.Roster, error)) error {
	if n.Joining() {
		return errJoining
	}
	if n.ctx.Err() != nil {
		return crdtstore.ErrClosed
	}
	err := n.mesh.Amend(change)
	if errors.Is(err, ErrNotAllowed) {
		return fmt.Errorf("cannot %s: %w; `peer members` shows who the founder and the admins are", verb, err)
	}
	return err
}

// Revoked says what Revoke took its argument for.
type Revoked struct {
	Kind string `json:"kind"` // "member" or "invitation".
	ID   string `json:"id"`
}

// shortestName is how much of an ID names a member or an invitation.
const shortestName = 6

// Revoke puts a member out for good, or cancels an invitation. The name is an
// ID from Members, enough of its start or end to be unique, or a ticket.
func (n *Node) Revoke(name string) (revoked Revoked, err error) {
	err = n.amend("revoke", func(r *member.Roster) (*member.Roster, error) {
		peers, invitations, err := lookUp(r, strings.TrimSpace(name))
		if err != nil {
			return r, err
		} else if len(peers) == 1 {
			revoked = Revoked{"member", PeerID(peers[0]).String()}
			return r.Revoke(n.dir.key, peers[0])
		}
		revoked = Revoked{"invitation", invitationName(invitations[0])}
		return r.Cancel(n.dir.key, invitations[0])
	})
	if err != nil {
		return Revoked{}, err
	}
	return revoked, nil
}

// lookUp returns exactly one peer or invitation, or an error.
func lookUp(r *member.Roster, name string) (peers []dag.PeerKey, invitations []member.ID, _ error) {
	if t, err := member.ParseTicket(name); err == nil {
		name = invitationName(t.Invitation())
	} else if len(name) > 64 {
		// It may be most of a ticket, which is not to be repeated.
		return nil, nil, failure(ErrNotFound, "that is neither an ID nor a whole ticket; `peer members` lists the IDs")
	}
	if len(name) < shortestName {
		return nil, nil, failure(ErrInvalid, "%q is too short to name a member or an invitation; give at least %d characters of an ID from `peer members`", name, shortestName)
	}
	// Every peer ID begins alike, which says nothing about which is meant.
	const common = len("12D3KooW")
	for _, m := range r.Members() {
		if id := PeerID(m.Key).String(); strings.HasSuffix(id, name) || len(name) > common && strings.HasPrefix(id, name) {
			peers = append(peers, m.Key)
		}
	}
	for _, inv := range r.Invitations() {
		if id := invitationName(inv.ID); strings.HasSuffix(id, name) || strings.HasPrefix(id, name) {
			invitations = append(invitations, inv.ID)
		}
	}
	switch matches := len(peers) + len(invitations); matches {
	case 0:
		return nil, nil, failure(ErrNotFound, "no member or invitation is named %q; `peer members` lists them", name)
	case 1:
		return peers, invitations, nil
	default:
		return nil, nil, failure(ErrInvalid, "%q matches %d members or invitations; give the whole ID", name, matches)
	}
}

func invitationName(id member.ID) string { return id.String()[:16] }

// Roster lists a store's members and its open invitations.
type Roster struct {
	Members     []Member     `json:"members"`
	Invitations []Invitation `json:"invitations"`
}

// Member describes a peer that was admitted.
type Member struct {
	Peer      string    `json:"peer"`
	Role      Role      `json:"role"`
	Founder   bool      `json:"founder"`
	Self      bool      `json:"self"`
	Revoked   bool      `json:"revoked"`
	Connected bool      `json:"connected"`
	InvitedBy string    `json:"invited_by,omitempty"`
	Joined    time.Time `json:"joined,omitzero"`
	// LastSeen is when this peer last had a link to it.
	LastSeen time.Time `json:"last_seen,omitzero"`
}

// Invitation describes a ticket that can still be used.
type Invitation struct {
	ID        string    `json:"id"`
	Role      Role      `json:"role"`
	InvitedBy string    `json:"invited_by"`
	Expires   time.Time `json:"expires"`
	Uses      int       `json:"uses"`
	Used      int       `json:"used"`
}

// Members returns the roster as this peer knows it, the founder first.
func (n *Node) Members() Roster {
	roster, peers, now := n.dir.Roster(), n.mesh.Peers(), n.cfg.Now()
	list := Roster{Members: []Member{}, Invitations: []Invitation{}}
	for _, who := range roster.Members() {
		id := PeerID(who.Key)
		m := Member{
			Peer: id.String(), Role: who.Role, Founder: who.Key == roster.Founder(), Self: id == n.ID(), Revoked: who.Out,
			Connected: len(peers[id].Links) > 0, Joined: who.Joined, LastSeen: peers[id].LastSeen,
		}
		if !m.Founder {
			m.InvitedBy = PeerID(who.InvitedBy).String()
		}
		if m.Self {
			m.LastSeen = now
		}
		list.Members = append(list.Members, m)
	}
	for _, inv := range roster.Invitations() {
		if inv.Usable(now) == nil {
			list.Invitations = append(list.Invitations, Invitation{
				ID: invitationName(inv.ID), Role: inv.Role, InvitedBy: PeerID(inv.Issuer).String(),
				Expires: inv.Expires, Uses: inv.Uses, Used: len(inv.Joiners),
			})
		}
	}
	return list
}
