package main

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/node"
)

const (
	mb  = 1e6
	mib = 1 << 20
)

func (b *bench) openNode(cfg node.Config) *node.Node {
	cfg.NoMDNS, cfg.Listen = true, []string{"/ip4/127.0.0.1/tcp/0"}
	return must(node.Open(b.ctx, cfg))
}

// join returns the seconds from opening an empty peer until it holds all that sender does.
func (b *bench) join(sender *node.Node, pairs []pair) (took float64, traffic int64) {
	dir, remove := b.dir()
	defer remove()
	ticket, want := must(sender.Invite(node.InviteOptions{})), sender.Store().Head()
	var newcomer *node.Node
	defer func() {
		if newcomer != nil {
			check(newcomer.Close())
			must(sender.Revoke(newcomer.ID().String()))
		}
	}()
	took = seconds(func() {
		newcomer = b.openNode(node.Config{Dir: dir, Join: ticket})
		committed := make(chan struct{}, 1)
		defer newcomer.Store().Subscribe(func(crdtstore.Committed) {
			select {
			case committed <- struct{}{}:
			default:
			}
		})()
		for h := newcomer.Store().Head(); h.Digest != want.Digest || h.Frontier.HeadsHash() != want.Frontier.HeadsHash(); h = newcomer.Store().Head() {
			select {
			case <-committed:
			case <-b.ctx.Done():
				check(b.ctx.Err())
			}
		}
	})
	readAll(plaitStore{newcomer.Store(), b}, pairs)
	sync := newcomer.Status().Sync
	return took, sync.BytesIn + sync.BytesOut
}

func (b *bench) withNode(cfg node.Config, use func(*node.Node)) {
	if cfg.Dir == "" {
		dir, remove := b.dir()
		defer remove()
		cfg.Dir = dir
	}
	n := b.openNode(cfg)
	defer func() { check(n.Close()) }()
	use(n)
}

var newcomerPairs = randomPairs(100_000)

func (b *bench) newcomers() {
	pairs := newcomerPairs
	if b.singles == "" {
		b.singles, _ = b.dir()
		b.withNode(node.Config{Dir: b.singles}, func(n *node.Node) {
			load(plaitStore{n.Store(), b}, pairs, 1, 1)
			b.record("Plait/disk", float64(b.settledBytes(n))/mb)
		})
	}
	b.record("verifying/singles", verifyOneByOne(len(pairs)))
	b.withNode(node.Config{Dir: b.singles}, func(n *node.Node) {
		took, traffic := b.join(n, pairs)
		b.record("Plait/join/singles", took)
		b.record("Plait/join/bytes", float64(traffic)/mb)
	})

	b.withBadger(func(d durable) { b.record("Badger/load", load(d, pairs, 1, 1000)) })
	for name, history := range map[string]int64{"Plait/join/batches": 0, "Plait/join/state": 1} {
		b.withNode(node.Config{History: history}, func(n *node.Node) {
			load(plaitStore{n.Store(), b}, pairs, 1, 1000)
			check(n.Store().Prune(b.ctx))
			b.settledBytes(n)
			took, _ := b.join(n, pairs)
			b.record(name, took)
		})
	}
}

// verifyOneByOne returns the seconds that crypto/ed25519 takes over n commands' worth of signatures.
func verifyOneByOne(n int) float64 {
	const sample = 10_000
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	var messages, signatures [100][]byte
	for i, p := range randomPairs(len(messages)) {
		messages[i] = p.value
		signatures[i] = ed25519.Sign(private, p.value)
	}
	return float64(n) / sample * seconds(func() {
		for i := range sample {
			if !ed25519.Verify(public, messages[i%len(messages)], signatures[i%len(messages)]) {
				check(errors.New("a signature did not verify"))
			}
		}
	})
}

// settledBytes returns the size of an idle peer's data once it has stopped changing.
func (b *bench) settledBytes(n *node.Node) (size int64) {
	const quiet = 7 * time.Second // The store looks at its waste every two seconds.
	var since time.Time
	b.await(func() error {
		if now := n.Store().Stats().DiskBytes; now != size {
			size, since = now, time.Now()
		}
		if time.Since(since) < quiet {
			return fmt.Errorf("the size, %d bytes, keeps changing", size)
		}
		return nil
	})
	return size
}
