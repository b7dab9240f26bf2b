// Package crdtstore is a durable store of typed values that merges with other
// copies of itself.
//
// Each write becomes a signed command. The store opens no connections: the
// caller carries commands between copies, with Subscribe or a Snapshot on one
// side and Verify and Apply on the other. Copies that hold the same commands
// hold the same values.
package crdtstore

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/disk"
)

// Values for Options.History.
const (
	DefaultHistory = 256 << 20
	KeepAll        = -1
)

// Options configures Open. The zero value suits a store used on its own.
type Options struct {
	// Key signs this copy's commands. Nil makes a key for this run.
	Key ed25519.PrivateKey
	// Store names the data set. Commands of one store do not verify in another.
	Store dag.StoreID
	// MayWrite reports whether a key was ever admitted to write. Nil admits all.
	MayWrite func(dag.PeerKey) bool
	// Writable is asked before each local write, and its error refuses it.
	// Whatever it says, a key that MayWrite turns down gets ErrReadOnly.
	Writable func() error

	// History is how many bytes of commands to keep: 0 for DefaultHistory, or KeepAll.
	History int64
	// MayFold holds back pruning: a command is dropped only once it returns true. Nil allows all.
	MayFold func(dag.Address) bool

	// LowMemory trades speed for smaller buffers and caches.
	LowMemory bool
	// InMemory keeps nothing on disk, and ignores the directory.
	InMemory bool

	// Now is the clock for stamps and expiry. Nil is time.Now.
	Now func() time.Time
	// FreeBytes reports the disk space left. Nil asks the file system.
	FreeBytes func() (uint64, error)
	// Logger hears of damage and of failures in the background. Nil discards.
	Logger *slog.Logger
}

func (o Options) withDefaults() Options {
	if o.Key == nil {
		_, o.Key, _ = ed25519.GenerateKey(nil) // The system's generator does not fail.
	}
	if o.MayWrite == nil {
		o.MayWrite = func(dag.PeerKey) bool { return true }
	}
	if o.Writable == nil {
		o.Writable = func() error { return nil }
	}
	if o.MayFold == nil {
		o.MayFold = func(dag.Address) bool { return true }
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	o.History = cmp.Or(o.History, DefaultHistory)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return o
}

// Store is one open copy of a data set. It is safe for concurrent use.
type Store struct {
	dir    string
	opts   Options
	self   dag.PeerKey
	opened time.Time
	db     *disk.DB

	current atomic.Pointer[version]
	damage  atomic.Pointer[error]
	recent  recentChanges
	counts  counts

	subscribing sync.Mutex
	subscribers atomic.Pointer[[]*subscriber]

	gate    chan struct{} // Holding its one slot makes a goroutine the writer.
	waiting atomic.Int32  // Goroutines that are sure to pass through the gate.
	writer  writer        // Guarded by gate.

	ctx        context.Context // Ends at Close.
	stop       context.CancelFunc
	background sync.WaitGroup
	wakePruner chan struct{}
	closeOnce  func() error
}

// Open opens or creates the store in dir, as a new replica.
func Open(dir string, o Options) (*Store, error) {
	s, err := open(dir, o)
	if err != nil {
		return nil, err
	}
	s.background.Go(s.pruneLoop)
	if !o.InMemory {
		s.background.Go(s.tidyLoop)
	}
	return s, nil
}

// open starts nothing in the background.
func open(dir string, o Options) (*Store, error) {
	o = o.withDefaults()
	db, err := openDisk(dir, o)
	if err != nil {
		return nil, withAdvice(err)
	}
	s := &Store{dir: dir, opts: o, db: db, opened: o.Now(), gate: make(chan struct{}, 1), wakePruner: make(chan struct{}, 1)}
	s.writer.signer = dag.NewSigner(o.Store, o.Key)
	s.self = s.writer.signer.Key()
	if err := s.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the store in %s: %w", dir, withAdvice(err)), db.Close())
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.closeOnce = sync.OnceValue(s.close)
	return s, nil
}

func openDisk(dir string, o Options) (*disk.DB, error) {
	if o.InMemory {
		return disk.InMemory(), nil
	}
	if err := finishRepair(dir); err != nil {
		return nil, err
	}
	if err := claimFormat(dir); err != nil {
		return nil, err
	}
	db, err := disk.Open(dir, disk.Options{LowMemory: o.LowMemory, Logger: o.Logger, FreeBytes: o.FreeBytes})
	if err == nil {
		removeStages(dir)
	}
	return db, err
}

func (s *Store) load() error {
	m, err := loadMeta(s.db, s.opts.Store)
	if err != nil {
		return err
	}
	frontier, err := dag.Load(s.db.Latest())
	if err != nil {
		return err
	}
	s.publish(frontier, m)
	return nil
}

// Close finishes the writes that have begun, and closes the store.
func (s *Store) Close() error { return s.closeOnce() }

func (s *Store) close() error {
	s.stop()
	s.background.Wait()
	s.gate <- struct{}{}
	defer func() { <-s.gate }()
	s.commit()
	return s.db.Close()
}

// usable returns why the store can be neither read nor written, if so.
func (s *Store) usable() error {
	if err := s.damage.Load(); err != nil {
		return *err
	}
	if s.ctx.Err() != nil {
		return ErrClosed
	}
	return nil
}

// noticed passes err through. If it shows damage, the store stops serving:
// Badger reads a broken block as a missing key, so no later answer could be trusted.
func (s *Store) noticed(err error) error {
	if err == nil || !isDamage(err) || s.damage.Load() != nil {
		return err
	}
	advised := withAdvice(err)
	if s.damage.CompareAndSwap(nil, &advised) {
		s.opts.Logger.Error("the store has stopped serving", "err", advised)
	}
	return advised
}
