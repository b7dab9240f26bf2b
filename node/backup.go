package node

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/plaitdb/plait/crdtstore"
)

// Backup writes one consistent state of the peer to w, while it goes on working.
// It includes the peer's secret key.
func (n *Node) Backup(w io.Writer) error {
	snap, err := n.store.Snapshot()
	if err != nil {
		return err
	}
	defer snap.Close()
	files, err := n.files()
	if err != nil {
		return err
	}
	return snap.Backup(w, files)
}

// Restore makes dir, which must hold no store, the peer in a backup. If the
// backup is cut short or damaged, dir is left without one.
func Restore(dir string, backup io.Reader) error {
	return offline(dir, func() error {
		if holdsStore(dir) || exists(filepath.Join(dir, identityFile)) {
			return fmt.Errorf("%s: %w; restore into a new one with --dir", dir, crdtstore.ErrNotEmpty)
		}
		files, err := crdtstore.Restore(dataDir(dir), backup)
		if err != nil {
			return err
		}
		if err := restoreFiles(dir, files); err != nil {
			return errors.Join(err, os.RemoveAll(dataDir(dir)))
		}
		return nil
	})
}

// offline runs work with no peer on dir.
func offline(dir string, work func() error) error {
	lock, err := lockDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(work(), lock.Unlock())
}
