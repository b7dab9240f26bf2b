package replicate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/protocol"
)

// Host is the part of a libp2p host that a Replicator uses.
type Host interface {
	ID() peer.ID
	NewStream(context.Context, peer.ID, ...protocol.ID) (network.Stream, error)
	SetStreamHandler(protocol.ID, network.StreamHandler)
	RemoveStreamHandler(protocol.ID)
}

// Config configures New. Meter, Now and Logger may be nil.
type Config struct {
	// Host must hand over streams from members only.
	Host  Host
	Store *crdtstore.Store
	// Key is the store's RIBLT key.
	Key       []byte
	Mode      Mode
	LowMemory bool
	Meter     *protocol.Meter

	// MayWrite reports whether a peer is now a writer or an admin, and
	// RosterHash sums up the membership records. Commits wait for both, so they
	// must be quick, and must not call the Replicator.
	MayWrite   func(peer.ID) bool
	RosterHash func() [32]byte
	// SyncRoster exchanges membership records with a neighbour.
	SyncRoster func(context.Context, peer.ID) error
	// Drop reports a neighbour that has been removed, because its stream ended,
	// it fell silent (protocol.ErrStalled) or it broke the protocol
	// (protocol.ErrMisbehaved). The caller should disconnect it. Drop must not call Close.
	Drop func(peer.ID, error)

	// Now is the clock that is compared with the neighbours'.
	Now    func() time.Time
	Logger *slog.Logger
}

// conversations are the streams that a Replicator serves.
var conversations = []protocol.ID{protocol.PushID, protocol.SampleID, protocol.RIBLTID, protocol.StateID}

// Replicator keeps one store in step with its neighbours. It is safe for concurrent use.
type Replicator struct {
	cfg         Config
	syncer      *protocol.Syncer
	unsubscribe func()
	ctx         context.Context // Ends at Close.
	stop        context.CancelCauseFunc
	running     sync.WaitGroup
	wakeClock   signal

	mu       sync.Mutex // Never held while waiting for the network or for a commit.
	core     *core
	sessions map[peer.ID]*session
	waiters  map[*waiter]signal
	review   chan struct{} // Closed and replaced at each doReview.
}

// signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// New starts a Replicator with no neighbours. Close it before the store and the host.
func New(cfg Config) (*Replicator, error) {
	if cfg.Mode > RIBLT {
		return nil, fmt.Errorf("replicate: unknown sync mode %d", cfg.Mode)
	}
	cfg.Meter = cmp.Or(cfg.Meter, new(protocol.Meter))
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	syncer, err := protocol.NewSyncer(protocol.SyncConfig{
		Store: cfg.Store, Key: cfg.Key, LowMemory: cfg.LowMemory, Meter: cfg.Meter,
		SyncRoster: func(ctx context.Context, id string) error { return cfg.SyncRoster(ctx, peer.ID(id)) },
	})
	if err != nil {
		return nil, fmt.Errorf("replicate: %w", err)
	}
	r := &Replicator{
		cfg: cfg, syncer: syncer, wakeClock: newSignal(), review: make(chan struct{}),
		sessions: make(map[peer.ID]*session), waiters: make(map[*waiter]signal),
	}
	r.ctx, r.stop = context.WithCancelCause(context.Background())

	r.mu.Lock()
	r.unsubscribe = cfg.Store.Subscribe(func(commit crdtstore.Committed) {
		r.do(func(c *core) { c.committed(commit) })
	})
	r.core = newCore(world{
		self: cfg.Host.ID(), mode: cfg.Mode, lowMemory: cfg.LowMemory,
		random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
		holds:  r.holds, mayWrite: cfg.MayWrite, roster: cfg.RosterHash, wall: cfg.Now,
	}, cfg.Store.Head(), time.Now())
	r.mu.Unlock()

	for _, id := range conversations {
		cfg.Host.SetStreamHandler(id, func(s network.Stream) { r.serve(id, s.Conn().RemotePeer(), s) })
	}
	r.running.Go(r.keepTime)
	return r, nil
}

// Close ends every conversation, and waits for them.
func (r *Replicator) Close() {
	for _, id := range conversations {
		r.cfg.Host.RemoveStreamHandler(id)
	}
	r.unsubscribe()
	r.do(func(c *core) {
		r.stop(crdtstore.ErrClosed)
		for _, s := range r.sessions {
			r.end(s)
		}
	})
	r.running.Wait()
	r.syncer.Close()
}

// Add makes a connected member a neighbour, unless it is one. The member must
// do the same for this peer.
func (r *Replicator) Add(id peer.ID) {
	r.do(func(*core) {
		if r.sessions[id] == nil && r.ctx.Err() == nil {
			r.begin(id)
		}
	})
}

// Remove ends the conversations with a neighbour, without waiting for them.
func (r *Replicator) Remove(id peer.ID) {
	r.do(func(*core) {
		if s := r.sessions[id]; s != nil {
			r.end(s)
		}
	})
}

// HeldByWriter reports whether another writer or admin has confirmed holding a
// command, so that a reader may prune it.
func (r *Replicator) HeldByWriter(a dag.Address) (held bool) {
	r.do(func(c *core) { held = c.heldByWriter(a) })
	return held
}

// Status describes the neighbours, and the traffic so far.
func (r *Replicator) Status() (s Status) {
	r.do(func(c *core) { s = c.status() })
	s.Traffic = r.cfg.Meter.Read()
	return s
}

// do gives the core an event, and carries out its effects.
func (r *Replicator) do(event func(*core)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.core
	c.now = time.Now()
	event(c)
	for i := 0; i < len(c.effects); i++ {
		r.carryOut(c.effects[i])
	}
	clear(c.effects)
	c.effects = c.effects[:0]
}

func (r *Replicator) carryOut(e effect) {
	switch e.kind {
	case doTick:
		r.wakeClock.raise()
	case doReview:
		close(r.review)
		r.review = make(chan struct{})
	case doConfirm:
		r.waiters[e.waiter].raise()
	default:
		if s := r.sessions[e.link.peer]; s != nil && s.link == e.link {
			s.carryOut(e)
		}
	}
}

func (r *Replicator) keepTime() {
	timer := time.NewTimer(tickTime)
	defer timer.Stop()
	for {
		wait := tickTime
		select {
		case <-r.ctx.Done():
			return
		case <-r.wakeClock:
		case <-timer.C:
			r.do(func(c *core) { wait = c.tick() })
		}
		timer.Reset(wait)
	}
}

func (r *Replicator) holds(addrs ...dag.Address) bool {
	snapshot, err := r.cfg.Store.Snapshot()
	if err != nil {
		return false
	}
	defer snapshot.Close()
	for _, a := range addrs {
		if held, err := snapshot.Graph.Has(a); err != nil || !held {
			return false
		}
	}
	return true
}

// errRemoved ends the conversations of a neighbour that is no longer one.
var errRemoved = errors.New("no longer a neighbour")
