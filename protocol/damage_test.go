package protocol

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/plaitdb/plait/crdtstore"
)

// damagedPeer holds one command whose bytes on disk have changed.
func damagedPeer(t *testing.T) *testPeer {
	p, value := newTestPeer(t, "damaged", onDisk), bytes.Repeat([]byte("value"), 200_000)
	// This commit is too large for the journal, so it is read from Badger.
	noError(t, p.store.Update(t.Context(), func(tx *crdtstore.Tx) error {
		return errors.Join(tx.Register("k").Set(value), tx.Register("l").Set(value))
	}))
	// Badger maps its value log, so it sees the change at once.
	f, err := os.OpenFile(filepath.Join(p.dir, "000001.vlog"), os.O_WRONLY, 0)
	noError(t, err)
	for at := len(value) / 2; at < 4*len(value); at += len(value) {
		_, err = f.WriteAt([]byte("!"), int64(at))
		noError(t, err)
	}
	noError(t, f.Close())
	return p
}

func TestAPeerThatMeetsDamageInASyncSaysSo(t *testing.T) {
	stopped := func(t *testing.T, p *testPeer) {
		t.Helper()
		if problem := p.store.Stats().Problem; !errors.Is(problem, crdtstore.ErrDamaged) {
			t.Errorf("its problem is %v, want damage", problem)
		}
	}
	eachMethod(t, func(t *testing.T, how Method) {
		p := damagedPeer(t)
		if _, err := link(newTestPeer(t, "b"), p).sync(how); err == nil {
			t.Error("the sync succeeded")
		}
		stopped(t, p)
	})
	t.Run("as the client", func(t *testing.T) {
		p := damagedPeer(t)
		_, _ = link(p, newTestPeer(t, "b")).sync(RIBLT)
		stopped(t, p)
	})
}
