// Package member decides who belongs to a store. Membership is a set of signed
// records, each of which names the record that entitles its signer, back to
// the founder's genesis. So any peer can check any record on its own.
//
// The package reads no clock and does no I/O. The caller stores the records,
// passes them between members, and asks a Roster before it lets a peer in.
package member

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// Errors of this package wrap one of these.
var (
	ErrInvalid    = errors.New("invalid membership record")
	ErrMissing    = errors.New("a membership record rests on one that is not known here")
	ErrFull       = errors.New("the roster is full")
	ErrNotAllowed = errors.New("not allowed")
	ErrBadTicket  = errors.New("bad ticket")
	ErrSpent      = errors.New("the ticket has been used up")
	ErrExpired    = errors.New("the ticket has expired")
	ErrCancelled  = errors.New("the ticket has been cancelled")
	ErrRevoked    = errors.New("this peer has been revoked")
)

// ID names a record. That of the genesis record is also the store's.
type ID [32]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// format is the first byte of a record. Signed bytes are a promise: any change
// to body or to what is signed needs a new number.
const format = 1

type kind uint8

const (
	genesis kind = iota + 1
	invitation
	admission
	revocation
)

// body is what a record's signer signs. Times are Unix seconds.
type body struct {
	Kind kind `cbor:"1,keyasint"`

	// Grant is the genesis or admission under which the signer acts, so it also
	// says who the signer is. The genesis has none.
	Grant ID `cbor:"2,keyasint,omitzero"`

	// Key is that of the founder, the ticket, the joiner or the revoked member.
	Key dag.PeerKey `cbor:"3,keyasint,omitzero"`

	// Time is when a store was founded, an invitation expires, or a member joined.
	Time int64 `cbor:"4,keyasint,omitzero"`

	// In the genesis, the hash of the store's secret.
	SecretHash [32]byte `cbor:"5,keyasint,omitzero"`

	// In an invitation. The role is a number, whatever its name may become.
	Role uint8  `cbor:"6,keyasint,omitzero"`
	Uses uint32 `cbor:"7,keyasint,omitzero"`

	// In an admission: the invitation, and its key's signature of the joiner.
	Invitation ID                          `cbor:"8,keyasint,omitzero"`
	Proof      [ed25519.SignatureSize]byte `cbor:"9,keyasint,omitzero"`

	// In a revocation: the invitations that it closes, and which of the member's
	// records and of those invitations' admissions stand. Both are sorted.
	Close []ID `cbor:"10,keyasint,omitempty"`
	Keep  []ID `cbor:"11,keyasint,omitempty"`
}

// record is a body with its encoding: the format, the body and a signature.
type record struct {
	body
	id     ID
	bytes  []byte
	signer dag.PeerKey // Known once the record is in a roster.
}

var decoding, _ = cbor.DecOptions{MaxArrayElements: limit.RecordBytes / len(ID{}), MaxNestedLevels: 4}.DecMode()

// encode serves types that cannot fail to encode.
func encode(v any) []byte {
	b, err := cbor.Marshal(v)
	if err != nil {
		panic(err)
	}
	return b
}

func (b body) unsigned() []byte { return append([]byte{format}, encode(b)...) }

// trimmed returns b without the fields that its kind has no use for.
func (b body) trimmed() body {
	t := body{Kind: b.Kind, Grant: b.Grant, Key: b.Key, Time: b.Time}
	switch b.Kind {
	case genesis:
		t.Grant, t.SecretHash = ID{}, b.SecretHash
	case invitation:
		t.Role, t.Uses = b.Role, b.Uses
	case admission:
		t.Invitation, t.Proof = b.Invitation, b.Proof
	case revocation:
		t.Time, t.Close, t.Keep = 0, b.Close, b.Keep
	}
	return t
}

// hash binds a record to its store, which the genesis cannot name.
func (b body) hash(store dag.StoreID, unsigned []byte) ID {
	if b.Kind == genesis {
		store = dag.StoreID{}
	}
	return sha256.Sum256(slices.Concat([]byte("plait member record\x00"), store[:], unsigned))
}

// signed is the message behind a signature. Its prefix keeps it apart from
// everything else that a peer's key signs.
func (id ID) signed() []byte { return append([]byte("plait member signature\x00"), id[:]...) }

func (b body) sign(store dag.StoreID, key ed25519.PrivateKey) []byte {
	unsigned := b.unsigned()
	return append(unsigned, ed25519.Sign(key, b.hash(store, unsigned).signed())...)
}

// parseRecord accepts only the one encoding that a body has.
func parseRecord(store dag.StoreID, b []byte) (*record, error) {
	switch {
	case len(b) > limit.RecordBytes:
		return nil, fmt.Errorf("%w: %d bytes, limit is %d", ErrInvalid, len(b), limit.RecordBytes)
	case len(b) <= ed25519.SignatureSize:
		return nil, fmt.Errorf("%w: only %d bytes", ErrInvalid, len(b))
	case b[0] != format:
		return nil, fmt.Errorf("%w: format %d, this build reads %d", ErrInvalid, b[0], format)
	}
	r := &record{bytes: b}
	unsigned := b[:len(b)-ed25519.SignatureSize]
	if decoding.Unmarshal(unsigned[1:], &r.body) != nil || !bytes.Equal(r.trimmed().unsigned(), unsigned) {
		return nil, fmt.Errorf("%w: malformed", ErrInvalid)
	}
	r.id = r.hash(store, unsigned)
	return r, nil
}

func (r *record) signature() []byte { return r.bytes[len(r.bytes)-ed25519.SignatureSize:] }

func (r *record) keeps(id ID) bool {
	_, found := slices.BinarySearchFunc(r.Keep, id, compareIDs)
	return found
}

func compareIDs(a, b ID) int { return bytes.Compare(a[:], b[:]) }

// proofMessage is what a ticket's key signs to vouch for one joiner.
func proofMessage(store dag.StoreID, joiner dag.PeerKey) []byte {
	return slices.Concat([]byte("plait admission\x00"), store[:], joiner[:])
}

// KeyOf returns the public half of a peer's key.
func KeyOf(key ed25519.PrivateKey) dag.PeerKey { return dag.PeerKey(key[ed25519.SeedSize:]) }
