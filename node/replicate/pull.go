package replicate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

// One neighbour is pulled from at a time, so that several who hold the same
// backlog do not each send it. A neighbour keeps that turn only while it earns it.
const (
	// turnPatience is how long a job may bring no bytes before others go ahead of it.
	turnPatience = 3 * time.Second
	// A sync that brings under turnBytes in turnTime gives way to one that waits.
	turnTime, turnBytes = 10 * time.Second, 10 << 20
	// turnLimit is how long bytes may come without a command or a row among them.
	turnLimit = 30 * time.Second
	// Once a job has brought backlogBytes, a pause is more likely this peer's own,
	// which reads no faster than it commits.
	backlogBytes = 32 << 10

	retryFirst, retryLimit   = 200 * time.Millisecond, 10 * time.Second
	repairFirst, repairLimit = 2 * time.Second, 10 * time.Minute
)

var errPrunedReader = fmt.Errorf("%w, and state is taken only from a writer or admin", protocol.ErrPruned)

// pulls is the state of the syncs that bring one neighbour's commands here.
type pulls struct {
	job     *job
	last    time.Time // When the latest began.
	lost    bool      // Something that the neighbour pushed or offered was not kept.
	pruned  bool      // It lacks the commands, so only its state will do.
	stalled bool      // The latest stalled, so the next must earn its turn.
	retry   backoff
	problem error
	impasse impasse
}

// satisfied forgets the failures so far.
func (p *pulls) satisfied() {
	p.pruned, p.retry, p.problem, p.impasse = false, backoff{}, nil, impasse{}
}

// impasse is a reader's having pruned what this peer lacks. Asking again is no
// use until one of the two holds something new.
type impasse struct {
	since time.Time // Zero if there is none.
	heads [2][32]byte
}

// repair is the state of a difference that commands do not explain.
type repair struct {
	noticed, asked bool // By us; by the neighbour.
	retry          backoff
}

type jobKind uint8

const (
	jobSync     jobKind = iota
	jobTake             // The neighbour's RIBLT sync, which brings its commands here too.
	jobTransfer         // A state transfer, in place of pruned commands.
	jobRepair           // A state transfer, because of a difference.
)

// job is one conversation that fetches from a neighbour.
type job struct {
	link   *link
	kind   jobKind
	method protocol.Method

	// What the neighbour had claimed to hold when the job began.
	mark    uint64
	witness dag.Address
	heads   [2][32]byte

	began, read, gained time.Time
	bytes, progress     int64
	yielded             bool
}

func (j *job) transfers() bool { return j.kind == jobTransfer || j.kind == jobRepair }

type backoff struct {
	wait  time.Duration
	until time.Time
}

func (c *core) ready(b backoff) bool { return !c.now.Before(b.until) }

// backOff doubles the wait. The jitter parts two peers that fail because of each other.
func (c *core) backOff(b *backoff, first, most time.Duration) {
	b.wait = min(max(2*b.wait, first), most)
	b.until = c.now.Add(b.wait - time.Duration(c.random.Int64N(int64(b.wait/2))))
}

// pulling reports whether a job has the turn.
func (c *core) pulling() bool {
	// A starved peer hears every answer late, and more of them would only starve it further.
	patience := turnPatience + 2*c.usualRTT
	return slices.ContainsFunc(c.links, func(l *link) bool {
		j := l.pulls.job
		if j == nil || l.pulls.stalled && j.progress == 0 || c.since(j.gained) >= turnLimit {
			return false
		}
		return c.since(j.read) < patience || j.bytes >= backlogBytes && !c.late(l)
	})
}

// bothHeads returns the hashes of this peer's heads and of l's.
func (c *core) bothHeads(l *link) [2][32]byte {
	return [2][32]byte{c.head.Frontier.HeadsHash(), l.pulse.theirs.Heads}
}

