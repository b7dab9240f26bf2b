package mesh

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/protocol"
)

const (
	joinTime = time.Minute

	// joinLeads is how many peers one Join tries besides those it was pointed at.
	// More would swamp a LAN on which many join at once.
	joinLeads = 3
)

// Contacts returns where a ticket should send a joiner: to this peer, and to
// two neighbours that can admit it while this one is offline.
func (m *Mesh) Contacts() []member.Contact {
	own := m.Addrs()
	contacts := []member.Contact{{Peer: KeyOf(m.self), Addrs: encodeAddrs(own[:min(len(own), 8)])}}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, who := range m.cfg.Members.Roster().Members() {
		l := m.links[PeerID(who.Key)]
		if l == nil || who.Role < member.Writer || len(contacts) > 2 {
			continue
		}
		if addrs := l.contact.shared(); len(addrs) > 0 {
			contacts = append(contacts, member.Contact{Peer: who.Key, Addrs: encodeAddrs(addrs[:min(len(addrs), 2)])})
		}
	}
	return contacts
}

// HearTicket takes note of the addresses in a ticket.
func (m *Mesh) HearTicket(t *member.Ticket) {
	for _, c := range t.Contacts {
		m.Hear(PeerID(c.Peer), decodeAddrs(c.Addrs))
	}
}

type dialled struct {
	contact *contact
	conn    network.Conn
	err     error
}

// Join offers a ticket to each peer that it was pointed at and to a few others,
// once, until one admits this peer.
// It returns the roster and the secret, for the caller to save. A
// Problem is ErrRefused if another try would not help.
func (m *Mesh) Join(ctx context.Context, t *member.Ticket) (*member.Roster, []byte, *Problem) {
	ctx, cancel := m.within(ctx, joinTime)
	defer cancel()
	results, tried, waiting := make(chan dialled), map[peer.ID]bool{}, 0
	worst, spare := nowhereToJoin(), joinLeads
	for {
		// Dials run side by side, but only one peer at a time is asked to admit.
		for _, c := range m.untried(tried, t, &spare) {
			waiting++
			m.spawn(func() {
				conn, err := m.dial(ctx, c)
				select {
				case results <- dialled{c, conn, err}:
				case <-ctx.Done():
				}
			})
		}
		if waiting == 0 {
			return nil, nil, worst
		}
		select {
		case <-ctx.Done():
			return nil, nil, worst
		case <-m.news:
		case d := <-results:
			waiting--
			roster, secret, p := m.redeem(ctx, d, t)
			if p == nil || p.weight == final {
				return roster, secret, p
			} else if cmp.Or(cmp.Compare(p.weight, worst.weight), cmp.Compare(p.Peer, worst.Peer)) > 0 {
				worst = p
			}
		}
	}
}

// Suggest gives Join an address from the operator, as if it had been a bootstrap address.
func (m *Mesh) Suggest(info peer.AddrInfo) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.contact(info.ID).give(info.Addrs)
	poke(m.news)
}

// Readmitted is for after a Join on a mesh that had been started: it dials
// again those that had turned this peer away.
func (m *Mesh) Readmitted() {
	m.mu.Lock()
	for _, c := range m.contacts {
		if c.problem.lasting() {
			c.problem, c.dial.tries, c.dial.next = nil, 0, time.Time{}
		}
	}
	m.mu.Unlock()
	m.rosterChanged(nil)
}

// AwaitNews returns after d, or sooner if there is a new address to try.
func (m *Mesh) AwaitNews(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-m.news:
	case <-time.After(d):
	}
}

// untried picks whom to dial next. The map's order makes the spare ones a random choice.
func (m *Mesh) untried(tried map[peer.ID]bool, t *member.Ticket, spare *int) (list []*contact) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, c := range m.contacts {
		if tried[id] || len(c.addrs()) == 0 {
			continue
		}
		if !c.pointedAt(t) {
			if *spare == 0 {
				continue
			}
			*spare--
		}
		tried[id], list = true, append(list, c)
	}
	return list
}

func (c *contact) pointedAt(t *member.Ticket) bool {
	return len(c.Given) > 0 || slices.ContainsFunc(t.Contacts, func(in member.Contact) bool { return PeerID(in.Peer) == c.Peer })
}

func (m *Mesh) redeem(ctx context.Context, d dialled, t *member.Ticket) (roster *member.Roster, secret []byte, _ *Problem) {
	err := d.err
	if err == nil {
		err = m.converse(ctx, d.conn, protocol.JoinID, func(c *protocol.Conn) (err error) {
			c.SetTimeout(helloTime)
			roster, secret, err = protocol.Join(c, t, KeyOf(m.self))
			return err
		})
	}
	if err == nil {
		return roster, secret, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if d.conn != nil && m.linkOn(d.conn) == nil && !answered(err) {
		m.hangUp(d.conn, network.ConnNoError)
	}
	p := explain(d.contact.Peer, d.contact.addrs(), err)
	if p.weight == mismatch && !d.contact.pointedAt(t) {
		p.weight = passing // Whoever else is on the LAN does not speak for the store.
	}
	return nil, nil, p
}

func (m *Mesh) answerJoin(s network.Stream) {
	ctx, cancel := m.within(m.ctx, joinTime)
	defer cancel()
	joiner, members, c := s.Conn().RemotePeer(), m.cfg.Members, protocol.NewConn(s, m.cfg.Meter)
	c.SetTimeout(helloTime)
	err := c.Run(ctx, func() error {
		return protocol.ServeJoin(c, members.Roster().Store(), func(claim member.Claim) (*member.Roster, []byte, error) {
			if !m.started.Load() || !m.isMember(m.self) {
				return nil, nil, member.ErrNotAllowed
			}
			err := m.Amend(func(r *member.Roster) (*member.Roster, error) {
				return r.Redeem(m.cfg.Key, KeyOf(joiner), claim, m.cfg.Now())
			})
			return members.Roster(), members.Secret(), err
		})
	})
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		// Anyone may knock, so this must not be able to fill a log by default.
		m.cfg.Logger.Debug("refused a ticket", "peer", joiner, "reason", refusal.Code)
	} else if err == nil {
		m.cfg.Logger.Info("admitted a member", "peer", joiner, "role", members.Roster().Role(KeyOf(joiner)))
	}
}
