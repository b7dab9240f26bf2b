package dag

import (
	"crypto/ed25519"
	"crypto/rand"
	"slices"
)

// Signer writes the commands of one replica.
type Signer struct {
	store  StoreID
	key    ed25519.PrivateKey
	author PeerKey
	nonce  Nonce
}

// NewSigner starts a fresh replica of the peer that owns key.
func NewSigner(store StoreID, key ed25519.PrivateKey) *Signer {
	s := &Signer{store: store, key: key, author: PeerKey(key.Public().(ed25519.PublicKey))}
	rand.Read(s.nonce[:])
	return s
}

// Key returns the author of the signer's commands.
func (s *Signer) Key() PeerKey { return s.author }

// Replica returns the replica of the signer's commands.
func (s *Signer) Replica() Replica { return ReplicaOf(s.author, s.nonce) }

// Sign makes a command on the given parents, in any order. [Builder.Seal]
// chooses them for an ordinary write.
func (s *Signer) Sign(parents []Address, prev Address, stamp int64, payload []byte) (*Command, error) {
	parents = append([]Address(nil), parents...)
	slices.SortFunc(parents, Address.Compare)
	c := &Command{Author: s.author, Nonce: s.nonce, Parents: parents, Prev: prev, Stamp: stamp, Payload: payload}
	return assemble(c, func() Signature {
		return Signature(ed25519.Sign(s.key, c.appendMessage(make([]byte, 0, messageBytes), s.store)))
	})
}

// The same key signs libp2p handshakes and membership records, so a command's
// message says what it is.
const (
	messageDomain = "plait command\x00"
	messageBytes  = len(messageDomain) + len(StoreID{}) + len(Command{}.digest)
)

// appendMessage appends what the author signs.
func (c *Command) appendMessage(dst []byte, store StoreID) []byte {
	return append(append(append(dst, messageDomain...), store[:]...), c.digest[:]...)
}
