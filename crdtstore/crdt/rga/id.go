package rga

import (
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

// Replica names a writer. It is two words rather than an array so that IDs stay in
// registers, which is much faster.
type Replica struct{ high, low uint64 }

// ReplicaOf returns the replica that 16 bytes name.
func ReplicaOf(name [16]byte) Replica {
	return Replica{binary.BigEndian.Uint64(name[:]), binary.BigEndian.Uint64(name[8:])}
}

// Bytes returns the replica's name.
func (r Replica) Bytes() (name [16]byte) {
	r.append(name[:0])
	return name
}

func (r Replica) append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, r.high), r.low)
}

// ID names an element. Its counter is above its parent's. The zero ID is the
// start of the sequence.
type ID struct {
	Counter uint64
	Replica Replica
}

// Compare orders IDs by counter, then by replica.
func (id ID) Compare(o ID) int {
	if id.Counter != o.Counter {
		return cmp.Compare(id.Counter, o.Counter)
	}
	return cmp.Or(cmp.Compare(id.Replica.high, o.Replica.high), cmp.Compare(id.Replica.low, o.Replica.low))
}

func (id ID) less(o ID) bool {
	if id.Counter != o.Counter {
		return id.Counter < o.Counter
	}
	return id.Replica.high < o.Replica.high || id.Replica.high == o.Replica.high && id.Replica.low < o.Replica.low
}

// Plus returns the ID that the same replica uses n elements later.
func (id ID) Plus(n int) ID { return ID{id.Counter + uint64(n), id.Replica} }

// Block returns the block that holds id.
func (id ID) Block() BlockID { return BlockID{id.Counter / BlockSize, id.Replica} }

func (id ID) offset() int { return int(id.Counter % BlockSize) }

// AppendKey appends KeyBytes bytes that sort as IDs do.
func (id ID) AppendKey(dst []byte) []byte {
	return id.Replica.append(binary.BigEndian.AppendUint64(dst, id.Counter))
}

// ParseID reads what [ID.AppendKey] wrote.
func ParseID(key []byte) (ID, error) {
	if len(key) != KeyBytes {
		return ID{}, fmt.Errorf("an ID has %d bytes, not %d: %w", KeyBytes, len(key), ErrMalformed)
	}
	return ID{binary.BigEndian.Uint64(key), ReplicaOf([16]byte(key[8:]))}, nil
}

// BlockID names the IDs of a replica from Number*BlockSize on.
type BlockID struct {
	Number  uint64
	Replica Replica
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
