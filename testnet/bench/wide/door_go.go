package main

import (
	"bufio"
	"context"
	"io"
	"iter"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/bench/internal/fail"
)

// goDoor is a peer embedded in this process.
type goDoor struct {
	ctx  context.Context
	node *node.Node
}

func (d goDoor) view(read func(*crdtstore.View)) {
	fail.On(d.node.Store().View(func(v *crdtstore.View) error { read(v); return nil }))
}

func (d goDoor) write(ops ...crdt.Op) string {
	if len(ops) == 1 && ops[0].Op == crdt.OpDelete {
		return must(d.node.Store().Delete(d.ctx, crdtstore.WriteOptions{}, ops[0].Key)).Cursor.String()
	}
	return must(d.node.Store().Commit(d.ctx, crdtstore.WriteOptions{}, func(tx *crdtstore.Tx) error {
		for _, op := range ops {
			if err := tx.Do(op); err != nil {
				return err
			}
		}
		return nil
	})).Cursor.String()
}

func (d goDoor) read(key string, limit int) (pages []crdt.Value) {
	d.view(func(v *crdtstore.View) {
		for after := ""; pages == nil || after != "" && limit == 0; after = pages[len(pages)-1].Next {
			pages = append(pages, must(v.Read(key, crdt.ReadOptions{After: after, Limit: limit})))
		}
	})
	return pages
}

func (d goDoor) has(key, element string) (has bool) {
	d.view(func(v *crdtstore.View) { has = must(v.Has(key, nil, []byte(element))) })
	return has
}

func (d goDoor) list(q api.KeysQuery, visit func(crdt.Value)) (n int) {
	more := func(v crdt.Value, err error) bool {
		fail.On(err)
		visit(v)
		n++
		return n != q.Limit
	}
	d.view(func(v *crdtstore.View) {
		if q.ValueLimit != api.NoValues {
			v.Values(q.Prefix, q.After, crdt.ReadOptions{Limit: q.ValueLimit})(more)
			return
		}
		v.Keys(q.Prefix, q.After)(func(e crdt.Entry, err error) bool { return more(crdt.Value{Key: e.Key, Type: e.Type}, err) })
	})
	return n
}

func (d goDoor) log(key string, limit int) (n int) {
	for _, err := range d.node.Store().Log(d.ctx, key) {
		fail.On(err)
		if n++; n == limit {
			break
		}
	}
	return n
}

func (d goDoor) watch(after string) func(int) (string, error) {
	events := d.node.Store().Watch(d.ctx, "", must(crdtstore.ParseCursor(after)))
	return func(changes int) (string, error) {
		next, stop := iter.Pull2(events)
		defer stop()
		return awaitChanges(changes, func() ([]crdt.Change, error) {
			event, err, _ := next() // A watch ends only with an error.
			return event.Changes, err
		})
	}
}

func (d goDoor) importLines(r io.Reader) (n int) {
	const txBytes = 256 << 10
	lines := bufio.NewReader(r)
	for ended := false; !ended; {
		var values []crdt.Value
		for size := 0; size < txBytes; n++ {
			line, err := lines.ReadBytes('\n')
			if ended = err == io.EOF; ended {
				break
			}
			fail.On(err)
			values, size = append(values, must(crdt.ParseValue(line))), size+len(line)
		}
		fail.On(d.node.Store().Update(d.ctx, func(tx *crdtstore.Tx) error {
			for _, v := range values {
				if err := tx.Assign(v); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	return n
}

func (d goDoor) export(w io.Writer) {
	d.view(func(view *crdtstore.View) {
		var line []byte
		for v, err := range view.Export("") {
			fail.On(err)
			line = append(v.AppendJSON(line[:0]), '\n')
			must(w.Write(line))
		}
	})
}

func (d goDoor) backup(w io.Writer) { fail.On(d.node.Backup(w)) }

func (d goDoor) verify() crdtstore.Report { return must(d.node.Verify(d.ctx, nil)) }

func (d goDoor) keys() int { return int(d.node.Status().Keys) }
