package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

type etcdCluster struct {
	servers
	ctx     context.Context
	clients []*etcd.Client // The leader's first.
}

func (b *bench) startEtcd(dir string) (started cluster) {
	c := &etcdCluster{ctx: b.ctx}
	defer unlessStarted(&started, c.stop)
	addresses := freeAddresses(2 * clusterSize)
	var members []string
	for i := range clusterSize {
		members = append(members, fmt.Sprintf("m%d=http://%s", i, addresses[clusterSize+i]))
	}
	for i := range clusterSize {
		name, forClients, forPeers := fmt.Sprint("m", i), "http://"+addresses[i], "http://"+addresses[clusterSize+i]
		c.start(b.program("go.etcd.io/etcd/server/v3"), filepath.Join(dir, name+".log"),
			"--name", name, "--data-dir", filepath.Join(dir, name), "--log-level", "error",
			"--listen-client-urls", forClients, "--advertise-client-urls", forClients,
			"--listen-peer-urls", forPeers, "--initial-advertise-peer-urls", forPeers,
			"--initial-cluster", strings.Join(members, ","))
	}
	for i := range clusterSize {
		c.clients = append(c.clients, must(etcd.New(etcd.Config{Endpoints: addresses[i : i+1], Logger: zap.NewNop()})))
	}
	b.await(c.findLeader)
	return c
}

func (c *etcdCluster) findLeader() error {
	ctx, cancel := context.WithTimeout(c.ctx, time.Second)
	defer cancel()
	for i, client := range c.clients {
		status, err := client.Status(ctx, client.Endpoints()[0])
		if err != nil {
			return err
		}
		if status.Leader == status.Header.MemberId {
			c.clients[0], c.clients[i] = client, c.clients[0]
			return nil
		}
	}
	return errors.New("etcd has no leader")
}

func (c *etcdCluster) put(p pair) error { return c.putBy(c.clients[0], p) }

func (c *etcdCluster) putBy(client *etcd.Client, p pair) error {
	_, err := client.Put(c.ctx, p.key, string(p.value))
	return err
}

func (c *etcdCluster) dial() func(pair) error {
	client := must(etcd.New(etcd.Config{Endpoints: c.clients[0].Endpoints(), Logger: zap.NewNop()}))
	c.clients = append(c.clients, client)
	return func(p pair) error { return c.putBy(client, p) }
}

func (c *etcdCluster) settled(n int) error {
	for _, client := range c.clients[:clusterSize] {
		// Each put raises the revision by one, from 1.
		reply, err := client.Get(c.ctx, "none", etcd.WithSerializable())
		if err != nil {
			return err
		} else if held := reply.Header.Revision - 1; held < int64(n) {
			return fmt.Errorf("an etcd member holds %d of %d keys", held, n)
		}
	}
	return nil
}

func (c *etcdCluster) contents() map[string][]byte {
	all := map[string][]byte{}
	for _, kv := range must(c.clients[1].Get(c.ctx, "", etcd.WithPrefix(), etcd.WithSerializable())).Kvs {
		all[string(kv.Key)] = kv.Value
	}
	return all
}

func (c *etcdCluster) watch(ctx context.Context, seen func(string)) {
	replies := c.clients[1].Watch(ctx, "", etcd.WithPrefix(), etcd.WithCreatedNotify())
	<-replies
	go func() {
		for reply := range replies {
			for _, event := range reply.Events {
				seen(string(event.Kv.Key))
			}
		}
	}()
}

func (c *etcdCluster) stop() {
	for _, client := range c.clients {
		_ = client.Close()
	}
	c.kill()
}
