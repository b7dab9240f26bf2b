package replicate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

// session does the I/O of one link. Three goroutines read, write and apply, so
// that neither a slow neighbour nor a slow disk holds up the other two.
type session struct {
	r    *Replicator
	link *link
	ctx  context.Context // Ends with the session.
	stop context.CancelCauseFunc

	incoming           chan *protocol.Conn // The push stream, if the neighbour opens it.
	send, apply, drain signal

	// Guarded by r.mu.
	accepted  bool
	cancelJob context.CancelFunc
	serving   int
}

// begin and end are called with r.mu held.
func (r *Replicator) begin(id peer.ID) *session {
	s := &session{
		r: r, link: r.core.add(id), incoming: make(chan *protocol.Conn, 1),
		send: newSignal(), apply: newSignal(), drain: newSignal(),
	}
	s.ctx, s.stop = context.WithCancelCause(r.ctx)
	r.sessions[id] = s
	r.running.Go(s.run)
	return s
}

func (r *Replicator) end(s *session) {
	r.core.remove(s.link)
	delete(r.sessions, s.link.peer)
	s.stop(errRemoved)
}

// carryOut is called with r.mu held, so whatever may block gets a goroutine.
func (s *session) carryOut(e effect) {
	r, id := s.r, s.link.peer
	switch e.kind {
	case doSend:
		s.send.raise()
	case doApply:
		s.apply.raise()
	case doJob:
		ctx, cancel := context.WithCancel(s.ctx)
		s.cancelJob = cancel
		remote := s.remote()
		r.running.Go(func() {
			defer cancel()
			s.runJob(ctx, e.job, remote)
		})
	case doCancel:
		s.cancelJob()
	case doRoster:
		r.running.Go(func() {
			s.syncRoster(s.ctx)
			r.do(func(c *core) { c.rosterSynced(s.link) })
		})
	case doDrop:
		r.end(s)
		r.running.Go(func() { r.cfg.Drop(id, e.err) })
	case doLogRepair:
		r.running.Go(func() {
			r.cfg.Logger.Warn("a neighbour holds the same commands but another state; repairing", "peer", id)
		})
	default:
		panic(fmt.Sprintf("replicate: effect %d is not for a session", e.kind))
	}
}

// remote is called with r.mu held.
func (s *session) remote() protocol.Remote {
	return protocol.Remote{ID: string(s.link.peer), Replica: s.link.pulse.theirs.Replica}
}

func (s *session) fail(err error) { s.r.do(func(c *core) { c.drop(s.link, err) }) }

func (s *session) run() {
	defer s.r.syncer.Forget(string(s.link.peer))
	conn, err := s.connect()
	if err != nil {
		s.fail(err)
		// The session is over, so no stream is accepted after this.
		select {
		case late := <-s.incoming:
			late.Reset()
		default:
		}
		return
	}
	conn.SetTimeout(limit.Silence)
	push := protocol.NewPushConn(conn)
	s.r.running.Go(func() { s.fail(s.write(push)) })
	s.r.running.Go(s.applyBatches)
	s.fail(conn.Run(s.ctx, func() error { return s.read(push) }))
}

func (s *session) connect() (*protocol.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(s.ctx, limit.Silence, fmt.Errorf("%w: it opened no push stream", protocol.ErrStalled))
	defer cancel()
	if s.r.core.opens(s.link) {
		stream, err := s.open(ctx, protocol.PushID)
		if err != nil {
			return nil, err
		}
		return s.pushConn(stream), nil
	}
	select {
	case conn := <-s.incoming:
		return conn, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *session) open(ctx context.Context, id protocol.ID) (protocol.Stream, error) {
	stream, err := s.r.cfg.Host.NewStream(network.WithNoDial(ctx, "neighbours are connected"), s.link.peer, id)
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", id, err)
	}
	return stream, nil
}

func (s *session) pushConn(stream protocol.Stream) *protocol.Conn {
	return protocol.NewConn(patientStream{stream}, s.r.cfg.Meter)
}

// patientStream lets a write wait for longer than a read. A neighbour stops
// reading while its disk is busy, and its heartbeats show that it lives.
type patientStream struct{ protocol.Stream }

func (s patientStream) SetWriteDeadline(t time.Time) error {
	return s.Stream.SetWriteDeadline(t.Add(limit.Busy))
}

func (s *session) wait(wake signal) bool {
	select {
	case <-wake:
		return true
	case <-s.ctx.Done():
		return false
	}
}

func (s *session) read(conn *protocol.PushConn) error {
	for {
		p, err := conn.Receive()
		if err != nil {
			return fmt.Errorf("push stream: %w", err)
		}
		var refused int
		var congested bool
		s.r.do(func(c *core) { refused, congested = c.received(s.link, p), c.congested(s.link) })
		if refused > 0 {
			// They will come again, by sync.
			s.r.cfg.Meter.CommandsReceived.Add(int64(refused))
			s.r.cfg.Meter.CommandsDuplicate.Add(int64(refused))
		}
		for congested {
			if !s.wait(s.drain) {
				return context.Cause(s.ctx)
			}
			s.r.do(func(c *core) { congested = c.congested(s.link) })
		}
	}
}

// A neighbour pays a signature check and a disk sync for each frame of commands.
// When frames follow each other within burstGap, and nobody waits for them to be
// acknowledged, a pause lets the next one carry several.
const burstGap, burstPause = 3 * time.Millisecond, 10 * time.Millisecond

func (s *session) write(conn *protocol.PushConn) error {
	var last time.Time // Of the last frame with commands.
	var paused bool
	for s.wait(s.send) {
		for more := true; more; {
			var p *protocol.Push
			var awaited bool
			s.r.do(func(c *core) { p, more, awaited = c.frame(s.link), s.link.urgent, c.awaited(s.link) })
			if p == nil {
				break
			}
			if err := conn.Send(p); err != nil {
				return fmt.Errorf("push stream: %w", err)
			}
			if len(p.Commands) == 0 {
				continue
			}
			// After a pause, only what it gathered shows that the burst goes on.
			burst := len(p.Commands) > 1 || !paused && time.Since(last) < burstGap
			if paused = burst && !more && !awaited; paused {
				time.Sleep(burstPause)
			}
			last = time.Now()
		}
	}
	return context.Cause(s.ctx)
}

func (s *session) applyBatches() {
	for s.wait(s.apply) {
		var batch []*dag.Command
		var remote protocol.Remote
		s.r.do(func(*core) { batch, remote = s.link.inbox.batch, s.remote() })
		_, err := s.r.syncer.Deliver(s.ctx, remote, batch)
		if err != nil && !errors.Is(err, errRemoved) {
			s.r.cfg.Logger.Debug("pushed commands were not applied", "peer", s.link.peer, "err", err)
		}
		s.r.do(func(c *core) { c.applied(s.link, err) })
		s.drain.raise()
	}
}
