package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/process"
)

// peer is one `peer run`.
type peer struct {
	ctx      context.Context
	daemon   *process.Daemon
	endpoint api.Endpoint
	client   *api.Client
}

func (b *bench) startPeer(dir string, flags ...string) *peer {
	binary := b.program("github.com/plaitdb/plait/cmd/peer")
	daemon := must(process.Start(process.Config{Binary: binary, Dir: dir, Flags: append(process.Loopback(), flags...)}))
	endpoint, err := daemon.Ready(b.ctx)
	if err != nil {
		daemon.Kill()
		check(err)
	}
	return &peer{b.ctx, daemon, endpoint, api.NewClient(endpoint)}
}

func (p *peer) invite() string { return must(p.client.Invite(p.ctx, api.InviteRequest{})).Ticket }

func (p *peer) holds(want node.Status) error {
	got, err := p.client.Status(p.ctx)
	if err == nil && (got.Digest != want.Digest || !slices.Equal(got.Heads, want.Heads)) {
		return fmt.Errorf("a peer has %d of %d keys", got.Keys, want.Keys)
	}
	return err
}

// memory returns MiB.
func (p *peer) memory() (resident, peak float64) {
	now, most, err := p.daemon.Memory(p.ctx)
	check(err)
	return float64(now) / mib, float64(most) / mib
}

// unmapped returns the resident MiB that are not pages of a file, which the kernel could drop. It needs Linux.
func (p *peer) unmapped() float64 {
	var size, resident, shared int
	must(fmt.Sscan(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.daemon.PID())))), &size, &resident, &shared))
	return float64((resident-shared)*os.Getpagesize()) / mib
}

func (p *peer) stop() {
	p.client.Close()
	check(p.daemon.Stop(context.Background()))
}

type plaitCluster struct {
	ctx      context.Context
	peers    []*peer
	replicas int
}

func (b *bench) startPlait(dir string, replicas int) (started cluster) {
	c := &plaitCluster{ctx: b.ctx, replicas: replicas}
	defer unlessStarted(&started, c.stop)
	for i := range clusterSize {
		var flags []string
		if i > 0 {
			flags = []string{"--join", c.peers[0].invite()}
		}
		c.peers = append(c.peers, b.startPeer(filepath.Join(dir, fmt.Sprint("p", i)), flags...))
	}
	for _, p := range c.peers {
		b.await(func() error {
			status, err := p.client.Status(b.ctx)
			if err == nil && (len(status.Peers) < clusterSize-1 || !status.Peers[clusterSize-2].Connected) {
				return fmt.Errorf("a peer's neighbours are %+v", status.Peers)
			}
			return err
		})
	}
	return c
}

func (c *plaitCluster) put(p pair) error { return c.putBy(c.peers[0].client, p) }

func (c *plaitCluster) dial() func(pair) error {
	client := api.NewClient(c.peers[0].endpoint)
	return func(p pair) error { return c.putBy(client, p) }
}

func (c *plaitCluster) putBy(client *api.Client, p pair) error {
	op := crdt.Op{Key: p.key, Type: crdt.TypeRegister, Op: "set", Args: map[string]string{"value": string(p.value)}}
	_, err := client.Txn(c.ctx, api.Txn{Ops: []crdt.Op{op}, Replicas: c.replicas})
	return err
}

func (c *plaitCluster) settled(n int) error {
	for _, p := range c.peers[1:] {
		if status, err := p.client.Status(c.ctx); err != nil {
			return err
		} else if status.Keys < int64(n) {
			return fmt.Errorf("a peer has %d of %d keys", status.Keys, n)
		}
	}
	return nil
}

func (c *plaitCluster) contents() map[string][]byte {
	all := map[string][]byte{}
	for page, err := range c.peers[1].client.Pages(c.ctx, api.KeysQuery{}) {
		check(err)
		for _, item := range page.Items {
			var text string
			check(json.Unmarshal(item.Value, &text))
			if all[item.Key] = []byte(text); item.Encoding != "" {
				all[item.Key] = must(base64.StdEncoding.DecodeString(text))
			}
		}
	}
	return all
}

func (c *plaitCluster) watch(ctx context.Context, seen func(string)) {
	watcher := must(c.peers[1].client.Watch(ctx, "", ""))
	go func() {
		defer watcher.Close()
		for event, err := watcher.Next(); err == nil; event, err = watcher.Next() {
			for _, change := range event.Changes {
				seen(change.Key)
			}
		}
	}()
}

func (c *plaitCluster) stop() {
	for _, p := range c.peers {
		p.stop()
	}
}
