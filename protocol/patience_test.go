package protocol

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol/prototest"
)

func TestSlowHonestLinksGetThrough(t *testing.T) {
	eachMethod(t, func(t *testing.T, how Method) {
		for name, slow := range map[string]prototest.Link{
			"narrow":               {BytesPerSecond: 500, WindowBytes: 16 << 10},
			"narrow, with buffers": {BytesPerSecond: 500, WindowBytes: 16 << 20},
			"long":                 {Delay: 10 * time.Second, WindowBytes: 256 << 10},
		} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
					for _, p := range []*testPeer{a, b} {
						p.write(150)
						p.put(p.name, make([]byte, 400<<10)) // One frame that outlasts limit.Busy.
					}
					for _, l := range []*testLink{link(a, b), link(b, a)} {
						l.Link = slow
						l.mustSync(how)
					}
					wantConverged(t, a, b)
				})
			})
		}
	})
}

// holdWriter keeps p from committing anything for a while, as a long
// transaction or a state transfer does.
func holdWriter(p *testPeer, d time.Duration) {
	go func() {
		_ = p.store.Update(context.Background(), func(*crdtstore.Tx) error {
			time.Sleep(d)
			return nil
		})
	}()
	synctest.Wait()
}

func TestPeersBusyCommittingAreAwaited(t *testing.T) {
	const hold = limit.Busy / 2
	eachMethod(t, func(t *testing.T, how Method) {
		for _, busy := range [][]string{{"a"}, {"b"}, {"a", "b"}} {
			synctest.Test(t, func(t *testing.T) {
				a, b := newTestPeer(t, "a", withLowMemory), newTestPeer(t, "b")
				l := link(a, b)
				l.WindowBytes = 64 << 10
				const frames = 16
				for _, p := range []*testPeer{a, b} {
					for range frames {
						p.put(p.name, make([]byte, limit.BatchBytes))
					}
					if slices.Contains(busy, p.name) {
						holdWriter(p, hold)
					}
				}
				// A pipeline that cannot commit must stop reading.
				var read atomic.Int64
				time.AfterFunc(hold/2, func() { read.Store(a.meter.BytesIn.Load()) })
				l.mustSync(how)
				time.Sleep(hold)
				if got := a.frontier().LastSeq(); got != 2*frames {
					t.Errorf("%v busy: a holds %d commands", busy, got)
				}
				if busy[0] == "a" && read.Load() > 4*limit.BatchBytes {
					t.Errorf("%v busy: a read %d bytes while it could commit none", busy, read.Load())
				}
			})
		}
	})
}
