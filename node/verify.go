package node

import (
	"context"

	"github.com/plaitdb/plait/crdtstore"
)

// Verify checks all that the peer has stored. See crdtstore.Store.Check.
func (n *Node) Verify(ctx context.Context, progress crdtstore.Progress) (crdtstore.Report, error) {
	return n.store.Check(ctx, progress)
}

// VerifyDir is Verify for a peer that is not running.
func VerifyDir(ctx context.Context, dir string, progress crdtstore.Progress) (report crdtstore.Report, err error) {
	err = offlineStore(dir, func(o crdtstore.Options) error {
		report, err = crdtstore.CheckDir(ctx, dataDir(dir), o, progress)
		return err
	})
	return report, err
}

// Repair rebuilds the data of a peer that is not running from what can still be
// read. Its neighbours supply the rest at the next start. See crdtstore.Repair.
func Repair(ctx context.Context, dir string) (repaired crdtstore.Repaired, err error) {
	err = offlineStore(dir, func(o crdtstore.Options) error {
		repaired, err = crdtstore.Repair(ctx, dataDir(dir), o)
		return err
	})
	return repaired, err
}

func offlineStore(dir string, work func(crdtstore.Options) error) error {
	// Read before locking, which would create a mistyped directory.
	d, err := readDir(dir)
	if err != nil {
		return err
	}
	return offline(dir, func() error { return work(d.storeOptions()) })
}
