//go:build long

package sim

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/node"
)

// crowd has random peers write at a fixed total rate, and returns the bytes that
// each peer sent for each command, heartbeats included, until all had converged.
func crowd(t *testing.T, peers int) (cost float64) {
	const commands, every = 1000, 10 * time.Millisecond
	simulate(t, t.Name(), 0, func(w *world) {
		w.unchecked = true
		w.do(found(usual))
		ticket := must(w.peers[a].run.Invite(node.InviteOptions{Uses: peers}))
		for range peers - 1 {
			p := w.newPeer(node.Writer)
			p.ticket = ticket
			p.start(usual)
		}
		w.do(wait(30 * time.Second)) // For the links made while joining to give way to the rings.

		traffic := func() (sent, duplicates int64) {
			for _, p := range w.peers {
				meter := p.run.Status().Sync
				sent, duplicates = sent+meter.BytesOut, duplicates+meter.CommandsDuplicate
			}
			return sent, duplicates
		}
		before, _ := traffic()
		for range commands {
			w.require(w.peers[w.rng.IntN(peers)].run.Store().Update(context.Background(), func(tx *crdtstore.Tx) error {
				return tx.Counter("visits").Add(1)
			}))
			time.Sleep(every)
		}
		ended := time.Now()
		w.await(func() string {
			for _, p := range w.peers {
				if why := p.differs(w.peers[a]); why != "" {
					return why
				}
			}
			return ""
		})
		w.do(everyoneReads("visits", fmt.Sprint(commands)))
		after, duplicates := traffic()
		cost = float64(after-before) / float64(peers*commands)
		t.Logf("%d peers converged %v after the last write, sending %.0f B a peer and command, with %.1f%% duplicates",
			peers, time.Since(ended), cost, 100*float64(duplicates)/float64(peers*commands))
	})
	return cost
}

func TestTwoHundredPeersCostEachAboutWhatTwentyDo(t *testing.T) {
	if few, many := crowd(t, 20), crowd(t, 200); many > 1.5*few {
		t.Errorf("a command costs %.0f B a peer among 200, and %.0f B among 20", many, few)
	}
}
