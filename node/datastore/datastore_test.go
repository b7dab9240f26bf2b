package datastore_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"
	dstest "github.com/ipfs/go-datastore/test"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node/datastore"
)

func open(t *testing.T) (*crdtstore.Store, *datastore.Datastore) {
	store, err := crdtstore.Open("", crdtstore.Options{InMemory: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store, datastore.New(store)
}

func TestSuite(t *testing.T) {
	_, d := open(t)
	dstest.ElemCount = 25 // The default of 100 signs 400,000 commands.
	dstest.SubtestAll(t, d)
}

func TestBatchLargerThanATransaction(t *testing.T) {
	store, d := open(t)
	b, _ := d.Batch(t.Context())
	for i := range 10 {
		_ = b.Put(t.Context(), ds.NewKey(fmt.Sprint(i)), make([]byte, limit.TxBytes/4))
	}
	if err := b.Commit(t.Context()); err != nil || store.Stats().Keys != 10 {
		t.Fatalf("%d keys, error %v", store.Stats().Keys, err)
	}
	_ = b.Put(t.Context(), ds.NewKey("huge"), make([]byte, limit.ValueBytes+1))
	if err := b.Commit(t.Context()); !errors.Is(err, crdt.ErrTooLarge) {
		t.Fatalf("got %v, want ErrTooLarge", err)
	}
}

func TestOtherTypesAreNotEntries(t *testing.T) {
	store, d := open(t)
	if err := store.Update(t.Context(), func(tx *crdtstore.Tx) error { return tx.Counter("/n").Add(1) }); err != nil {
		t.Fatal(err)
	}
	has, hasErr := d.Has(t.Context(), ds.NewKey("n"))
	results, _ := d.Query(t.Context(), query.Query{})
	all, queryErr := results.Rest()
	if err := errors.Join(hasErr, queryErr, d.Delete(t.Context(), ds.NewKey("n"))); err != nil || has || len(all) > 0 || store.Stats().Keys != 1 {
		t.Errorf("has %v, entries %v, %d keys left, error %v", has, all, store.Stats().Keys, err)
	}
}

func Example() {
	// With a network, pass the Store of a node.Node.
	store, err := crdtstore.Open("", crdtstore.Options{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	ctx, d := context.Background(), datastore.New(store)
	if err := d.Put(ctx, ds.NewKey("/colour"), []byte("teal")); err != nil {
		log.Fatal(err)
	}
	value, err := d.Get(ctx, ds.NewKey("/colour"))
	fmt.Println(string(value), err)
	// Output: teal <nil>
}