// futile reports whether a sync with l would end as the last one did.
func (c *core) futile(l *link) bool {
	i := l.pulls.impasse
	return !i.since.IsZero() && i.heads == c.bothHeads(l) && !c.mayWrite(l.peer)
}

// stranded reports whether l is a reader with writes that no neighbour supplies.
func (c *core) stranded(l *link) bool {
	return c.older(l.pulls.impasse.since, retryLimit) &&
		!slices.ContainsFunc(c.links, func(other *link) bool { return other.pulls.job != nil && other.pulls.impasse.since.IsZero() })
}

// needsPull reports whether l has commands that will not come by push.
func (c *core) needsPull(l *link) bool {
	slack := 2 * l.pulse.rtt
	return l.pulls.lost || c.markOverdue(l) ||
		!l.inbox.busy() && c.older(l.inbox.stuckSince, orphanPatience+slack) ||
		c.older(c.oldestOffer(l), offerPatience+slack)
}

// nextPull returns the neighbour whose turn it should be, or nil.
func (c *core) nextPull() (best *link) {
	for _, l := range c.links {
		p := &l.pulls
		if p.job != nil {
			continue
		}
		if !c.needsPull(l) {
			p.satisfied()
			continue
		}
		if !c.ready(p.retry) || p.pruned && c.transferring() || c.greeting(l) || c.futile(l) {
			continue
		}
		// Commands from anyone come before state from anyone.
		if best == nil || best.pulls.pruned && !p.pruned || best.pulls.pruned == p.pruned && p.last.Before(best.pulls.last) {
			best = l
		}
	}
	return best
}

func (c *core) transferring() bool {
	return slices.ContainsFunc(c.links, func(l *link) bool { return l.pulls.job != nil && l.pulls.job.transfers() })
}

// greeting reports whether a new link's first sync should wait a moment. The
// verdict on our first mark says whether both sides have news. If so one RIBLT
// serves both, and it is for the side that opened the link to begin it.
func (c *core) greeting(l *link) bool {
	m := &l.marks
	if c.mode == Sample || !l.pulls.last.IsZero() || c.holdsAllOurs(l) || m.verdict.Held > 0 {
		return false
	}
	if m.verdict.Seen == 0 {
		return c.since(l.opened) < markPatience
	}
	return !c.opens(l) && c.since(m.firstVerdict) < tickTime+l.pulse.rtt
}

// plan starts the next job, if one is needed and none has the turn.
func (c *core) plan() {
	if c.pulling() {
		return
	}
	switch l := c.nextPull(); {
	case l == nil:
		c.planRepair()
	case l.pulls.pruned:
		c.start(l, jobTransfer)
	default:
		c.syncs++
		c.start(l, jobSync)
	}
}

func (c *core) planRepair() {
	for _, l := range c.links {
		r := &l.repair
		if !r.noticed && !r.asked || !c.ready(r.retry) || l.pulls.job != nil || c.transferring() {
			continue
		}
		// The neighbour may never see our heads stand still, so it is told.
		if r.noticed {
			l.out.Repair = true
			c.hurry(l)
		}
		r.noticed, r.asked = false, false
		c.backOff(&r.retry, repairFirst, repairLimit)
		c.repairs++
		c.emit(effect{kind: doLogRepair, link: l})
		if c.mayWrite(l.peer) {
			c.start(l, jobRepair)
		}
	}
}

func (c *core) start(l *link, kind jobKind) {
	j := c.newJob(l, kind)
	j.mark, j.witness, j.method = l.marks.ours.Seen, l.inbox.stuck, protocol.RIBLT
	j.heads = c.bothHeads(l)
	if c.mode == Sample || c.mode == Auto && c.holdsAllOurs(l) {
		j.method = protocol.Sample
	}
	l.pulls.lost = false
	c.emit(effect{kind: doJob, link: l, job: j})
}

func (c *core) newJob(l *link, kind jobKind) *job {
	l.pulls.job = &job{link: l, kind: kind, began: c.now, read: c.now, gained: c.now}
	l.pulls.last = c.now
	return l.pulls.job
}

