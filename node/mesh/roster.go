package mesh

import (
	"context"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/protocol"
)

const (
	rosterTime = 2 * time.Minute

	// offerPause lets the records of a burst of joins share a stream.
	offerPause = 50 * time.Millisecond
)

// Amend changes the roster. By the time it returns, whoever lost access is cut
// off here and the new records are on their way to every neighbour.
func (m *Mesh) Amend(change func(*member.Roster) (*member.Roster, error)) error {
	defer m.rosterChanged(nil)
	return m.cfg.Members.Update(change)
}

// merge takes records that came over from, or from elsewhere if that is nil.
func (m *Mesh) merge(records [][]byte, from *link) error {
	if len(records) == 0 {
		return nil
	}
	var grown growth
	err := m.cfg.Members.Update(func(r *member.Roster) (*member.Roster, error) {
		next, err := r.With(records...)
		grown = growth{from, r.Len(), next.Len()}
		return next, err
	})
	m.rosterChanged(&grown)
	return err
}

// growth is a run of records that one neighbour supplied, so need not be offered.
type growth struct {
	source   *link
	from, to int
}

func (m *Mesh) rosterChanged(grown *growth) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before, roster := m.roster, m.cfg.Members.Roster()
	if grown != nil && grown.source != nil && grown.source.sent == grown.from && grown.to <= roster.Len() {
		grown.source.sent = grown.to
	}
	if roster == before {
		return
	}
	m.roster = roster
	self := KeyOf(m.self)
	putOut := before != nil && before.Role(self) != member.None && roster.Role(self) == member.None
	var others []peer.ID
	for _, who := range roster.Members() {
		id := PeerID(who.Key)
		if c := m.contacts[id]; c != nil && (who.Out || putOut) {
			m.cutOff(c, network.ConnGated)
		}
		if !who.Out && id != m.self {
			others = append(others, id)
		}
	}
	m.rings = newRings(m.self, others)
	for _, l := range m.links {
		poke(l.news)
	}
	poke(m.wake)
}

// spreadRoster offers each new record to a neighbour. What fails here is made
// good when heartbeats show that the rosters differ.
func (m *Mesh) spreadRoster(l *link, differs bool) {
	if differs {
		_ = m.SyncRoster(l.ctx, l.name)
	}
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.news:
		}
		m.mu.Lock()
		records := m.roster.Records(min(l.sent, m.roster.Len()))
		l.sent += len(records)
		m.mu.Unlock()
		if len(records) > 0 {
			_ = m.talkRoster(l.ctx, l, func(c *protocol.Conn) error { return protocol.OfferRecords(c, rosters{m, l}, records) })
			sleep(l.ctx, offerPause)
		}
	}
}

// SyncRoster exchanges rosters with a neighbour.
func (m *Mesh) SyncRoster(ctx context.Context, name peer.ID) error {
	l := m.link(name)
	if l == nil {
		return network.ErrNoConn
	}
	return m.talkRoster(ctx, l, func(c *protocol.Conn) error { return protocol.ExchangeRosters(c, rosters{m, l}) })
}

func (m *Mesh) talkRoster(ctx context.Context, l *link, talk func(*protocol.Conn) error) error {
	ctx, cancel := m.within(ctx, rosterTime)
	defer cancel()
	return m.judged(l, m.converse(ctx, l.conn, protocol.RosterID, talk))
}

func (m *Mesh) answerRoster(s network.Stream) {
	l := m.link(s.Conn().RemotePeer())
	if l == nil {
		_ = s.Reset()
		return
	}
	ctx, cancel := m.within(l.ctx, rosterTime)
	defer cancel()
	c := protocol.NewConn(s, m.cfg.Meter)
	_ = m.judged(l, c.Run(ctx, func() error { return protocol.ServeRoster(c, rosters{m, l}) }))
}

// judged passes err through, and backs off a neighbour that is to blame for it.
func (m *Mesh) judged(l *link, err error) error {
	if errors.Is(err, protocol.ErrMisbehaved) {
		m.Drop(l.name, err)
	}
	return err
}

// rosters is the roster as a conversation with one neighbour sees it.
type rosters struct {
	m    *Mesh
	link *link
}

func (r rosters) Roster() *member.Roster { return r.m.cfg.Members.Roster() }

func (r rosters) Merge(records [][]byte) error {
	if err := r.link.ctx.Err(); err != nil {
		return err
	}
	return r.m.merge(records, r.link)
}
