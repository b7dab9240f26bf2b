package protocol

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// meet syncs as two neighbours would: each pulls what it still lacks.
func meet(a, b *testPeer, how Method) error {
	l := link(a, b)
	if _, err := l.sync(how); err != nil {
		return err
	}
	if how == RIBLT && !errors.Is(l.serverErr, ErrIncomplete) {
		return l.serverErr
	}
	_, err := link(b, a).sync(Sample)
	return err
}

func TestDivergedPeersConverge(t *testing.T) {
	eachMethod(t, func(t *testing.T, how Method) {
		for _, sizes := range [][3]int{{0, 0, 0}, {0, 0, 150}, {0, 150, 0}, {0, 3, 4}, {30, 0, 0}, {30, 150, 120}} {
			a, b := newTestPeer(t, "a", withLowMemory), newTestPeer(t, "b")
			a.write(sizes[0])
			b.take(a.commands(0))
			a.write(sizes[1])
			b.write(sizes[2])
			noError(t, meet(a, b, how))
			wantConverged(t, a, b)
			if got, want := int(a.frontier().LastSeq()), sizes[0]+sizes[1]+sizes[2]; got != want {
				t.Errorf("%v: a holds %d commands, want %d", sizes, got, want)
			}
		}
	})
}

func TestLargestValuesCrossBothWays(t *testing.T) {
	eachMethod(t, func(t *testing.T, how Method) {
		a, b := newTestPeer(t, "a", withLowMemory, onDisk), newTestPeer(t, "b")
		for _, p := range []*testPeer{a, b} {
			p.write(2)
			noError(t, p.store.Update(t.Context(), func(tx *crdtstore.Tx) error {
				value := bytes.Repeat([]byte(p.name), limit.TxBytes/2-100)
				return errors.Join(tx.Register(p.name+"1").Set(value), tx.Register(p.name+"2").Set(value))
			}))
			p.write(2)
		}
		noError(t, meet(a, b, how))
		wantConverged(t, a, b)
	})
}

func TestDecliningServerOnlySends(t *testing.T) {
	a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
	a.write(5)
	b.write(7)
	l := link(a, b)
	l.decline = true
	if got := l.mustSync(RIBLT); got != (Result{Received: 7}) || l.served != (Result{Sent: 7}) {
		t.Errorf("client: %+v, server: %+v", got, l.served)
	}
}

func TestRIBLTAtItsLimitFallsBackToSampling(t *testing.T) {
	for _, limited := range []string{"a", "b"} {
		a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
		map[string]*testPeer{"a": a, "b": b}[limited].budget.tipCells = 8
		for range 20 {
			a.take(newAuthor(t).chain(1))
			b.take(newAuthor(t).chain(1))
		}
		l := link(a, b)
		_, err := l.sync(RIBLT)
		noError(t, err)
		if !slices.Equal(l.opened, []ID{RIBLTID, SampleID}) || a.frontier().NumTips() != 40 {
			t.Errorf("opened %v and holds %d tips", l.opened, a.frontier().NumTips())
		}
		if !errors.Is(l.serverErr, ErrIncomplete) {
			t.Errorf("server: %v, want ErrIncomplete", l.serverErr)
		}
	}
}

// The difference outgrows the running prefix, and the cells of the first burst.
func TestManyDifferingWriters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newTestPeer(t, "a", withLowMemory), newTestPeer(t, "b", withLowMemory)
		const writers = 600
		for _, p := range []*testPeer{a, b} {
			var cmds []*dag.Command
			for range writers / 2 {
				cmds = append(cmds, newAuthor(t).chain(1)...)
			}
			p.take(cmds)
		}
		l := link(a, b)
		l.Delay = 25 * time.Millisecond
		start := time.Now()
		result := l.mustSync(RIBLT)
		wantConverged(t, a, b)
		if trips := time.Since(start) / (2 * l.Delay); result.Duplicate+l.served.Duplicate > 0 || trips > 5 {
			t.Errorf("%+v and %+v in %d round trips", result, l.served, trips)
		}
	})
}

