package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	p2p "github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/node"
)

// peer is one identity and its directory.
type peer struct {
	w      *world
	index  int
	role   node.Role
	key    crypto.PrivKey
	ticket string
	dir    string
	place  int
	config settings // Of its latest run.
	run    *run     // Nil while it is down.

	skew atomic.Int64

	// held is what it has acknowledged or shown to a reader, and so may never lose.
	held    txnSet
	saved   *saved
	watcher watcher

	revoked bool
	// doubtful marks a peer that may have been admitted by one since revoked.
	doubtful bool
}

// run is a peer between one start and the next stop.
type run struct {
	*node.Node
	host host.Host
	over atomic.Bool // What it does from now on never happened.
}

// settings are what may change at each start.
type settings struct {
	sync      node.SyncMode
	history   int64
	lowMemory bool
}

func (s settings) String() string {
	return fmt.Sprintf("sync=%v history=%d low-memory=%t", s.sync, s.history, s.lowMemory)
}

// saved is an old copy of a peer: a backup, or a directory.
type saved struct {
	backup []byte
	dir    string
	held   txnSet
}

// A peer that moves gets a place with the same low byte.
const placesApart = 256

func peerAt(place int) int { return place%placesApart - 1 }

func name(index int) string {
	if index >= 26 {
		return fmt.Sprint("p", index)
	}
	return string(rune('a' + index))
}

func (p *peer) String() string { return name(p.index) }

func (w *world) newPeer(role node.Role) *peer {
	var seed [32]byte
	for i := range seed {
		seed[i] = byte(w.rng.Uint32())
	}
	key, _, err := crypto.GenerateEd25519Key(rand.NewChaCha8(seed))
	w.require(err)
	p := &peer{w: w, index: len(w.peers), role: role, key: key, dir: w.newDir(), place: len(w.peers) + 1}
	w.peers = append(w.peers, p)
	return p
}

func (w *world) newDir() string { return must(os.MkdirTemp(w.dir, "")) }

func (p *peer) id() string { return must(p2p.IDFromPrivateKey(p.key)).String() }

func (p *peer) now() time.Time { return time.Now().Add(time.Duration(p.skew.Load())) }

func (p *peer) start(s settings) {
	w, r := p.w, new(run)
	var err error
	r.host, err = w.net.NewHost(p.key, p.place)
	w.require(err)
	r.Node, err = node.Open(context.Background(), node.Config{
		Dir: p.dir, Join: p.ticket, Host: r.host, NoMDNS: true, Now: p.now, Logger: slog.New(peerLog{p: p}),
		Sync: s.sync, History: s.history, LowMemory: s.lowMemory,
	})
	if errors.Is(err, node.ErrRefused) && p.revoked && p.holding().empty() {
		// Rightly so: it was revoked before it heard of its admission. Later steps
		// need it up, so it starts out of earshot, and is refused once it runs.
		w.require(r.host.Close())
		w.count("joins refused", 1)
		w.locked(func() { w.links.dead[p.index] = true })
		defer w.locked(func() { delete(w.links.dead, p.index) })
		p.start(s)
		return
	}
	if err != nil {
		w.require(fmt.Errorf("failed start: %s: %w", p, errors.Join(err, r.host.Close())))
	}
	p.run, p.config = r, s
	w.cursorsMayLapse = w.cursorsMayLapse || s.history > 0
	if !w.unchecked {
		r.Store().Subscribe(func(c crdtstore.Committed) {
			w.ancestry.learn(c.Commands)
			if err := w.ancestry.checkHeads(c.Frontier); err != nil {
				w.failf("%v (on %s)", err, p)
			}
			p.glance(r)
		})
		p.glance(r)
		p.watcher.resume(p)
	}
}

