package node

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag/member"
)

const (
	// openWait bounds how long Open waits to be admitted.
	openWait = 5 * time.Second

	// lanWait is how long Open gives mDNS when no address has answered.
	lanWait = 2 * time.Second

	joinRetry = time.Second
)

// joiner is the progress of redeeming a ticket.
type joiner struct {
	tried   chan struct{} // Closed once every address has been tried.
	done    chan struct{} // Closed once there is no ticket left to redeem.
	err     error         // Why not, if the peer was not admitted. Set before done.
	problem atomic.Pointer[Problem]
}

// Joining reports whether the peer is waiting for a member to admit it. Until
// one does it cannot write, and Status says what it waits for.
func (n *Node) Joining() bool { return n.replicator.Load() == nil || n.dir.joining() }

// AwaitJoined waits while the peer is Joining. If its ticket is refused, the
// error is ErrRefused, and there is nothing left to do but Close.
func (n *Node) AwaitJoined(ctx context.Context) error {
	if n.Role() != member.None && n.replicator.Load() != nil {
		return nil
	}
	select {
	case <-n.joiner.done:
		return n.joiner.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// awaitJoinedBriefly returns the reason if a few seconds are not enough.
func (n *Node) awaitJoinedBriefly(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, openWait+joinRetry)
	defer cancel()
	err := n.AwaitJoined(ctx)
	if p := n.joiner.problem.Load(); ctx.Err() != nil && p != nil {
		return p
	}
	return err
}

// awaitFirstAnswer is the part of Open that waits for the network.
func (n *Node) awaitFirstAnswer(ctx context.Context) error {
	began, patience, tried := time.Now(), time.NewTimer(openWait), n.joiner.tried
	defer patience.Stop()
	for {
		select {
		case <-n.joiner.done:
			if n.Role() != member.None {
				return nil // A member keeps its role if it is refused a higher one.
			}
			return n.joiner.err
		case <-tried:
			if n.cfg.NoMDNS {
				return nil
			}
			tried = nil
			patience.Reset(lanWait - time.Since(began))
		case <-patience.C:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (n *Node) startJoining(t *member.Ticket) {
	j := &n.joiner
	j.tried, j.done = make(chan struct{}), make(chan struct{})
	if t == nil {
		close(j.done)
		return
	}
	n.background.Go(func() {
		defer close(j.done)
		j.err = n.join(t)
	})
}

func (n *Node) join(t *member.Ticket) error {
	for first := true; n.Role() < t.Role(); first = false {
		roster, secret, p := n.mesh.Join(n.ctx, t)
		switch {
		case p == nil:
			return n.admit(roster, secret)
		case n.ctx.Err() != nil:
			return crdtstore.ErrClosed
		}
		n.joiner.problem.Store(p)
		if errors.Is(p, ErrRefused) {
			if err := n.dropTicket(); err != nil {
				return err
			}
			return p
		}
		if first {
			close(n.joiner.tried)
		}
		n.mesh.AwaitNews(n.ctx, joinRetry)
	}
	return n.dropTicket()
}

func (n *Node) dropTicket() error {
	return n.dir.edit(func(m *membership) error {
		// Until Close removes it, a directory that never joined needs its ticket to make sense.
		if m.secret != nil {
			m.ticket = nil
		}
		return nil
	})
}

func (n *Node) admit(roster *member.Roster, secret []byte) error {
	err := n.dir.edit(func(m *membership) error {
		m.roster, _ = m.roster.With(roster.Records(0)...) // Join has checked them.
		m.secret, m.ticket = slices.Clone(secret), nil
		return nil
	})
	if err != nil {
		return err
	}
	n.joiner.problem.Store(nil)
	n.saveAddresses()
	n.cfg.Logger.Info("joined", "store", n.StoreID().String(), "role", n.Role())
	if n.replicator.Load() == nil {
		return n.replicate()
	}
	n.mesh.Readmitted()
	return nil
}

// forgetIfRefused leaves the directory of a peer that was never admitted empty,
// so that the next start is not refused for the same ticket.
func (n *Node) forgetIfRefused() error {
	if n.dir.Secret() == nil && errors.Is(n.joiner.err, ErrRefused) {
		return forget(n.cfg.Dir)
	}
	return nil
}
