package member

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/plaitdb/plait/dag"
)

// standing is the access that a roster's records give.
type standing struct {
	seats  map[dag.PeerKey]seat // Everyone who was ever admitted.
	fallen map[ID]*record       // Records that do not stand, and the revocation that felled each.
	closed map[ID][]*record     // Invitations, and the revocations that closed them.
}

type seat struct {
	role    Role    // None once access is lost.
	ever    Role    // The highest that any admission gave. It never falls.
	grant   *record // The best admission that stands, or else the best of all.
	lostTo  *record // The revocation that took access away.
	revoked bool    // The revocation names this peer, not a record that it rests on.
}

// judge works out which records stand. A revocation counts only if it stands
// itself, which could go round in a circle. So there are two rounds: the
// founder's revocations alone decide who the admins are and which of their
// revocations stand, and then all of those decide the rest.
func judge(r *Roster) standing {
	var counted, others []*record
	for _, rec := range r.records {
		if rec.Kind == revocation && rec.Grant == ID(r.store) {
			counted = append(counted, rec)
		} else if rec.Kind == revocation {
			others = append(others, rec)
		}
	}
	first := judgeRound(r, counted, nil)
	others = slices.DeleteFunc(others, func(v *record) bool {
		return first.fallen[v.id] != nil || first.seats[v.Key].role == Admin
	})
	if len(others) == 0 {
		return first
	}
	return judgeRound(r, append(counted, others...), &first)
}

func judgeRound(r *Roster, revocations []*record, first *standing) standing {
	s := standing{seats: map[dag.PeerKey]seat{}, fallen: map[ID]*record{}, closed: map[ID][]*record{}}
	against := map[dag.PeerKey][]*record{}
	for _, v := range revocations {
		if v.Key != (dag.PeerKey{}) {
			against[v.Key] = append(against[v.Key], v)
		}
		for _, id := range v.Close {
			if inv := r.byID[id]; inv != nil && (Role(inv.Role) < Admin || v.Grant == ID(r.store)) {
				s.closed[id] = append(s.closed[id], v)
			}
		}
	}
	for _, rec := range r.records {
		role := r.grants(rec)
		fell := cmp.Or(s.fallen[rec.Grant], s.fallen[rec.Invitation],
			omitting(against[rec.signer], rec.id), omitting(s.closed[rec.Invitation], rec.id))
		if first != nil && role == Admin {
			fell = first.fallen[rec.id]
		}
		if fell != nil {
			s.fallen[rec.id] = fell
		}
		if role != None {
			s.seats[rec.Key] = s.seats[rec.Key].with(rec, role, fell)
		}
	}
	for key, by := range against {
		st := s.seats[key]
		st.role, st.lostTo, st.revoked = None, by[0], true
		s.seats[key] = st
	}
	return s
}

// omitting returns one of the revocations that does not keep id, if any.
func omitting(revocations []*record, id ID) *record {
	for _, v := range revocations {
		if !v.keeps(id) {
			return v
		}
	}
	return nil
}

func (s seat) with(grant *record, role Role, fell *record) seat {
	if fell == nil && role > s.role {
		s.role, s.grant, s.lostTo = role, grant, nil
	} else if s.role == None && role > s.ever {
		s.grant, s.lostTo = grant, fell
	}
	s.ever = max(s.ever, role)
	return s
}

// Founder returns the founder's key, or zeros from an empty roster.
func (r *Roster) Founder() dag.PeerKey {
	if r.Len() == 0 {
		return dag.PeerKey{}
	}
	return r.records[0].Key
}

// Role returns what peer may do now.
func (r *Roster) Role(peer dag.PeerKey) Role { return r.seats[peer].role }

// EverWriter reports whether peer was ever admitted to write, which makes its
// commands valid. No further record turns it false, so peers agree on it.
func (r *Roster) EverWriter(peer dag.PeerKey) bool { return r.seats[peer].ever >= Writer }

// Revoked reports whether a revocation names peer. Such a peer cannot return.
// One that only lost the records that its admission rested on can, by a new ticket.
func (r *Roster) Revoked(peer dag.PeerKey) bool { return r.seats[peer].revoked }

// Member describes a peer that was admitted.
type Member struct {
	Key        dag.PeerKey
	Role       Role // As admitted, also if Out.
	Out        bool // It has lost its access.
	Joined     time.Time
	InvitedBy  dag.PeerKey // Zeros for the founder.
	AdmittedBy dag.PeerKey // Who redeemed its ticket. Zeros for the founder.
}

// Member describes peer, if it was ever admitted.
func (r *Roster) Member(peer dag.PeerKey) (Member, bool) {
	s := r.seats[peer]
	if s.grant == nil {
		return Member{}, false
	}
	m := Member{Key: peer, Role: r.grants(s.grant), Out: s.role == None, Joined: time.Unix(s.grant.Time, 0)}
	if s.grant.Kind == admission {
		m.InvitedBy, m.AdmittedBy = r.byID[s.grant.Invitation].signer, s.grant.signer
	}
	return m, true
}

// Members lists everyone who was ever admitted: the founder, and then by age.
func (r *Roster) Members() []Member {
	var list []Member
	for key := range r.seats {
		if m, ok := r.Member(key); ok && key != r.Founder() {
			list = append(list, m)
		}
	}
	slices.SortFunc(list, func(a, b Member) int {
		return cmp.Or(a.Joined.Compare(b.Joined), bytes.Compare(a.Key[:], b.Key[:]))
	})
	if founder, ok := r.Member(r.Founder()); ok {
		list = slices.Insert(list, 0, founder)
	}
	return list
}

// Invitation describes an invitation and its use so far.
type Invitation struct {
	ID        ID
	Role      Role
	Issuer    dag.PeerKey
	Expires   time.Time
	Uses      int
	Joiners   []dag.PeerKey
	Cancelled bool
}

// Usable returns nil if the invitation can admit another peer, or why not.
func (i Invitation) Usable(now time.Time) error {
	switch {
	case i.Cancelled:
		return ErrCancelled
	case len(i.Joiners) >= i.Uses:
		return ErrSpent
	case now.Unix() > i.Expires.Unix():
		return ErrExpired
	}
	return nil
}

// Invitations lists every invitation, usable or not.
func (r *Roster) Invitations() []Invitation {
	var list []Invitation
	index := map[ID]int{}
	counted := map[[2][32]byte]bool{}
	for _, rec := range r.records {
		if rec.Kind == invitation {
			index[rec.id] = len(list)
			list = append(list, Invitation{
				ID: rec.id, Role: Role(rec.Role), Issuer: rec.signer, Expires: time.Unix(rec.Time, 0), Uses: int(rec.Uses),
				// An issuer knows the secret of its tickets, so they end with its access.
				Cancelled: r.fallen[rec.id] != nil || r.closed[rec.id] != nil || r.Role(rec.signer) < Admin,
			})
		} else if use := [2][32]byte{rec.Invitation, rec.Key}; rec.Kind == admission && !counted[use] {
			counted[use] = true
			inv := &list[index[rec.Invitation]]
			inv.Joiners = append(inv.Joiners, rec.Key)
		}
	}
	return list
}

// Invitation describes the invitation with the given ID, if there is one.
func (r *Roster) Invitation(id ID) (Invitation, bool) {
	for _, inv := range r.Invitations() {
		if inv.ID == id {
			return inv, true
		}
	}
	return Invitation{}, false
}
