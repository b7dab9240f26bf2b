package node

import (
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/node/lan"
	"github.com/plaitdb/plait/node/mesh"
)

// keepHouse logs each new problem and saves what is worth remembering.
func (n *Node) keepHouse() {
	const (
		statsTicks    = 5   // Stats looks at the disk.
		lastSeenTicks = 600 // A crash forgets no more than this of who was seen when.
	)
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	var stats crdtstore.Stats
	var logged map[[2]string]bool
	for i := 0; ; i++ {
		if i%statsTicks == 0 {
			stats = n.store.Stats()
		}
		logged = n.logNew(n.problems(stats, n.replication()), logged)
		if n.mesh.Learnt() || i%lastSeenTicks == lastSeenTicks-1 && !n.mesh.Alone() {
			n.saveAddresses()
		}
		select {
		case <-n.ctx.Done():
			return
		case <-tick.C:
		}
	}
}

func (n *Node) logNew(problems []Problem, logged map[[2]string]bool) map[[2]string]bool {
	current := map[[2]string]bool{}
	for _, p := range problems {
		key := [2]string{p.Code, p.Peer}
		if !logged[key] {
			n.cfg.Logger.Warn(p.Message, "next", p.Next)
		}
		current[key] = true
	}
	return current
}

func (n *Node) addresses() addresses { return addresses{Listen: n.ports, Peers: n.mesh.Remembered()} }

// saveAddresses lets a peer on a full disk go on serving reads.
func (n *Node) saveAddresses() {
	n.dir.saving.Lock()
	defer n.dir.saving.Unlock()
	if err := n.addresses().save(n.cfg.Dir); err != nil {
		n.cfg.Logger.Warn("cannot save the members' addresses", "err", err)
	}
}

// browse runs mDNS. A peer with only loopback addresses sends nothing.
func (n *Node) browse() {
	lan.Run(n.ctx, lan.Config{
		Store: n.StoreID(), Self: n.ID(), Logger: n.cfg.Logger,
		Addrs:  func() []ma.Multiaddr { return mesh.WithoutLoopback(n.mesh.Addrs()) },
		Member: func() bool { return n.Role() != 0 },
		Alone:  n.mesh.Alone,
		Found: func(id peer.ID, addrs []ma.Multiaddr) {
			if id == n.ID() {
				n.copySeen.Store(time.Now().Unix())
			} else {
				n.mesh.Hear(id, mesh.WithoutLoopback(addrs))
			}
		},
	})
}

func (n *Node) copyOnLAN() bool { return time.Since(time.Unix(n.copySeen.Load(), 0)) < 2*lan.AskEvery }
