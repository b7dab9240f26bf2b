package riblt

import (
	"fmt"
	"slices"
	"testing"
)

// holdings are the ways to hold a set. Each must work on either side.
func holdings[T any](t *testing.T, codec Codec[T]) map[string]func([]T) *Encoder[T] {
	return map[string]func([]T) *Encoder[T]{
		"memory": func(s []T) *Encoder[T] { return encoderOf(t, codec, s) },
		"scan":   func(s []T) *Encoder[T] { return must(NewScanEncoder(codec, scanOf(s))) },
		"prefix": func(s []T) *Encoder[T] {
			p := must(NewPrefix(codec, 50))
			is(t, scanOf(s)(p.Add), nil)
			return p.Encoder(scanOf(s))
		},
	}
}

func testReconcile[T any](t *testing.T, codec WireCodec[T]) {
	for seed, size := range [][3]int{{0, 0, 0}, {300, 0, 0}, {0, 1, 0}, {0, 0, 1}, {256, 7, 5}, {600, 200, 0}, {10, 0, 200}, {513, 300, 400}} {
		all := randomSymbols(codec, uint64(seed), size[0]+size[1]+size[2])
		remoteOnly, localOnly := all[:size[1]], all[size[1]+size[0]:]
		for remoteName, remote := range holdings[T](t, codec) {
			for localName, local := range holdings[T](t, codec) {
				t.Run(fmt.Sprint(codec.Width(), size, remoteName, "-", localName), func(t *testing.T) {
					e := remote(all[:size[1]+size[0]])
					d := must(NewDecoderFrom(local(all[size[1]:]), DecoderLimits{MaxCells: 2000}))
					for !d.Complete() {
						frame := must(AppendCells(nil, codec, must(e.Burst(37))))
						must(d.AddBurst(must(ParseCells(frame, codec, 37))))
					}
					sameSet(t, codec, d.Remote(), remoteOnly)
					sameSet(t, codec, d.Local(), localOnly)
				})
			}
		}
	}
}

// opaque hides the fast paths of a built-in codec, as a custom codec has none.
type opaque[T any] struct{ WireCodec[T] }

func TestReconcile(t *testing.T) {
	type rowHash [16]byte
	testReconcile(t, uints)
	testReconcile(t, must(NewArrayCodec[rowHash](testKey)))
	testReconcile(t, must(NewArrayCodec[[20]byte](testKey)))
	testReconcile(t, must(NewArrayCodec[[56]byte](testKey)))
	testReconcile(t, must(NewBytesCodec(33, testKey)))
	testReconcile(t, opaque[[]byte]{must(NewBytesCodec(9, testKey))})
}

func TestCellsForEachDifference(t *testing.T) {
	for _, c := range []struct{ differences, trials int }{{10, 2000}, {100, 500}, {1000, 200}, {10_000, 10}, {100_000, 1}} {
		cells := 0
		for trial := range c.trials {
			all := randomSymbols(uints, uint64(trial), c.differences)
			d := decoderOf(t, uints, all[:c.differences/2])
			is(t, run(encoderOf(t, uints, all[c.differences/2:]), d), nil)
			if found := len(slices.Concat(d.Remote(), d.Local())); found != c.differences {
				t.Fatalf("seed %d: found %d of %d differences", trial, found, c.differences)
			}
			cells += d.Received()
		}
		mean := float64(cells) / float64(c.trials*c.differences)
		t.Logf("%d differences: %.3f cells each", c.differences, mean)
		if c.differences >= 1000 && mean > 1.40 {
			t.Errorf("%d differences took %.3f cells each, limit is 1.40", c.differences, mean)
		}
	}
}
