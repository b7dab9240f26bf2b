package mesh

import (
	"cmp"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/plaitdb/plait/protocol"
)

// Peer is how things stand with one other peer.
type Peer struct {
	Addr     ma.Multiaddr // Nil if none is known.
	Links    []peer.ID    // Their names: more than one if it has live copies.
	LastSeen time.Time
	Problem  *Problem
}

// Peers describes every peer that the mesh has met or tried to.
func (m *Mesh) Peers() map[peer.ID]Peer {
	m.mu.Lock()
	defer m.mu.Unlock()
	peers := make(map[peer.ID]Peer, len(m.contacts))
	for id, c := range m.contacts {
		p := Peer{LastSeen: m.entry(c).LastSeen, Problem: c.problem}
		if addrs := c.addrs(); len(addrs) > 0 {
			p.Addr = addrs[0]
		}
		for _, l := range c.links {
			p.Links = append(p.Links, l.name)
			if p.Addr == nil || l.conn.Stat().Direction == network.DirOutbound {
				p.Addr = l.conn.RemoteMultiaddr()
			}
		}
		peers[id] = p
	}
	return peers
}

// Alone reports whether this peer has no link.
func (m *Mesh) Alone() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.links) == 0
}

// Problems lists what needs attention. A member that is offline does not, so
// long as some other is linked.
func (m *Mesh) Problems() (problems []Problem) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var unreachable []*contact
	copied := false
	for _, c := range m.contacts {
		if len(c.links) > 1 {
			problems = append(problems, Duplicate(c.Peer))
		}
		copied = copied || slices.ContainsFunc(c.links, func(l *link) bool { return l.copies > 1 })
		who, admitted := m.cfg.Members.Roster().Member(KeyOf(c.Peer))
		switch p := c.problem; {
		case p == nil || who.Out || m.isLead(c) && p.Code != protocol.CodeVersion:
		case admitted && (p.Code == CodeUnreachable || p.Code == protocol.CodeBusy):
			unreachable = append(unreachable, c)
		case p.Code != CodeMisbehaved || c.banned():
			problems = append(problems, *p)
		}
	}
	if copied {
		problems = append(problems, Duplicate(m.self))
	}
	if len(m.links) == 0 && len(unreachable) > 0 {
		// The operator knows a bootstrap address best.
		c := slices.MaxFunc(unreachable, func(a, b *contact) int {
			return cmp.Or(len(a.Given)-len(b.Given), cmp.Compare(a.Peer, b.Peer))
		})
		p := *c.problem
		p.Message = "no member is reachable: " + p.Message
		problems = append(problems, p)
	}
	slices.SortFunc(problems, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Peer, b.Peer)) })
	return problems
}
