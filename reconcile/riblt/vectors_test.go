package riblt

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"
)

// The vectors in this file define ProtocolVersion: changing one needs a new
// version. They come from a separate implementation of docs/riblt.md.

func pinned(t *testing.T, what string, got []byte, want string) {
	t.Helper()
	if fmt.Sprintf("%x", got) != want {
		t.Errorf("%s is %x, want %s", what, got, want)
	}
}

func TestMappingVectors(t *testing.T) {
	for hash, want := range map[uint64][]int{
		0x0:                {0, 1, 6, 11, 30, 52, 75, 966, 1729, 3583, 4178, 6066},
		0x1:                {0, 3, 4, 7, 21, 27, 39, 72, 201, 240, 484, 650},
		0x123456789abcdef:  {0, 1, 2, 5, 6, 8, 35, 37, 45, 63, 88, 99},
		0xffffffffffffffff: {0, 1, 2, 3, 8, 9, 14, 16, 22, 73, 106, 159},
	} {
		var got []int
		for c := (cursor{state: hash}); len(got) < len(want); c = c.next() {
			got = append(got, c.index)
		}
		if !slices.Equal(got, want) {
			t.Errorf("hash %#x maps to %v, want %v", hash, got, want)
		}
	}

	// Whole walks reach the large indexes, where a rounding difference would show.
	var walks []byte
	for hash := range uint64(10_000) {
		for c := (cursor{state: hash}); c.index < MaxCells; c = c.next() {
			walks = binary.LittleEndian.AppendUint32(walks, uint32(c.index))
		}
	}
	sum := sha256.Sum256(walks)
	pinned(t, "hash of the walks", sum[:], "6be734bd1eff18cb923686c2b9ce64c9ca10bf3c5fb645f4c732d2ade4d8f932")
}

func TestMappingDensity(t *testing.T) {
	const symbols = 100_000
	cells := must(CellRange(uints, 0, 101, scanOf(span(0, symbols))))
	for _, i := range []int{0, 1, 2, 10, 100} {
		want := symbols / (1 + float64(i)/2)
		if got := float64(cells[i].Count); math.Abs(got-want) > want/10 {
			t.Errorf("cell %d holds %.0f symbols, want about %.0f", i, got, want)
		}
	}
}

func pinCodec[T any](t *testing.T, codec Codec[T], v T, mapping, checksum uint64, id string) {
	t.Helper()
	if h := must(Hash(codec, v)); h.MappingHash != mapping || h.Checksum != checksum {
		t.Errorf("%T: hashes are %#x and %#x, want %#x and %#x", codec, h.MappingHash, h.Checksum, mapping, checksum)
	}
	got := codec.CompatibilityID()
	pinned(t, "compatibility ID", got[:], id)
}

func TestCodecVectors(t *testing.T) {
	pinCodec(t, uints, 100, 0x6c8d63f9f10a3590, 0x4cce031ff6b42627,
		"f36058fc1720522339a0ee4e7bc1e1819d85074fcb9ce622f7e0e120a8e2150f")

	const (
		symbol            = "0123456789abcdefghijklmnopqrstuv"
		mapping, checksum = 0xfd8d23772d557f5e, 0x9843311c4cbd996f
		id                = "1068dbb62a1601ec59ad0c19296f47607c1226dbd829c733420acb83fb75339f"
	)
	pinCodec(t, must(NewBytesCodec(32, testKey)), []byte(symbol), mapping, checksum, id)
	pinCodec(t, must(NewArrayCodec[[32]byte](testKey)), [32]byte([]byte(symbol)), mapping, checksum, id)
}

func TestBurstVector(t *testing.T) {
	cells := firstCells(encoderOf(t, uints, span(100, 104)), 4)
	pinned(t, "burst", must(AppendCells(nil, uints, cells)), "04"+
		"00000000000000001b05d4fc546c9c7c08"+
		"0300000000000000e002affcd0d4801b03"+
		"0200000000000000652e004ded41ada300"+
		"0200000000000000652e004ded41ada300")
}
