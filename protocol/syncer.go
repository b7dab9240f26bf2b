package protocol

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/reconcile/sample"
)

// Method is a way to learn what a peer lacks.
type Method uint8

const (
	// Sample pulls commands by graph sampling. It works on any graph, and takes
	// one round trip when this side is only behind.
	Sample Method = iota
	// RIBLT exchanges commands both ways after a RIBLT over the tips. It sends
	// no duplicate, and falls back to Sample where tips do not tell enough.
	RIBLT
)

// Remote is the other side of a conversation.
type Remote struct {
	// ID names the peer, also as the source of its commands. It is never empty.
	ID string
	// Replica changes when the peer restarts, and so may have lost commands.
	Replica dag.Replica
}

// Result counts the commands that one sync moved.
type Result struct {
	Received  int // Duplicates included.
	Duplicate int
	Sent      int
}

// SyncConfig is what a Syncer needs.
type SyncConfig struct {
	Store *crdtstore.Store
	// Key is the members' secret, so that nobody else can craft colliding cells.
	Key       []byte
	LowMemory bool
	// Meter counts commands and rounds. It may be nil.
	Meter *Meter
	// SyncRoster, if set, fetches the peer's membership records when it sends a
	// command by an unknown author. The command then gets one more try.
	SyncRoster func(ctx context.Context, peerID string) error
}

// budget holds the settings that follow from the memory at hand. The two sides
// of a conversation need not agree on them.
type budget struct {
	profile      sample.Profile
	queuedFrames int // Verified, and waiting for the disk.
	prefixCells  int
	tipCells     int
}

var (
	standardBudget  = budget{sample.Standard, 2, 1024, limit.TipCells}
	lowMemoryBudget = budget{sample.LowMemory, 0, 256, limit.LowMemoryTipCells}
)

// Syncer has the sync conversations of one store. It is safe for concurrent
// use, and each of its methods ends the Conn that it opens or is given.
type Syncer struct {
	store      *crdtstore.Store
	key        []byte
	meter      *Meter
	syncRoster func(context.Context, string) error
	budget     budget
	tips       *tipSet

	mu     sync.Mutex
	caches map[string]*sample.Cache
}

// NewSyncer returns a Syncer that follows the store until Close.
func NewSyncer(cfg SyncConfig) (*Syncer, error) {
	s := &Syncer{
		store: cfg.Store, key: cfg.Key, meter: cmp.Or(cfg.Meter, new(Meter)), syncRoster: cfg.SyncRoster,
		budget: standardBudget, caches: map[string]*sample.Cache{},
	}
	if cfg.LowMemory {
		s.budget = lowMemoryBudget
	}
	var err error
	if s.tips, err = followTips(cfg.Store, cfg.Key, s.budget.prefixCells); err != nil {
		return nil, err
	}
	return s, nil
}

// Close stops following the store. Conversations end by their contexts.
func (s *Syncer) Close() { s.tips.unsubscribe() }

// Forget drops what is remembered of a peer. Call it when the peer leaves.
func (s *Syncer) Forget(peerID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.caches, peerID)
}

func (s *Syncer) cacheFor(peer Remote) *sample.Cache {
	s.mu.Lock()
	defer s.mu.Unlock()
	cache := s.caches[peer.ID]
	if cache == nil {
		cache = new(sample.Cache)
		s.caches[peer.ID] = cache
	}
	cache.Bind(peer.Replica)
	return cache
}

// Sync returns nil once this store durably holds all that peer held when it was
// called. It returns ErrPruned if that takes a state transfer. Commands that
// arrived before an error are kept.
func (s *Syncer) Sync(ctx context.Context, open Opener, peer Remote, how Method) (Result, error) {
	var result Result
	if how == RIBLT {
		err := s.startRIBLT(ctx, open, peer, &result)
		if !errors.Is(err, ErrIncomplete) || errors.Is(err, ErrPruned) {
			return result, err
		}
	}
	err := s.pullSampled(ctx, open, peer, &result)
	return result, s.store.Notice(err)
}
