package replicate

import (
	"context"
	"errors"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

// addPatience is how long a stream waits for its peer to become a neighbour,
// since the two sides call Add at different moments.
const addPatience = 5 * time.Second

// runJob holds the conversation that the core has asked for.
func (s *session) runJob(ctx context.Context, j *job, remote protocol.Remote) {
	r := s.r
	open := func(ctx context.Context, id protocol.ID) (*protocol.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, limit.Silence)
		defer cancel()
		stream, err := s.open(ctx, id)
		if err != nil {
			return nil, err
		}
		return s.jobConn(stream, j), nil
	}
	var err error
	if j.transfers() {
		err = r.syncer.PullState(ctx, open, remote, func(rows int64) {
			r.do(func(c *core) { c.transferred(j, rows) })
		})
	} else {
		_, err = r.syncer.Sync(ctx, open, remote, j.method)
	}
	if err != nil && ctx.Err() == nil {
		r.cfg.Logger.Debug("fetching from a neighbour failed", "peer", s.link.peer, "activity", activities[j.kind], "err", err)
	}
	r.do(func(c *core) { c.finished(j, err) })
}

func (s *session) syncRoster(ctx context.Context) {
	if err := s.r.cfg.SyncRoster(ctx, s.link.peer); errors.Is(err, protocol.ErrMisbehaved) {
		s.fail(err)
	} else if err != nil {
		s.r.cfg.Logger.Debug("exchanging membership records failed", "peer", s.link.peer, "err", err)
	}
}

func (s *session) jobConn(stream protocol.Stream, j *job) *protocol.Conn {
	if j != nil {
		stream = jobStream{stream, s.r, j}
	}
	return protocol.NewConn(stream, s.r.cfg.Meter)
}

// jobStream tells the core that a job is getting somewhere.
type jobStream struct {
	protocol.Stream
	r   *Replicator
	job *job
}

func (s jobStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	s.r.do(func(c *core) { c.reading(s.job, n) })
	return n, err
}

// serve handles a stream that another peer has opened.
func (r *Replicator) serve(id protocol.ID, from peer.ID, stream protocol.Stream) {
	patience := time.NewTimer(addPatience)
	defer patience.Stop()
	for {
		var known, taken bool
		var review <-chan struct{}
		r.do(func(*core) {
			s := r.sessions[from]
			if known, review = s != nil, r.review; !known {
				return
			}
			if id == protocol.PushID {
				taken = s.acceptPush(stream)
			} else {
				taken = s.accept(id, stream)
			}
		})
		if !known {
			select {
			case <-review:
				continue
			case <-patience.C:
			case <-r.ctx.Done():
			}
		}
		if !taken {
			_ = stream.Reset()
		}
		return
	}
}

// acceptPush and accept are called with r.mu held, and report whether they took the stream.
func (s *session) acceptPush(stream protocol.Stream) bool {
	if s.r.core.opens(s.link) {
		s.r.core.accuse(s.link, "it opened the push stream, which is for the lower peer ID to do")
		return false
	}
	if s.accepted {
		// The neighbour has started over, and knows nothing of what this link has said.
		s.r.end(s)
		s = s.r.begin(s.link.peer)
	}
	s.accepted = true
	s.incoming <- s.pushConn(stream)
	return true
}

func (s *session) accept(id protocol.ID, stream protocol.Stream) bool {
	if s.serving >= limit.Conversations {
		return false
	}
	s.serving++
	var j *job
	if id == protocol.RIBLTID {
		j = s.r.core.take(s.link)
	}
	conn, remote := s.jobConn(stream, j), s.remote()
	s.r.running.Go(func() {
		err := s.answer(id, conn, remote, j != nil)
		s.r.do(func(c *core) {
			s.serving--
			if j != nil {
				c.finished(j, err)
			} else {
				c.blame(s.link, err)
			}
		})
	})
	return true
}

func (s *session) answer(id protocol.ID, conn *protocol.Conn, remote protocol.Remote, take bool) (err error) {
	switch r := s.r; id {
	case protocol.SampleID:
		_, err = r.syncer.ServeSample(s.ctx, conn, remote)
	case protocol.RIBLTID:
		_, err = r.syncer.ServeRIBLT(s.ctx, conn, remote, take)
	default:
		err = r.syncer.ServeState(s.ctx, conn)
	}
	return err
}
