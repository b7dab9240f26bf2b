package member

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"log/slog"
	"strings"
	"unicode"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// Ticket lets whoever holds it join a store. It is a secret: only Text reveals it.
type Ticket struct {
	Store    dag.StoreID
	Contacts []Contact // Where to find members. Nothing vouches for these.

	invitation *record
	seed       [16]byte
}

// Contact is a member and its addresses, which are binary multiaddrs.
type Contact struct {
	_     struct{} `cbor:",toarray"`
	Peer  dag.PeerKey
	Addrs [][]byte
}

// A ticket's text is the prefix, the format's digit, and then, in base 32, a
// packedTicket and its CRC-32. Letters and digits alone make one word to a
// shell, a double click and a chat program.
const (
	ticketPrefix = "plait"
	ticketFormat = '1'
)

var ticketEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// packedTicket leaves out what follows from the rest, to keep the text short.
type packedTicket struct {
	_         struct{} `cbor:",toarray"`
	Store     dag.StoreID
	Seed      [16]byte
	Grant     []byte // Empty for the founder's.
	Role      uint8
	Expires   int64
	Uses      uint32
	Signature [ed25519.SignatureSize]byte
	Contacts  []Contact
}

func (t *Ticket) key() ed25519.PrivateKey {
	seed := sha256.Sum256(append([]byte("plait ticket key\x00"), t.seed[:]...))
	return ed25519.NewKeyFromSeed(seed[:])
}

// Invitation returns the ID of the ticket's invitation.
func (t *Ticket) Invitation() ID { return t.invitation.id }

// Role returns the role that the ticket gives.
func (t *Ticket) Role() Role { return Role(t.invitation.Role) }

// Claim vouches for joiner.
func (t *Ticket) Claim(joiner dag.PeerKey) Claim {
	return Claim{Invitation: t.invitation.bytes, Proof: ed25519.Sign(t.key(), proofMessage(t.Store, joiner))}
}

// String names the ticket and keeps its secret.
func (t *Ticket) String() string { return "ticket for invitation " + t.Invitation().String() }

// LogValue is String, for logs.
func (t *Ticket) LogValue() slog.Value { return slog.StringValue(t.String()) }

// Text returns the form that people pass on.
func (t *Ticket) Text() string {
	inv := t.invitation
	p := packedTicket{
		Store: t.Store, Seed: t.seed, Role: inv.Role, Expires: inv.Time, Uses: inv.Uses,
		Signature: [ed25519.SignatureSize]byte(inv.signature()), Contacts: t.Contacts,
	}
	if inv.Grant != ID(t.Store) {
		p.Grant = inv.Grant[:]
	}
	b := encode(p)
	b = binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
	return ticketPrefix + string(ticketFormat) + ticketEncoding.EncodeToString(b)
}

// ParseTicket is the inverse of Text. It overlooks what copying adds: spaces,
// line breaks, quotes, other punctuation, and a change of case. Its errors
// never repeat the text, which may be most of a secret.
func ParseTicket(text string) (*Ticket, error) {
	if len(text) > limit.TicketBytes {
		return nil, fmt.Errorf("%w: it has %d characters, and the limit is %d", ErrBadTicket, len(text), limit.TicketBytes)
	}
	text = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
	// Words before the ticket do no harm, as when a whole command is pasted.
	_, rest, found := strings.Cut(text, ticketPrefix+string(ticketFormat))
	if !found {
		if after, ok := strings.CutPrefix(text, ticketPrefix); ok && after != "" && after[0] > ticketFormat && after[0] <= '9' {
			return nil, fmt.Errorf("%w: it is of format %c and this build reads %c, so it is mistyped or from a newer version", ErrBadTicket, after[0], ticketFormat)
		}
		return nil, fmt.Errorf("%w: it does not begin with %s%c", ErrBadTicket, ticketPrefix, ticketFormat)
	}
	b, err := ticketEncoding.DecodeString(rest)
	end := len(b) - crc32.Size
	// The decoder overlooks the spare bits of the last letter, and a letter too many.
	if err != nil || end < 0 || ticketEncoding.EncodeToString(b) != rest ||
		binary.BigEndian.Uint32(b[end:]) != crc32.ChecksumIEEE(b[:end]) {
		return nil, fmt.Errorf("%w: it is mistyped or incomplete (its checksum does not match)", ErrBadTicket)
	}
	return unpackTicket(b[:end])
}

func unpackTicket(b []byte) (*Ticket, error) {
	var p packedTicket
	if decoding.Unmarshal(b, &p) != nil || !bytes.Equal(encode(p), b) {
		return nil, fmt.Errorf("%w: it is malformed", ErrBadTicket)
	}
	t := &Ticket{Store: p.Store, Contacts: p.Contacts, seed: p.Seed}
	inv := body{Kind: invitation, Grant: ID(p.Store), Key: KeyOf(t.key()), Time: p.Expires, Role: p.Role, Uses: p.Uses}
	copy(inv.Grant[:], p.Grant)
	var err error
	if t.invitation, err = parseRecord(p.Store, append(inv.unsigned(), p.Signature[:]...)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadTicket, err)
	}
	return t, nil
}
