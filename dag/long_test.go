//go:build long

package dag_test

import (
	"runtime"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
	"github.com/plaitdb/plait/internal/disk"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Badger's own caches are counted, at their low-memory size.
func TestMillionCommandsAreServedInBoundedMemory(t *testing.T) {
	const total, group = 1_000_000, 2000
	db := must(disk.Open(t.TempDir(), disk.Options{LowMemory: true}))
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
	g := dag.NewGraph(db.Latest(), f)
	before := liveHeap()
	for _, plan := range []*dag.Plan{must(g.Missing(first)), must(g.Since(f.Heads(), first))} {
		var sent, growth int64
		for frame := 0; plan.Len() > 0; frame++ {
			cmds := must(plan.Next(group, 1<<20))
			if frame%100 == 0 {
				growth = max(growth, liveHeap()-before)
			}
			sent += int64(len(cmds))
		}
		t.Logf("the heap grew by %.1f MiB", float64(growth)/(1<<20))
		if sent != total || growth > 40<<20 {
			t.Errorf("sent %d commands", sent)
		}
	}
}
