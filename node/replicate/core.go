package replicate

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

const (
	// tickTime is the time between ticks, and so the longest that an offer waits for company.
	tickTime = 100 * time.Millisecond
	// After calmAfter with no news, ticks come every calmTickTime.
	calmAfter, calmTickTime = 5 * time.Second, 500 * time.Millisecond
	// sweepTime is the time between searches for what can be forgotten.
	sweepTime = 30 * time.Second
)

// world is what the core may ask about its surroundings. No answer blocks.
type world struct {
	self      peer.ID
	mode      Mode
	lowMemory bool
	random    *rand.Rand
	// holds is exact, where a frontier's tips are misled by a forked replica.
	holds    func(...dag.Address) bool
	mayWrite func(peer.ID) bool
	roster   func() [32]byte
	wall     func() time.Time
}

// An effect is something that the core wants done.
type effect struct {
	kind   effectKind
	link   *link
	job    *job
	waiter *waiter
	err    error
}

type effectKind uint8

const (
	doSend      effectKind = iota // Call frame until it returns nil.
	doApply                       // Apply link.inbox.batch, then call applied.
	doJob                         // Run job, then call finished.
	doCancel                      // Interrupt job.
	doRoster                      // Exchange membership records, then call rosterSynced.
	doDrop                        // Disconnect because of err. The link is already removed.
	doConfirm                     // Release waiter.
	doReview                      // A mark was settled or a link came or went: Sync should look again.
	doTick                        // The calm is over: tick after tickTime.
	doLogRepair                   // Tell the operator that link and this peer differ in state.
)

// core makes every decision. The caller sets now before each event, and
// carries out effects after it.
type core struct {
	world
	now     time.Time
	effects []effect

	head    crdtstore.Head
	changed time.Time // When head last did.
	links   []*link
	recent  recent
	feeds   map[dag.Replica]*feed

	// atWriter is the latest of our frontiers that a writer is known to hold.
	atWriter   *dag.Frontier
	waiters    []*waiter
	lastWaiter time.Time // When one last began.
	polls      map[uint64]*poll

	// usualRTT is the median over the links, so no one neighbour can raise it for the rest.
	usualRTT time.Duration

	stirred, swept time.Time
	syncs, repairs int64
}

func newCore(w world, head crdtstore.Head, now time.Time) *core {
	return &core{
		world: w, now: now, head: head, changed: now, swept: now,
		feeds: make(map[dag.Replica]*feed), polls: make(map[uint64]*poll),
	}
}

func (c *core) emit(e effect) { c.effects = append(c.effects, e) }

// budget scales a memory limit to this peer's profile.
func (c *core) budget(bytes int) int {
	if c.lowMemory {
		return bytes / 4
	}
	return bytes
}

// weight is about the memory that a decoded command takes.
func weight(cmd *dag.Command) int { return cmd.Size() + 512 }

// cut returns the max cut of the newest command held from r, or 0.
func (c *core) cut(r dag.Replica) uint64 { return c.head.Frontier.Tip(r).MaxCut }

// has reports whether the head includes every one of addrs.
func (c *core) has(addrs ...dag.Address) bool {
	onlyTips := true
	for _, a := range addrs {
		if !c.head.Frontier.Covers(a) {
			return false
		}
		onlyTips = onlyTips && (a.IsRoot() || c.head.Frontier.Tip(a.Replica) == a)
	}
	return onlyTips || c.holds(addrs...)
}

func (c *core) since(t time.Time) time.Duration { return c.now.Sub(t) }

// older reports whether t is set, and at least age ago.
func (c *core) older(t time.Time, age time.Duration) bool { return !t.IsZero() && c.since(t) >= age }

// earliest returns the earliest of the times that are set.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

func (c *core) stir() {
	if c.since(c.stirred) >= calmAfter {
		c.emit(effect{kind: doTick})
	}
	c.stirred = c.now
}

// add starts a link. Its first frame says what this peer holds.
func (c *core) add(id peer.ID) *link {
	l := newLink(id, c.now)
	l.lag.next = c.recent.end()
	c.links = append(c.links, l)
	l.marks.gap = true
	c.sendMark(l)
	c.stir()
	c.emit(effect{kind: doReview})
	return l
}

// remove ends a link. Later events for it are ignored.
func (c *core) remove(l *link) {
	if l.gone {
		return
	}
	l.gone = true
	// A copy, because a caller up the stack may be ranging over the old slice.
	c.links = slices.DeleteFunc(slices.Clone(c.links), func(other *link) bool { return other == l })
	c.forgetFeeds(l)
	c.stir()
	c.emit(effect{kind: doReview})
}

func (c *core) drop(l *link, err error) {
	if !l.gone {
		c.remove(l)
		c.emit(effect{kind: doDrop, link: l, err: err})
	}
}

func (c *core) accuse(l *link, format string, args ...any) {
	c.drop(l, fmt.Errorf("%w: %s", protocol.ErrMisbehaved, fmt.Sprintf(format, args...)))
}

// blame drops l if err, the outcome of a conversation, can only be its fault.
// Other stalls cost it no more than its turn.
func (c *core) blame(l *link, err error) {
	if errors.Is(err, protocol.ErrMisbehaved) {
		c.drop(l, err)
	} else if errors.Is(err, protocol.ErrMute) && c.steady(l) {
		c.accuse(l, "it sends heartbeats on time, but holds up a conversation: %v", err)
	}
}

// committed takes in one commit of the store.
func (c *core) committed(commit crdtstore.Committed) {
	c.head, c.changed = commit.Head, c.now
	if len(c.links) == 0 {
		return
	}
	c.stir()
	c.spread(commit)
	for _, l := range c.links {
		c.sendAcks(l)
		c.release(l)
		c.settleMarks(l)
		c.compare(l)
	}
	c.answerPolls()
}

// received takes in a frame, and returns how many of its commands found no room.
func (c *core) received(l *link, p *protocol.Push) (refused int) {
	if l.gone {
		return 0
	}
	c.hear(l)
	if p.Beat != nil {
		c.onBeat(l, p.Beat)
	}
	if p.State != nil {
		c.onState(l, *p.State)
	}
	if len(p.Commands) > 0 && !c.onCommands(l, p.Commands) {
		refused = len(p.Commands)
	}
	for _, o := range p.Offers {
		c.onOffer(l, o)
	}
	c.onWants(l, p.Wants)
	c.onAcks(l, p.Acks)
	c.onPolls(l, p.Polls, p.Holders)
	if p.Verdict != nil {
		c.onVerdict(l, *p.Verdict)
	}
	if p.Mark != nil {
		c.onMark(l, p.Mark)
	}
	if p.Repair {
		l.repair.asked = true
	}
	if p.Verdict != nil || p.Mark != nil || p.Repair {
		c.stir()
		c.plan()
	}
	return refused
}

// tick lets time pass, and returns how long to wait for the next.
func (c *core) tick() time.Duration {
	c.recent.trim(c.budget(limit.RecentBytes), c.now.Add(-recentTime), c.recent.end())
	c.measureUsualRTT()
	for _, l := range c.links {
		c.chaseOffers(l)
		c.measureLag(l)
		c.checkQuiet(l)
		c.checkRoster(l)
		c.beat(l)
	}
	c.tendWaiters()
	c.plan()
	if c.since(c.swept) >= sweepTime {
		c.swept = c.now
		c.sweep()
	}
	if c.since(c.stirred) >= calmAfter {
		return calmTickTime
	}
	return tickTime
}
