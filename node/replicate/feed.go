package replicate

import (
	"maps"
	"time"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/protocol"
)

// Each peer takes each replica's commands from one neighbour, and only hears
// offers from the rest. The choices make a tree for each writer, as in Plumtree
// (Leitão, Pereira and Rodrigues, 2007). Unlike there, a link starts out lazy
// and its receiver promotes it, so no tree is built by flooding and writers do
// not disturb each other's trees.

const (
	// feedPatience is how long a silent feed may trail another neighbour's offer.
	feedPatience = 400 * time.Millisecond
	// slowFeedPatience is the same for a feed that is still delivering.
	slowFeedPatience = 2 * time.Second
	// offerPatience is how long an offer may go unmet before it calls for a sync.
	offerPatience = 5 * time.Second
)

// feed is the neighbour that pushes one replica's commands to us.
type feed struct {
	from  *link
	heard time.Time // When it last did, or was chosen.
	tried time.Time // When we last asked anybody.
}

func (c *core) forgetFeeds(l *link) {
	maps.DeleteFunc(c.feeds, func(r dag.Replica, f *feed) bool { return f.from == l && (l.gone || !l.writes(r)) })
}

// feedFrom makes l the feed for r, and dismisses the one before.
func (c *core) feedFrom(l *link, r dag.Replica) {
	if old := c.feeds[r]; old != nil && old.from != l {
		c.want(old.from, protocol.WantNone, r)
	}
	if !l.gone {
		c.feeds[r] = &feed{from: l, heard: c.now, tried: c.now}
	}
}

func (c *core) want(l *link, kind protocol.WantKind, r dag.Replica) {
	l.out.Wants = append(l.out.Wants, protocol.Want{Kind: kind, Replica: r, After: c.cut(r)})
	c.hurry(l)
}

// onPushed notes that l has pushed cmd.
func (c *core) onPushed(l *link, cmd *dag.Command) {
	addr := cmd.Address()
	ln := c.lane(l, addr.Replica)
	ln.has = max(ln.has, addr.MaxCut)
	// A command that skips some of its replica's is no sign of a working feed.
	next := cmd.Prev.MaxCut <= ln.got || cmd.Prev.MaxCut <= c.cut(addr.Replica)
	if next {
		ln.got = max(ln.got, addr.MaxCut)
	}
	switch f := c.feeds[addr.Replica]; {
	case f == nil:
		c.feedFrom(l, addr.Replica)
	case f.from != l && !l.writes(addr.Replica):
		c.dismiss(l, addr.Replica)
	case f.from == l && next:
		f.heard = c.now
	}
}

// dismiss tells l to stop pushing r's commands.
func (c *core) dismiss(l *link, r dag.Replica) {
	if n := len(l.out.Wants); n == 0 || l.out.Wants[n-1].Kind != protocol.WantNone || l.out.Wants[n-1].Replica != r {
		c.want(l, protocol.WantNone, r)
	}
}

func (c *core) onOffer(l *link, o protocol.Offer) {
	ln := c.lane(l, o.Replica)
	ln.has = max(ln.has, o.MaxCut)
	if o.MaxCut > c.cut(o.Replica) {
		c.stir()
		if l.offered[o.Replica] == nil {
			ln.offer, ln.offeredAt = o.MaxCut, c.now
			l.offered[o.Replica] = ln
		}
		c.chase(l, ln)
	} else if f := c.feeds[o.Replica]; l.writes(o.Replica) && (f == nil || f.from != l) {
		c.follow(l, ln)
	}
}

func (c *core) follow(l *link, ln *lane) {
	c.feedFrom(l, ln.replica)
	ln.asked = ln.has
	c.want(l, protocol.WantAll, ln.replica)
}

func (c *core) chaseOffers(l *link) {
	for _, ln := range l.offered {
		c.chase(l, ln)
	}
}

// chase asks l for what it has offered, unless that is on its way from elsewhere.
func (c *core) chase(l *link, ln *lane) {
	if cut := c.cut(ln.replica); cut >= ln.has {
		delete(l.offered, ln.replica)
		return
	} else if cut >= ln.offer {
		ln.offer, ln.offeredAt = ln.has, c.now
	}
	if c.pulling() {
		return
	}
	switch f := c.feeds[ln.replica]; {
	case f == nil:
		c.follow(l, ln)
	case f.from == l || l.writes(ln.replica):
		// A feed that offers has stopped pushing.
		if ln.has > max(ln.asked, ln.got) {
			c.follow(l, ln)
		}
	case !c.failing(f, l, ln):
	case f.from.writes(ln.replica):
		// No path is shorter than the one from the author, so it keeps its place.
		f.tried = c.now
		c.want(l, protocol.WantOnce, ln.replica)
	default:
		c.follow(l, ln)
	}
}

// failing reports whether f has had long enough to match the offer in ln, which l made.
func (c *core) failing(f *feed, l *link, ln *lane) bool {
	patience := feedPatience + 2*l.pulse.rtt
	if c.since(ln.offeredAt) < patience || c.since(f.tried) < patience {
		return false
	}
	fed := f.from.lanes[ln.replica]
	arrived := fed != nil && fed.got >= ln.offer
	if f.from.inbox.busy() && (arrived || c.inboxFull(f.from)) {
		return false // The delay is this peer's own.
	}
	return c.since(ln.offeredAt) >= patience+slowFeedPatience || !arrived && c.since(f.heard) >= patience
}

// oldestOffer returns when l made the oldest offer that we do not hold.
func (c *core) oldestOffer(l *link) (at time.Time) {
	for r, ln := range l.offered {
		if ln.offer > c.cut(r) {
			at = earliest(at, ln.offeredAt)
		}
	}
	return at
}
