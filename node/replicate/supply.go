package replicate

import (
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

// This file is the sending half of live spread; feed.go is the receiving half.

const (
	// recentTime is how long a command stays in memory for neighbours to ask for.
	recentTime = 30 * time.Second
	// backlogCommands is the size above which what a sync brings is passed on by
	// sync too: neighbours may be fetching the same from someone else.
	backlogCommands = 64
)

// recent is the newest commands, in arrival order.
type recent struct {
	entries []arrival
	start   int // How many entries have ever been trimmed.
	bytes   int
}

type arrival struct {
	command *dag.Command
	at      time.Time
}

func (r *recent) end() int { return r.start + len(r.entries) }

// trim forgets what is over budget or too old, but nothing from position keep on.
func (r *recent) trim(budget int, before time.Time, keep int) {
	for r.start < keep && (r.bytes > budget || r.entries[0].at.Before(before)) {
		r.bytes -= weight(r.entries[0].command)
		r.entries[0] = arrival{}
		r.entries = r.entries[1:]
		r.start++
	}
}

// spread tells every neighbour of a commit.
func (c *core) spread(commit crdtstore.Committed) {
	if commit.Transferred {
		for _, l := range c.links {
			l.marks.gap = true
			c.sendMark(l)
			c.interrupt(l.pulls.job) // What it has yet to bring is probably held by now.
		}
	}
	first := c.recent.end()
	for rest := commit.Commands; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Source == rest[0].Source {
			n++
		}
		c.spreadRun(rest[:n])
		rest = rest[n:]
	}
	c.recent.trim(c.budget(limit.RecentBytes), c.now.Add(-recentTime), first)
}

// spreadRun spreads commands that have one source.
func (c *core) spreadRun(run []crdtstore.Arrival) {
	var from *link
	for _, l := range c.links {
		if string(l.peer) == run[0].Source {
			from = l
		}
	}
	if from != nil && from.pulls.job != nil && c.pulled(from.pulls.job, len(run)) > backlogCommands {
		for _, l := range c.links {
			l.marks.gap = l.marks.gap || l != from
		}
		from.marks.stale = true
		return
	}
	for _, a := range run {
		c.recent.entries = append(c.recent.entries, arrival{a.Command, c.now})
		c.recent.bytes += weight(a.Command)
		addr := a.Command.Address()
		for _, l := range c.links {
			ln := c.lane(l, addr.Replica)
			if l == from {
				ln.has = max(ln.has, addr.MaxCut)
			}
			news := ln.has < addr.MaxCut
			if news && (ln.flow == flowAll || ln.flow == flowOwn && a.Source == "") {
				c.push(l, ln, a.Command)
				continue
			}
			// Even its source is told, which is how that knows our lag.
			if !ln.unoffered {
				ln.unoffered = true
				l.unoffered = append(l.unoffered, ln)
			}
			// The neighbour may have no feed for a replica that is new to it.
			if news && !ln.introduced {
				c.hurry(l)
			}
			ln.introduced = true
		}
	}
}

// push queues cmd. A queue that is full is traded for a sync.
func (c *core) push(l *link, ln *lane, cmd *dag.Command) {
	ln.sent = max(ln.sent, cmd.Address().MaxCut)
	if l.queueBytes >= c.budget(limit.RecentBytes) {
		l.queue, l.queueBytes, l.marks.gap = nil, 0, true
	}
	// The mark for the gap has yet to be made, so it will cover cmd too.
	if l.marks.gap && l.urgent {
		return
	}
	l.queue = append(l.queue, cmd)
	l.queueBytes += weight(cmd)
	c.hurry(l)
}

func (c *core) onWants(l *link, wants []protocol.Want) {
	var behind map[dag.Replica]uint64
	for _, w := range wants {
		ln := c.lane(l, w.Replica)
		ln.has = max(ln.has, w.After)
		switch w.Kind {
		case protocol.WantAcks:
			c.startAcks(l, ln)
			continue
		case protocol.WantNone:
			ln.flow, ln.sent = flowNone, 0
			continue
		case protocol.WantAll:
			ln.flow = flowAll
		case protocol.WantOnce:
		}
		if after := max(ln.has, ln.sent); after < c.cut(w.Replica) {
			if behind == nil {
				behind = make(map[dag.Replica]uint64)
			}
			behind[w.Replica] = after
		}
	}
	if behind != nil {
		c.resend(l, behind)
	}
}

// resend pushes each replica's commands above the given max cut. If some are no
// longer in memory, or they would fill an inbox, the neighbour must sync instead.
func (c *core) resend(l *link, after map[dag.Replica]uint64) {
	var found []*dag.Command
	bytes := 0
	for _, e := range c.recent.entries {
		addr := e.command.Address()
		if cut, ok := after[addr.Replica]; ok && e.command.Prev.MaxCut <= cut && cut < addr.MaxCut {
			after[addr.Replica] = addr.MaxCut
			found = append(found, e.command)
			bytes += weight(e.command)
		}
	}
	whole := bytes <= limit.InboxBytes/4
	for r, cut := range after {
		whole = whole && cut >= c.cut(r)
		c.lane(l, r).sent = c.cut(r)
	}
	if !whole {
		l.marks.gap = true
		c.sendMark(l)
		return
	}
	for _, cmd := range found {
		c.push(l, c.lane(l, cmd.Address().Replica), cmd)
	}
}
