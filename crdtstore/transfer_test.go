package crdtstore

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitdb/plait/dag"
)

func TestPruningIsAutomaticAndAsksMayFold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var confirmed atomic.Bool
		s := openAt(t, "", Options{InMemory: true, History: 4000, MayFold: func(dag.Address) bool { return confirmed.Load() }})
		for range 100 {
			s.write(add("n", 1))
		}
		synctest.Wait()
		if n := s.Stats().HistoryCommands; n != 100 {
			t.Fatalf("%d commands are left, though none was confirmed", n)
		}
		confirmed.Store(true)
		time.Sleep(time.Minute)
		if size := s.Stats().HistoryBytes; size > 4000 || size < 3000 {
			t.Errorf("the history has %d bytes, want just under 4000", size)
		}
		agree(t, values{"n": "100"}, s)
	})
}

func TestAnAbsentPeerLosesNothingAndRevivesNothing(t *testing.T) {
	a, absent := forgetful(t), inMemory(t)
	shared := inMemory(t)
	shared.write(put("doomed", "1"))
	shared.write(include("s", "old"))
	shared.write(add("n", 1))
	a.pull(shared)
	absent.pull(shared)

	absent.write(add("n", 10))
	absent.write(include("s", "offline"))
	a.write(del("doomed"))
	a.write(del("s"))
	a.write(add("n", 100))
	ok(t, a.Prune(t.Context()))

	absent.adoptStateOf(a)
	a.pull(absent) // By commands, on parents that a has dropped.
	agree(t, values{"n": "111", "s": `["offline"]`}, a, absent)
}

func TestRetainedCommandsComeAlong(t *testing.T) {
	a, newcomer, behind := openAt(t, "", Options{InMemory: true, History: 2000}), inMemory(t), inMemory(t)
	for i := range 50 {
		if a.write(add("n", 1)); i < 48 {
			behind.pull(a)
		}
	}
	ok(t, a.Prune(t.Context()))
	newcomer.adoptStateOf(a)
	behind.pull(newcomer)
	agree(t, values{"n": "50"}, a, newcomer, behind)
}

func TestANewcomerTakesAnEditedTextAndEditsWhatItRead(t *testing.T) {
	splice := func(index, count int, text string) func(*Tx) error {
		return func(tx *Tx) error { return tx.Text("note").Splice(index, count, text) }
	}
	a, newcomer := forgetful(t), inMemory(t)
	a.write(splice(0, 0, "milk, no eggs"))
	a.write(splice(6, 3, ""))
	ok(t, a.Prune(t.Context()))
	newcomer.adoptStateOf(a)
	agree(t, values{"note": `"milk, eggs"`}, a, newcomer)

	at := newcomer.cursor()
	newcomer.write(splice(0, 0, "oat "))
	_, err := newcomer.Commit(t.Context(), WriteOptions{At: at}, splice(6, 4, "bread"))
	ok(t, err)
	newcomer.holds(values{"note": `"oat milk, bread"`})
}

func TestAnInterruptedTransferLeavesNoTrace(t *testing.T) {
	a, b := forgetful(t), onDisk(t, t.TempDir())
	a.write(putMany(20_000, strings.Repeat("v", 100)))
	ok(t, a.Prune(t.Context()))
	b.write(put("mine", "1"))
	cursor := b.cursor()

	// It is cancelled once rows have spilled to disk.
	written := b.db.Written()
	ctx := &cancelWhen{t.Context(), func() bool {
		b.holds(values{"mine": `"1"`})
		return b.db.Written() > written
	}}
	fails(t, b.stage(a).Commit(ctx), context.Canceled)
	b.write(put("mine", "2"))
	agree(t, values{"mine": `"2"`}, b)
	b.sees("", cursor, `[put mine"2"]`)

	b.adoptStateOf(a)
	a.pull(b)
	want, _ := a.read()
	agree(t, want, a, b)
}

type cancelWhen struct {
	context.Context
	now func() bool
}

func (c *cancelWhen) Err() error {
	if c.now() {
		return context.Canceled
	}
	return nil
}

func TestRandomPruningAndTransfersConverge(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			var copies []copyOf
			for range 4 {
				copies = append(copies, openAt(t, "", Options{InMemory: true, History: 1 + rng.Int64N(3000)}))
			}
			total := 0
			for range 60 {
				c, other := copies[rng.IntN(4)], copies[rng.IntN(4)]
				switch rng.IntN(4) {
				case 0:
					c.adoptStateOf(other)
				case 1:
					// It may stop at a pruned parent.
					_, _ = c.take(other.history())
				default:
					c.write(add("n", 1))
					total++
				}
				ok(t, c.Prune(t.Context()))
			}
			for _, c := range copies {
				copies[0].adoptStateOf(c)
			}
			for _, c := range copies {
				c.adoptStateOf(copies[0])
			}
			agree(t, values{"n": fmt.Sprint(total)}, copies...)
		})
	}
}

func TestWasteWaitsUntilReclaimingPays(t *testing.T) {
	const mib = 1 << 20
	w := newWaste(usage{})
	for _, step := range []struct {
		why  string
		u    usage
		want bool
	}{
		{"growing", usage{needed: 400 * mib, written: 450 * mib, onDisk: 500 * mib}, false},
		{"idle, and all of it needed", usage{needed: 400 * mib, written: 450 * mib, onDisk: 500 * mib}, false},
		{"pruning", usage{needed: 100 * mib, written: 460 * mib, onDisk: 500 * mib}, false},
		{"idle after pruning", usage{needed: 100 * mib, written: 460 * mib, onDisk: 500 * mib}, true},
		{"busy, but far too large", usage{needed: 100 * mib, written: 2000 * mib, onDisk: 1500 * mib}, true},
	} {
		if got := w.worthReclaiming(step.u); got != step.want {
			t.Errorf("%s: got %v", step.why, got)
		}
	}
}
