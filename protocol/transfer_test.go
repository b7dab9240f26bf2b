package protocol

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// pullState returns the client's outcome once the server too has finished.
func (l *testLink) pullState() error {
	if l.serve == nil {
		l.serve = func(ctx context.Context, _ ID, c *Conn) (Result, error) {
			return Result{}, l.server.ServeState(ctx, c)
		}
	}
	defer l.serving.Wait()
	return l.client.PullState(l.client.tb.Context(), l.open, l.server.remote(), func(int64) {})
}

func (l *testLink) mustPullState() *testLink {
	l.client.tb.Helper()
	noError(l.client.tb, errors.Join(l.pullState(), l.serverErr))
	return l
}

// putRange sets the keys numbered from first, in as few commands as hold them.
func (p *testPeer) putRange(first, n int, value string) {
	p.tb.Helper()
	const each = 10_000
	for end := first + n; first < end; first += each {
		noError(p.tb, p.store.Update(context.Background(), func(tx *crdtstore.Tx) error {
			for i := first; i < min(first+each, end); i++ {
				if err := tx.Register(fmt.Sprintf("key%013d", i)).Set([]byte(value)); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	noError(p.tb, p.store.Prune(context.Background()))
}

func TestStateTransferToAnEmptyPeer(t *testing.T) {
	a, b := newTestPeer(t, "a", withHistory(10_000)), newTestPeer(t, "b")
	a.putRange(0, 20_000, "v")
	a.write(10)
	if _, err := link(b, a).sync(Sample); !errors.Is(err, ErrPruned) {
		t.Fatalf("sync gave %v, want ErrPruned", err)
	}
	link(b, a).mustPullState()
	wantConverged(t, a, b)
	if got, traffic := len(b.commands(0)), b.meter.Read(); got != 10 || traffic.RIBLTCells != 0 || traffic.StateTransfers != 1 {
		t.Errorf("%d commands came along, traffic %+v; want 10, and no cells", got, traffic)
	}
	if n := link(b, a).mustPullState().bytes(); n > 500 {
		t.Errorf("a transfer between equal peers took %d bytes", n)
	}
}

func TestStateTransferSendsOnlyTheDifference(t *testing.T) { checkSmallDifference(t, 30_000) }

func checkSmallDifference(t *testing.T, keys int, options ...func(*crdtstore.Options)) {
	options = append(options, withHistory(1))
	a, b := newTestPeer(t, "a", options...), newTestPeer(t, "b", options...)
	a.putRange(0, keys, "shared")
	link(b, a).mustPullState()
	a.putRange(0, 50, "from a")
	b.putRange(keys-50, 50, "from b")

	n := link(b, a).mustPullState().bytes() + link(a, b).mustPullState().bytes()
	wantConverged(t, a, b)
	t.Logf("%d keys that differ in 100 rows: %d bytes in all, the rows included", keys, n)
	if n > 100<<10 {
		t.Errorf("%d bytes, want under 100 KiB", n)
	}
}

func TestAddressListsOfAnyLength(t *testing.T) {
	p := newTestPeer(t, "p")
	for _, n := range []int{0, limit.Addresses, limit.Addresses + 1} {
		l := link(p, p)
		l.serve = func(_ context.Context, _ ID, c *Conn) (Result, error) {
			return Result{}, sendAddresses(c, make([]dag.Address, n), make([]dag.Address, 1))
		}
		var first, second []dag.Address
		noError(t, receiveAddresses(must(l.open(t.Context(), StateID)), &first, &second))
		if l.serving.Wait(); len(first) != n || len(second) != 1 {
			t.Errorf("got lists of %d and %d, want %d and 1", len(first), len(second), n)
		}
	}
}

func TestABadStateTransferChangesNothing(t *testing.T) {
	a := newTestPeer(t, "a", withHistory(1))
	a.putRange(0, 10, "v")
	snap := must(a.store.Snapshot())
	defer snap.Close()
	var rows, allButOne []byte
	var first crdtstore.RowHash
	noError(t, snap.ScanRows(func(_ crdt.Row, hash crdtstore.RowHash) error { first = hash; return nil }))
	noError(t, snap.EncodeRows(everyRow, func(piece []byte) error { rows = append(rows, piece...); return nil }))
	noError(t, snap.EncodeRows(func(hash crdtstore.RowHash) bool { return hash != first },
		func(piece []byte) error { allButOne = append(allButOne, piece...); return nil }))
	forged := must(dag.Assemble(*newAuthor(t).chain(1)[0], dag.Signature{1}))

	type story struct {
		send     rowChoice
		tips     []dag.Address
		rows     []byte
		commands []*dag.Command
	}
	tell := func(s story) (*testPeer, error) {
		b := newTestPeer(t, "b")
		l := link(b, a)
		l.serve = func(ctx context.Context, _ ID, c *Conn) (Result, error) {
			return Result{}, c.Run(ctx, func() error {
				err := errors.Join(
					c.Send(stateOffer{Digest: snap.Digest[:], Rows: snap.Rows, Send: s.send}),
					sendAddresses(c, s.tips, s.tips, s.tips), c.Send(rowFrame{Rows: s.rows}), c.Send(rowFrame{}))
				if s.commands != nil {
					err = errors.Join(err, c.Send(commandFrame{Commands: dag.AppendBatch(nil, s.commands)}))
				}
				return errors.Join(err, endCommands(c, commandsEnd{}), c.Receive(new(stateRequest), stateHeaderBytes),
					receiveAddresses(c, new([]dag.Address)), c.awaitEnd())
			})
		}
		return b, l.pullState()
	}

	tips := tipsOf(snap)
	b, err := tell(story{allRows, tips, rows, nil})
	noError(t, err)
	wantConverged(t, a, b)
	for name, s := range map[string]story{
		"a row left out":     {allRows, tips, allButOne, nil},
		"rows repeated":      {allRows, tips, append(rows[:len(rows):len(rows)], rows...), nil},
		"malformed rows":     {allRows, tips, rows[:len(rows)-1], nil},
		"tips without rows":  {noRows, tips, nil, nil},
		"impossible max cut": {allRows, []dag.Address{{MaxCut: limit.MaxCut + 1}}, rows, nil},
		"forged command":     {allRows, tips, rows, []*dag.Command{forged}},
	} {
		b, err := tell(s)
		if head := b.store.Head(); !errors.Is(err, ErrMisbehaved) || head.Rows != 0 || head.Frontier.NumTips() != 0 {
			t.Errorf("%s: got %v, leaving %d rows and %d tips", name, err, head.Rows, head.Frontier.NumTips())
		}
	}
}

func TestStateTransferOfARowLargerThanAFrame(t *testing.T) {
	a, b := newTestPeer(t, "a", withHistory(1)), newTestPeer(t, "b")
	// Concurrent writes to one multi-value register all stay in its one row.
	for i := range byte(3) {
		writer := newTestPeer(t, "writer")
		noError(t, writer.store.Update(t.Context(), func(tx *crdtstore.Tx) error {
			return tx.MVRegister("k").Set(bytes.Repeat([]byte{i}, limit.ValueBytes))
		}))
		a.take(writer.commands(0))
	}
	noError(t, a.store.Prune(t.Context()))
	link(b, a).mustPullState()
	wantConverged(t, a, b)
}
