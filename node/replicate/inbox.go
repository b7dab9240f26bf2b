package replicate

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

// orphanPatience is how long a command waits for its parents before it calls for a sync.
const orphanPatience = 2 * time.Second

// inbox holds the commands that one neighbour has pushed, until they are
// applied. They are unverified, which is why each link has its own: a forgery
// takes no room from another neighbour, never stands in for the real command,
// and is blamed on the one who sent it.
type inbox struct {
	waiting []orphan // By max cut, so parents come first.
	batch   []*dag.Command
	bytes   int // Of both.

	// The orphan that has waited longest, or else a command that failed to apply.
	stuck      dag.Address
	stuckSince time.Time
}

type orphan struct {
	command *dag.Command
	cut     uint64
	since   time.Time // When it was first found to lack a parent.
}

// busy reports whether a batch is being applied.
func (in *inbox) busy() bool { return in.batch != nil }

func (c *core) inboxFull(l *link) bool { return l.inbox.bytes >= c.budget(limit.InboxBytes) }

// congested reports whether l's stream should go unread until its batch is applied.
func (c *core) congested(l *link) bool { return c.inboxFull(l) && l.inbox.busy() }

// onCommands reports whether there was room for cmds.
func (c *core) onCommands(l *link, cmds []*dag.Command) bool {
	c.stir()
	if c.inboxFull(l) {
		// It is full of orphans. Catch up by sync, and ask for pushes again after it.
		l.pulls.lost = true
		dismissed := make(map[dag.Replica]bool)
		for _, cmd := range cmds {
			if r := cmd.Address().Replica; !dismissed[r] {
				dismissed[r] = true
				c.dismiss(l, r)
				if f := c.feeds[r]; f != nil && f.from == l {
					delete(c.feeds, r)
				}
			}
		}
		return false
	}
	in := &l.inbox
	sorted := true
	for _, cmd := range cmds {
		addr := cmd.Address()
		c.onPushed(l, cmd)
		sorted = sorted && (len(in.waiting) == 0 || in.waiting[len(in.waiting)-1].cut <= addr.MaxCut)
		in.waiting = append(in.waiting, orphan{command: cmd, cut: addr.MaxCut})
		in.bytes += weight(cmd)
	}
	if !sorted {
		slices.SortStableFunc(in.waiting, func(a, b orphan) int { return cmp.Compare(a.cut, b.cut) })
	}
	c.release(l)
	return true
}

// release makes a batch of the commands whose parents are held or come earlier in it.
func (c *core) release(l *link) {
	in := &l.inbox
	if in.busy() || len(in.waiting) == 0 || l.gone {
		return
	}
	staged := make(map[dag.Replica]uint64)
	lacking := func(a dag.Address) bool { return staged[a.Replica] < a.MaxCut && !c.head.Frontier.Covers(a) }
	in.stuck, in.stuckSince = dag.Address{}, time.Time{}
	left := in.waiting[:0]
	for _, o := range in.waiting {
		if !lacking(o.command.Prev) && !slices.ContainsFunc(o.command.Parents, lacking) {
			staged[o.command.Address().Replica] = o.cut
			in.batch = append(in.batch, o.command)
			continue
		}
		if o.since.IsZero() {
			o.since = c.now
		}
		if in.stuckSince.IsZero() || o.since.Before(in.stuckSince) {
			in.stuck, in.stuckSince = o.command.Address(), o.since
		}
		left = append(left, o)
	}
	clear(in.waiting[len(left):])
	in.waiting = left
	if in.busy() {
		c.emit(effect{kind: doApply, link: l})
	}
}

// applied takes in the outcome of l's batch.
func (c *core) applied(l *link, err error) {
	in := &l.inbox
	for _, cmd := range in.batch {
		in.bytes -= weight(cmd)
	}
	last := in.batch[len(in.batch)-1].Address()
	in.batch = nil
	switch {
	case errors.Is(err, protocol.ErrMisbehaved):
		c.drop(l, err)
	case err != nil:
		// A parent on the other branch of a fork, an author not yet known or a
		// full disk: a sync tries again, and backs off if it fails too.
		l.pulls.lost = true
		if errors.Is(err, dag.ErrMissingParent) {
			in.stuck = last
		}
		c.plan()
	}
	c.release(l)
}
