package main

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/bench/internal/fail"
)

// hotKey writes one key n times, between two that are written once.
func hotKey(t *trial) {
	t.start()
	t.write(put("a", ""), put("z", ""))
	t.once("n writes", linear, func() {
		for range t.n {
			t.write(op("hot", crdt.TypeCounter, "add", "value", "1"))
		}
	})
	t.often("get", flat, func() { expect("count", string(t.read("hot", 0)[0].Value), strconv.Itoa(t.n)) })
	t.often("list beside it", flat, func() { expect("keys", t.list(api.KeysQuery{}, ignore), 3) })
	t.often("log", flat, func() { expect("commands", t.log("hot", 50), 50) })
}

func replicasOnCounter(t *trial) {
	add := op("k", crdt.TypeCounter, "add", "value", "1")
	t.replicas(add, strconv.Itoa(t.n))
}

func replicasOnElement(t *trial) { t.replicas(op("k", crdt.TypeSet, "add", "value", "e"), `["e"]`) }

func replicasOnFlag(t *trial) { t.replicas(op("k", crdt.TypeFlag, "enable"), "true") }

func replicasOnMVRegister(t *trial) {
	t.replicas(op("k", crdt.TypeMVRegister, "set", "value", "v"), `["v"]`)
}

// replicas has n replicas make one write each, none having seen another's.
func (t *trial) replicas(write crdt.Op, want string) {
	key := ed25519.PrivateKey(must(must(node.Identity(t.dir())).Raw()))
	t.embed(0)
	var commands []*dag.Command
	for range t.n {
		s := must(crdtstore.Open("", crdtstore.Options{InMemory: true, Key: key, Store: t.node.StoreID()}))
		s.Subscribe(func(c crdtstore.Committed) { commands = append(commands, c.Commands[0].Command) })
		fail.On(s.Update(t.ctx, func(tx *crdtstore.Tx) error { return tx.Do(write) }))
		fail.On(s.Close())
	}
	merge := func() {
		for batch := range slices.Chunk(commands, 100) {
			s := t.node.Store()
			expect("new commands", must(s.Apply(t.ctx, must(s.Verify(batch)), "bench")).New, len(batch))
		}
	}
	if t.way == viaGo {
		t.once("merge", linear, merge)
	} else {
		merge()
	}
	t.stop()
	t.once("start", linear, t.start)
	get := func() { expect("value", string(t.read("k", 0)[0].Value), want) }
	if write.Type == crdt.TypeMVRegister {
		t.often("get n values", linear, get)
	} else {
		t.often("get", flat, get)
	}
	t.often("status with n heads", linear, func() { expect("keys", t.keys(), 1) })
	t.once("the write that joins them", linear, func() { t.write(write) })
	t.often("a later write", flat, func() { t.write(write) })
	t.often("a write to another key", flat, func() { t.write(put("other", "")) })
	t.often("status", flat, func() { expect("keys", t.keys(), 2) })
	t.once("delete", linear, func() { t.write(op("k", "", crdt.OpDelete)) })
	expect("keys", t.keys(), 1)
}

// watchers times writes until each of n watchers has seen them all.
func watchers(t *trial) {
	const writes = 200
	t.start()
	cursor := t.write(put("first", ""))
	var group errgroup.Group
	for range t.n {
		await := t.watch(cursor)
		group.Go(func() error {
			last, err := await(writes)
			if err == nil && last != name(writes-1) {
				return fmt.Errorf("a watcher ended at %s", last)
			}
			return err
		})
	}
	t.once("200 writes to n of them", linear, func() {
		for i := range writes {
			t.write(put(name(i), text(i, 100)))
		}
		fail.On(group.Wait())
	})
}

// expired reads the one key that follows n which have expired.
func expired(t *trial) {
	t.start()
	t.once("n writes", linear, func() {
		t.writeMany(t.n, func(i int) crdt.Op { return op(name(i), crdt.TypeRegister, "set", "value", name(i), "ttl", "1ms") })
	})
	t.write(put("live", "1"))
	for t.keys() > 1 {
		time.Sleep(time.Millisecond)
	}
	t.often("status at once", linear, func() { expect("keys", t.keys(), 1) })
	t.often("get", flat, func() { expect("value", decode[string](t.read("live", 0)[0]), "1") })
	t.often("list", flat, func() { expect("keys", t.list(api.KeysQuery{}, ignore), 1) })
}
