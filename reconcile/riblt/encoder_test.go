package riblt

import (
	"errors"
	"maps"
	"math"
	"runtime"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// plainCells computes cells from the definition, one symbol at a time.
func plainCells(symbols []uint64, n int) []CodedSymbol[uint64] {
	cells := make([]CodedSymbol[uint64], n)
	for _, v := range symbols {
		mapping, checksum := uints.Hash(v)
		for c := (cursor{state: mapping}); c.index < n; c = c.next() {
			cells[c.index].Symbol ^= v
			cells[c.index].Checksum ^= checksum
			cells[c.index].Count++
		}
	}
	return cells
}

func TestEveryHoldingGivesTheSameStream(t *testing.T) {
	const n = 20_000
	symbols := span(0, 1000)
	want := plainCells(symbols, n)
	for name, hold := range holdings(t, uints) {
		t.Run(name, func(t *testing.T) { sameCells(t, firstCells(hold(symbols), n), want) })
	}
	for _, r := range [][2]int{{0, 0}, {0, 1}, {1, 2}, {17, 300}, {5000, n}} {
		sameCells(t, must(CellRange(uints, r[0], r[1], scanOf(symbols))), want[r[0]:r[1]])
	}
}

func TestEncoderLifecycle(t *testing.T) {
	e := encoderOf(t, uints, span(0, 9))
	cells := e.Cells()
	is(t, e.Add(9), nil) // Making the iterator takes no cell.
	var got []CodedSymbol[uint64]
	for range 20 {
		for cell, err := range cells {
			is(t, err, nil)
			got = append(got, cell)
			break
		}
	}
	sameCells(t, got, plainCells(span(0, 10), e.Position()))
	is(t, e.Add(10), ErrSealed)
	is(t, errorOf(NewDecoderFrom(e, DecoderLimits{})), ErrSealed)
	is(t, errorOf(e.Burst(0)), ErrLimit)

	e.Reset()
	is(t, e.Add(3), nil)
	sameCells(t, must(e.Burst(math.MaxInt)), plainCells([]uint64{3}, firstScanCells))
	is(t, must(NewScanEncoder(uints, scanOf(span(0, 1)))).Add(5), ErrSealed)
}

func TestBadRanges(t *testing.T) {
	is(t, errorOf(CellRange(uints, -1, 1, scanOf(span(0, 1)))), ErrLimit)
	is(t, errorOf(CellRange(uints, 2, 1, scanOf(span(0, 1)))), ErrLimit)
	is(t, errorOf(NewPrefix(uints, 0)), ErrLimit)
	is(t, errorOf(NewSketch(uints, -1)), ErrLimit)
	is(t, errorOf(CellRange(uints, MaxCells-10, MaxCells, scanOf(span(0, 1000)))), nil)
}

func TestFailedScanCanBeRetried(t *testing.T) {
	broken := errors.New("disk error")
	failure := broken
	local := must(NewScanEncoder(uints, func(add func(uint64) error) error {
		return errors.Join(scanOf(span(1, 600))(add), failure)
	}))
	d := must(NewDecoderFrom(local, DecoderLimits{}))
	cells := plainCells(span(0, 600), 1)
	is(t, errorOf(d.AddBurst(cells)), broken)
	failure = nil
	must(d.AddBurst(cells))
	sameSet(t, uints, d.Remote(), []uint64{0})
}

func TestScanMemoryFollowsTheDifference(t *testing.T) {
	passes := 0
	counting := func(from, to uint64) *Encoder[uint64] {
		return must(NewScanEncoder(uints, func(add func(uint64) error) (err error) {
			passes++
			for v := from; v < to && err == nil; v++ {
				err = add(v)
			}
			return err
		}))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	d := must(NewDecoderFrom(counting(50, 500_050), DecoderLimits{}))
	is(t, run(counting(0, 500_000), d), nil)
	runtime.ReadMemStats(&after)
	sameSet(t, uints, d.Remote(), span(0, 50))
	if allocated := after.TotalAlloc - before.TotalAlloc; passes != 2 || allocated > 400_000 {
		t.Errorf("two sets of 500,000 took %d passes and %d bytes, want 2 and under 400,000", passes, allocated)
	}

	passes = 0
	firstCells(counting(0, 10), 16*firstScanCells)
	if passes != 3 {
		t.Errorf("%d cells took %d passes, want 3", 16*firstScanCells, passes)
	}
}

func TestPrefixFollowsChanges(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		n := rapid.IntRange(1, 100).Draw(r, "cells")
		p, model := must(NewPrefix(uints, n)), map[uint64]bool{}
		for _, v := range rapid.SliceOf(rapid.Uint64Range(0, 20)).Draw(r, "toggled") {
			clone, encoder, before := p.Clone(), p.Encoder(nil), p.Cells()
			if model[v] {
				delete(model, v)
				is(t, p.Remove(v), nil)
			} else {
				model[v] = true
				is(t, p.Add(v), nil)
			}
			if !slices.Equal(p.Cells(), plainCells(slices.Collect(maps.Keys(model)), n)) {
				r.Fatalf("the prefix is wrong after toggling %d", v)
			}
			if !slices.Equal(clone.Cells(), before) || !slices.Equal(firstCells(encoder, n), before) {
				r.Fatalf("toggling %d changed a copy", v)
			}
		}
	})
}

func TestPrefixScansOnlyWhenOutgrown(t *testing.T) {
	p := must(NewPrefix(uints, 64))
	is(t, scanOf(span(0, 1000))(p.Add), nil)
	d := must(NewDecoderFrom(p.Encoder(nil), DecoderLimits{}))
	is(t, run(encoderOf(t, uints, span(3, 1003)), d), nil)
	sameSet(t, uints, d.Local(), span(0, 3))

	d = must(NewDecoderFrom(p.Encoder(nil), DecoderLimits{}))
	is(t, run(encoderOf(t, uints, span(100, 1000)), d), ErrLimit)
	is(t, run(p.Encoder(nil), must(NewDecoder(uints))), ErrLimit)
}
