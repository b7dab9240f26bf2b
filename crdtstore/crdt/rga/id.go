package rga

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
)

const (
	// BlockSize is the number of consecutive IDs that share a block.
	BlockSize = 256

	// KeyBytes is the length of an encoded ID or BlockID.
	KeyBytes = 8 + 16

	// endCounter is above every valid counter, and far enough from the end of
	// uint64 that adding a length never wraps.
	endCounter = 1 << 63
)

// ID names an element. Its counter is above its parent's. The zero ID is the
// start of the sequence.
type ID struct {
	Counter uint64
	Replica [16]byte
}

// Compare orders IDs by counter, then by replica.
func (id ID) Compare(o ID) int {
	if id.Counter != o.Counter {
		return cmp.Compare(id.Counter, o.Counter)
	}
	return bytes.Compare(id.Replica[:], o.Replica[:])
}

func (id ID) less(o ID) bool {
	return id.Counter < o.Counter || id.Counter == o.Counter && id.Compare(o) < 0
}

// Plus returns the ID that the same replica uses n elements later.
func (id ID) Plus(n int) ID { return ID{id.Counter + uint64(n), id.Replica} }

// Block returns the block that holds id.
func (id ID) Block() BlockID { return BlockID{id.Counter / BlockSize, id.Replica} }

func (id ID) offset() int { return int(id.Counter % BlockSize) }

// AppendKey appends KeyBytes bytes that sort as IDs do.
func (id ID) AppendKey(dst []byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, id.Counter), id.Replica[:]...)
}

// ParseID reads what [ID.AppendKey] wrote.
func ParseID(key []byte) (ID, error) {
	if len(key) != KeyBytes {
		return ID{}, fmt.Errorf("an ID has %d bytes, not %d: %w", KeyBytes, len(key), ErrMalformed)
	}
	return ID{binary.BigEndian.Uint64(key), [16]byte(key[8:])}, nil
}

// BlockID names the IDs of a replica from Number*BlockSize on.
type BlockID struct {
	Number  uint64
	Replica [16]byte
}

// Compare orders blocks by number, then by replica.
func (b BlockID) Compare(o BlockID) int { return b.key().Compare(o.key()) }

// AppendKey appends KeyBytes bytes that sort as block IDs do.
func (b BlockID) AppendKey(dst []byte) []byte { return b.key().AppendKey(dst) }

// ParseBlockID reads what [BlockID.AppendKey] wrote.
func ParseBlockID(key []byte) (BlockID, error) {
	id, err := ParseID(key)
	if err == nil && id.Counter >= endCounter/BlockSize {
		err = fmt.Errorf("block number %d is too high: %w", id.Counter, ErrMalformed)
	}
	return BlockID{id.Counter, id.Replica}, err
}

func (b BlockID) key() ID { return ID{b.Number, b.Replica} }

func (b BlockID) at(offset int) ID { return ID{b.Number*BlockSize + uint64(offset), b.Replica} }
