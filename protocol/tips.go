package protocol

import (
	"fmt"
	"sync"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/reconcile/riblt"
)

// tipSymbol is a tip's address as a RIBLT symbol.
type tipSymbol = [dag.AddressSize]byte

// tipSet keeps the first cells of a store's tips up to date, so that a round
// with a small difference does not walk every tip.
type tipSet struct {
	store       *crdtstore.Store
	codec       riblt.ArrayCodec[tipSymbol]
	cells       int
	unsubscribe func()

	mu sync.Mutex
	// Invariant: prefix holds exactly the tips of frontier.
	prefix   *riblt.Prefix[tipSymbol]
	frontier *dag.Frontier
}

func followTips(store *crdtstore.Store, key []byte, cells int) (*tipSet, error) {
	codec, err := riblt.NewArrayCodec[tipSymbol](key)
	if err != nil {
		return nil, fmt.Errorf("protocol: RIBLT key: %w", err)
	}
	t := &tipSet{store: store, codec: codec, cells: cells}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unsubscribe = store.Subscribe(t.follow)
	t.rebuild(store.Head().Frontier)
	return t, nil
}

func (t *tipSet) rebuild(f *dag.Frontier) {
	t.frontier, t.prefix = f, must(riblt.NewPrefix(t.codec, t.cells))
	for tip := range f.Tips() {
		t.move(dag.Address{}, tip)
	}
}

func (t *tipSet) follow(c crdtstore.Committed) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.Transferred {
		t.rebuild(c.Frontier)
		return
	}
	for _, change := range c.Tips {
		// Not change.Old: the first rebuild may have seen this commit already.
		t.move(t.frontier.Tip(change.New.Replica), change.New)
	}
	t.frontier = c.Frontier
}

// move replaces a tip. It cannot fail, since the codec accepts every symbol.
func (t *tipSet) move(from, to dag.Address) {
	if !from.IsRoot() {
		_ = t.prefix.Remove(from.Bytes())
	}
	_ = t.prefix.Add(to.Bytes())
}

// snapshot returns the store as it is now, and an encoder of its tips.
func (t *tipSet) snapshot() (*crdtstore.Snapshot, *riblt.Encoder[tipSymbol], error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	snap, err := t.store.Snapshot()
	if err != nil {
		return nil, nil, err
	}
	f := snap.Frontier
	scan := func(add func(tipSymbol) error) error {
		for tip := range f.Tips() {
			if err := add(tip.Bytes()); err != nil {
				return err
			}
		}
		return nil
	}
	if f.LastSeq() != t.frontier.LastSeq() || f.HeadsHash() != t.frontier.HeadsHash() {
		// A commit is visible a moment before it is announced.
		return snap, must(riblt.NewScanEncoder(t.codec, scan)), nil
	}
	return snap, t.prefix.Encoder(scan), nil
}

func tipAddresses(symbols []tipSymbol) []dag.Address {
	addresses := make([]dag.Address, len(symbols))
	for i, symbol := range symbols {
		addresses[i] = dag.AddressFromBytes(symbol)
	}
	return addresses
}
