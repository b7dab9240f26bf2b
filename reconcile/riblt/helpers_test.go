package riblt

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

var testKey = []byte("a key for the tests of riblt")

var uints = must(NewUint64Codec(testKey))

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// is fails the test unless err wraps want, or both are nil.
func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func scanOf[T any](symbols []T) Scan[T] {
	return func(add func(T) error) error {
		for _, v := range symbols {
			if err := add(v); err != nil {
				return err
			}
		}
		return nil
	}
}

func encoderOf[T any](t testing.TB, codec Codec[T], symbols []T) *Encoder[T] {
	t.Helper()
	e := must(NewEncoder(codec))
	is(t, scanOf(symbols)(e.Add), nil)
	return e
}

func decoderOf[T any](t testing.TB, codec Codec[T], symbols []T) *Decoder[T] {
	t.Helper()
	d := must(NewDecoder(codec))
	is(t, scanOf(symbols)(d.AddLocal), nil)
	return d
}

// run feeds d one cell at a time until it is complete.
func run[T any](e *Encoder[T], d *Decoder[T]) error {
	for cell, err := range e.Cells() {
		if err == nil {
			err = d.AddCoded(cell)
		}
		if err == nil {
			err = d.TryDecode()
		}
		if err != nil || d.Complete() {
			return err
		}
	}
	return errors.New("the stream ended without an error")
}

func firstCells[T any](e *Encoder[T], n int) (cells []CodedSymbol[T]) {
	for len(cells) < n {
		cells = append(cells, must(e.Burst(n-len(cells)))...)
	}
	return cells
}

// span returns the numbers from from up to, but excluding, to.
func span(from, to int) []uint64 {
	out := make([]uint64, 0, to-from)
	for v := from; v < to; v++ {
		out = append(out, uint64(v))
	}
	return out
}

// randomSymbols returns n symbols that use their whole width.
func randomSymbols[T any](codec WireCodec[T], seed uint64, n int) []T {
	rng := rand.New(rand.NewPCG(seed, 0))
	out := make([]T, n)
	var buf []byte
	for i := range out {
		for buf = buf[:0]; len(buf) < codec.Width(); {
			buf = binary.LittleEndian.AppendUint64(buf, rng.Uint64())
		}
		out[i] = codec.ParseSymbol(buf[:codec.Width()])
	}
	return out
}

func sameSet[T any](t testing.TB, codec WireCodec[T], got, want []T) {
	t.Helper()
	balance := map[string]int{}
	for _, v := range got {
		balance[string(codec.AppendSymbol(nil, v))]++
	}
	for _, v := range want {
		balance[string(codec.AppendSymbol(nil, v))]--
	}
	for v, n := range balance {
		if n != 0 {
			t.Fatalf("got %d symbols, want %d; symbol %x is off by %+d", len(got), len(want), v, n)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func sameCells(t testing.TB, got, want []CodedSymbol[uint64]) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %d cells, want %d others; they start %v and %v", len(got), len(want), got[:min(3, len(got))], want[:min(3, len(want))])
	}
}
