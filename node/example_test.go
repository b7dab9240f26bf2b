package node_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/libp2p/go-libp2p"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/node"
)

// Two peers sell from one stock. Each would usually have a machine of its own,
// and need no more than Dir and Join.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "plait")
	exitOn(err)
	defer func() { exitOn(os.RemoveAll(dir)) }()
	loopback := []string{"/ip4/127.0.0.1/tcp/0"}

	depot, err := node.Open(ctx, node.Config{Dir: filepath.Join(dir, "depot"), Listen: loopback, NoMDNS: true})
	exitOn(err)
	defer func() { exitOn(depot.Close()) }()

	ticket, err := depot.Invite(node.InviteOptions{Role: node.Writer})
	exitOn(err)
	shop, err := node.Open(ctx, node.Config{Dir: filepath.Join(dir, "shop"), Join: ticket, Listen: loopback, NoMDNS: true})
	exitOn(err)
	defer func() { exitOn(shop.Close()) }()
	exitOn(shop.AwaitJoined(ctx))

	exitOn(depot.Store().Update(ctx, func(tx *crdtstore.Tx) error { return tx.Counter("stock").Add(10) }))
	exitOn(shop.Store().Update(ctx, func(tx *crdtstore.Tx) error { return tx.Counter("stock").Add(-3) }))

	// Writes spread by themselves. Sync is only a way to wait for that.
	exitOn(shop.Sync(ctx, nil))
	for _, n := range []*node.Node{depot, shop} {
		exitOn(n.Store().View(func(v *crdtstore.View) error {
			stock, err := v.Counter("stock").Value()
			fmt.Println(n.Role(), "sees", stock)
			return err
		}))
	}
	// Output:
	// admin sees 7
	// writer sees 7
}

// A program that already uses libp2p can lend its host to a peer.
func ExampleIdentity() {
	dir, err := os.MkdirTemp("", "plait")
	exitOn(err)
	defer func() { exitOn(os.RemoveAll(dir)) }()

	key, err := node.Identity(dir)
	exitOn(err)
	host, err := libp2p.New(libp2p.Identity(key), libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"))
	exitOn(err)
	defer func() { exitOn(host.Close()) }()

	n, err := node.Open(context.Background(), node.Config{Dir: dir, Host: host, NoMDNS: true})
	exitOn(err)
	defer func() { exitOn(n.Close()) }()
	fmt.Println(n.ID() == host.ID(), n.Founded())
	// Output: true true
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
