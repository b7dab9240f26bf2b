// Package riblt_test times set reconciliation through the public API.
package riblt_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/plaitdb/plait/reconcile/riblt"
)

type symbol = [32]byte

var key = []byte("a key for the benchmarks")

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func randomSymbols(n int) []symbol {
	rng := rand.NewChaCha8([32]byte{})
	symbols := make([]symbol, n)
	for i := range symbols {
		must(rng.Read(symbols[i][:]))
	}
	return symbols
}

func scanOf(symbols []symbol) riblt.Scan[symbol] {
	return func(add func(symbol) error) error {
		for _, v := range symbols {
			if err := add(v); err != nil {
				return err
			}
		}
		return nil
	}
}

func inMemory(codec riblt.Codec[symbol], symbols []symbol) *riblt.Encoder[symbol] {
	e := must(riblt.NewEncoder(codec))
	check(scanOf(symbols)(e.Add))
	return e
}

func scanning(codec riblt.Codec[symbol], symbols []symbol) *riblt.Encoder[symbol] {
	return must(riblt.NewScanEncoder(codec, scanOf(symbols)))
}

// reconcile returns the number of cells that it took to find the differences.
func reconcile(b *testing.B, remote, local *riblt.Encoder[symbol], differences int) int {
	d := must(riblt.NewDecoderFrom(local, riblt.DecoderLimits{}))
	for cell, err := range remote.Cells() {
		check(err)
		check(d.AddCoded(cell))
		check(d.TryDecode())
		if d.Complete() {
			break
		}
	}
	if found := len(d.Remote()) + len(d.Local()); found != differences {
		b.Fatalf("found %d of %d differences", found, differences)
	}
	return d.Received()
}

// BenchmarkReconcile times both sides, from making the codec to reading the
// result. Each round has its own key, so the cells reported are a mean.
func BenchmarkReconcile(b *testing.B) {
	for _, c := range []struct{ symbols, differences int }{{10_000, 10}, {10_000, 1000}, {1_000_000, 100}, {1_000_000, 10_000}} {
		all := randomSymbols(c.symbols + c.differences/2)
		run := func(name string, hold func(riblt.Codec[symbol], []symbol) *riblt.Encoder[symbol]) {
			b.Run(fmt.Sprintf("symbols=%d/differences=%d/%s", c.symbols, c.differences, name), func(b *testing.B) {
				b.ReportAllocs()
				cells := 0
				for round := 0; b.Loop(); round++ {
					codec := must(riblt.NewArrayCodec[symbol](fmt.Appendf(nil, "%s %d", key, round)))
					cells += reconcile(b, hold(codec, all[:c.symbols]), hold(codec, all[c.differences/2:]), c.differences)
				}
				b.ReportMetric(float64(cells)/float64(b.N*c.differences), "cells/difference")
			})
		}
		run("memory", inMemory)
		run("scan", scanning)
	}
}

// BenchmarkPrefix times running prefixes of 1,024 cells over 100,000 symbols.
func BenchmarkPrefix(b *testing.B) {
	const size, differences = 100_000, 10
	all := randomSymbols(size + differences)
	ours := must(riblt.NewPrefix(must(riblt.NewArrayCodec[symbol](key)), 1024))
	check(scanOf(all[:size])(ours.Add))
	theirs := ours.Clone()
	check(scanOf(all[size:])(theirs.Add))

	b.Run("remove+add", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			check(ours.Remove(all[i%size]))
			check(ours.Add(all[i%size]))
		}
	})
	b.Run("round", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			reconcile(b, theirs.Encoder(nil), ours.Encoder(nil), differences)
		}
	})
}
