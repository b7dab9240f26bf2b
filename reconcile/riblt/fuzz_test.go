package riblt

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

// FuzzReconcile reads each byte as the sides that hold one symbol.
func FuzzReconcile(f *testing.F) {
	f.Add(uint64(0), []byte{})
	f.Add(uint64(1), []byte{3, 1, 3, 1, 2})
	f.Add(uint64(2), bytes.Repeat([]byte{1, 2, 3}, 300))
	f.Fuzz(func(t *testing.T, base uint64, sides []byte) {
		var bySide [4][]uint64
		for i, side := range sides {
			bySide[side%4] = append(bySide[side%4], base+uint64(i))
		}
		d := decoderOf(t, uints, slices.Concat(bySide[2], bySide[3]))
		is(t, run(encoderOf(t, uints, slices.Concat(bySide[1], bySide[3])), d), nil)
		sameSet(t, uints, d.Remote(), bySide[1])
		sameSet(t, uints, d.Local(), bySide[2])
	})
}

// FuzzCraftedCells plays a sender that knows the key, since random checksums
// would never be peeled. Each pair of bytes adds a symbol to an honest stream,
// or subtracts it, in one cell only.
func FuzzCraftedCells(f *testing.F) {
	f.Add(uint8(0), false, []byte{1, 1})
	f.Add(uint8(4), true, []byte{0, 9, 129, 9})
	f.Add(uint8(9), false, []byte{})
	f.Fuzz(func(t *testing.T, remote uint8, together bool, edits []byte) {
		cells := plainCells(span(0, int(remote%16)), 32)
		for ; len(edits) >= 2; edits = edits[2:] {
			c, v := &cells[edits[0]%32], uint64(edits[1]%32)
			_, checksum := uints.Hash(v)
			c.Symbol, c.Checksum, c.Count = c.Symbol^v, c.Checksum^checksum, c.Count+1-2*int64(edits[0]>>7)
		}
		local := span(2, 6)
		d := decoderOf(t, uints, local)
		var err error
		for _, cell := range cells {
			if err = d.AddCoded(cell); err == nil && !together {
				err = d.TryDecode()
			}
		}
		if err = errors.Join(err, d.TryDecode()); err != nil {
			is(t, err, ErrMalformed)
		}
		if d.Complete() {
			// Whatever was accepted is exactly the stream of some set.
			kept := slices.DeleteFunc(local, func(v uint64) bool { return slices.Contains(d.Local(), v) })
			sameCells(t, firstCells(encoderOf(t, uints, append(kept, d.Remote()...)), len(cells)), cells)
		}
	})
}

// FuzzParseCells checks that a burst has one binary form, and that a decoder
// survives whatever parses.
func FuzzParseCells(f *testing.F) {
	codec := must(NewBytesCodec(3, testKey))
	f.Add([]byte{0})
	f.Add([]byte{0x80, 0})
	f.Add(must(AppendCells(nil, codec, firstCells(encoderOf(f, codec, randomSymbols(codec, 1, 4)), 10))))
	f.Fuzz(func(t *testing.T, src []byte) {
		cells, err := ParseCells(src, codec, 1000)
		if err != nil {
			if !errors.Is(err, ErrLimit) {
				is(t, err, ErrMalformed)
			}
			return
		}
		if again := must(AppendCells(nil, codec, cells)); !bytes.Equal(again, src) {
			t.Fatalf("%x parses, but encodes as %x", src, again)
		}
		if _, err := must(NewDecoder(codec)).AddBurst(cells); err != nil {
			is(t, err, ErrMalformed)
		}
	})
}
