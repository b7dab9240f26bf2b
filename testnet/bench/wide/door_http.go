package main

import (
	"context"
	"io"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/bench/internal/fail"
)

// httpDoor is a daemon, reached with the Go client.
type httpDoor struct {
	ctx    context.Context
	client *api.Client
}

func (d httpDoor) write(ops ...crdt.Op) string {
	return must(d.client.Txn(d.ctx, api.Txn{Ops: ops})).Cursor
}

func (d httpDoor) read(key string, limit int) []crdt.Value {
	return []crdt.Value{must(d.client.Get(d.ctx, key, crdt.ReadOptions{Limit: limit})).Value}
}

func (d httpDoor) has(key, element string) bool {
	return must(d.client.Has(d.ctx, key, nil, []byte(element))).Has
}

func (d httpDoor) list(q api.KeysQuery, visit func(crdt.Value)) (n int) {
	for page, err := range d.client.Pages(d.ctx, q) {
		fail.On(err)
		for _, v := range page.Items {
			visit(v)
			if n++; n == q.Limit {
				return n
			}
		}
	}
	return n
}

func (d httpDoor) log(key string, limit int) int {
	return len(must(d.client.Log(d.ctx, key, limit)).Items)
}

func (d httpDoor) watch(after string) func(int) (string, error) {
	w := must(d.client.Watch(d.ctx, "", after))
	return func(changes int) (string, error) {
		defer w.Close()
		return awaitChanges(changes, func() ([]crdt.Change, error) {
			event, err := w.Next()
			return event.Changes, err
		})
	}
}

func (d httpDoor) importLines(r io.Reader) int {
	return int(must(d.client.Import(d.ctx, r, api.Confirm{})).Applied)
}

func (d httpDoor) export(w io.Writer) { fail.On(d.client.Export(d.ctx, "", w)) }

func (d httpDoor) backup(w io.Writer) { fail.On(d.client.Backup(d.ctx, w)) }

func (d httpDoor) verify() crdtstore.Report { return must(d.client.Verify(d.ctx, nil)) }

func (d httpDoor) keys() int { return int(must(d.client.Status(d.ctx)).Keys) }
