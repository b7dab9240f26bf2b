package node

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/internal/atomicfile"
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
// backup is cut short or damaged, dir is left without one. If the process dies,
// no peer opens dir until Restore has been called again.
func Restore(dir string, backup io.Reader) error {
	return offline(dir, func() error {
		if err := beginRestore(dir); err != nil {
			return err
		}
		files, err := crdtstore.Restore(dataDir(dir), backup)
		if err == nil {
			err = restoreFiles(dir, files)
		}
		if err != nil && halfRestored(dir) {
			return errors.Join(err, abandonRestore(dir))
		}
		return err
	})
}

// halfRestored reports whether a restore has begun in dir and not ended. All
// that dir holds is then a copy of part of a backup.
func halfRestored(dir string) bool {
	return exists(filepath.Join(dir, restoringFile)) && !exists(filepath.Join(dir, membersFile))
}

func refuseHalfRestored(dir string) error {
	if halfRestored(dir) {
		return failure(ErrNoStore, "a restore into %s has not finished; run `peer restore` again, or choose another directory with --dir", dir)
	}
	return nil
}

// dropStaleRestore removes the mark of a killed restore that a store was then
// copied over. Were the members file ever lost, it would condemn the rest.
func dropStaleRestore(dir string) error {
	mark := filepath.Join(dir, restoringFile)
	if !exists(mark) || halfRestored(dir) {
		return nil
	}
	return os.Remove(mark)
}

func beginRestore(dir string) error {
	switch {
	case halfRestored(dir):
		return clearRestored(dir)
	case holdsStore(dir) || exists(filepath.Join(dir, identityFile)):
		return fmt.Errorf("%s: %w; start that peer with `peer run`, or restore into a new one with --dir", dir, crdtstore.ErrNotEmpty)
	}
	return atomicfile.Write(filepath.Join(dir, restoringFile), nil)
}

// clearRestored empties a directory that is halfRestored, and leaves it so.
func clearRestored(dir string) error {
	return errors.Join(os.RemoveAll(dataDir(dir)), os.RemoveAll(filepath.Join(dir, identityFile)), os.RemoveAll(filepath.Join(dir, addressesFile)))
}

func abandonRestore(dir string) error {
	if err := clearRestored(dir); err != nil {
		return err
	}
	return os.Remove(filepath.Join(dir, restoringFile))
}

// offline runs work with no peer on dir.
func offline(dir string, work func() error) error {
	lock, err := lockDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(work(), lock.Unlock())
}
