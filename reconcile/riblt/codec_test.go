package riblt

import (
	"bytes"
	"slices"
	"testing"
)

func TestUnusableCodecIsRefusedEverywhere(t *testing.T) {
	short := make([]byte, MinKeyBytes-1)
	_, err := NewUint64Codec(short)
	is(t, err, ErrInvalidCodec)
	_, err = NewArrayCodec[[16]byte](short)
	is(t, err, ErrInvalidCodec)
	_, err = NewBytesCodec(0, testKey)
	is(t, err, ErrInvalidCodec)
	failed, err := NewBytesCodec(4, short)
	is(t, err, ErrInvalidCodec)

	for _, codec := range []WireCodec[[]byte]{failed, BytesCodec{}, nil} {
		for _, err := range []error{
			errorOf(NewEncoder[[]byte](codec)),
			errorOf(NewScanEncoder[[]byte](codec, nil)),
			errorOf(NewDecoder[[]byte](codec)),
			errorOf(NewSketch[[]byte](codec, 1)),
			errorOf(NewPrefix[[]byte](codec, 1)),
			errorOf(CellRange[[]byte](codec, 0, 1, nil)),
			errorOf(Hash[[]byte](codec, nil)),
			errorOf(AppendCells(nil, codec, nil)),
			errorOf(ParseCells([]byte{0}, codec, 1)),
		} {
			is(t, err, ErrInvalidCodec)
		}
	}
}

func TestCompatibilityIDCoversTheConfiguration(t *testing.T) {
	ids := map[[32]byte]bool{}
	for _, key := range [][]byte{testKey, append(slices.Clone(testKey), 0)} {
		ids[must(NewUint64Codec(key)).CompatibilityID()] = true
		ids[must(NewBytesCodec(8, key)).CompatibilityID()] = true
		ids[must(NewBytesCodec(9, key)).CompatibilityID()] = true
	}
	if len(ids) != 6 {
		t.Fatalf("6 configurations have %d IDs", len(ids))
	}
}

func TestWrongWidthIsRefusedEverywhere(t *testing.T) {
	codec := must(NewBytesCodec(4, testKey))
	good := CodedSymbol[[]byte]{Symbol: codec.Zero()}
	for _, v := range [][]byte{nil, make([]byte, 3), make([]byte, 5)} {
		bad := CodedSymbol[[]byte]{Symbol: v}
		d := must(NewDecoder(codec))
		for _, err := range []error{
			must(NewEncoder(codec)).Add(v),
			d.AddCoded(bad), d.AddPair(bad, good), d.AddPair(good, bad), d.AddLocal(v),
			must(NewSketch(codec, 1)).Add(v), must(NewSketch(codec, 1)).Remove(v),
			must(NewPrefix(codec, 1)).Add(v), must(NewPrefix(codec, 1)).Remove(v),
			errorOf(Hash(codec, v)),
			errorOf(AppendCells(nil, codec, []CodedSymbol[[]byte]{bad})),
			errorOf(CellRange(codec, 0, 1, scanOf([][]byte{v}))),
			errorOf(CellRange(codec, 0, 1, func(add func([]byte) error) error { _ = add(v); return nil })),
		} {
			is(t, err, ErrInvalidSymbol)
		}
		is(t, d.AddLocal(good.Symbol), nil) // The refused cells did not seal the set.
	}
}

func testArray[A Array](t *testing.T) {
	array := must(NewArrayCodec[A](testKey))
	slice := must(NewBytesCodec(array.Width(), testKey))
	v := randomSymbols(array, 1, 2)
	a, b := array.AppendSymbol(nil, v[0]), array.AppendSymbol(nil, v[1])
	if got, want := array.AppendSymbol(nil, array.XOR(v[0], v[1])), slice.XOR(a, b); !bytes.Equal(got, want) {
		t.Errorf("%T: XOR is %x, want %x", array, got, want)
	}
	prefix := must(NewPrefix(array, 100))
	if n := testing.AllocsPerRun(10, func() {
		is(t, prefix.Add(array.XOR(v[0], v[1])), nil)
		is(t, prefix.Remove(v[0]), nil)
	}); n != 0 {
		t.Errorf("%T: a change to a prefix allocates %v times", array, n)
	}
}

func TestEveryArrayWidth(t *testing.T) {
	testArray[[8]byte](t)
	testArray[[12]byte](t)
	testArray[[16]byte](t)
	testArray[[20]byte](t)
	testArray[[24]byte](t)
	testArray[[32]byte](t)
	testArray[[40]byte](t)
	testArray[[48]byte](t)
	testArray[[56]byte](t)
	testArray[[64]byte](t)
}

// thrifty returns an operand from XOR where it can, as the contract allows.
type thrifty struct{ WireCodec[[]byte] }

func (c thrifty) XOR(a, b []byte) []byte {
	if c.IsZero(a) {
		return b
	}
	return c.WireCodec.XOR(a, b)
}

func TestCallersKeepTheirMemory(t *testing.T) {
	builtin := must(NewBytesCodec(4, testKey))
	for _, codec := range []WireCodec[[]byte]{builtin, thrifty{builtin}} {
		all := randomSymbols(codec, 1, 100)
		e, d, buf := must(NewEncoder(codec)), must(NewDecoder(codec)), codec.Zero()
		for i := range 60 {
			is(t, e.Add(append(buf[:0], all[i]...)), nil)
			is(t, d.AddLocal(append(buf[:0], all[40+i]...)), nil)
		}
		for !d.Complete() {
			cells := must(e.Burst(1))
			must(d.AddBurst(cells))
			clear(cells[0].Symbol)
		}
		clear(d.Remote()[0])
		clear(d.Local()[0])
		sameSet(t, codec, d.Remote(), all[:40])
		sameSet(t, codec, d.Local(), all[60:])

		s := must(NewSketch(codec, 8))
		is(t, s.Add(append(buf[:0], all[0]...)), nil)
		hashed := must(Hash(codec, buf))
		clear(buf)
		clear(s.Cells()[0].Symbol)
		own, _, err := s.Decode()
		is(t, err, nil)
		sameSet(t, codec, append(own, hashed.Symbol), [][]byte{all[0], all[0]})
		is(t, s.Remove(all[0]), nil)
	}
}

// colliding gives every symbol the same mapping hash, and the same checksum too if asked.
type colliding struct {
	Uint64Codec
	checksums bool
}

func (c colliding) Hash(v uint64) (mapping, checksum uint64) {
	if !c.checksums {
		_, checksum = c.Uint64Codec.Hash(v)
	}
	return 7, checksum
}

func TestDuplicatesGoByValueNotByHash(t *testing.T) {
	for codec, n := range map[Codec[uint64]]int{uints: 5000, colliding{uints, true}: 300} {
		for _, add := range []func(uint64) error{
			must(NewEncoder(codec)).Add, must(NewDecoder(codec)).AddLocal, must(NewSketch(codec, 4)).Add,
		} {
			for _, v := range span(0, n) {
				is(t, add(v), nil)
				is(t, add(v/2), ErrDuplicate)
			}
			for _, v := range span(0, n) {
				is(t, add(v), ErrDuplicate)
			}
		}
	}
}

func TestMappingCollisionEndsAtTheLimit(t *testing.T) {
	codec := colliding{Uint64Codec: uints}
	d := must(NewDecoderWithLimits(codec, DecoderLimits{MaxCells: 500}))
	is(t, run(encoderOf(t, codec, span(1, 3)), d), ErrLimit)
	sameSet(t, uints, d.Remote(), nil)
}
