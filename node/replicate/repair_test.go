package replicate

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
)

// plantRow gives p a row that no command explains.
func (p *testPeer) plantRow(key string) {
	other := must(crdtstore.Open("", crdtstore.Options{InMemory: true}))
	defer func() { p.net.check(other.Close()) }()
	put(other, key, 10)
	snapshot := must(other.Snapshot())
	defer snapshot.Close()
	transfer := must(p.store.BeginTransfer(crdtstore.Outline{}))
	defer transfer.Close()
	p.net.check(snapshot.EncodeRows(func(crdtstore.RowHash) bool { return true }, func(piece []byte) error {
		return transfer.AddRows(piece, func(crdtstore.RowHash) error { return nil })
	}))
	p.net.check(transfer.Commit(p.net.Context()))
}

func TestEqualHeadsWithDifferentStatesAreRepaired(t *testing.T) {
	simulate(t, wan, func(n *testNet) {
		var log strings.Builder
		a := n.peer(func(c *Config, _ *crdtstore.Options) { c.Logger = slog.New(slog.NewTextHandler(&log, nil)) })
		b, c := n.peer(), n.peer()
		a.write(3)
		n.line(a, b, c)
		n.settle(a, b, c)
		a.plantRow("left")
		c.plantRow("right")
		n.converge(5*time.Second, a, b, c)
		n.settle(a, b, c)
		repairs := total(a, b, c).Repairs
		if rows := b.store.Head().Rows; rows != 5 || a.Status().Repairs == 0 || !strings.Contains(log.String(), "repairing") {
			n.Errorf("%d rows after %d repairs; the log has %q", rows, repairs, log.String())
		}
		if time.Sleep(time.Minute); total(a, b, c).Repairs != repairs {
			n.Error("repairs went on")
		}
	})
}

func TestRepairDoesNotWaitForWritingToPause(t *testing.T) {
	simulate(t, wan, func(n *testNet) {
		writer, follower := n.peer(), n.peer()
		n.connect(writer, follower)
		writer.keepWriting(20 * time.Millisecond)
		time.Sleep(time.Second)
		follower.plantRow("planted")
		n.await("the row", 5*time.Second, func() (found bool) {
			n.check(writer.store.View(func(v *crdtstore.View) error {
				_, err := v.Register("planted").Get()
				found = err == nil
				return nil
			}))
			return found
		})
	})
}

func TestARepairThatCannotWorkBacksOff(t *testing.T) {
	simulate(t, lan, func(n *testNet) {
		writer, reader := n.peer(), n.peer()
		reader.reader.Store(true)
		reader.plantRow("forged")
		n.connect(writer, reader)
		time.Sleep(30 * time.Minute)
		s := writer.Status()
		if writer.store.Head().Rows != 0 || s.Repairs == 0 || s.Repairs > 16 || !strings.Contains(s.Neighbours[0].Problem, "verify") {
			n.Errorf("%d rows; %+v", writer.store.Head().Rows, s)
		}
	})
}

// The tips of a forked replica hide the shorter branch, so no push or offer brings it.
func TestBothBranchesOfAForkSpread(t *testing.T) {
	inEachMode(t, lan, func(n *testNet, mode option) {
		p := n.several(3, mode)
		n.line(p...)
		n.settle(p...)
		clone := newSigner()
		branch := func(at *testPeer, stamp int64) {
			cmd := must(clone.Sign(nil, dag.Address{}, stamp, nil))
			must(at.store.Apply(n.Context(), must(at.store.Verify([]*dag.Command{cmd})), "elsewhere"))
		}
		branch(p[0], 1)
		n.settle(p...)
		branch(p[2], 2)
		n.converge(15*time.Second, p...)
		if heads := p[0].store.Head().Frontier.Heads(); len(heads) != 2 || total(p...).Repairs > 0 {
			n.Errorf("heads %v after %+v", heads, total(p...))
		}
	})
}
