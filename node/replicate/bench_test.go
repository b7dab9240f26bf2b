package replicate

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"

	"github.com/plaitdb/plait/crdtstore"
)

// trio returns three replicators on disk, joined by TCP on loopback.
func trio(b *testing.B) (all []*Replicator) {
	var hosts []host.Host
	for range 3 {
		h := must(libp2p.New(libp2p.Transport(tcp.NewTCPTransport), libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"), libp2p.DisableMetrics()))
		store := must(crdtstore.Open(b.TempDir(), crdtstore.Options{}))
		r := must(New(Config{
			Host: h, Store: store, Key: make([]byte, 32),
			MayWrite: func(peer.ID) bool { return true }, RosterHash: func() [32]byte { return [32]byte{} },
			Drop: func(peer.ID, error) {},
		}))
		b.Cleanup(func() {
			r.Close()
			_, _ = h.Close(), store.Close()
		})
		for i, other := range hosts {
			if err := h.Connect(b.Context(), *host.InfoFromHost(other)); err != nil {
				b.Fatal(err)
			}
			// The other side may learn of the connection a moment later.
			for len(other.Network().ConnsToPeer(h.ID())) == 0 {
				time.Sleep(time.Millisecond)
			}
			r.Add(other.ID())
			all[i].Add(h.ID())
		}
		hosts, all = append(hosts, h), append(all, r)
	}
	if err := all[0].Sync(b.Context(), nil); err != nil {
		b.Fatal(err)
	}
	return all
}

// BenchmarkLatency times a write until it is on its own disk, and until it is on a neighbour's.
func BenchmarkLatency(b *testing.B) {
	all := trio(b)
	arrived := make(chan time.Time, 1)
	defer all[1].cfg.Store.Subscribe(func(crdtstore.Committed) { arrived <- time.Now() })()
	var local, remote []time.Duration
	for b.Loop() {
		start := time.Now()
		put(all[0].cfg.Store, "key", 100)
		local = append(local, time.Since(start))
		remote = append(remote, (<-arrived).Sub(start))
		time.Sleep(2 * time.Millisecond)
	}
	for unit, times := range map[string][]time.Duration{"local-p50-µs": local, "remote-p50-µs": remote} {
		slices.Sort(times)
		b.ReportMetric(float64(times[len(times)/2].Microseconds()), unit)
	}
}

// BenchmarkPuts times puts from 64 writers until all three peers hold them.
func BenchmarkPuts(b *testing.B) {
	for replicas, name := range []string{"unconfirmed", "confirmed"} {
		b.Run(name, func(b *testing.B) {
			all := trio(b)
			var next atomic.Int64
			var writers sync.WaitGroup
			b.ResetTimer()
			for range 64 {
				writers.Go(func() {
					for i := next.Add(1); i <= int64(b.N); i = next.Add(1) {
						command := put(all[0].cfg.Store, time.Duration(i).String(), 100)
						must(all[0].AwaitReplicas(context.Background(), command, replicas))
					}
				})
			}
			writers.Wait()
			if err := all[0].Sync(b.Context(), nil); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "puts/s")
			s := all[1].Status()
			b.ReportMetric(float64(s.Traffic.CommandsDuplicate)/float64(s.Traffic.CommandsReceived), "duplicates")
			b.ReportMetric(float64(s.Syncs), "syncs")
		})
	}
}