// Two clones of a running peer write under one replica, so tips mislead.
func TestForkedChainConverges(t *testing.T) {
	eachMethod(t, func(t *testing.T, how Method) {
		for _, lengths := range [][2]int{{3, 3}, {2, 5}, {5, 2}} {
			a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
			left := newAuthor(t)
			trunk := left.chain(4)
			right := *left
			right.stamp += 1000
			a.take(slices.Concat(trunk, left.chain(lengths[0])))
			b.take(slices.Concat(trunk, right.chain(lengths[1])))
			noError(t, meet(a, b, how))
			wantConverged(t, a, b)

			// The shorter branch now grows unseen: no tip changes.
			if shorter := []*testAuthor{left, &right}[slices.Index(lengths[:], slices.Min(lengths[:]))]; lengths[0] != lengths[1] {
				b.take(shorter.chain(1))
				noError(t, meet(a, b, how))
				wantConverged(t, a, b)
			}
		}
	})
}

// The responder's cache says that the requester holds more than it does.
func TestMissingParentResetsTheResponder(t *testing.T) {
	a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
	b.write(3)
	link(a, b).mustSync(Sample)
	b.write(10)
	twin := newTestPeer(t, "twin")
	twin.take(b.commands(0))
	l := link(twin, b)
	l.serve = func(ctx context.Context, _ ID, c *Conn) (Result, error) { return b.ServeSample(ctx, c, a.remote()) }
	l.mustSync(Sample)
	b.write(2)
	a.write(1)

	l = link(a, b)
	_, err := l.sync(Sample)
	noError(t, err)
	if got := a.frontier().LastSeq(); got != 16 || len(l.opened) != 2 {
		t.Errorf("a holds %d commands after %d streams, want 16 after 2", got, len(l.opened))
	}
}

func TestPrunedHistoryAsksForATransfer(t *testing.T) {
	eachMethod(t, func(t *testing.T, how Method) {
		for _, history := range []int64{1, 8 << 10} {
			far, near, b := newTestPeer(t, "far"), newTestPeer(t, "near"), newTestPeer(t, "b")
			b.write(200)
			all := b.commands(0)
			b = newTestPeer(t, "b", withHistory(history))
			b.take(all)
			noError(t, b.store.Prune(t.Context()))
			far.take(all[:10])
			far.write(3)
			near.take(all[:b.frontier().FirstSeq()-1])

			link(near, b).mustSync(how)
			if got := near.frontier().LastSeq(); got != 200 {
				t.Errorf("history %d: just above the base: %d commands, want 200", history, got)
			}
			if _, err := link(far, b).sync(how); !errors.Is(err, ErrPruned) {
				t.Fatalf("history %d: far behind: %v, want ErrPruned", history, err)
			}
			// What was written on long-dropped parents still spreads.
			_, err := link(b, far).sync(how)
			noError(t, err)
			if head := far.frontier().Heads()[0]; !b.frontier().IsHead(head) {
				t.Errorf("history %d: the offline writes did not arrive", history)
			}
		}
	})
}

func TestUnknownAuthorIsDeferredNotCondemned(t *testing.T) {
	eachMethod(t, func(t *testing.T, how Method) {
		var known atomic.Bool
		a := newTestPeer(t, "a", func(o *crdtstore.Options) {
			o.MayWrite = func(dag.PeerKey) bool { return known.Load() }
		})
		b := newTestPeer(t, "b")
		b.write(3)
		a.syncRoster = func(context.Context, string) error { return nil }
		_, err := link(a, b).sync(how)
		if !errors.Is(err, crdtstore.ErrUnknownAuthor) || errors.Is(err, ErrMisbehaved) || a.frontier().LastSeq() > 0 {
			t.Fatalf("with no admission: %v, and %d commands", err, a.frontier().LastSeq())
		}
		a.syncRoster = func(_ context.Context, peer string) error {
			known.Store(peer == "b")
			return nil
		}
		link(a, b).mustSync(how)
		wantConverged(t, a, b)
	})
}

