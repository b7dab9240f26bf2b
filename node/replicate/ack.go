package replicate

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

const (
	// ackTime is how long one request keeps acknowledgements coming. So writes
	// that nobody waits for cost none, and those that are waited for cost no request.
	ackTime = 4 * time.Second
	// pollTime is how long a poll is remembered. A waiter repeats it in half that.
	pollTime = 4 * time.Second
	// pollPatience is how long neighbours get to be enough before others are polled.
	pollPatience = time.Second
)

// waiter waits for a number of other writers to hold a command.
type waiter struct {
	command       dag.Address
	need          int
	holders       []peer.ID
	began, polled time.Time
}

// poll is a question on its way through the network.
type poll struct {
	command  dag.Address
	from     *link   // Where answers go, unless the question is ours:
	waiter   *waiter // then they go here.
	began    time.Time
	answered bool
	holders  []peer.ID
}

// await starts w. It ends with doConfirm, or with forget.
func (c *core) await(w *waiter) {
	w.began, c.lastWaiter = c.now, c.now
	c.waiters = append(c.waiters, w)
	c.stir()
	c.tend(w)
}

func (c *core) forget(w *waiter) {
	c.waiters = slices.DeleteFunc(c.waiters, func(other *waiter) bool { return other == w })
}

func (c *core) tendWaiters() {
	maps.DeleteFunc(c.polls, func(_ uint64, p *poll) bool { return c.older(p.began, pollTime) })
	for _, w := range c.waiters {
		c.tend(w)
	}
}

// tend asks whoever has not been asked lately.
func (c *core) tend(w *waiter) {
	writers := 0
	for _, l := range c.links {
		if !c.mayWrite(l.peer) {
			continue
		}
		writers++
		ln := c.lane(l, w.command.Replica)
		if ln.ack == w.command || ln.ack.MaxCut > w.command.MaxCut && c.descends(ln.ack) {
			c.credit(w, l.peer)
		} else if c.since(ln.acksAsked) >= ackTime/2 {
			ln.acksAsked = c.now
			c.want(l, protocol.WantAcks, w.command.Replica)
		}
	}
	wider := writers < w.need || c.older(w.began, pollPatience)
	if wider && len(w.holders) < w.need && c.since(w.polled) >= pollTime/2 {
		w.polled = c.now
		c.relay(c.random.Uint64(), &poll{command: w.command, waiter: w, answered: true})
	}
}

// descends reports whether a peer whose tip is ack holds all the lower commands
// of that replica. It need not if the replica has forked; a poll settles that.
func (c *core) descends(ack dag.Address) bool {
	return c.has(ack) && !c.head.Frontier.IsForked(ack.Replica)
}

func (c *core) credit(w *waiter, holder peer.ID) {
	// A second live copy of a peer goes by its ID and a suffix here, but by the ID alone in a poll.
	same := func(id peer.ID) bool { return strings.HasPrefix(string(max(id, holder)), string(min(id, holder))) }
	if len(w.holders) < w.need && !slices.ContainsFunc(w.holders, same) {
		if w.holders = append(w.holders, holder); len(w.holders) == w.need {
			c.emit(effect{kind: doConfirm, waiter: w})
		}
	}
}

func (c *core) onAcks(l *link, acks []dag.Address) {
	for _, ack := range acks {
		ln := c.lane(l, ack.Replica)
		ln.ack, ln.has = ack, max(ln.has, ack.MaxCut)
		if !c.mayWrite(l.peer) {
			continue
		}
		descends := c.descends(ack)
		for _, w := range c.waiters {
			if w.command == ack || descends && w.command.Replica == ack.Replica && w.command.MaxCut < ack.MaxCut {
				c.credit(w, l.peer)
			}
		}
	}
}

// awaited reports whether writes on either side of l have lately waited for the other.
func (c *core) awaited(l *link) bool { return len(l.acking) > 0 || c.since(c.lastWaiter) < ackTime }

func (c *core) startAcks(l *link, ln *lane) {
	ln.ackUntil, ln.acked = c.now.Add(ackTime), 0
	l.acking[ln.replica] = ln
	c.sendAck(l, ln)
}

func (c *core) sendAcks(l *link) {
	for r, ln := range l.acking {
		if c.now.After(ln.ackUntil) {
			delete(l.acking, r)
		} else {
			c.sendAck(l, ln)
		}
	}
}

func (c *core) sendAck(l *link, ln *lane) {
	tip := c.head.Frontier.Tip(ln.replica)
	if tip.MaxCut <= ln.acked {
		return
	}
	ln.acked = tip.MaxCut
	if n := len(l.out.Acks); n > 0 && l.out.Acks[n-1].Replica == tip.Replica {
		l.out.Acks = l.out.Acks[:n-1]
	}
	l.out.Acks = append(l.out.Acks, tip)
	c.hurry(l)
}

// relay remembers p, and passes it to every writer but the one it came from.
func (c *core) relay(id uint64, p *poll) {
	if c.polls[id] != nil || len(c.polls) >= limit.Polls {
		return
	}
	p.began = c.now
	c.polls[id] = p
	for _, l := range c.links {
		if l != p.from && c.mayWrite(l.peer) {
			l.out.Polls = append(l.out.Polls, protocol.Poll{ID: id, Command: p.command})
			c.hurry(l)
		}
	}
	c.answerPoll(id, p)
}

// onPolls takes only a writer's word, since answers are not signed.
func (c *core) onPolls(l *link, polls []protocol.Poll, holders []protocol.Holder) {
	if len(polls)+len(holders) == 0 || !c.mayWrite(l.peer) {
		return
	}
	for _, p := range polls {
		c.relay(p.ID, &poll{command: p.Command, from: l})
	}
	for _, h := range holders {
		if p, id := c.polls[h.Poll], peer.ID(h.Peer); p != nil && id != c.self && c.mayWrite(id) {
			c.report(h.Poll, p, id)
		}
	}
}

func (c *core) answerPolls() {
	for id, p := range c.polls {
		c.answerPoll(id, p)
	}
}

func (c *core) answerPoll(id uint64, p *poll) {
	if !p.answered && c.has(p.command) {
		p.answered = true
		c.report(id, p, c.self)
	}
}

func (c *core) report(id uint64, p *poll, holder peer.ID) {
	if p.waiter != nil {
		c.credit(p.waiter, holder)
	} else if !p.from.gone && len(p.holders) < limit.PollHolders && !slices.Contains(p.holders, holder) {
		p.holders = append(p.holders, holder)
		p.from.out.Holders = append(p.from.out.Holders, protocol.Holder{Poll: id, Peer: string(holder)})
		c.hurry(p.from)
	}
}

// heldByWriter reports whether a writer has ever said that it holds a.
func (c *core) heldByWriter(a dag.Address) bool {
	return c.atWriter != nil && c.atWriter.Covers(a) ||
		slices.ContainsFunc(c.links, func(l *link) bool { return l.holds(a) && c.mayWrite(l.peer) })
}
