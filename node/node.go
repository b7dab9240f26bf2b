// Package node is a Plait peer to embed in a program: a store on disk that
// finds the other members of its group and keeps in step with them.
//
// Open founds a store, or joins one by a ticket from Invite. Read and write
// through Store, online or not, and call Close when done.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/node/mesh"
	"github.com/plaitdb/plait/node/replicate"
	"github.com/plaitdb/plait/protocol"
)

// Node is a running peer. It is safe for concurrent use.
type Node struct {
	cfg     settings
	dir     *directory
	founded bool
	ports   []string
	host    host.Host
	store   *crdtstore.Store
	mesh    *mesh.Mesh
	meter   protocol.Meter

	replicator atomic.Pointer[replicate.Replicator] // Nil until the first admission.
	joiner     joiner
	copySeen   atomic.Int64 // When mDNS last showed a copy of this peer, in Unix seconds.

	ctx        context.Context // Ends at Close.
	cancel     context.CancelFunc
	background sync.WaitGroup
	undo       []func() error // What Close must do, last first.
	closeOnce  func() error
}

// Open starts the peer in cfg.Dir. On an empty directory it founds a store, or
// joins the store of cfg.Join.
//
// Only a peer with a ticket to redeem waits for the network: it
// tries every address once, for a few seconds at most. If a member
// admits it, it can write as soon as Open returns. If one refuses it, the error
// is ErrRefused. If none answers, Open succeeds and the peer keeps trying: see
// Joining and AwaitJoined. The context bounds only Open itself.
func Open(ctx context.Context, cfg Config) (*Node, error) {
	s, err := cfg.check()
	if err != nil {
		return nil, err
	}
	n := &Node{cfg: s}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.closeOnce = sync.OnceValue(n.close)
	if err = n.open(); err == nil {
		err = n.awaitFirstAnswer(ctx)
	}
	if err != nil {
		if failed := n.Close(); failed != nil {
			s.Logger.Error("closing", "err", failed)
		}
		return nil, err
	}
	n.background.Go(n.keepHouse)
	return n, nil
}

func (n *Node) open() error {
	lock, err := lockDir(n.cfg.Dir)
	if err != nil {
		return err
	}
	n.undo = append(n.undo, lock.Unlock)
	if err := dropStaleRestore(n.cfg.Dir); err != nil {
		return err
	}
	key, err := n.cfg.identify()
	if err != nil {
		return err
	}
	remembered, err := readAddresses(n.cfg.Dir)
	if errors.Is(err, crdtstore.ErrFormat) {
		return err
	} else if err != nil {
		n.cfg.Logger.Warn("starting without remembered addresses", "err", err)
	}
	// Listen first, so that a port in use leaves no store behind.
	if n.host = n.cfg.Host; n.host == nil {
		own, err := newHost(key, n.cfg.announce, n.cfg.LowMemory)
		if err != nil {
			return fmt.Errorf("starting libp2p: %w", err)
		}
		n.host, n.undo = own, append(n.undo, own.Close)
		if n.ports, err = own.listen(n.cfg.listen, remembered.Listen, n.cfg.Logger); err != nil {
			return err
		}
	}
	if n.dir, n.founded, err = n.cfg.prepare(key); err != nil {
		return err
	}
	n.undo = append(n.undo, n.forgetIfRefused)
	if err := n.openStore(); err != nil {
		return err
	}
	return n.openMesh(remembered)
}

func (n *Node) openStore() (err error) {
	o := n.dir.storeOptions()
	o.History, o.LowMemory, o.Now, o.Logger = n.cfg.History, n.cfg.LowMemory, n.cfg.Now, n.cfg.Logger
	// Nobody takes rows from a reader, so it keeps commands until a writer has them.
	o.MayFold = func(a dag.Address) bool {
		r := n.replicator.Load()
		return n.dir.role() >= Writer || r != nil && r.HeldByWriter(a)
	}
	if n.store, err = crdtstore.Open(dataDir(n.cfg.Dir), o); err != nil {
		return err
	}
	n.undo = append(n.undo, n.store.Close)
	return nil
}

