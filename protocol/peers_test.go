package protocol

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/protocol/prototest"
)

var testKey = []byte("a key that only members hold")

// testPeer is a real store with its Syncer.
type testPeer struct {
	*Syncer
	tb     testing.TB
	name   string
	dir    string
	random *rand.ChaCha8 // Seeded by the name.
}

// newTestPeer opens a store in memory.
func newTestPeer(tb testing.TB, name string, options ...func(*crdtstore.Options)) *testPeer {
	tb.Helper()
	o := crdtstore.Options{InMemory: true, History: crdtstore.KeepAll}
	for _, change := range options {
		change(&o)
	}
	dir := ""
	if !o.InMemory {
		dir = tb.TempDir()
	}
	store, err := crdtstore.Open(dir, o)
	noError(tb, err)
	s, err := NewSyncer(SyncConfig{Store: store, Key: testKey, LowMemory: o.LowMemory})
	noError(tb, err)
	p := &testPeer{s, tb, name, dir, rand.NewChaCha8(sha256.Sum256([]byte(name)))}
	tb.Cleanup(p.close)
	return p
}

func onDisk(o *crdtstore.Options)        { o.InMemory = false }
func withLowMemory(o *crdtstore.Options) { o.LowMemory = true }

func withHistory(bytes int64) func(*crdtstore.Options) {
	return func(o *crdtstore.Options) { o.History = bytes }
}

func noError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func (p *testPeer) close() {
	p.Close()
	if err := p.store.Close(); err != nil && !errors.Is(err, crdtstore.ErrClosed) {
		p.tb.Error(err)
	}
}

func (p *testPeer) remote() Remote          { return Remote{ID: p.name, Replica: p.store.Head().Replica} }
func (p *testPeer) frontier() *dag.Frontier { return p.store.Head().Frontier }

// write makes n commands, each a put of a 16-byte key and 100 random bytes.
func (p *testPeer) write(n int) {
	p.tb.Helper()
	value := make([]byte, 100)
	for range n {
		_, _ = p.random.Read(value)
		p.put(fmt.Sprintf("%016x", p.random.Uint64()), value)
	}
}

func (p *testPeer) put(key string, value []byte) {
	p.tb.Helper()
	noError(p.tb, p.store.Update(context.Background(), func(tx *crdtstore.Tx) error {
		return tx.Register(key).Set(value)
	}))
}

// commands returns the retained commands after a position in the log.
func (p *testPeer) commands(afterSeq uint64) (cmds []*dag.Command) {
	p.tb.Helper()
	snap, err := p.store.Snapshot()
	noError(p.tb, err)
	defer snap.Close()
	noError(p.tb, snap.Graph.Log(afterSeq, func(e dag.Entry) bool {
		cmds = append(cmds, e.Command)
		return true
	}))
	return cmds
}

// take applies commands without a conversation.
func (p *testPeer) take(cmds []*dag.Command) {
	p.tb.Helper()
	for len(cmds) > 0 {
		n := min(len(cmds), 4096)
		_, err := p.Deliver(context.Background(), Remote{ID: "fixture"}, cmds[:n])
		noError(p.tb, err)
		cmds = cmds[n:]
	}
}

func wantConverged(tb testing.TB, a, b *testPeer) {
	tb.Helper()
	x, y := a.store.Head(), b.store.Head()
	if x.Frontier.HeadsHash() != y.Frontier.HeadsHash() || x.Digest != y.Digest {
		tb.Fatalf("%s and %s differ: heads %v and %v", a.name, b.name, x.Frontier.Heads(), y.Frontier.Heads())
	}
}

// testLink carries the conversations that client opens to server.
type testLink struct {
	prototest.Link
	client, server *testPeer
	// serve, if set, answers in place of the server's Syncer.
	serve   func(ctx context.Context, id ID, c *Conn) (Result, error)
	wrap    func(Stream) Stream // If set, wraps the client's end.
	decline bool

	serving   sync.WaitGroup
	mu        sync.Mutex
	opened    []ID
	ends      []*prototest.Stream
	served    Result
	serverErr error
}

func link(client, server *testPeer) *testLink { return &testLink{client: client, server: server} }

func (l *testLink) open(ctx context.Context, id ID) (*Conn, error) {
	near, far := prototest.Pipe(l.Link)
	l.opened, l.ends = append(l.opened, id), append(l.ends, near, far)
	serve := l.serve
	if serve == nil {
		serve = l.serveHonestly
	}
	l.serving.Go(func() {
		result, err := serve(ctx, id, NewConn(far, l.server.meter))
		l.mu.Lock()
		defer l.mu.Unlock()
		l.served.Received += result.Received
		l.served.Duplicate += result.Duplicate
		l.served.Sent += result.Sent
		l.serverErr = errors.Join(l.serverErr, err)
	})
	if l.wrap != nil {
		return NewConn(l.wrap(near), l.client.meter), nil
	}
	return NewConn(near, l.client.meter), nil
}

func (l *testLink) serveHonestly(ctx context.Context, id ID, c *Conn) (Result, error) {
	if id == SampleID {
		return l.server.ServeSample(ctx, c, l.client.remote())
	}
	return l.server.ServeRIBLT(ctx, c, l.client.remote(), !l.decline)
}

// sync returns the client's outcome once the server too has finished.
func (l *testLink) sync(how Method) (Result, error) {
	defer l.serving.Wait()
	return l.client.Sync(l.client.tb.Context(), l.open, l.server.remote(), how)
}

// mustSync is sync where neither side may fail.
func (l *testLink) mustSync(how Method) Result {
	l.client.tb.Helper()
	result, err := l.sync(how)
	noError(l.client.tb, errors.Join(err, l.serverErr))
	return result
}

// bytes returns the traffic in both directions.
func (l *testLink) bytes() (n int) {
	for _, end := range l.ends {
		n += int(end.Written())
	}
	return n
}

// eachMethod runs a test under both methods.
func eachMethod(t *testing.T, test func(*testing.T, Method)) {
	t.Run("sample", func(t *testing.T) { test(t, Sample) })
	t.Run("riblt", func(t *testing.T) { test(t, RIBLT) })
}

// testAuthor signs commands by hand, for graphs that no single store writes.
// A copy of one is a cloned machine.
type testAuthor struct {
	tb     testing.TB
	signer *dag.Signer
	last   dag.Address
	stamp  int64
}

func newAuthor(tb testing.TB) *testAuthor {
	_, key, err := ed25519.GenerateKey(nil)
	noError(tb, err)
	return &testAuthor{tb: tb, signer: dag.NewSigner(dag.StoreID{}, key)}
}

// chain returns n linking commands, each on the one before.
func (a *testAuthor) chain(n int) []*dag.Command {
	cmds := make([]*dag.Command, n)
	for i := range cmds {
		var parents []dag.Address
		if !a.last.IsRoot() {
			parents = append(parents, a.last)
		}
		a.stamp++
		cmds[i] = must(a.signer.Sign(parents, a.last, a.stamp, nil))
		a.last = cmds[i].Address()
	}
	return cmds
}