func TestTipsFollowWritesThatRaceWithRounds(t *testing.T) {
	a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
	done := make(chan error)
	go func() {
		var err error
		for i := 0; i < 500 && err == nil; i++ {
			err = []*testPeer{a, b}[i%2].store.Update(t.Context(), func(tx *crdtstore.Tx) error {
				return tx.Counter("n").Add(1)
			})
		}
		done <- err
	}()
	for writing := true; writing; {
		select {
		case err := <-done:
			noError(t, err)
			writing = false
		default:
		}
		l := link(a, b)
		if result := l.mustSync(RIBLT); len(l.opened) > 1 || result.Duplicate+l.served.Duplicate > 0 {
			t.Errorf("opened %v, with %+v and %+v", l.opened, result, l.served)
		}
	}
	wantConverged(t, a, b)
}

func TestCancelEndsAConversation(t *testing.T) {
	eachMethod(t, func(t *testing.T, how Method) {
		synctest.Test(t, func(t *testing.T) {
			a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
			b.write(50)
			l := link(a, b)
			l.BytesPerSecond = 2000
			ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
			defer cancel()
			if _, err := a.Sync(ctx, l.open, b.remote(), how); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v, want the context's error", err)
			}
			l.serving.Wait()
		})
	})
}

// cutStream loses the link after a number of bytes have been read.
type cutStream struct {
	Stream
	left int
}

func (s *cutStream) Read(p []byte) (int, error) {
	if s.left == 0 {
		return 0, errors.Join(io.ErrClosedPipe, s.Reset())
	}
	n, err := s.Stream.Read(p[:min(len(p), s.left)])
	s.left -= n
	return n, err
}

// Peers write, fork, lose replies and go back to backups, and then all meet.
func TestRandomHistoriesConverge(t *testing.T) {
	eachMethod(t, func(t *testing.T, how Method) {
		for seed := range uint64(8) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				cryptotest.SetGlobalRandom(t, seed)
				synctest.Test(t, func(t *testing.T) { randomHistory(t, how, rand.New(rand.NewPCG(seed, 0))) })
			})
		}
	})
}

func randomHistory(t *testing.T, how Method, rng *rand.Rand) {
	open := func(i int) *testPeer {
		return newTestPeer(t, fmt.Sprint("p", i), func(o *crdtstore.Options) { o.LowMemory = i%2 == 1 })
	}
	peers := []*testPeer{open(0), open(1), open(2), open(3)}
	cloned := newAuthor(t)
	for range 60 {
		i, j := rng.IntN(4), rng.IntN(3)
		p, q := peers[i], peers[(i+1+j)%4]
		switch action := rng.IntN(10); {
		case action < 3:
			p.write(1 + rng.IntN(12))
		case action == 3:
			cloned.last = p.frontier().Tip(cloned.signer.Replica())
			p.take(cloned.chain(1 + rng.IntN(3)))
		case action == 4:
			backup := p.commands(0)
			peers[i] = open(i)
			peers[i].take(backup[:rng.IntN(len(backup)+1)])
		default:
			l := link(p, q)
			if action < 7 {
				l.wrap = func(s Stream) Stream { return &cutStream{s, rng.IntN(3000)} }
			}
			_, err := l.sync(how)
			if errors.Is(errors.Join(err, l.serverErr), ErrMisbehaved) || err != nil && l.wrap == nil {
				t.Fatalf("%s: %v; %s: %v", p.name, err, q.name, l.serverErr)
			}
		}
	}
	for _, i := range []int{1, 2, 3, 1, 2} {
		noError(t, meet(peers[0], peers[i], how))
	}
	for _, p := range peers[1:] {
		wantConverged(t, peers[0], p)
	}
}
