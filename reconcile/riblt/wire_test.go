package riblt

import (
	"math"
	"slices"
	"testing"
)

func TestParseCellsRefusesOtherBytes(t *testing.T) {
	cells := []CodedSymbol[uint64]{{1, 2, math.MaxInt64}, {3, 4, math.MinInt64}, {5, 6, -1}, {7, 8, 0}}
	frame := must(AppendCells([]byte("kept"), uints, cells))[len("kept"):]
	sameCells(t, must(ParseCells(frame, uints, 4)), cells)
	is(t, errorOf(ParseCells(frame, uints, 3)), ErrLimit)
	is(t, errorOf(ParseCells(frame, uints, -1)), ErrLimit)

	bad := [][]byte{
		append(slices.Clone(frame), 0),                       // A trailing byte.
		slices.Concat([]byte{0x84, 0}, frame[1:]),            // A padded number of cells.
		slices.Concat(frame[:len(frame)-1], []byte{0x82, 0}), // A padded count.
		{0xff, 0xff, 0xff, 0xff, 0x07},                       // Two billion cells in no bytes.
	}
	for n := range frame {
		bad = append(bad, frame[:n])
	}
	for _, src := range bad {
		is(t, errorOf(ParseCells(src, uints, MaxCells)), ErrMalformed)
	}
}

func TestCountsAreCompact(t *testing.T) {
	const n = 4096
	frame := must(AppendCells(nil, uints, plainCells(span(0, 100_000), n)))
	if each := float64(len(frame))/n - 16; each > 1.2 {
		t.Errorf("a count takes %.2f bytes on average, want at most 1.2", each)
	}
}
