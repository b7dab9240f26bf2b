package node_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/node"
)

const restoredSample = "testdata/format1-1"

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// filesBesidesLock leaves out the one file that Windows does not let others read.
func filesBesidesLock(t *testing.T, dir string) map[string][]byte {
	entries, err := os.ReadDir(dir)
	succeed(t, err)
	files := map[string][]byte{}
	for _, e := range entries {
		if e.Name() != "lock" {
			files[e.Name()], err = os.ReadFile(filepath.Join(dir, e.Name()))
			succeed(t, err)
		}
	}
	return files
}

// killedRestore returns a directory as a restore leaves it that dies at its first read.
func killedRestore(t *testing.T) string {
	live, left, killed := t.TempDir(), t.TempDir(), errors.New("killed")
	err := node.Restore(live, readerFunc(func([]byte) (int, error) {
		for name, content := range filesBesidesLock(t, live) {
			succeed(t, os.WriteFile(filepath.Join(left, name), content, 0o600))
		}
		return 0, killed
	}))
	if files := filesBesidesLock(t, live); !errors.Is(err, killed) || len(files) > 0 {
		t.Fatalf("a restore that could not read gave %v, and left %v", err, files)
	}
	return left
}

func TestAKilledRestoreIsRunAgain(t *testing.T) {
	want, err := os.ReadFile(restoredSample + ".txt")
	succeed(t, err)
	// What the restore had put in place, in the order that it does.
	for _, written := range []string{"", "data.partial", "data", "data identity", "data identity addresses"} {
		t.Run("after "+written, func(t *testing.T) {
			dir, whole := killedRestore(t), t.TempDir()
			restoreSample(t, restoredSample, whole)
			for name := range strings.FieldsSeq(written) {
				succeed(t, os.Rename(filepath.Join(whole, strings.TrimSuffix(name, ".partial")), filepath.Join(dir, name)))
			}

			_, openErr := node.Open(t.Context(), node.Config{Dir: dir, NoMDNS: true, Listen: []string{"/ip4/127.0.0.1/tcp/0"}})
			_, identityErr := node.Identity(dir)
			_, newIdentityErr := node.NewIdentity(dir, "")
			_, repairErr := node.Repair(t.Context(), dir)
			for _, err := range []error{openErr, identityErr, newIdentityErr, repairErr} {
				if !errors.Is(err, node.ErrNoStore) || !strings.Contains(err.Error(), "run `peer restore` again") {
					t.Errorf("got %v, want to be told to restore again", err)
				}
			}

			restoreSample(t, restoredSample, dir)
			if got := describePeer(t, openAlone(t, dir, 0)); got != string(want) {
				t.Errorf("the peer holds\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestRestoreSparesAStoreCopiedOverAKilledOne(t *testing.T) {
	dir := killedRestore(t)
	unzipSample(t, restoredSample, dir)
	succeed(t, os.WriteFile(filepath.Join(dir, "lock"), nil, 0o600))
	before := filesIn(t, dir)
	if err := node.Restore(dir, strings.NewReader("")); !errors.Is(err, crdtstore.ErrNotEmpty) || !maps.Equal(before, filesIn(t, dir)) {
		t.Errorf("got %v, want ErrNotEmpty and no change", err)
	}
}

func TestRestoreSparesAPeerThatRanAfterAKilledOne(t *testing.T) {
	dir := killedRestore(t)
	unzipSample(t, restoredSample, dir)
	succeed(t, openAlone(t, dir, 0).Close())
	succeed(t, os.Remove(filepath.Join(dir, "members")))
	before := filesIn(t, dir)
	if err := node.Restore(dir, strings.NewReader("")); !errors.Is(err, crdtstore.ErrNotEmpty) || !maps.Equal(before, filesIn(t, dir)) {
		t.Errorf("got %v and %d of %d files, want ErrNotEmpty and no change", err, len(filesIn(t, dir)), len(before))
	}
}
