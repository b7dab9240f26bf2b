package crdtstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

func TestWritesSurviveReopening(t *testing.T) {
	dir := t.TempDir()
	s := onDisk(t, dir)
	s.write(put("colour", "teal"))
	s.write(add("stock", 5))
	first := s.Head().Replica
	ok(t, s.Close())
	fails(t, s.Update(t.Context(), add("stock", 1)), ErrClosed)

	s = onDisk(t, dir)
	s.write(add("stock", 3))
	agree(t, values{"colour": `"teal"`, "stock": "8"}, s)
	if s.Head().Replica == first {
		t.Error("the replica was reused")
	}
}

// queue starts writes, in order, behind one that holds the gate, so that they share a group.
func queue(s copyOf, writes ...func()) {
	release := make(chan struct{})
	go func() { _ = s.Update(context.Background(), func(*Tx) error { <-release; return nil }) }()
	synctest.Wait()
	for _, write := range writes {
		go write()
		synctest.Wait()
	}
	close(release)
	synctest.Wait()
}

func TestWaitingWritesShareACommandAndFailAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t)
		refused := errors.New("refused")
		var failed error
		var panicked bool
		queue(s,
			func() { s.write(add("n", 1)) },
			func() {
				failed = s.Update(t.Context(), func(tx *Tx) error {
					return errors.Join(add("n", 10)(tx), put("half", "done")(tx), refused)
				})
			},
			func() {
				defer func() { panicked = recover() != nil }()
				s.write(func(tx *Tx) error { _ = add("n", 100)(tx); panic("in the transaction") })
			},
			func() {
				s.write(func(tx *Tx) error {
					n, err := tx.Counter("n").Value()
					return errors.Join(err, put("saw", fmt.Sprint(n))(tx), add("n", 1)(tx))
				})
			})
		fails(t, failed, refused)
		if stats := s.Stats(); !panicked || stats.Commits != 1 || stats.CommandsWritten != 1 || stats.DeltasMerged == 0 {
			t.Errorf("panicked %v, stats %+v; want one commit of one coalesced command", panicked, stats)
		}
		other := inMemory(t)
		other.pull(s)
		agree(t, values{"n": "2", "saw": `"1"`}, s, other)
	})
}

func TestACancelledWaiterStrandsNoGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t)
		release := make(chan struct{})
		go s.write(func(tx *Tx) error { <-release; return add("n", 1)(tx) })
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		fails(t, s.Update(ctx, add("n", 10)), context.DeadlineExceeded)
		close(release)
		synctest.Wait()
		s.holds(values{"n": "1"})
	})
}

