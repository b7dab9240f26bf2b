package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/node"
)

const million = 1_000_000

// withCommands makes a peer in dir that holds one command for each pair. They are
// written in memory and handed over in batches, which spares a million disk syncs.
func (b *bench) withCommands(cfg node.Config, pairs []pair, use func(*node.Node)) {
	key := ed25519.PrivateKey(must(must(node.Identity(cfg.Dir)).Raw()))
	b.withNode(cfg, func(n *node.Node) {
		author := must(crdtstore.Open("", crdtstore.Options{InMemory: true, History: mib, Key: key, Store: n.StoreID()}))
		defer func() { check(author.Close()) }()
		var written []*dag.Command
		author.Subscribe(func(c crdtstore.Committed) { written = append(written, c.Commands[0].Command) })
		for chunk := range slices.Chunk(pairs, 1000) {
			for i := range chunk {
				check(plaitStore{author, b}.put(chunk[i : i+1]))
			}
			must(n.Store().Apply(b.ctx, must(n.Store().Verify(written)), "author"))
			written = nil
		}
		use(n)
	})
}

func (b *bench) memory() {
	dir, remove := b.dir()
	defer remove()
	idle := b.startPeer(filepath.Join(dir, "idle"))
	defer idle.stop()
	neighbour := b.startPeer(filepath.Join(dir, "neighbour"), "--join", idle.invite())
	defer neighbour.stop()
	time.Sleep(10 * time.Second)
	resident, _ := idle.memory()
	b.record("Plait/memory/idle", resident)

	pairs, full := randomPairs(million), filepath.Join(dir, "full")
	b.withCommands(node.Config{Dir: full, History: crdtstore.KeepAll}, pairs, func(n *node.Node) { b.settledBytes(n) })
	for i, profile := range []string{"Plait/memory/", "Plait/memory/low/"} {
		b.largeJoin(profile, full, filepath.Join(dir, fmt.Sprint(i)), pairs, "--history", "all", fmt.Sprint("--low-memory=", i == 1))
	}
}

func (b *bench) largeJoin(name, full, empty string, pairs []pair, flags ...string) {
	var sender *peer
	b.record("Plait/restart", seconds(func() {
		sender = b.startPeer(full, flags...)
		if _, err := sender.client.Get(b.ctx, pairs[0].key, crdt.ReadOptions{}); err != nil {
			sender.stop()
			check(err)
		}
	}))
	defer sender.stop()
	receiver := b.startPeer(empty, append(flags, "--join", sender.invite())...)
	defer receiver.stop()
	want := must(sender.client.Status(b.ctx))
	var senderOwn, receiverOwn float64
	b.record(name+"seconds", seconds(func() {
		b.await(func() error {
			senderOwn, receiverOwn = max(senderOwn, sender.unmapped()), max(receiverOwn, receiver.unmapped())
			return receiver.holds(want)
		})
	}))
	b.record("unmapped/"+name+"sender", senderOwn)
	b.record("unmapped/"+name+"receiver", receiverOwn)
	if got := must(receiver.client.Status(b.ctx)); got.Keys != million || got.Size.Commands != million {
		check(errors.New("the newcomer lacks keys or commands"))
	}
	for side, p := range map[string]*peer{"sender": sender, "receiver": receiver} {
		_, peak := p.memory()
		b.record(name+side, peak)
	}
}

func (b *bench) history() {
	dir, remove := b.dir()
	defer remove()
	const keys = 100
	pairs := randomPairs(million)
	for i := range pairs {
		pairs[i].key = pairs[i%keys].key
	}
	b.withCommands(node.Config{Dir: dir, History: 8 * mib}, pairs, func(n *node.Node) {
		b.record("Plait/pruned/disk", float64(b.settledBytes(n))/mib)
		took, _ := b.join(n, pairs[million-keys:])
		b.record("Plait/pruned/join", took)
	})
}
