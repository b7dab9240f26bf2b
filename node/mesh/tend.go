package mesh

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

const (
	tendEvery = 500 * time.Millisecond

	// patience is how long a dial or a first lookup holds up a ring.
	patience = 2 * time.Second

	// quickRedial is the longest wait, from the start of one dial to the next,
	// for a member that may be the way across a partition. With DialTime, it
	// keeps healing under five seconds. slowRedial is for the others.
	quickRedial = 2 * time.Second
	slowRedial  = 30 * time.Second

	// linger is how long a connection that nobody needs stays open.
	linger = 10 * time.Second

	// revisit is how long a peer believes that an anchor is crowded.
	revisit = 10 * time.Minute

	leadTries = 3
)

// tend keeps the links as the plan wants them.
func (m *Mesh) tend() {
	tick := time.NewTicker(tendEvery)
	defer tick.Stop()
	for {
		m.mu.Lock()
		now := time.Now()
		wants := m.plan(now)
		m.pursue(wants, now)
		m.trim(wants, now)
		close(m.tended)
		m.tended = make(chan struct{})
		m.mu.Unlock()
		select {
		case <-m.ctx.Done():
			return
		case <-tick.C:
		case <-m.wake:
		}
	}
}

// Settle dials every wanted member now, so that the caller's next step includes
// all who can be reached. It waits up to a second for slow ones, or for a whole
// redial while there is no link at all.
func (m *Mesh) Settle(ctx context.Context) {
	began := time.Now()
	ctx, cancel := m.within(ctx, DialTime+time.Second)
	defer cancel()
	m.mu.Lock()
	for _, c := range m.contacts {
		c.dial.next = time.Time{}
	}
	poke(m.wake)
	for settled := false; !settled; {
		tended := m.tended
		m.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-tended:
		}
		m.mu.Lock()
		settled = len(m.links) > 0 && (!m.seeking || time.Since(began) >= time.Second)
	}
	m.mu.Unlock()
}

// plan adds two kinds of peer to the rings' choice: leads, until it is clear
// whether they are members, and anchors.
func (m *Mesh) plan(now time.Time) map[peer.ID]want {
	me, admitted := m.roster.Member(KeyOf(m.self))
	if !admitted {
		return nil
	}
	wants := m.rings.choose(func(id peer.ID) bool { return m.down(m.contact(id), now) })
	whole := true
	for _, w := range wants {
		whole = whole && w == chosen
	}
	// An anchor is a peer that this one was pointed at or admitted by. It may be
	// the only way to another site, which no ring would then find.
	admitter := PeerID(me.AdmittedBy)
	for id, c := range m.contacts {
		switch {
		case len(c.Given) > 0 || id == admitter:
			if who, _ := m.roster.Member(KeyOf(id)); !who.Out && m.needsAnchor(c, whole, now) {
				wants[id] = max(wants[id], missed)
			}
		case !m.isLead(c) || len(c.links) > 0:
		case c.dial.tries < leadTries && len(c.addrs()) > 0:
			wants[id] = skipped
		case !c.dial.running:
			delete(m.contacts, id)
		}
		if c.problem != nil && wants[id] == 0 && !c.banned() && now.Sub(c.dial.began) > slowRedial {
			c.problem, c.dial.tries = nil, 0 // Nobody is checking that it still holds.
		}
	}
	return wants
}

// needsAnchor spares a crowded anchor unless there is a sign that it is a
// bridge: some members are out of reach, and none of its neighbours is ours.
func (m *Mesh) needsAnchor(c *contact, whole bool, now time.Time) bool {
	if c.crowd == nil || len(c.links) == 0 && now.Sub(c.crowdedAt) > revisit {
		return true
	}
	return !whole && !slices.ContainsFunc(c.crowd, func(id peer.ID) bool { return m.links[id] != nil })
}

func (m *Mesh) down(c *contact, now time.Time) bool {
	switch {
	case len(c.links) > 0:
		return false
	case c.problem != nil || c.banned():
		return true
	case c.dial.running:
		return now.Sub(c.dial.began) > patience
	case len(c.addrs()) > 0:
		return false
	}
	looking := c.lookup.tries == 0 || c.lookup.tries == 1 && c.lookup.running && now.Sub(c.lookup.began) < patience
	return len(m.links) == 0 || !looking
}

// pursue dials and looks up the wanted peers whose turn it is.
func (m *Mesh) pursue(wants map[peer.ID]want, now time.Time) {
	var missing []*contact
	for id := range wants {
		if c := m.contact(id); len(c.links) == 0 && !c.banned() {
			missing = append(missing, c)
		}
	}
	// The last few to be lost go first, so that many long gone do not delay them.
	slices.SortFunc(missing, func(a, b *contact) int { return b.LastSeen.Compare(a.LastSeen) })
	slices.SortFunc(missing[min(len(missing), limit.Rings):], func(a, b *contact) int { return a.dial.next.Compare(b.dial.next) })
	m.seeking = false
	for _, c := range missing {
		placed := len(c.addrs()) > 0
		if placed && c.dial.due(now) && m.dials < limit.Dials {
			m.startDial(c, wants[c.Peer] > skipped || !c.LastSeen.IsZero(), now)
		}
		if (!placed || c.problem != nil) && c.lookup.due(now) && m.isMember(c.Peer) {
			m.startLookup(c, now)
		}
		m.seeking = m.seeking || c.dial.running || !placed && c.lookup.running
	}
	m.introduce()
	m.survey(now)
}

func (m *Mesh) startDial(c *contact, quick bool, now time.Time) {
	longest := slowRedial
	if quick && m.roster.Role(KeyOf(m.self)) != member.None && !c.problem.lasting() {
		longest = quickRedial
	}
	c.dial.start(now, longest)
	m.dials++
	m.spawn(func() {
		err := m.reach(m.ctx, c)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.dials--
		c.dial.running = false
		if err != nil && len(c.links) == 0 && m.ctx.Err() == nil {
			c.problem = explain(c.Peer, c.addrs(), err)
			m.cfg.Logger.Debug("no link", "peer", c.Peer, "err", err)
		}
		poke(m.wake)
	})
}

// start counts a try. The wait before the next doubles, up to longest.
func (r *retry) start(now time.Time, longest time.Duration) {
	wait := min(tendEvery<<min(r.tries, 10), longest)
	r.running, r.began, r.next = true, now, now.Add(wait-rand.N(wait/4))
	r.tries++
}

// trim closes what this peer opened and no longer needs. If the other side
// needs the link, it makes its own.
func (m *Mesh) trim(wants map[peer.ID]want, now time.Time) {
	settled := true
	for id, w := range wants {
		settled = settled && (w != chosen || len(m.contact(id).links) > 0)
	}
	for _, l := range m.links {
		if !l.ours || wants[l.contact.Peer] != 0 || !settled {
			l.neededAt = now
		} else if now.Sub(l.neededAt) > linger && !carries(l.conn, protocol.SampleID, protocol.RIBLTID, protocol.StateID) {
			m.endLink(l, network.ConnGarbageCollected)
		}
	}
	for conn, since := range m.loose {
		if age := now.Sub(since); age > joinTime || age > linger && !carries(conn, protocol.HelloID, protocol.JoinID) {
			m.hangUp(conn, network.ConnGarbageCollected)
		}
	}
}

func carries(conn network.Conn, ids ...protocol.ID) bool {
	return slices.ContainsFunc(conn.GetStreams(), func(s network.Stream) bool { return slices.Contains(ids, s.Protocol()) })
}
