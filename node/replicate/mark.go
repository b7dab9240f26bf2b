package replicate

import (
	"slices"
	"time"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

const (
	// markPatience is how long the commands of a mark get to arrive by push.
	markPatience = time.Second
	// markTime is the time between marks while writes never pause. They prove
	// that nothing was missed, where there is no quiet moment to compare heads.
	markTime = 30 * time.Second
	// openMarks bounds the unsettled marks remembered in each direction. A
	// later mark implies those before it, so the oldest few and the newest do.
	openMarks = 4
)

// marks is the state of the marks in both directions of a link.
type marks struct {
	// Ours.
	due, gap, ask bool // What the next one is for.
	stale         bool // One would tell the neighbour nothing, but would tell us what it holds.
	number        uint64
	sentAt        time.Time
	sent          []sentMark
	verdict       protocol.Verdict // The latest received.
	firstVerdict  time.Time
	confirmed     *dag.Frontier // Our latest frontier that the neighbour holds.

	// Theirs.
	open       []openMark
	ours       protocol.Verdict
	verdictDue bool
	asked      uint64   // Their latest mark that asked for one of ours.
	answered   uint64   // Our latest mark whose answer we hold.
	heldHeads  [32]byte // The hash of the heads in their latest mark that we hold.
}

type sentMark struct {
	number   uint64
	frontier *dag.Frontier
	at       time.Time
}

type openMark struct {
	*protocol.Mark
	hash    [32]byte
	at, due time.Time
}

// sendMark has a mark sent at once, and returns its number.
func (c *core) sendMark(l *link) uint64 {
	l.marks.due = true
	c.hurry(l)
	return l.marks.number + 1
}

// askMark is sendMark, with a request for one in return.
func (c *core) askMark(l *link) uint64 {
	l.marks.ask = true
	return c.sendMark(l)
}

func (c *core) nextMark(l *link) *protocol.Mark {
	m := &l.marks
	if !m.due && !m.gap {
		return nil
	}
	m.number++
	heads := c.head.Frontier.Heads()
	out := &protocol.Mark{
		Number: m.number, Gap: m.gap, Ask: m.ask, Answers: m.asked,
		Heads: heads[:min(len(heads), limit.MarkHeads)], Partial: len(heads) > limit.MarkHeads,
	}
	m.due, m.gap, m.ask, m.stale, m.sentAt = false, false, false, false, c.now
	m.sent = append(m.sent[:min(len(m.sent), openMarks-1)], sentMark{m.number, c.head.Frontier, c.now})
	return out
}

func (m *marks) nextVerdict() *protocol.Verdict {
	if !m.verdictDue {
		return nil
	}
	m.verdictDue = false
	v := m.ours
	return &v
}

func (c *core) onVerdict(l *link, v protocol.Verdict) {
	m := &l.marks
	if v.Seen > m.number || v.Held > v.Seen {
		c.accuse(l, "a verdict on marks %d and %d, of %d sent", v.Held, v.Seen, m.number)
		return
	}
	m.verdict, m.firstVerdict = v, earliest(m.firstVerdict, c.now)
	for len(m.sent) > 0 && m.sent[0].number <= v.Held {
		c.confirm(l, m.sent[0].frontier)
		m.sent = slices.Delete(m.sent, 0, 1)
	}
	c.emit(effect{kind: doReview})
}

// confirm notes that the neighbour holds all of f.
func (c *core) confirm(l *link, f *dag.Frontier) {
	l.marks.confirmed = later(l.marks.confirmed, f)
	if c.mayWrite(l.peer) {
		c.atWriter = later(c.atWriter, f)
	}
}

// later returns the later of two of this store's frontiers. The first may be nil.
func later(old, f *dag.Frontier) *dag.Frontier {
	if old != nil && old.LastSeq() > f.LastSeq() {
		return old
	}
	return f
}

func (c *core) onMark(l *link, mark *protocol.Mark) {
	m := &l.marks
	if mark.Number <= m.ours.Seen {
		c.accuse(l, "mark %d came after mark %d", mark.Number, m.ours.Seen)
		return
	}
	open := openMark{Mark: mark, hash: l.pulse.theirs.Heads, at: c.now, due: c.now}
	if !mark.Gap && !mark.Partial {
		open.due = c.now.Add(markPatience + 2*l.pulse.rtt)
	}
	if len(m.open) == openMarks {
		open.at, open.due = m.open[openMarks-1].at, earliest(open.due, m.open[openMarks-1].due)
		m.open = m.open[:openMarks-1]
	}
	m.open = append(m.open, open)
	m.ours.Seen, m.verdictDue = mark.Number, true
	if mark.Ask {
		m.asked = mark.Number
		c.sendMark(l)
	}
	c.hurry(l)
	c.settleMarks(l)
}

// settleMarks closes the neighbour's marks whose commands are now held.
func (c *core) settleMarks(l *link) {
	for _, open := range slices.Backward(l.marks.open) {
		if open.hash == c.head.Frontier.HeadsHash() || !open.Partial && c.has(open.Heads...) {
			c.closeMarks(l, open.Number)
			return
		}
	}
}

// closeMarks tells the neighbour that we hold its marks up to number.
func (c *core) closeMarks(l *link, number uint64) {
	m := &l.marks
	for len(m.open) > 0 && m.open[0].Number <= number {
		open := m.open[0]
		m.ours.Held, m.answered, m.heldHeads, m.verdictDue = open.Number, open.Answers, open.hash, true
		m.open = slices.Delete(m.open, 0, 1)
		c.hurry(l)
		c.emit(effect{kind: doReview})
	}
}

// markOverdue reports whether a mark's commands will not come without a sync.
func (c *core) markOverdue(l *link) bool {
	return slices.ContainsFunc(l.marks.open, func(open openMark) bool { return !c.now.Before(open.due) })
}

// holdsAllOurs reports whether the neighbour is known to hold all that we do.
func (c *core) holdsAllOurs(l *link) bool {
	f := c.head.Frontier
	return f.MaxCut() == 0 || l.marks.confirmed != nil && l.marks.confirmed.HeadsHash() == f.HeadsHash()
}
