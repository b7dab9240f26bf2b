package replicate

import (
	"testing"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/protocol"
)

func addOne(tx *crdtstore.Tx) error { return tx.Counter("n").Add(1) }

func TestAWriteIsPushedOnceAndBeforeItsCommit(t *testing.T) {
	b := newRig(t)
	l := b.neighbour("a")
	var early []*dag.Command
	b.store.SubscribeSealed(func(cmd *dag.Command) {
		early = append(early, b.sent(l).Commands...)
		// The neighbour's disk was the quicker.
		addr := cmd.Address()
		b.received(l, &protocol.Push{Offers: []protocol.Offer{{Replica: addr.Replica, MaxCut: addr.MaxCut}}})
	})
	must(b.store.Commit(t.Context(), crdtstore.WriteOptions{}, addOne))
	if after := b.sent(l); len(early) != 1 || len(after.Commands) != 0 || len(after.Wants) != 0 {
		t.Errorf("%d commands went before the commit, and then %+v", len(early), after)
	}

	// Were this one to outlive a crash elsewhere, a retry would count twice.
	must(b.store.Commit(t.Context(), crdtstore.WriteOptions{IdempotencyKey: "k"}, addOne))
	if after := b.sent(l); len(early) != 1 || len(after.Commands) != 1 {
		t.Errorf("with an idempotency key, %d commands went early and %d after", len(early)-1, len(after.Commands))
	}
}
