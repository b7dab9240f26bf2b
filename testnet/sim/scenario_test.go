package sim

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node"
)

// These schedules are written by hand, and spell out the values that they expect.

const a, b, c, d = 0, 1, 2, 3

var (
	usual     = settings{lowMemory: true}
	forgetful = settings{lowMemory: true, history: 1}
)

const missing = "missing"

// everyoneReads checks one key on every peer that is up.
func everyoneReads(key, want string) step {
	return step{fmt.Sprintf("everyone reads %s as %s", key, want), func(w *world) {
		for _, p := range w.running() {
			w.require(p.run.Store().View(func(v *crdtstore.View) error {
				got, err := v.Read(key, crdt.ReadOptions{})
				if errors.Is(err, crdt.ErrNotFound) {
					got.Value, err = []byte(missing), nil
				}
				if err == nil && string(got.Value) != want {
					err = fmt.Errorf("wrong value: %s is %s, want %s (on %s)", key, got.Value, want, p)
				}
				return err
			}))
		}
	}}
}

// hasPruned checks that a peer has no command left to catch another up with.
func hasPruned(who int) step {
	return on(who, "has pruned everything", func(p *peer) {
		if n := p.run.Store().Stats().HistoryCommands; n > 0 {
			p.w.failf("%s still has %d commands", p, n)
		}
	})
}

// scenario runs steps on writers that have met.
func scenario(t *testing.T, name string, writers int, s settings, steps ...step) {
	t.Run(name, func(t *testing.T) {
		simulate(t, t.Name(), 0, func(w *world) {
			w.do(found(s))
			for who := 1; who < writers; who++ {
				w.do(join(who, node.Writer, s))
			}
			w.do(settle)
			w.do(steps...)
		})
	})
}

func TestConcurrentDeletes(t *testing.T) {
	scenario(t, "a set keeps only the element added meanwhile", 2, usual,
		write(a, "set add tags red; set add tags blue"), settle,
		partition([]int{a}, []int{b}),
		write(a, "delete tags"), write(b, "set add tags green"),
		settle, everyoneReads("tags", `["green"]`))

	scenario(t, "a counter deleted twice ends at zero", 2, usual,
		write(a, "counter add stock 10"), settle,
		partition([]int{a}, []int{b}),
		write(a, "delete stock"), write(b, "delete stock"),
		settle, everyoneReads("stock", missing),
		write(b, "counter add stock 1"),
		settle, everyoneReads("stock", "1"))
}

func TestWrongClocks(t *testing.T) {
	scenario(t, "a write replaces what its writer saw", 3, usual,
		setClock(b, year), setClock(c, skewTo1970),
		write(b, "register set colour teal"), settle,
		write(c, "register set colour plum"), settle, everyoneReads("colour", `"plum"`),
		write(a, "register set colour rust"), settle, everyoneReads("colour", `"rust"`),
		write(b, "register set colour sage"), settle, everyoneReads("colour", `"sage"`),
		write(c, "delete colour"), settle, everyoneReads("colour", missing))
}

func TestReturningAfterPruning(t *testing.T) {
	scenario(t, "one peer", 3, forgetful,
		write(a, "register set gone x; set add tags old; set add tags kept"), settle,
		partition([]int{a, b}, []int{c}),
		write(c, "register set offline c; set add tags new"),
		write(a, "delete gone"), write(b, "set remove tags old", "register set later b"),
		agree(a, b), hasPruned(a), hasPruned(b), wait(time.Minute),
		settle, everyoneReads("gone", missing), everyoneReads("tags", `["kept","new"]`),
		everyoneReads("offline", `"c"`), everyoneReads("later", `"b"`), verify)

	scenario(t, "two halves", 4, forgetful,
		write(a, "register set left x; register set right x; counter add visits 1"), settle,
		partition([]int{a, b}, []int{c, d}),
		write(a, "delete left"), write(b, "counter add visits 10"),
		write(c, "delete right"), write(d, "counter add visits 100"),
		agree(a, b), agree(c, d), hasPruned(a), hasPruned(b), hasPruned(c), hasPruned(d), wait(time.Minute),
		settle, everyoneReads("left", missing), everyoneReads("right", missing), everyoneReads("visits", "111"), verify)
}

