package replicate

import (
	"slices"
	"time"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

const (
	// stateTime is the least time between heartbeats that only report a pause in writing.
	stateTime = 300 * time.Millisecond
	// quietTime is how long both sides must stand still before different heads
	// mean that something was missed. It is longer than a heartbeat.
	quietTime = 3 * time.Second
	// Rosters that differ are exchanged after rosterPatience, and again at growing intervals.
	rosterPatience, rosterRetryLimit = 500 * time.Millisecond, time.Minute
	// lateTime is the gap between frames, or the round trip, that shows a link or
	// one of its ends to be overloaded.
	lateTime = 2 * limit.Heartbeat
	// longestGather is the longest that offers wait on a link with a queue.
	longestGather = time.Second
)

// pulse is the state of the heartbeats in both directions of a link.
type pulse struct {
	due    bool
	sentAt time.Time
	ours   *protocol.State // As last sent.

	offeredAt time.Time // When offers last had a frame sent.
	heard     time.Time // When a frame last came.
	faltered  time.Time // When one last came late.

	known     bool // Their state is.
	theirs    protocol.State
	changed   time.Time // When theirs last did.
	stamp     int64
	stampAt   time.Time
	rtt, skew time.Duration
	leastRTT  time.Duration

	rosterSince time.Time // Since when the rosters differ.
	rosterBusy  bool
	rosterRetry backoff
}

func (c *core) state() protocol.State {
	return protocol.State{Replica: c.head.Replica, Heads: c.head.Frontier.HeadsHash(), Digest: c.head.Digest, Roster: c.roster()}
}

// beat sends whatever has waited for a tick.
func (c *core) beat(l *link) {
	p, m := &l.pulse, &l.marks
	gather := p.gatherTime()
	paused := p.ours != nil && c.since(c.changed) >= tickTime && c.since(p.sentAt) >= max(stateTime, gather) && *p.ours != c.state()
	if paused || c.since(p.sentAt) >= limit.Heartbeat {
		p.due = true
	}
	if (m.stale && c.since(m.sentAt) >= markPatience || c.since(m.sentAt) >= markTime) && !c.holdsAllOurs(l) {
		m.due = true
	}
	if p.due || m.due || m.gap || len(l.unoffered) > 0 && c.since(p.offeredAt) >= gather {
		p.offeredAt = c.now
		c.hurry(l)
	}
}

// gatherTime is how long news that is in no hurry waits: as long as frames now
// stand in queues. Offers are most of a busy peer's packets, so one that falls
// behind is sent fewer, and sends fewer, until it has caught up.
func (p *pulse) gatherTime() time.Duration {
	return min(p.rtt-p.leastRTT, longestGather).Truncate(tickTime)
}

// hear notes a frame from l.
func (c *core) hear(l *link) {
	if c.late(l) {
		l.pulse.faltered = c.now
	}
	l.pulse.heard = c.now
}

func (c *core) late(l *link) bool { return c.older(l.pulse.heard, lateTime) || l.pulse.rtt >= lateTime }

// steady reports whether l's frames have come on time for as long as a
// conversation takes to stall. They do not if the neighbour is starved, nor if
// this peer is, since it then takes them in late.
func (c *core) steady(l *link) bool {
	return !c.late(l) && c.since(l.pulse.faltered) > limit.Stall+lateTime
}

func (c *core) nextBeat(l *link) (*protocol.Beat, *protocol.State) {
	p := &l.pulse
	p.due, p.sentAt = false, c.now
	beat := &protocol.Beat{Wall: c.wall().UnixMicro(), Stamp: c.stamp(l)}
	if p.stamp != 0 {
		beat.Echo = p.stamp + c.since(p.stampAt).Microseconds()
	}
	state := c.state()
	if p.ours != nil && *p.ours == state {
		return beat, nil
	}
	p.ours = &state
	return beat, &state
}

func (c *core) stamp(l *link) int64 { return c.since(l.opened).Microseconds() + 1 }

func (c *core) onBeat(l *link, b *protocol.Beat) {
	p := &l.pulse
	p.stamp, p.stampAt = b.Stamp, c.now
	if b.Echo <= 0 {
		return
	}
	// The neighbour chooses the echo, so it must not buy patience without end.
	rtt := time.Duration(min(max(c.stamp(l)-b.Echo, 0), limit.Silence.Microseconds())) * time.Microsecond
	// A heartbeat that stood in a queue says little about clocks.
	if p.rtt == 0 || rtt <= 2*p.rtt {
		p.skew = time.UnixMicro(b.Wall).Add(rtt / 2).Sub(c.wall())
	}
	if p.rtt == 0 {
		p.rtt, p.leastRTT = rtt, rtt
	}
	p.leastRTT = min(p.leastRTT, rtt)
	p.rtt += (rtt - p.rtt) / 2
}

func (c *core) measureUsualRTT() {
	rtts := make([]time.Duration, 0, limit.Crowd)
	for _, l := range c.links {
		if l.pulse.rtt > 0 {
			rtts = append(rtts, l.pulse.rtt)
		}
	}
	c.usualRTT = 0
	if slices.Sort(rtts); len(rtts) > 0 {
		c.usualRTT = rtts[(len(rtts)-1)/2]
	}
}

func (c *core) onState(l *link, s protocol.State) {
	p := &l.pulse
	renamed := !l.writes(s.Replica)
	if renamed && p.known {
		if f := c.feeds[p.theirs.Replica]; f != nil && f.from == l {
			delete(c.feeds, p.theirs.Replica)
		}
	}
	p.known, p.theirs, p.changed = true, s, c.now
	if renamed {
		c.feedFrom(l, s.Replica)
	}
	c.stir()
	c.compare(l)
}

func (c *core) sameHeads(l *link) bool {
	return l.pulse.known && l.pulse.theirs.Heads == c.head.Frontier.HeadsHash()
}

func (c *core) synced(l *link) bool { return c.sameHeads(l) && l.pulse.theirs.Digest == c.head.Digest }

// compare draws what follows if the neighbour's last heartbeat has our heads.
func (c *core) compare(l *link) {
	if !c.sameHeads(l) {
		return
	}
	c.confirm(l, c.head.Frontier)
	if c.synced(l) {
		l.repair = repair{}
	} else {
		l.repair.noticed = true
	}
}

// checkQuiet acts on heads that differ although nothing is on its way.
func (c *core) checkQuiet(l *link) {
	p, m := &l.pulse, &l.marks
	quiet := c.older(p.changed, quietTime) && c.older(c.changed, quietTime) && c.older(m.sentAt, quietTime)
	if !quiet || c.sameHeads(l) || len(m.open) > 0 || len(m.sent) > 0 {
		return
	}
	if c.holdsAllOurs(l) && m.heldHeads == p.theirs.Heads {
		// Each holds all that the other does, so more commands cannot help.
		l.repair.noticed = true
	} else {
		c.askMark(l)
	}
}

func (c *core) rosterDiffers(l *link) bool {
	return l.pulse.known && l.pulse.theirs.Roster != c.roster()
}

func (c *core) checkRoster(l *link) {
	switch p := &l.pulse; {
	case !c.rosterDiffers(l):
		p.rosterSince, p.rosterRetry = time.Time{}, backoff{}
	case p.rosterSince.IsZero():
		p.rosterSince = c.now
	case !p.rosterBusy && c.older(p.rosterSince, rosterPatience) && c.ready(p.rosterRetry):
		p.rosterBusy = true
		c.emit(effect{kind: doRoster, link: l})
	}
}

func (c *core) rosterSynced(l *link) {
	l.pulse.rosterBusy = false
	c.backOff(&l.pulse.rosterRetry, limit.Heartbeat, rosterRetryLimit)
}

// lag follows the oldest of our commands that the neighbour is not known to hold.
type lag struct {
	command dag.Address
	since   time.Time // When we got it; zero if there is none.
	next    int       // The position in recent after it.
}

func (c *core) measureLag(l *link) {
	g := &l.lag
	for g.since.IsZero() || l.holds(g.command) {
		if g.next = max(g.next, c.recent.start); g.next == c.recent.end() {
			g.since = time.Time{}
			return
		}
		e := c.recent.entries[g.next-c.recent.start]
		g.command, g.since = e.command.Address(), e.at
		g.next++
	}
}
