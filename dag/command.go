package dag

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/plaitdb/plait/internal/limit"
)

// Format is the version of the command encoding that this build writes.
const Format = 1

// Nonce tells one peer's replicas apart.
type Nonce [16]byte

// Signature is an Ed25519 signature.
type Signature [ed25519.SignatureSize]byte

// Command is one signed, atomic change. It comes from [Decode], [ParseBatch],
// [Assemble] or a [Signer], and must not be changed afterwards.
//
// Its bytes are hashed and signed, so any change to them needs a new [Format]:
//
//	format     1 byte
//	author     32 bytes
//	nonce      16 bytes
//	stamp      8 bytes, big-endian
//	parents    a count, then each one's max cut, replica and ID
//	prev       0 for none, i for the ith parent, or count+1 and an address
//	payload    all that is left, but for the
//	signature  64 bytes
//
// Counts and max cuts are unsigned varints of the shortest form.
type Command struct {
	Author PeerKey
	Nonce  Nonce
	// Parents are in ascending order. A command on the root has none.
	Parents []Address
	// Prev is the replica's previous command, or the root for its first. Like
	// a parent, it must be held before this command is.
	Prev Address
	// Stamp is the author's hybrid logical clock, in microseconds.
	Stamp int64
	// Payload is empty in a linking command, which only joins heads.
	Payload []byte

	address Address
	digest  [sha256.Size]byte // Of the bytes before the signature.
	encoded []byte
}

// Address returns the command's place in the graph.
func (c *Command) Address() Address { return c.address }

// Bytes returns the command's encoding, which the caller must not change.
func (c *Command) Bytes() []byte { return c.encoded }

// Size returns the length of Bytes.
func (c *Command) Size() int { return len(c.encoded) }

// Signature returns the author's signature.
func (c *Command) Signature() Signature {
	return Signature(c.encoded[len(c.encoded)-len(Signature{}):])
}

// ReplicaOf returns the replica that a key and a nonce name. It is a hash, so
// nobody can write under another peer's replica.
func ReplicaOf(author PeerKey, nonce Nonce) Replica {
	const domain = "replica" // Short enough for the input to fit one SHA-256 block.
	input := make([]byte, 0, len(domain)+len(author)+len(nonce))
	sum := sha256.Sum256(append(append(append(input, domain...), author[:]...), nonce[:]...))
	return Replica(sum[:len(Replica{})])
}

// Assemble makes a command of the exported fields and a signature, which it
// does not verify. It copies the payload and keeps the parents.
func Assemble(fields Command, signature Signature) (*Command, error) {
	return assemble(&fields, func() Signature { return signature })
}

// assemble checks, encodes and hashes c. Sign may use c.digest.
func assemble(c *Command, sign func() Signature) (*Command, error) {
	c.address = Address{MaxCut: 1, Replica: ReplicaOf(c.Author, c.Nonce)}
	if n := len(c.Parents); n > 0 {
		c.address.MaxCut += c.Parents[n-1].MaxCut
	}
	if err := c.checkLinks(); err != nil {
		return nil, err
	}
	var scratch [256]byte
	header := c.appendHeader(scratch[:0])
	signed := len(header) + len(c.Payload)
	size := signed + len(Signature{})
	if size > limit.CommandBytes {
		return nil, fmt.Errorf("dag: command has %d bytes, limit is %d: %w", size, limit.CommandBytes, ErrMalformed)
	}
	b := append(append(make([]byte, 0, size), header...), c.Payload...)
	c.Payload = b[len(header):signed:signed]

	// One pass over the payload yields both the digest to sign and the ID.
	h := sha256.New()
	h.Write(b)
	h.Sum(c.digest[:0])
	signature := sign()
	c.encoded = append(b, signature[:]...)
	h.Write(c.encoded[signed:])
	h.Sum(c.address.ID[:0])
	return c, nil
}

func (c *Command) checkLinks() error {
	if len(c.Parents) > limit.Parents {
		return fmt.Errorf("dag: command has %d parents, limit is %d: %w", len(c.Parents), limit.Parents, ErrMalformed)
	}
	for i, p := range c.Parents {
		if p.MaxCut == 0 || p.MaxCut >= limit.MaxCut {
			return fmt.Errorf("dag: parent has max cut %d, outside 1 to %d: %w", p.MaxCut, int64(limit.MaxCut-1), ErrMalformed)
		}
		if i > 0 && c.Parents[i-1].Compare(p) >= 0 {
			return fmt.Errorf("dag: parent %s is repeated or out of order: %w", p, ErrMalformed)
		}
	}
	if p := c.Prev; !p.IsRoot() && (p.Replica != c.address.Replica || p.MaxCut == 0 || p.MaxCut >= c.address.MaxCut) {
		return fmt.Errorf("dag: previous command %s is not a lower one of the same replica: %w", p, ErrMalformed)
	}
	return nil
}

func (c *Command) appendHeader(b []byte) []byte {
	b = append(b, Format)
	b = append(b, c.Author[:]...)
	b = append(b, c.Nonce[:]...)
	b = binary.BigEndian.AppendUint64(b, uint64(c.Stamp))
	b = binary.AppendUvarint(b, uint64(len(c.Parents)))
	for _, p := range c.Parents {
		b = appendAddress(b, p)
	}
	if i := slices.Index(c.Parents, c.Prev); i >= 0 || c.Prev.IsRoot() {
		return binary.AppendUvarint(b, uint64(i+1))
	}
	return appendAddress(binary.AppendUvarint(b, uint64(len(c.Parents)+1)), c.Prev)
}

// Decode reads a command from its one valid encoding, and keeps no reference
// to b. It does not verify the signature.
func Decode(b []byte) (*Command, error) {
	p := parser{rest: b}
	if err := p.format(); err != nil {
		return nil, err
	}
	var c Command
	var stamp [8]byte
	var signature Signature
	p.fill(c.Author[:])
	p.fill(c.Nonce[:])
	p.fill(stamp[:])
	c.Stamp = int64(binary.BigEndian.Uint64(stamp[:]))
	c.Parents = p.parents(p.address)
	if i := p.upTo(len(c.Parents) + 1); i > len(c.Parents) {
		c.Prev = p.address()
	} else if i > 0 {
		c.Prev = c.Parents[i-1]
	}
	c.Payload = p.take(len(p.rest) - len(signature))
	p.fill(signature[:])
	if p.failed {
		return nil, fmt.Errorf("dag: command of %d bytes is cut short or has a count out of range: %w", len(b), ErrMalformed)
	}
	cmd, err := Assemble(c, signature)
	if err == nil && !bytes.Equal(cmd.encoded, b) {
		return nil, fmt.Errorf("dag: command is not in its shortest encoding: %w", ErrMalformed)
	}
	return cmd, err
}

func (p *parser) format() error {
	switch b := p.take(1); {
	case b == nil || b[0] == 0:
		return fmt.Errorf("dag: command has no format version: %w", ErrMalformed)
	case b[0] > Format:
		return fmt.Errorf("dag: command is format %d, this build reads up to %d: %w", b[0], Format, ErrNewerFormat)
	}
	return nil
}

func (p *parser) parents(next func() Address) []Address {
	n := p.upTo(limit.Parents)
	if n == 0 {
		return nil
	}
	parents := make([]Address, n)
	for i := range parents {
		parents[i] = next()
	}
	return parents
}
