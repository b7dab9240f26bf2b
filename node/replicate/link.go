package replicate

import (
	"maps"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

const (
	// frameBytes is the weight of commands at which a frame is full.
	frameBytes = 256 << 10
	// laneTime is how long an unused lane is kept.
	laneTime = 10 * time.Minute
)

// link is what the core knows of one neighbour, for the life of one push stream.
//
// Invariant: every command that this peer holds has been pushed or offered on
// the link, or is about to be, or is covered by a mark with Gap set. So while
// writes go on, a difference in heads is no reason to sync.
type link struct {
	peer   peer.ID
	opened time.Time
	gone   bool

	// What the next frames will carry.
	urgent     bool          // A frame is wanted now.
	out        protocol.Push // Only its notes and Repair are used.
	queue      []*dag.Command
	queueBytes int
	unoffered  []*lane

	lanes   map[dag.Replica]*lane
	offered map[dag.Replica]*lane // The lanes with an offer that we have yet to hold.
	acking  map[dag.Replica]*lane // The lanes whose tips the neighbour is waiting for.

	inbox  inbox
	marks  marks
	pulse  pulse
	lag    lag
	pulls  pulls
	repair repair
}

// lane is what has passed over a link about one replica. Its numbers are max
// cuts. It is soft state: forgetting it costs a request or a sync.
type lane struct {
	replica dag.Replica
	used    time.Time
	has     uint64 // The neighbour holds this much.

	// Outward.
	flow       flow
	sent       uint64
	introduced bool // The neighbour has heard of the replica from us.
	unoffered  bool
	ackUntil   time.Time
	acked      uint64

	// Inward.
	got       uint64 // The neighbour has pushed this much, leaving none out.
	asked     uint64 // What has was when we last sent a want.
	offer     uint64 // The oldest offer that we do not hold.
	offeredAt time.Time
	ack       dag.Address
	acksAsked time.Time
}

// flow says which of a replica's commands are pushed. The rest are offered.
type flow uint8

const (
	flowOwn flow = iota // Those written here.
	flowAll
	flowNone
)

func newLink(id peer.ID, now time.Time) *link {
	return &link{
		peer: id, opened: now,
		lanes: make(map[dag.Replica]*lane), offered: make(map[dag.Replica]*lane), acking: make(map[dag.Replica]*lane),
	}
}

// lane returns the lane for r, making it if need be.
func (c *core) lane(l *link, r dag.Replica) *lane {
	ln := l.lanes[r]
	if ln == nil {
		if len(l.lanes) >= limit.LiveReplicas {
			c.resetLanes(l)
		}
		ln = &lane{replica: r}
		l.lanes[r] = ln
	}
	ln.used = c.now
	return ln
}

// resetLanes forgets every lane, and has both sides sync instead.
func (c *core) resetLanes(l *link) {
	clear(l.lanes)
	clear(l.offered)
	clear(l.acking)
	l.unoffered = nil
	l.marks.gap, l.pulls.lost = true, true
	c.forgetFeeds(l)
}

// holds reports whether the neighbour has said that it holds a.
func (l *link) holds(a dag.Address) bool {
	if ln := l.lanes[a.Replica]; ln != nil && ln.has >= a.MaxCut {
		return true
	}
	return l.marks.confirmed != nil && l.marks.confirmed.Covers(a)
}

// opens reports whether it is for this side to open l's stream.
func (w *world) opens(l *link) bool { return w.self < l.peer }

// writes reports whether r is the neighbour's own replica.
func (l *link) writes(r dag.Replica) bool { return l.pulse.known && l.pulse.theirs.Replica == r }

func (c *core) sweep() {
	for _, l := range c.links {
		maps.DeleteFunc(l.lanes, func(r dag.Replica, ln *lane) bool {
			return c.older(ln.used, laneTime) && !ln.unoffered && l.offered[r] == nil && l.acking[r] == nil
		})
	}
	// By now the other end has forgotten its lane, and so stopped pushing.
	maps.DeleteFunc(c.feeds, func(r dag.Replica, f *feed) bool { return c.older(f.heard, 2*laneTime) && !f.from.writes(r) })
}

// hurry has a frame sent at once.
func (c *core) hurry(l *link) {
	// The rest of the limit is for offers, of which there is one for each lane at most.
	if l.out.Notes() > limit.PushNotes-limit.LiveReplicas {
		c.accuse(l, "it does not read, and %d notes are waiting for it", l.out.Notes())
	} else if !l.urgent && !l.gone {
		l.urgent = true
		c.emit(effect{kind: doSend, link: l})
	}
}

// frame returns what to send next, or nil. Whatever was in no hurry goes along.
// It is called only when the stream has taken the frame before, so a busy
// stream gets fuller frames.
func (c *core) frame(l *link) *protocol.Push {
	if !l.urgent || l.gone {
		return nil
	}
	p := l.out
	l.out = protocol.Push{}

	n, bytes := 0, 0
	for n < len(l.queue) && (n == 0 || bytes+weight(l.queue[n]) <= frameBytes) {
		bytes += weight(l.queue[n])
		n++
	}
	p.Commands, l.queue = l.queue[:n:n], l.queue[n:]
	l.queueBytes -= bytes
	if l.urgent = len(l.queue) > 0; !l.urgent {
		l.queue = nil
	}

	for _, ln := range l.unoffered {
		ln.unoffered = false
		if cut := c.cut(ln.replica); cut > ln.sent {
			p.Offers = append(p.Offers, protocol.Offer{Replica: ln.replica, MaxCut: cut})
		}
	}
	l.unoffered = l.unoffered[:0]

	p.Mark, p.Verdict = c.nextMark(l), l.marks.nextVerdict()
	if l.pulse.due || p.Mark != nil || p.Verdict != nil {
		p.Beat, p.State = c.nextBeat(l)
	}
	return &p
}
