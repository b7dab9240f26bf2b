package dag

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// ID names a command: it is the SHA-256 hash of the command's bytes.
type ID [32]byte

// StoreID names a replicated data set. Every signature covers it.
type StoreID [32]byte

// PeerKey is a peer's Ed25519 public key.
type PeerKey [32]byte

// Replica names one peer between one open and the next close.
type Replica [16]byte

func (id ID) String() string      { return hex.EncodeToString(id[:]) }
func (id StoreID) String() string { return hex.EncodeToString(id[:]) }
func (k PeerKey) String() string  { return hex.EncodeToString(k[:]) }
func (r Replica) String() string  { return hex.EncodeToString(r[:]) }

// Compare orders replicas by their bytes.
func (r Replica) Compare(other Replica) int { return bytes.Compare(r[:], other[:]) }

// AddressSize is the length of an encoded Address.
const AddressSize = 56

// Address locates a command in the graph. The zero value is the root, which
// every command descends from and every peer holds.
type Address struct {
	// MaxCut is the length of the longest path from the command to the root.
	MaxCut  uint64
	Replica Replica
	ID      ID
}

// IsRoot reports whether a is the root.
func (a Address) IsRoot() bool { return a == Address{} }

// Bytes encodes a so that encodings sort as Compare does.
func (a Address) Bytes() (b [AddressSize]byte) {
	binary.BigEndian.PutUint64(b[:], a.MaxCut)
	copy(b[8:], a.Replica[:])
	copy(b[24:], a.ID[:])
	return b
}

// AddressFromBytes is the inverse of Address.Bytes.
func AddressFromBytes(b [AddressSize]byte) Address {
	return Address{MaxCut: binary.BigEndian.Uint64(b[:]), Replica: Replica(b[8:24]), ID: ID(b[24:])}
}

// Compare orders addresses by max cut, replica and ID, so a command sorts
// after all its ancestors.
func (a Address) Compare(other Address) int {
	if c := cmp.Compare(a.MaxCut, other.MaxCut); c != 0 {
		return c
	}
	if c := a.Replica.Compare(other.Replica); c != 0 {
		return c
	}
	return bytes.Compare(a.ID[:], other.ID[:])
}

// String abbreviates a as "ID@max cut", for logs and errors.
func (a Address) String() string {
	if a.IsRoot() {
		return "root"
	}
	return fmt.Sprintf("%x@%d", a.ID[:6], a.MaxCut)
}
