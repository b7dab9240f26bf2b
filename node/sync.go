package node

import (
	"context"
	"errors"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/node/replicate"
)

// Sync returns once this peer and its neighbours hold all that each held when
// it was called. It first dials the members that it has lost, and fails with
// ErrNoNeighbour if a few seconds bring none. Progress may be nil.
func (n *Node) Sync(ctx context.Context, progress func(Status)) error {
	if n.Joining() {
		return failure(errors.Join(ErrJoining, ErrNoNeighbour), "%v", errJoining)
	}
	var report func(replicate.Status)
	if progress != nil {
		report = func(replicate.Status) { progress(n.Status()) }
	}
	if n.hasCompany() {
		n.mesh.Settle(ctx)
	}
	err := n.replicator.Load().Sync(ctx, report)
	if !errors.Is(err, ErrNoNeighbour) {
		return err
	}
	if problems := n.networkProblems(); len(problems) > 0 {
		return failure(err, "no neighbour to sync with: %v", &problems[0])
	} else if !n.hasCompany() {
		return failure(err, "no neighbour to sync with: this store has no other member; add one with `peer invite`")
	}
	return failure(err, "no neighbour to sync with; start another member, or name one with `peer connect MULTIADDR`")
}

// hasCompany reports whether this peer and some other are both members.
func (n *Node) hasCompany() bool {
	for _, m := range n.dir.Roster().Members() {
		if !m.Out && m.Key != n.dir.self {
			return n.Role() != 0
		}
	}
	return false
}

// AwaitReplicas waits until count other writers or admins have a command on
// disk. If ctx ends first, it returns how many do, and ErrUnconfirmed.
func (n *Node) AwaitReplicas(ctx context.Context, command dag.Address, count int) (confirmed int, err error) {
	r := n.replicator.Load()
	if r == nil {
		return 0, errJoining
	}
	return r.AwaitReplicas(ctx, command, count)
}
