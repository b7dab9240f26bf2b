package riblt

import (
	"slices"
	"strings"
	"testing"
)

func TestDecoderLimits(t *testing.T) {
	limited := func(limits DecoderLimits) *Decoder[uint64] { return must(NewDecoderWithLimits(uints, limits)) }
	is(t, errorOf(NewDecoderWithLimits(uints, DecoderLimits{MaxCells: -1})), ErrLimit)

	d := limited(DecoderLimits{MaxLocalSymbols: 2})
	is(t, scanOf(span(0, 2))(d.AddLocal), nil)
	is(t, d.AddLocal(2), ErrLimit)
	is(t, run(encoderOf(t, uints, span(0, 3)), d), nil)
	sameSet(t, uints, d.Remote(), []uint64{2})

	d = limited(DecoderLimits{MaxCells: 20})
	is(t, run(encoderOf(t, uints, span(0, 100)), d), ErrLimit)
	if d.Received() != 20 || len(d.cells) != 20 {
		t.Errorf("a limit of 20 let in %d cells and made room for %d", d.Received(), len(d.cells))
	}

	is(t, run(encoderOf(t, uints, span(0, 10)), limited(DecoderLimits{MaxDecodedSymbols: 10})), nil)
	is(t, run(encoderOf(t, uints, span(0, 11)), limited(DecoderLimits{MaxDecodedSymbols: 10})), ErrLimit)
}

func TestDecoderLifecycle(t *testing.T) {
	d := decoderOf(t, uints, span(0, 50))
	is(t, d.TryDecode(), nil)
	if d.Complete() {
		t.Fatal("complete before any cell")
	}
	e := encoderOf(t, uints, span(5, 55))
	is(t, run(e, d), nil)
	is(t, d.AddLocal(99), ErrSealed)

	// Cells that were already on their way change nothing.
	for _, cell := range firstCells(e, 200) {
		is(t, d.AddCoded(cell), nil)
	}
	is(t, d.TryDecode(), nil)
	if !d.Complete() {
		t.Fatal("late cells undid the result")
	}
	sameSet(t, uints, d.Remote(), span(50, 55))

	d.Reset()
	is(t, d.AddLocal(99), nil)
	is(t, run(encoderOf(t, uints, []uint64{0}), d), nil)
	sameSet(t, uints, d.Remote(), []uint64{0})
	sameSet(t, uints, d.Local(), []uint64{99})
}

func TestAddPair(t *testing.T) {
	d := must(NewDecoder(uints))
	for from, to := 0, 8; !d.Complete(); from, to = to, 2*to {
		local := must(CellRange(uints, from, to, scanOf(span(0, 1000))))
		for i, remote := range must(CellRange(uints, from, to, scanOf(span(40, 1060)))) {
			is(t, d.AddPair(remote, local[i]), nil)
		}
		is(t, d.TryDecode(), nil)
	}
	sameSet(t, uints, d.Remote(), span(1000, 1060))
	sameSet(t, uints, d.Local(), span(0, 40))
}

func TestCraftedCells(t *testing.T) {
	type cells = []CodedSymbol[uint64]
	// first returns the least symbol that is, or is not, in cell 1.
	first := func(inCell1 int64) (v uint64) {
		for plainCells([]uint64{v}, 2)[1].Count != inCell1 {
			v++
		}
		return v
	}
	alone := func(v uint64) CodedSymbol[uint64] { return plainCells([]uint64{v}, 1)[0] }
	in, out := first(1), first(0)
	junk := CodedSymbol[uint64]{1, 2, 5}
	for why, c := range map[string]struct {
		local []uint64
		cells cells
	}{
		"does not map to it":        {nil, cells{junk, alone(out)}},
		"for the second time":       {nil, cells{{}, alone(in)}},
		"contradicts the local set": {[]uint64{in}, cells{{Count: 2}}},
		"although cell 0 is":        {nil, cells{{}, junk}},
	} {
		d := decoderOf(t, uints, c.local)
		for _, cell := range c.cells {
			is(t, d.AddCoded(cell), nil)
		}
		err := d.TryDecode()
		is(t, err, ErrMalformed)
		if !strings.Contains(err.Error(), why) || d.Complete() {
			t.Errorf("got %q and complete = %v, want %q", err, d.Complete(), why)
		}
		is(t, d.AddCoded(junk), ErrMalformed)
		is(t, d.TryDecode(), ErrMalformed)
	}

	d := must(NewDecoder(uints))
	must(d.AddBurst(cells{{}}))
	is(t, d.AddCoded(alone(in)), nil)
	is(t, d.TryDecode(), ErrMalformed)
}

func TestSketch(t *testing.T) {
	sketchOf := func(codec Codec[uint64], n int, symbols []uint64) *Sketch[uint64] {
		s := must(NewSketch(codec, n))
		is(t, scanOf(symbols)(s.Add), nil)
		return s
	}
	a, b := sketchOf(uints, 64, span(0, 101)), sketchOf(uints, 64, span(4, 103))
	is(t, a.Remove(100), nil)
	is(t, a.Remove(100), ErrNotFound)
	_, _, err := a.Decode()
	is(t, err, ErrIncomplete)

	is(t, a.Subtract(sketchOf(uints, 65, nil)), ErrIncompatible)
	is(t, a.Subtract(sketchOf(must(NewUint64Codec(testKey[1:])), 64, nil)), ErrIncompatible)
	sameCells(t, a.Cells(), plainCells(span(0, 100), 64))

	is(t, a.Subtract(b), nil)
	for range 2 {
		own, other, err := a.Decode()
		is(t, err, nil)
		sameSet(t, uints, own, span(0, 4))
		sameSet(t, uints, other, span(100, 103))
	}
	for _, err := range []error{a.Add(500), a.Remove(0), a.Subtract(b), b.Subtract(a)} {
		is(t, err, ErrSealed)
	}

	is(t, b.Subtract(b), nil)
	own, other, err := b.Decode()
	is(t, err, nil)
	sameSet(t, uints, slices.Concat(own, other), nil)
}