// take decides whether a RIBLT sync that l has opened should bring its commands
// here too. If so, it returns the job.
func (c *core) take(l *link) *job {
	if l.gone || c.mode == Sample || l.pulls.job != nil || c.pulling() || !c.needsPull(l) || !c.ready(l.pulls.retry) || l.pulls.pruned {
		return nil
	}
	return c.newJob(l, jobTake)
}

// reading notes bytes that j has received.
func (c *core) reading(j *job, bytes int) {
	j.read = c.now
	j.bytes += int64(bytes)
}

// transferred notes how many rows j has received.
func (c *core) transferred(j *job, rows int64) { j.progress, j.read, j.gained = rows, c.now, c.now }

// pulled notes commands that j has committed, and returns how many it has in all.
func (c *core) pulled(j *job, commands int) int64 {
	if j.transfers() {
		return 0
	}
	j.progress += int64(commands)
	j.read, j.gained = c.now, c.now
	// Only here, just after progress, so that taking turns always gets somewhere.
	turns := int64(c.since(j.began) / turnTime)
	if j.bytes < turns*turnBytes {
		if next := c.nextPull(); next != nil && !next.pulls.pruned {
			c.interrupt(j)
		}
	}
	return j.progress
}

// interrupt ends j, if it is a sync of ours. Another will carry on from there.
func (c *core) interrupt(j *job) {
	if j != nil && j.kind == jobSync && !j.yielded {
		j.yielded = true
		c.emit(effect{kind: doCancel, link: j.link, job: j})
	}
}

// finished takes in the outcome of j.
func (c *core) finished(j *job, err error) {
	l, p := j.link, &j.link.pulls
	p.job, p.stalled = nil, errors.Is(err, protocol.ErrStalled)
	c.stir()
	if j.progress > 0 {
		// What was pruned elsewhere may be what has just come.
		for _, other := range c.links {
			other.pulls.pruned = false
		}
	}
	c.blame(l, err)
	switch {
	case l.gone:
	case j.kind == jobTake:
		// Its snapshot may be older than the marks, so it settles only those that it is seen to meet.
	case err == nil:
		c.caughtUp(j)
	case j.yielded:
		p.lost = true
	case j.kind == jobSync && errors.Is(err, protocol.ErrPruned) && c.mayWrite(l.peer):
		p.lost, p.pruned, p.impasse = true, true, impasse{}
	case errors.Is(err, crdtstore.ErrUnknownAuthor) && p.retry.wait > limit.Heartbeat && !c.rosterDiffers(l):
		c.accuse(l, "it knows of no other members, and yet holds %v", err)
	default:
		if errors.Is(err, protocol.ErrPruned) {
			err, p.impasse = errPrunedReader, impasse{earliest(p.impasse.since, c.now), j.heads}
		}
		p.lost, p.pruned, p.problem = true, false, err
		c.backOff(&p.retry, retryFirst, retryLimit)
	}
	if j.kind == jobRepair {
		l.repair.noticed = false
		c.compare(l)
	}
	c.plan()
}

// caughtUp notes that we hold all that the neighbour did when j began.
func (c *core) caughtUp(j *job) {
	l := j.link
	if j.kind == jobSync && !c.has(j.witness) {
		c.accuse(l, "it pushed command %v, but cannot supply its parents", j.witness)
		return
	}
	for r, ln := range l.offered {
		if ln.offeredAt.Before(j.began) && ln.offer > c.cut(r) {
			c.accuse(l, "it offered commands of replica %v, but cannot supply them", r)
			return
		}
	}
	if len(l.inbox.waiting) == 0 {
		l.inbox.stuck = dag.Address{}
	}
	l.pulls.satisfied()
	c.closeMarks(l, j.mark)
	for _, other := range c.links {
		c.chaseOffers(other)
	}
}
