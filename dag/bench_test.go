package dag_test

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
	"github.com/plaitdb/plait/internal/disk"
)

func perCommand(b *testing.B, n int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/command")
}

func BenchmarkVerify(b *testing.B) {
	cmds := puts(1024)
	b.Run("crypto-ed25519", func(b *testing.B) {
		message, signature := dagtest.Message(cmds[0]), cmds[0].Signature()
		for b.Loop() {
			ed25519.Verify(cmds[0].Author[:], message, signature[:])
		}
	})
	for _, n := range []int{1, 2, 16, 64, 1024} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				ok(b, dag.Verify(dagtest.StoreID, cmds[:n]))
			}
			perCommand(b, n)
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	payload := make([]byte, 140)
	b.Run("crypto-ed25519", func(b *testing.B) {
		for b.Loop() {
			ed25519.Sign(dagtest.Key, payload[:78])
		}
	})
	b.Run("commit", func(b *testing.B) {
		signer, s := dag.NewSigner(dagtest.StoreID, dagtest.Key), dagtest.NewStore()
		for b.Loop() {
			ok(b, s.Commit(func(g *dag.Builder) error { return write(g, signer, payload) }))
		}
	})
}

func BenchmarkReceive(b *testing.B) {
	cmds := puts(1000)
	batch := dag.AppendBatch(nil, cmds)
	b.Run("parse", func(b *testing.B) {
		for b.Loop() {
			must(dag.ParseBatch(batch))
		}
		perCommand(b, len(cmds))
	})
	b.Run("add", func(b *testing.B) {
		for b.Loop() {
			dagtest.NewStore(cmds...)
		}
		perCommand(b, len(cmds))
	})
}

// BenchmarkServe sends a backlog from Badger's table files.
func BenchmarkServe(b *testing.B) {
	cmds := puts(100_000)
	db := must(disk.Open(b.TempDir(), disk.Options{}))
	defer func() { ok(b, db.Close()) }()
	f := must(dag.Load(db.Latest()))
	for group := range slices.Chunk(cmds, 1000) {
		batch := db.Begin()
		builder := dag.NewBuilder(batch, f)
		must(dagtest.AddAll(builder, group))
		f = must(builder.Finish())
		ok(b, batch.Commit())
	}
	ok(b, db.Flush(func() {}))
	g, held := dag.NewGraph(db.Latest(), f), addresses(cmds[:1])
	for _, c := range []struct {
		name string
		run  func()
	}{
		{"plan-by-tips", func() { must(g.Since(f.Heads(), held)) }},
		{"plan-by-sample", func() { must(g.Missing(held)) }},
		{"send", func() {
			for plan := must(g.Missing(nil)); plan.Len() > 0; {
				dag.AppendBatch(nil, must(plan.Next(1000, 1<<20)))
			}
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.run()
			}
			perCommand(b, len(cmds))
			b.ReportMetric(float64(db.Bytes())/float64(len(cmds)), "disk-B/command")
		})
	}
}