func TestWritingAfterARestore(t *testing.T) {
	for name, save := range map[string]step{
		"from a backup": backUp(a),
		"from cp -r":    {"copy it while it is down", func(w *world) { w.do(stop(a), copyDir(a), start(a, usual)) }},
	} {
		scenario(t, name, 3, usual,
			write(a, "counter add stock 100; set add tags red; text append note ab"), settle,
			save,
			write(a, "counter add stock 5; set add tags teal; text append note cd"), settle,
			partition([]int{a}, []int{b, c}), stop(a), restore(a), start(a, usual),
			write(a, "counter add stock 3; set add tags plum; text splice note 0 0 XY"),
			settle, everyoneReads("stock", "108"), everyoneReads("tags", `["plum","red","teal"]`), everyoneReads("note", `"XYabcd"`), verify)
	}
}

// plantRow gives a store a value that no command explains.
func plantRow(store *crdtstore.Store, key string) error {
	ctx, other := context.Background(), must(crdtstore.Open("", crdtstore.Options{InMemory: true}))
	defer other.Close()
	if err := other.Update(ctx, func(tx *crdtstore.Tx) error { return tx.Register(key).Set([]byte("x")) }); err != nil {
		return err
	}
	snapshot, transfer := must(other.Snapshot()), must(store.BeginTransfer(crdtstore.Outline{}))
	defer snapshot.Close()
	defer transfer.Close()
	err := snapshot.EncodeRows(func(crdtstore.RowHash) bool { return true }, func(piece []byte) error {
		return transfer.AddRows(piece, func(crdtstore.RowHash) error { return nil })
	})
	return errors.Join(err, transfer.Commit(ctx))
}

func TestEqualHeadsWithDifferentDigestsAreRepaired(t *testing.T) {
	repairs := func(w *world) (n int64) {
		for _, p := range w.peers {
			n += p.run.Status().Repairs
		}
		return n
	}
	scenario(t, "noticed, counted and ended", 3, usual,
		write(a, "counter add stock 1"), settle,
		step{"plant rows on a and c", func(w *world) {
			w.mayRepair = true
			w.require(errors.Join(plantRow(w.peers[a].run.Store(), "left"), plantRow(w.peers[c].run.Store(), "right")))
			w.await(w.unsettled)
		}},
		everyoneReads("left", `"x"`), everyoneReads("right", `"x"`), everyoneReads("stock", "1"), wait(5*time.Second),
		step{"count the repairs", func(w *world) {
			before := repairs(w)
			if time.Sleep(time.Minute); before == 0 || repairs(w) != before {
				w.failf("%d repairs were counted, and %d a minute later", before, repairs(w))
			}
		}},
		verify)
}

func TestAStrandedReaderShowsInStatus(t *testing.T) {
	scenario(t, "its only writer is restored", 1, usual,
		join(b, node.Reader, forgetful), settle,
		backUp(a),
		write(a, "register set colour teal"), settle, wait(time.Minute), hasPruned(b),
		stop(a), restore(a), start(a, usual), settle, wait(time.Minute),
		on(a, "reports the reader", func(p *peer) {
			if got := p.run.Status().Problems; len(got) != 1 || got[0].Code != "stranded-reader" || got[0].Peer != p.w.peers[b].id() {
				p.w.failf("its problems are %v", got)
			}
		}))
}

func TestAPeerRevokedBeforeItHasJoinedIsRefused(t *testing.T) {
	simulate(t, t.Name(), 1, func(w *world) {
		w.do(
			found(usual), partition([]int{a}, []int{b}), join(b, node.Writer, usual), copyDir(b),
			heal, agree(a, b), revoke(b), stop(b), restore(b), start(b, usual), settle,
		)
		if refused := w.seen["joins refused"]; refused != 1 || !w.peers[b].run.Joining() {
			w.failf("b was refused %d times, and has the role %v", refused, w.peers[b].run.Role())
		}
	})
}