func (p *peer) stop() {
	r := p.run
	p.watcher.pause()
	stats, status := r.Store().Stats(), r.Status()
	p.w.locked(func() {
		seen := p.w.seen
		seen["commands pruned"] += stats.CommandsPruned
		seen["deltas merged"] += stats.DeltasMerged
		seen["state transfers"] += status.Sync.StateTransfers
		seen["sample rounds"] += status.Sync.SampleRounds
		seen["RIBLT cells"] += status.Sync.RIBLTCells
	})
	if status.Repairs > 0 && !p.w.mayRepair {
		p.w.failf("divergence: %s met a peer with equal heads and another digest", p)
	}
	if err := errors.Join(r.Close(), r.host.Close()); err != nil {
		p.w.failf("failed stop: %s: %v", p, err)
	}
	p.run = nil
}

// kill leaves the peer with its files as they are now, and nothing more of it
// reaches the network. Every goroutine must be blocked. Stop must follow.
func (p *peer) kill() {
	p.w.locked(func() { p.w.links.dead[p.index] = true })
	p.run.over.Store(true)
	p.watcher.pause()
	p.dir = p.w.copyOf(p.dir)
}

func (p *peer) holding() (held txnSet) {
	p.w.locked(func() { held = p.held })
	return held
}

// view checks that a state is whole, causal and has lost nothing, and then passes it to more.
func (p *peer) view(r *run, more func(*crdtstore.View, txnSet) error) {
	owed := p.holding()
	err := r.Store().View(func(v *crdtstore.View) error {
		held, err := p.w.causal(v.Reader)
		if err != nil || r.over.Load() {
			return err
		}
		if lost := owed.minus(held); !lost.empty() {
			return fmt.Errorf("lost write: transactions %v were acknowledged or read here, and do not show", lost)
		}
		p.w.locked(func() { p.held = p.held.plus(held) })
		return more(v, held)
	})
	if err != nil && !errors.Is(err, crdtstore.ErrClosed) {
		p.w.failf("%v (on %s)", err, p)
	}
}

// glance is the check that is cheap enough for every commit.
func (p *peer) glance(r *run) { p.view(r, func(*crdtstore.View, txnSet) error { return nil }) }

// inspect checks every value, and the watch stream. Every goroutine must be blocked.
func (p *peer) inspect() {
	p.view(p.run, func(v *crdtstore.View, held txnSet) error {
		if err := p.w.values(v.Reader, held, p.now()); err != nil {
			return err
		}
		return p.watcher.check(p, v)
	})
	p.w.count("full reads", 1)
}

func (w *world) copyOf(dir string) string {
	to := w.newDir()
	w.require(filepath.WalkDir(dir, func(from string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := filepath.Join(to, strings.TrimPrefix(from, dir))
		if entry.IsDir() {
			return os.MkdirAll(target, 0o700)
		}
		return copyFile(from, target, must(entry.Info()).Size())
	}))
	return to
}

// copyFile stops at the first long run of zeros. Badger's logs are mostly a hole
// at the end, and no schedule writes such a run.
func copyFile(from, to string, size int64) (err error) {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	var data bytes.Buffer
	for zeros := make([]byte, 16<<10); int64(data.Len()) < size && !bytes.HasSuffix(data.Bytes(), zeros); {
		if _, err := io.CopyN(&data, in, min(int64(len(zeros)), size-int64(data.Len()))); err != nil {
			return err
		}
	}
	return errors.Join(os.WriteFile(to, data.Bytes(), 0o600), os.Truncate(to, size))
}

// peerLog puts a peer's log in the story. No fault of a schedule is cause for an error.
type peerLog struct {
	p     *peer
	attrs string
}

func (peerLog) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || *debugLog
}

func (l peerLog) Handle(_ context.Context, r slog.Record) error {
	text := r.Message + l.attrs
	r.Attrs(func(a slog.Attr) bool {
		text += " " + a.String()
		return true
	})
	if r.Level >= slog.LevelError {
		l.p.w.failf("logged error: %s (on %s)", text, l.p)
	} else {
		l.p.w.notef("    %s logs: %s", l.p, text)
	}
	return nil
}

func (l peerLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	l.attrs += fmt.Sprint(" ", attrs)
	return l
}

func (l peerLog) WithGroup(string) slog.Handler { return l }