func TestReadersNeverSeePartOfATransaction(t *testing.T) {
	s := onDisk(t, t.TempDir())
	const writers, each = 8, 40
	var wg sync.WaitGroup
	var running atomic.Int32
	running.Store(writers)
	for range writers {
		wg.Go(func() {
			defer running.Add(-1)
			for range each {
				if err := s.Update(t.Context(), func(tx *Tx) error { return errors.Join(add("from", -1)(tx), add("to", 1)(tx)) }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for running.Load() > 0 {
		if all, _ := s.read(); strings.TrimPrefix(all["from"], "-") != all["to"] {
			t.Fatalf("read %v", all)
		}
	}
	wg.Wait()
	agree(t, values{"from": "-320", "to": "320"}, s)
}

func TestManyIncrementsShipAsOneDelta(t *testing.T) {
	s := inMemory(t)
	s.write(func(tx *Tx) error {
		for range 10_000 {
			ok(t, tx.Counter("n").Add(1))
		}
		return nil
	})
	if size, merged := len(s.history()[0].Payload), s.Stats().DeltasMerged; size > 64 || merged != 9_999 {
		t.Errorf("the payload has %d bytes, and %d deltas were merged", size, merged)
	}
}

func TestTheLargestCommandFitsLowMemory(t *testing.T) {
	big := strings.Repeat("x", limit.ValueBytes)
	for name, write := range map[string]func(*Tx) error{
		"rows":  putMany(limit.TxBytes/56, ""),
		"bytes": func(tx *Tx) error { return errors.Join(put("a", big)(tx), put("b", big[1000:])(tx)) },
	} {
		t.Run(name, func(t *testing.T) {
			a, b := inMemory(t), onDisk(t, t.TempDir())
			a.write(write)
			b.pull(a)
			if a.Head().Digest != b.Head().Digest {
				t.Error("the digests differ")
			}
		})
	}
	s := inMemory(t)
	fails(t, s.Update(t.Context(), putMany(3, big)), crdt.ErrTooLarge)
	s.holds(values{})
}

func TestDeleteOfAnySize(t *testing.T) {
	s := inMemory(t)
	padding := strings.Repeat("x", limit.ElementBytes-10)
	for round := range 2 {
		s.write(func(tx *Tx) error {
			for i := range 200 {
				ok(t, include("big", fmt.Sprint(round, i, padding))(tx))
			}
			return nil
		})
	}
	fails(t, s.Update(t.Context(), del("big")), crdt.ErrTooLarge)
	_, err := s.Delete(t.Context(), WriteOptions{IdempotencyKey: "once"}, "big")
	ok(t, err)
	s.holds(values{})
}

func TestOnlyWritersWrite(t *testing.T) {
	s := openAt(t, "", Options{InMemory: true, MayWrite: func(dag.PeerKey) bool { return false }})
	fails(t, s.Update(t.Context(), put("k", "v")), ErrReadOnly)
}

func TestAFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	var free atomic.Uint64
	free.Store(1 << 30)
	s := openAt(t, t.TempDir(), Options{LowMemory: true, FreeBytes: func() (uint64, error) { return free.Load(), nil }})
	s.write(put("k", "before"))
	free.Store(20 << 20)
	big := strings.Repeat("x", 1<<20)
	fails(t, s.Update(t.Context(), put("k", big)), ErrDiskFull)
	fails(t, s.Update(t.Context(), put("k", "small")), ErrDiskFull)
	fails(t, s.Stats().Problem, ErrDiskFull)
	s.holds(values{"k": `"before"`})

	free.Store(49 << 20) // Above the reserve, but not by enough for this write.
	fails(t, s.Update(t.Context(), put("k", big)), ErrDiskFull)
	fails(t, s.Stats().Problem, ErrDiskFull)

	free.Store(1 << 30)
	s.write(put("k", "after"))
	ok(t, s.Stats().Problem)
	agree(t, values{"k": `"after"`}, s)
}

func TestIdempotencyKeys(t *testing.T) {
	dir, clock := t.TempDir(), clockAt(time.Date(2027, 1, 1, 23, 59, 0, 0, time.UTC))
	reopen := func() copyOf { return openAt(t, dir, Options{LowMemory: true, Now: clock.now}) }
	s := reopen()
	o := WriteOptions{IdempotencyKey: "order-7", Fingerprint: []byte("add 1")}
	_, err := s.Commit(t.Context(), o, func(*Tx) error { return crdt.ErrInvalid })
	fails(t, err, crdt.ErrInvalid)
	first, err := s.Commit(t.Context(), o, add("n", 1))
	ok(t, err)
	ok(t, s.Close())

	clock.advance(limit.IdempotencyTime)
	s = reopen()
	ok(t, s.dropOldReceipts(t.Context()))
	again, err := s.Commit(t.Context(), o, add("n", 1))
	ok(t, err)
	if first.Replayed || again != (Receipt{first.Command, first.Cursor, true}) {
		t.Errorf("receipts %+v and %+v", first, again)
	}
	_, err = s.Commit(t.Context(), WriteOptions{IdempotencyKey: "order-7", Fingerprint: []byte("add 2")}, add("n", 2))
	fails(t, err, ErrIdempotencyMismatch)
	s.holds(values{"n": "1"})

	clock.advance(limit.IdempotencyTime)
	ok(t, s.dropOldReceipts(t.Context()))
	ok(t, s.current.Load().table.Scan(receiptPrefix, nil, func(key, _ []byte) bool {
		t.Errorf("receipt %q was kept", key)
		return true
	}))
}

func TestARetryInTheSameGroupAppliesOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t)
		var receipts [2]Receipt
		try := func(i int) func() {
			return func() { receipts[i], _ = s.Commit(t.Context(), WriteOptions{IdempotencyKey: "k"}, add("n", 1)) }
		}
		queue(s, try(0), try(1))
		s.holds(values{"n": "1"})
		if receipts[0].Command.IsRoot() || receipts[1].Command != receipts[0].Command || !receipts[1].Replayed {
			t.Errorf("receipts %+v", receipts)
		}
	})
}
