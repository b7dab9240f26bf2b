// Package datastore presents a store as a go-datastore, so that a program
// written for go-ds-crdt, or any other datastore, can use Plait unchanged.
//
// Each entry is a register under its key's string, such as "/users/ada", so the
// command line and the HTTP API see it too. Values of other types are not entries.
package datastore

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
)

// Datastore adapts a store. It is safe for concurrent use.
type Datastore struct{ store *crdtstore.Store }

var _ ds.Batching = (*Datastore)(nil)

// New adapts a store, which the caller still owns and closes.
func New(store *crdtstore.Store) *Datastore { return &Datastore{store} }

// Get returns key's value, or ds.ErrNotFound.
func (d *Datastore) Get(_ context.Context, key ds.Key) (value []byte, err error) {
	err = d.store.View(func(v *crdtstore.View) error {
		value, err = v.Register(key.String()).Get()
		return err
	})
	if absent(err) {
		return nil, ds.ErrNotFound
	}
	return value, err
}

func absent(err error) bool {
	return errors.Is(err, crdt.ErrNotFound) || errors.Is(err, crdt.ErrWrongType)
}

// Has reports whether key has a value.
func (d *Datastore) Has(ctx context.Context, key ds.Key) (bool, error) {
	return ds.GetBackedHas(ctx, d, key)
}

// GetSize returns the length of key's value, or ds.ErrNotFound.
func (d *Datastore) GetSize(ctx context.Context, key ds.Key) (int, error) {
	return ds.GetBackedSize(ctx, d, key)
}

// Put sets key, and returns once that is on disk.
func (d *Datastore) Put(ctx context.Context, key ds.Key, value []byte) error {
	return d.store.Update(ctx, change{key: key.String(), value: value}.apply)
}

// Delete removes key, if it has a value.
func (d *Datastore) Delete(ctx context.Context, key ds.Key) error {
	return d.store.Update(ctx, change{key: key.String(), delete: true}.apply)
}

// Sync does nothing, because every write is on disk when it returns.
func (d *Datastore) Sync(context.Context, ds.Key) error { return nil }

// Close does nothing: the store is the caller's.
func (d *Datastore) Close() error { return nil }

// Query streams its results from one state of the store, unless it must sort them.
func (d *Datastore) Query(ctx context.Context, q query.Query) (query.Results, error) {
	next, stop := iter.Pull(d.entries(ctx, q))
	results := query.ResultsFromIterator(q, query.Iterator{Next: next, Close: func() error { stop(); return nil }})
	rest := q
	rest.Prefix = ""
	if len(q.Orders) > 0 && q.Orders[0] == (query.OrderByKey{}) {
		rest.Orders = nil // The store's own order.
	}
	return query.NaiveQueryApply(rest, results), nil
}

func (d *Datastore) entries(ctx context.Context, q query.Query) iter.Seq[query.Result] {
	prefix := ds.NewKey(q.Prefix).String()
	if prefix != "/" {
		prefix += "/"
	}
	return func(yield func(query.Result) bool) {
		err := d.store.View(func(v *crdtstore.View) error {
			for key, err := range v.Keys(prefix, "") {
				if err := errors.Join(err, ctx.Err()); err != nil {
					return err
				}
				value, err := v.Register(key.Key).Get()
				if absent(err) {
					continue
				} else if err != nil {
					return err
				}
				entry := query.Entry{Key: key.Key, Size: len(value)}
				if !q.KeysOnly {
					entry.Value = value
				}
				if !yield(query.Result{Entry: entry}) {
					break
				}
			}
			return nil
		})
		if err != nil {
			yield(query.Result{Error: err})
		}
	}
}

// Batch gathers writes. They commit as one transaction if they fit in one,
// and otherwise as several.
func (d *Datastore) Batch(context.Context) (ds.Batch, error) {
	return &batch{store: d.store, changes: map[string]change{}}, nil
}

type change struct {
	key    string
	value  []byte
	delete bool
}

func (c change) apply(tx *crdtstore.Tx) error {
	register := tx.Register(c.key)
	if !c.delete {
		return register.Set(c.value)
	}
	if _, err := register.Get(); absent(err) {
		return nil
	}
	return tx.Delete(c.key)
}

type batch struct {
	store   *crdtstore.Store
	changes map[string]change
}

func (b *batch) Put(_ context.Context, key ds.Key, value []byte) error {
	b.changes[key.String()] = change{key: key.String(), value: slices.Clone(value)}
	return nil
}

func (b *batch) Delete(_ context.Context, key ds.Key) error {
	b.changes[key.String()] = change{key: key.String(), delete: true}
	return nil
}

func (b *batch) Commit(ctx context.Context) error {
	pending := slices.Collect(maps.Values(b.changes))
	for fit := len(pending); len(pending) > 0; fit = min(fit, len(pending)) {
		applied := 0
		err := b.store.Update(ctx, func(tx *crdtstore.Tx) error {
			for ; applied < fit; applied++ {
				if err := pending[applied].apply(tx); err != nil {
					return err
				}
			}
			return nil
		})
		switch {
		case err == nil:
			pending = pending[fit:]
		case errors.Is(err, crdt.ErrTooLarge) && applied > 0 && applied < fit:
			fit = applied
		default:
			return err
		}
	}
	clear(b.changes)
	return nil
}
