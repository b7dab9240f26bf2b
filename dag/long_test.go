//go:build long

package dag_test

import (
	"runtime"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
	"github.com/plaitdb/plait/internal/disk"
	"github.com/plaitdb/plait/internal/table"
)

// gauge records the most heap in use at the ends of some of a table's scans.
type gauge struct {
	table.Reader
	scans int
	peak  uint64
}

func (g *gauge) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	err := g.Reader.Scan(prefix, from, visit)
	if g.scans++; g.scans%50 == 0 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		g.peak = max(g.peak, stats.HeapAlloc)
	}
	return err
}

// The whole heap is counted, Badger's low-memory caches included.
func TestMillionCommandsAreServedInBoundedMemory(t *testing.T) {
	const total, group = 1_000_000, 2000
	dir, options := t.TempDir(), disk.Options{LowMemory: true}
	db := must(disk.Open(dir, options))
	defer func() { ok(t, db.Close()) }()
	f := must(dag.Load(db.Latest()))
	var h dagtest.History
	first := h.Ladder(1, 2, nil, 1)
	for top := first; f.LastSeq() < total; h.Commands = nil {
		top = h.Ladder(1, 2, top, group/2)
		batch := db.Begin()
		b := dag.NewBuilder(batch, f)
		must(dagtest.AddAll(b, h.Commands))
		f = must(b.Finish())
		ok(t, batch.Commit())
	}
	// Badger keeps the buffers of its compactions for a while, and those are
	// the cost of writing.
	ok(t, db.Compact())
	ok(t, db.Close())
	db = must(disk.Open(dir, options))
	heap := &gauge{Reader: db.Latest()}
	g := dag.NewGraph(heap, f)
	for _, plan := range []*dag.Plan{must(g.Missing(first)), must(g.Since(f.Heads(), first))} {
		sent := 0
		for plan.Len() > 0 {
			sent += len(must(plan.Next(group, 1<<20)))
		}
		if sent != total {
			t.Errorf("sent %d commands", sent)
		}
	}
	t.Logf("the heap peaked at %.1f MiB", float64(heap.peak)/(1<<20))
	if heap.peak == 0 || heap.peak > 40<<20 {
		t.Error("want at most 40 MiB")
	}
}
