package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type natsCluster struct {
	servers
	ctx              context.Context
	conns            []*nats.Conn
	stream           jetstream.Stream
	leaderURL        string
	leader, follower jetstream.KeyValue
}

const natsConfig = `
server_name: %s
listen: %s
jetstream { store_dir: %q, sync_interval: always }
cluster { name: bench, listen: %s, routes: [nats://%s] }
`

func (b *bench) startNATS(dir string) (started cluster) {
	c := &natsCluster{ctx: b.ctx}
	defer unlessStarted(&started, c.stop)
	addresses := freeAddresses(2 * clusterSize)
	for i := range clusterSize {
		path := filepath.Join(dir, fmt.Sprint("n", i))
		config := fmt.Appendf(nil, natsConfig, filepath.Base(path), addresses[i], path, addresses[clusterSize+i], strings.Join(addresses[clusterSize:], ", nats://"))
		check(os.WriteFile(path+".conf", config, 0o600))
		c.start(b.program("github.com/nats-io/nats-server/v2"), path+".log", "-c", path+".conf")
	}
	for _, address := range addresses[:clusterSize] {
		b.await(func() error {
			conn, err := nats.Connect(address, nats.NoReconnect())
			if err == nil {
				c.conns = append(c.conns, conn)
			}
			return err
		})
	}
	b.await(c.createBucket)
	return c
}

func (c *natsCluster) createBucket() error {
	ctx, cancel := context.WithTimeout(c.ctx, 2*time.Second)
	defer cancel()
	for _, conn := range c.conns {
		js := must(jetstream.New(conn))
		bucket, err := js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "bench", Replicas: clusterSize})
		if err != nil {
			return err
		}
		stream, err := js.Stream(ctx, "KV_bench")
		if err != nil {
			return err
		}
		if stream.CachedInfo().Cluster.Leader == conn.ConnectedServerName() {
			c.leader, c.leaderURL, c.stream = bucket, conn.ConnectedUrl(), stream
		} else {
			c.follower = bucket
		}
	}
	if c.leader == nil {
		return errors.New("the NATS bucket has no leader")
	}
	return nil
}

func (c *natsCluster) put(p pair) error { return c.putBy(c.leader, p) }

func (c *natsCluster) putBy(bucket jetstream.KeyValue, p pair) error {
	_, err := bucket.Put(c.ctx, p.key, p.value)
	return err
}

func (c *natsCluster) dial() func(pair) error {
	conn := must(nats.Connect(c.leaderURL, nats.NoReconnect()))
	c.conns = append(c.conns, conn)
	bucket := must(must(jetstream.New(conn)).KeyValue(c.ctx, "bench"))
	return func(p pair) error { return c.putBy(bucket, p) }
}

func (c *natsCluster) settled(n int) error {
	info, err := c.stream.Info(c.ctx)
	if err != nil {
		return err
	}
	for _, replica := range info.Cluster.Replicas {
		if info.State.Msgs < uint64(n) || replica.Lag > 0 {
			return fmt.Errorf("NATS holds %d of %d keys, and a replica lags by %d", info.State.Msgs, n, replica.Lag)
		}
	}
	return nil
}

func (c *natsCluster) contents() map[string][]byte {
	watcher := must(c.follower.WatchAll(c.ctx))
	defer func() { _ = watcher.Stop() }()
	all := map[string][]byte{}
	for entry := range watcher.Updates() {
		if entry == nil {
			break
		}
		all[entry.Key()] = entry.Value()
	}
	return all
}

func (c *natsCluster) watch(ctx context.Context, seen func(string)) {
	watcher := must(c.follower.WatchAll(ctx, jetstream.UpdatesOnly()))
	go func() {
		for entry := range watcher.Updates() {
			if entry != nil {
				seen(entry.Key())
			}
		}
	}()
}

func (c *natsCluster) stop() {
	for _, conn := range c.conns {
		conn.Close()
	}
	c.kill()
}
