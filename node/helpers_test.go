package node

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/node/nodetest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// wantError checks for one line, with the given words and a next step.
func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, w := range append(words, "; ") {
		if !strings.Contains(err.Error(), w) || strings.Contains(err.Error(), "\n") {
			t.Errorf("want one line with %q, got: %v", w, err)
		}
	}
}

// within waits for a condition and returns how long that took.
func within(t testing.TB, limit time.Duration, what string, holds func() bool) time.Duration {
	t.Helper()
	start := time.Now()
	for !holds() {
		if time.Since(start) > limit {
			t.Fatalf("not within %v: %s", limit, what)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return time.Since(start)
}

// soon is a bound for real sockets, which says nothing about speed.
const soon = time.Minute

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// testPeer is a directory and the Node that runs on it, if one does.
type testPeer struct {
	*Node
	t   *testing.T
	dir string
	log logBuffer

	// In a simulation only.
	sim     *simulation
	place   int
	libp2p  host.Host
	options []libp2p.Option
}

// newPeer returns a peer for real sockets, on loopback unless told otherwise.
func newPeer(t *testing.T) *testPeer {
	p := &testPeer{t: t, dir: t.TempDir()}
	t.Cleanup(func() {
		p.stop()
		if log := p.log.String(); t.Failed() {
			t.Logf("log of %s:\n%s", p.dir, log[max(0, len(log)-3000):])
		}
	})
	return p
}

func (p *testPeer) try(cfg Config) (err error) {
	cfg.Dir, cfg.LowMemory = p.dir, true
	cfg.Logger = slog.New(slog.NewTextHandler(&p.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	cfg.NoMDNS = cfg.NoMDNS || !isolated()
	if p.sim != nil {
		p.libp2p = must(p.sim.NewHost(must(Identity(p.dir)), p.place, p.options...))
		cfg.Host = p.libp2p
	} else if cfg.Listen == nil && !isolated() {
		cfg.Listen = []string{"/ip4/127.0.0.1/tcp/0"}
	}
	if p.Node, err = Open(p.t.Context(), cfg); err != nil {
		p.stop()
	}
	return err
}

// isolated reports whether this process is in a network namespace of a test's making.
func isolated() bool { return os.Getenv("PLAIT_TEST_NETNS") != "" }

func (p *testPeer) start(cfg Config) *testPeer {
	p.t.Helper()
	check(p.t, p.try(cfg))
	return p
}

func (p *testPeer) stop() {
	if p.Node != nil {
		check(p.t, p.Close())
	}
	if p.libp2p != nil {
		check(p.t, p.libp2p.Close())
	}
	p.Node, p.libp2p = nil, nil
}

func (p *testPeer) ticket(o InviteOptions) string { return must(p.Invite(o)) }

// copyTo copies a stopped peer's directory.
func (p *testPeer) copyTo(other *testPeer) *testPeer {
	check(p.t, os.RemoveAll(other.dir))
	check(p.t, os.CopyFS(other.dir, os.DirFS(p.dir)))
	return other
}

func (p *testPeer) write(key string) error {
	return p.Store().Update(p.t.Context(), func(tx *crdtstore.Tx) error { return tx.Register(key).Set([]byte("x")) })
}

func (p *testPeer) put(key string) {
	p.t.Helper()
	check(p.t, p.write(key))
}

func (p *testPeer) has(keys ...string) bool {
	return p.Store().View(func(v *crdtstore.View) (err error) {
		for _, key := range keys {
			_, missing := v.Register(key).Get()
			err = cmp.Or(err, missing)
		}
		return err
	}) == nil
}

func (p *testPeer) linked(other *testPeer) bool { return len(p.mesh.Peers()[other.ID()].Links) > 0 }

func (p *testPeer) degree() (n int) {
	for _, other := range p.mesh.Peers() {
		n += len(other.Links)
	}
	return n
}

func (p *testPeer) problem(code string) *Problem {
	problems := p.Status().Problems
	if i := slices.IndexFunc(problems, func(x Problem) bool { return x.Code == code }); i >= 0 {
		return &problems[i]
	}
	return nil
}

// awaitProblem checks that a problem shows both in the status and in the log.
func (p *testPeer) awaitProblem(code string, words ...string) {
	p.t.Helper()
	within(p.t, soon, "the problem "+code+" shows", func() bool {
		problem := p.problem(code)
		return problem != nil && strings.Contains(p.log.String(), problem.Next)
	})
	wantError(p.t, p.problem(code), nil, words...)
}

func every(peers []*testPeer, holds func(*testPeer) bool) func() bool {
	return func() bool { return !slices.ContainsFunc(peers, func(p *testPeer) bool { return !holds(p) }) }
}

// spread has some peers write, and waits until all have every write.
func spread(t *testing.T, limit time.Duration, writers, all []*testPeer) time.Duration {
	t.Helper()
	var keys []string
	for i, p := range writers {
		keys = append(keys, fmt.Sprint(time.Now().UnixNano(), "-", i))
		p.put(keys[i])
	}
	return within(t, limit, "every peer has every write", every(all, func(p *testPeer) bool { return p.has(keys...) }))
}

func peers(list ...*testPeer) []*testPeer { return list }

// simulation is a network and a clock that a test controls.
type simulation struct {
	*nodetest.Network
	t      *testing.T
	places int
}

const simDelay = 10 * time.Millisecond

func simulate(t *testing.T, test func(*testing.T, *simulation)) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{Network: nodetest.NewNetwork(simDelay), t: t}
		t.Cleanup(func() {
			time.Sleep(time.Minute) // QUIC lingers after a close.
			s.Close()
		})
		test(t, s)
	})
}

func (s *simulation) newPlace() int {
	s.places++
	return s.places
}

func (s *simulation) newPeer() *testPeer {
	p := newPeer(s.t)
	p.sim, p.place = s, s.newPlace()
	// Keys decide who links to whom.
	seed := sha256.Sum256(fmt.Append(nil, p.place))
	must(ensureIdentity(p.dir, ed25519.NewKeyFromSeed(seed[:])))
	return p
}

// allow silently drops all packets but those between the given places.
func (s *simulation) allow(between func(a, b int) bool) {
	s.SetRoute(func(from, to int) time.Duration {
		if between(from, to) {
			return simDelay
		}
		return nodetest.Lost
	})
}

func (s *simulation) heal() { s.allow(func(int, int) bool { return true }) }

func (s *simulation) isolate(p *testPeer) {
	place := p.place
	s.allow(func(a, b int) bool { return a != place && b != place })
}

// group returns a founder and writers who joined by its ticket, at places 1 to n.
func (s *simulation) group(n int) []*testPeer {
	all := peers(s.newPeer().start(Config{}))
	ticket := all[0].ticket(InviteOptions{Uses: n - 1})
	for range n - 1 {
		all = append(all, s.newPeer().start(Config{Join: ticket}))
	}
	return all
}

// mesh is a small group in which everyone has linked to everyone.
func (s *simulation) mesh(n int) []*testPeer {
	all := s.group(n)
	within(s.t, 5*time.Second, "a full mesh", every(all, func(p *testPeer) bool { return p.degree() == n-1 }))
	return all
}