func (n *Node) openMesh(remembered addresses) error {
	if n.cfg.ticket != nil && n.dir.Secret() == nil {
		remembered.Peers = nil // They were for an earlier attempt to join, perhaps another store.
	}
	n.mesh = mesh.New(mesh.Config{
		Host: n.host, SharedHost: n.cfg.Host != nil,
		Key: n.dir.key, Members: n.dir, Replica: n.store.Head().Replica,
		Remembered: remembered.Peers, Bootstrap: n.cfg.bootstrap,
		Meter: &n.meter, Now: n.cfg.Now, Logger: n.cfg.Logger,
	})
	n.undo = append(n.undo, n.closeMesh)
	if !slices.Equal(n.ports, remembered.Listen) {
		n.saveAddresses()
	}
	ticket := n.dir.state.Load().ticket
	if t := cmp.Or(ticket, n.cfg.ticket); t != nil {
		n.mesh.HearTicket(t)
	}
	if n.dir.Secret() != nil {
		if err := n.replicate(); err != nil {
			return err
		}
	}
	if !n.cfg.NoMDNS {
		n.background.Go(n.browse)
	}
	n.startJoining(ticket)
	return nil
}

// replicate starts to link to other members. It needs the store's secret.
func (n *Node) replicate() error {
	r, err := replicate.New(replicate.Config{
		Host: n.mesh.Streams(), Store: n.store, Key: n.dir.Secret(), Mode: n.cfg.Sync, LowMemory: n.cfg.LowMemory,
		MayWrite:   func(id peer.ID) bool { return n.dir.Roster().Role(mesh.KeyOf(id)) >= Writer },
		RosterHash: func() [32]byte { return n.dir.Roster().Hash() },
		SyncRoster: n.mesh.SyncRoster, Drop: n.mesh.Drop,
		Meter: &n.meter, Now: n.cfg.Now, Logger: n.cfg.Logger,
	})
	if err != nil {
		return err
	}
	defer n.replicator.Store(r)
	return n.mesh.Start(r)
}

// Close stops the peer. Every acknowledged write is on disk already.
func (n *Node) Close() error { return n.closeOnce() }

func (n *Node) close() (err error) {
	n.cancel()
	n.background.Wait()
	for _, undo := range slices.Backward(n.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

func (n *Node) closeMesh() error {
	err := n.mesh.Close()
	if r := n.replicator.Load(); r != nil {
		r.Close()
	}
	n.saveAddresses()
	return err
}

// Store returns the data. Close closes it.
func (n *Node) Store() *crdtstore.Store { return n.store }

// ID returns this peer's name.
func (n *Node) ID() peer.ID { return n.host.ID() }

// PeerID returns the name of the peer with the given key, such as a command's author.
func PeerID(key dag.PeerKey) peer.ID { return mesh.PeerID(key) }

// StoreID returns the name of the store.
func (n *Node) StoreID() dag.StoreID { return n.dir.Roster().Store() }

// Founded reports whether this Open founded the store.
func (n *Node) Founded() bool { return n.founded }

// Addrs returns the multiaddrs that this peer tells others, best first, as
// Config.Bootstrap and Connect take them.
func (n *Node) Addrs() []string {
	addrs := []string{}
	for _, a := range n.mesh.Addrs() {
		addrs = append(addrs, withID(a, n.ID()))
	}
	return addrs
}

func withID(a ma.Multiaddr, id peer.ID) string { return a.String() + "/p2p/" + id.String() }

// Connect links to the member at a multiaddr now, and again whenever need be.
// While the peer is joining, it only adds the address to those being tried.
func (n *Node) Connect(ctx context.Context, multiaddr string) error {
	info, err := n.cfg.parsePeerAddr("the address", multiaddr)
	switch {
	case err != nil:
		return err
	case info.ID == n.ID():
		return failure(ErrBadAddress, "the address is that of this peer, or of a copy of it; give another member's")
	case n.Joining():
		n.mesh.Suggest(info)
		return n.awaitJoinedBriefly(ctx)
	}
	return n.mesh.Connect(ctx, info)
}
