package replicate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/dag"
)

var (
	// ErrNoNeighbour reports a Sync with nobody to sync with.
	ErrNoNeighbour = errors.New("no other member is connected")
	// ErrUnconfirmed reports a command that too few other peers have confirmed
	// holding. It stays stored here, and goes on spreading.
	ErrUnconfirmed = errors.New("stored here, but not confirmed")
)

// progressTime is the time between Sync's reports.
const progressTime = 200 * time.Millisecond

// Sync returns once this peer and each of its neighbours hold all that any of
// them held when it was called, however much is written meanwhile. A neighbour
// that goes away is left out, and one that comes is not waited for. If progress
// is not nil, Sync calls it a few times a second.
func (r *Replicator) Sync(ctx context.Context, progress func(Status)) error {
	var round syncRound
	r.do(func(c *core) { round = c.newSyncRound() })
	ticker := time.NewTicker(progressTime)
	defer ticker.Stop()
	for {
		var done bool
		var err error
		var review <-chan struct{}
		r.do(func(c *core) {
			done, err = c.advance(&round)
			review = r.review
		})
		if err != nil {
			return err
		} else if done {
			r.syncRosters(ctx)
			return nil
		}
		select {
		case <-review:
		case <-ticker.C:
			if progress != nil {
				progress(r.Status())
			}
		case <-ctx.Done():
			r.do(func(c *core) { err = c.explain(&round, context.Cause(ctx)) })
			return err
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
	}
}

// syncRosters exchanges membership records with the neighbours whose last heartbeat had others.
func (r *Replicator) syncRosters(ctx context.Context) {
	var group sync.WaitGroup
	r.do(func(c *core) {
		for _, s := range r.sessions {
			if c.rosterDiffers(s.link) {
				group.Go(func() { s.syncRoster(ctx) })
			}
		}
	})
	group.Wait()
}

// AwaitReplicas waits until n other writers or admins, neighbours or not, have
// a command on disk. It returns how many have confirmed. If ctx ends first, the
// error is ErrUnconfirmed as well as the context's.
func (r *Replicator) AwaitReplicas(ctx context.Context, command dag.Address, n int) (confirmed int, err error) {
	if n <= 0 {
		return 0, nil
	}
	w, done := &waiter{command: command, need: n}, newSignal()
	r.do(func(c *core) {
		r.waiters[w] = done
		c.await(w)
	})
	select {
	case <-done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-r.ctx.Done():
		err = context.Cause(r.ctx)
	}
	r.do(func(c *core) {
		delete(r.waiters, w)
		c.forget(w)
		confirmed = len(w.holders)
	})
	if confirmed < n {
		return confirmed, fmt.Errorf("%w: %d of %d other writers have it: %w", ErrUnconfirmed, confirmed, n, err)
	}
	return confirmed, nil
}

// syncRound is one call of Sync. It first gathers what every neighbour holds,
// and then waits for every neighbour to hold the sum.
type syncRound struct {
	gathered bool
	parties  map[peer.ID]sentTo
}

// sentTo names the mark that a step of the round waits on.
type sentTo struct {
	link   *link
	number uint64
}

func (c *core) newSyncRound() syncRound {
	round := syncRound{parties: make(map[peer.ID]sentTo)}
	for _, l := range c.links {
		round.parties[l.peer] = sentTo{}
	}
	return round
}

func (c *core) advance(round *syncRound) (done bool, err error) {
	present, waiting := 0, 0
	for _, l := range c.links {
		party, ok := round.parties[l.peer]
		if !ok {
			continue
		}
		if party.link != l {
			party = sentTo{l, c.askMark(l)}
			round.parties[l.peer] = party
		}
		present++
		if !round.settled(party) {
			waiting++
		}
	}
	switch {
	case present == 0:
		return false, ErrNoNeighbour
	case waiting > 0 || round.gathered:
		return waiting == 0, nil
	}
	round.gathered = true
	for _, l := range c.links {
		if _, ok := round.parties[l.peer]; ok && !c.holdsAllOurs(l) {
			round.parties[l.peer] = sentTo{l, c.sendMark(l)}
		}
	}
	return c.advance(round)
}

func (round *syncRound) settled(party sentTo) bool {
	m := &party.link.marks
	if round.gathered {
		return m.verdict.Held >= party.number
	}
	return m.answered >= party.number
}

// explain says whom the round is waiting for.
func (c *core) explain(round *syncRound, cause error) error {
	for _, l := range c.links {
		switch party := round.parties[l.peer]; {
		case party.link != l || round.settled(party):
		case l.pulls.problem != nil:
			return fmt.Errorf("cannot fetch from %s: %w: %w", l.peer, l.pulls.problem, cause)
		case round.gathered:
			return fmt.Errorf("%s has yet to catch up: %w", l.peer, cause)
		default:
			return fmt.Errorf("still fetching from %s: %w", l.peer, cause)
		}
	}
	return cause
}
