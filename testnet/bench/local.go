package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"github.com/plaitdb/plait/crdtstore"
)

// durable is a store on this machine alone.
type durable interface {
	put(pairs []pair) error // As one transaction, on disk when it returns.
	get(key string) ([]byte, error)
}

type bareBadger struct{ *badger.DB }

func (db bareBadger) put(pairs []pair) error {
	return db.Update(func(txn *badger.Txn) error {
		for _, p := range pairs {
			if err := txn.Set([]byte(p.key), p.value); err != nil {
				return err
			}
		}
		return nil
	})
}

func (db bareBadger) get(key string) (value []byte, err error) {
	err = db.View(func(txn *badger.Txn) error {
		item, err := txn.Get([]byte(key))
		if err == nil {
			value, err = item.ValueCopy(nil)
		}
		return err
	})
	return value, err
}

type plaitStore struct {
	*crdtstore.Store
	b *bench
}

func (s plaitStore) put(pairs []pair) error {
	return s.Update(s.b.ctx, func(tx *crdtstore.Tx) error {
		for _, p := range pairs {
			if err := tx.Register(p.key).Set(p.value); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s plaitStore) get(key string) (value []byte, err error) {
	err = s.View(func(v *crdtstore.View) error {
		value, err = v.Register(key).Get()
		return err
	})
	return value, err
}

func (b *bench) withBadger(use func(durable)) {
	dir, remove := b.dir()
	defer remove()
	db := must(badger.Open(badger.DefaultOptions(dir).WithSyncWrites(true).WithLogger(nil)))
	defer func() { check(db.Close()) }()
	use(bareBadger{db})
}

func (b *bench) withStore(use func(durable)) {
	dir, remove := b.dir()
	defer remove()
	store := must(crdtstore.Open(dir, crdtstore.Options{}))
	defer func() { check(store.Close()) }()
	use(plaitStore{store, b})
}

// load returns the seconds that the writers take to put pairs, so many to a transaction.
func load(d durable, pairs []pair, writers, each int) float64 {
	transactions := slices.Collect(slices.Chunk(pairs, each))
	took := seconds(func() { share(writers, transactions, d.put) })
	readAll(d, pairs)
	return took
}

func readAll(d durable, pairs []pair) {
	for _, p := range pairs {
		check(p.matches(d.get(p.key)))
	}
}

func (b *bench) puts() {
	for _, c := range []struct{ n, writers, each int }{{10_000, 1, 1}, {100_000, 64, 1}, {100_000, 1, 1000}} {
		pairs, together := randomPairs(c.n), c.writers*c.each
		// Badger shares no sync between writers, so it gets theirs ready in one transaction.
		b.withBadger(func(d durable) {
			b.record(fmt.Sprint("Badger/put/", together), float64(c.n)/load(d, pairs, 1, together))
		})
		b.withStore(func(d durable) {
			b.record(fmt.Sprint("Plait/put/", together), float64(c.n)/load(d, pairs, c.writers, c.each))
		})
	}
}

func (b *bench) gets() {
	pairs := randomPairs(100_000)
	reads := make([]pair, 500_000)
	for i := range reads {
		reads[i] = pairs[rand.IntN(len(pairs))]
	}
	rate := func(d durable) float64 { return float64(len(reads)) / seconds(func() { readAll(d, reads) }) }
	b.withBadger(func(d durable) {
		load(d, pairs, 1, 1000)
		b.record("Badger/get", rate(d))
	})
	b.withStore(func(d durable) {
		load(d, pairs, 1, 1000)
		b.record("Plait/get", rate(d))

		var writing sync.WaitGroup
		var stop atomic.Bool
		var err error
		writing.Go(func() {
			for err == nil && !stop.Load() {
				i := rand.IntN(len(pairs))
				err = d.put(pairs[i : i+1])
			}
		})
		defer func() { stop.Store(true); writing.Wait(); check(err) }()
		b.record("Plait/get/busy", rate(d))
	})
}
