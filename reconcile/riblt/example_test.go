package riblt_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/plaitdb/plait/reconcile/riblt"
)

// A real key is secret, and comes from the protocol that authenticates the peers.
var key = []byte("an example key, never a real one")

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// The decoder learns the difference cell by cell, and stops the stream.
func Example_walkthrough() {
	codec, err := riblt.NewUint64Codec(key)
	check(err)

	encoder, err := riblt.NewEncoder(codec)
	check(err)
	for _, v := range []uint64{100, 101, 102, 103} {
		check(encoder.Add(v))
	}
	decoder, err := riblt.NewDecoderWithLimits(codec, riblt.DecoderLimits{MaxCells: 1000})
	check(err)
	for _, v := range []uint64{100, 102, 104} {
		check(decoder.AddLocal(v))
	}

	for cell, err := range encoder.Cells() {
		check(err)
		check(decoder.AddCoded(cell))
		check(decoder.TryDecode())
		fmt.Printf("cell %d mixes %d: add %v, remove %v\n", decoder.Received()-1, cell.Count,
			slices.Sorted(slices.Values(decoder.Remote())), decoder.Local())
		if decoder.Complete() {
			break
		}
	}
	// Output:
	// cell 0 mixes 4: add [], remove []
	// cell 1 mixes 4: add [], remove []
	// cell 2 mixes 2: add [], remove []
	// cell 3 mixes 3: add [], remove []
	// cell 4 mixes 2: add [101 103], remove [104]
}

// Two peers keep prefixes as their sets change, and exchange bursts of bytes.
// Neither walks its set, since the difference fits in the prefix.
func ExamplePrefix() {
	codec, err := riblt.NewUint64Codec(key)
	check(err)
	theirs, err := riblt.NewPrefix(codec, 256)
	check(err)
	for v := range uint64(10_000) {
		check(theirs.Add(v))
	}
	ours := theirs.Clone()
	check(theirs.Remove(7))
	check(theirs.Add(10_007))

	// A Scan in place of nil would let the streams go on past 256 cells.
	encoder := theirs.Encoder(nil)
	decoder, err := riblt.NewDecoderFrom(ours.Encoder(nil), riblt.DecoderLimits{})
	check(err)
	for complete := false; !complete; {
		sent, err := encoder.Burst(16)
		check(err)
		frame, err := riblt.AppendCells(nil, codec, sent)
		check(err)

		received, err := riblt.ParseCells(frame, codec, 16)
		check(err)
		complete, err = decoder.AddBurst(received)
		check(err)
	}
	fmt.Println("add", decoder.Remote(), "remove", decoder.Local())
	// Output: add [10007] remove [7]
}

// difference returns what only theirs holds and what only ours holds.
func difference[T any](codec riblt.Codec[T], theirs, ours []T) (add, remove []T) {
	encoder, err := riblt.NewEncoder(codec)
	check(err)
	for _, v := range theirs {
		check(encoder.Add(v))
	}
	decoder, err := riblt.NewDecoder(codec)
	check(err)
	for _, v := range ours {
		check(decoder.AddLocal(v))
	}
	for !decoder.Complete() {
		cells, err := encoder.Burst(16)
		check(err)
		_, err = decoder.AddBurst(cells)
		check(err)
	}
	return decoder.Remote(), decoder.Local()
}
