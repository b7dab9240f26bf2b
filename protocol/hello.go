package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// Version covers everything that two members must agree on: the frames, and the
// formats of commands and membership records. HelloID and JoinID stay as they
// are when it changes, so that a mismatch can be refused by name.
const Version = 1

// Codes with which a hello or a join is refused.
const (
	CodeVersion      = "version"      // The peers speak different versions.
	CodeWrongStore   = "wrong-store"  // They belong to different stores.
	CodeStranger     = "not-a-member" // No record gives the peer access.
	CodeRevoked      = "revoked"      // A revocation names the peer.
	CodeIncompatible = "incompatible" // Their RIBLT codecs differ.
	CodeBackedOff    = "backed-off"   // The peer broke the protocol a short while ago.
	CodeBusy         = "busy"         // Not now: nothing is wrong with the peer.
)

// Hello is what two members tell each other once both have proved membership.
type Hello struct {
	Compatibility []byte   `cbor:"1,keyasint"` // The RIBLT codec's ID.
	Replica       []byte   `cbor:"2,keyasint"` // Tells a restart or a copy from the peer last seen.
	Roster        []byte   `cbor:"3,keyasint"` // The roster's hash.
	Addrs         [][]byte `cbor:"4,keyasint,omitempty"`

	// Crowd lists the sender's neighbours, if it has more than it wants.
	Crowd [][]byte `cbor:"5,keyasint,omitempty"`
}

// helloFrame is each frame of a hello. The dialler sends its proof, the other
// side its proof and Hello, the dialler its Hello, and the other side Copies.
// Version and Store keep their numbers in every version.
type helloFrame struct {
	Version uint     `cbor:"1,keyasint,omitempty"`
	Store   []byte   `cbor:"2,keyasint,omitempty"`
	Proof   [][]byte `cbor:"3,keyasint,omitempty"`
	Hello   *Hello   `cbor:"4,keyasint,omitempty"`

	// Verdict comes before a refusal, and shows a former member its revocation.
	Verdict [][]byte `cbor:"5,keyasint,omitempty"`

	// Copies is how many live copies of the receiver the sender is linked to.
	// In a first frame, it is the whole conversation.
	Copies int `cbor:"6,keyasint,omitempty"`
}

// Dismissal is a Refusal with the membership records that justify it.
type Dismissal struct {
	*Refusal
	Verdict [][]byte
}

// Unwrap returns the Refusal.
func (d *Dismissal) Unwrap() error { return d.Refusal }

// Greeter is one side of a hello.
type Greeter struct {
	Store dag.StoreID
	Proof [][]byte
	Hello Hello

	// Check returns nil if the other side is a member, given its proof.
	Check func(proof [][]byte) *Dismissal
}

// Greet is the dialler's side. It returns the other side's Hello, and how many
// copies of this peer that side now has links to.
func (g Greeter) Greet(c *Conn) (theirs Hello, copies int, err error) {
	if err := c.Send(helloFrame{Version: Version, Store: g.Store[:], Proof: fitting(g.Proof)}); err != nil {
		return Hello{}, 0, err
	}
	var reply, done helloFrame
	if err := c.Receive(&reply, limit.FrameBytes); err != nil {
		return Hello{}, 0, unexpectedEOF(err)
	}
	if reply.Verdict != nil {
		refusal, ok := errors.AsType[*Refusal](c.Receive(&done, limit.HelloBytes))
		if !ok {
			refusal = newRefusal(CodeStranger, "")
		}
		return Hello{}, 0, &Dismissal{refusal, reply.Verdict}
	}
	if err := refuseMismatch(c, reply.Version, reply.Store, g.Store); err != nil {
		return Hello{}, 0, err
	}
	if d := g.Check(reply.Proof); d != nil {
		// Not a Refusal, which would read as this peer being the one refused.
		return Hello{}, 0, fmt.Errorf("it has no access to this store (%s)", d.Code)
	}
	if err := g.checkHello(c, reply.Hello); err != nil {
		return Hello{}, 0, err
	}
	if err := c.Send(helloFrame{Hello: &g.Hello}); err != nil {
		return Hello{}, 0, err
	}
	if err := c.Receive(&done, limit.HelloBytes); err != nil {
		return Hello{}, 0, unexpectedEOF(err)
	}
	return *reply.Hello, done.Copies, nil
}

// Answer is the other side. It calls link once both are known to be members,
// or notice if the dialler only came to report a number of copies.
func (g Greeter) Answer(c *Conn, link func(Hello) (copies int, refusal *Refusal), notice func(copies int)) error {
	var first, second helloFrame
	if err := c.Receive(&first, limit.HelloBytes); err != nil {
		return unexpectedEOF(err)
	}
	if first.Copies > 0 {
		notice(first.Copies)
		return c.Send(helloFrame{})
	}
	if err := refuseMismatch(c, first.Version, first.Store, g.Store); err != nil {
		return err
	}
	if d := g.Check(first.Proof); d != nil {
		if d.Verdict != nil {
			_ = c.Send(helloFrame{Verdict: d.Verdict}) // If it fails, the refusal says less.
		}
		return c.Refuse(d.Code, d.Message)
	}
	if err := c.Send(helloFrame{Version: Version, Store: g.Store[:], Proof: fitting(g.Proof), Hello: &g.Hello}); err != nil {
		return err
	}
	if err := c.Receive(&second, limit.HelloBytes); err != nil {
		return unexpectedEOF(err)
	}
	if err := g.checkHello(c, second.Hello); err != nil {
		return err
	}
	copies, refusal := link(*second.Hello)
	if refusal != nil {
		return c.Refuse(refusal.Code, refusal.Message)
	}
	return c.Send(helloFrame{Copies: copies})
}

// TellCopies tells a neighbour how many live copies of it this peer has met.
// Returning nil, it also proves that the neighbour is alive.
func TellCopies(c *Conn, copies int) error {
	if err := c.Send(helloFrame{Copies: copies}); err != nil {
		return err
	}
	return unexpectedEOF(c.Receive(new(helloFrame), limit.HelloBytes))
}

func (g Greeter) checkHello(c *Conn, h *Hello) error {
	if h == nil || len(h.Replica) != len(dag.Replica{}) || len(h.Crowd) > limit.Links {
		return misbehaved("malformed hello")
	}
	if !bytes.Equal(h.Compatibility, g.Hello.Compatibility) {
		return c.Refuse(CodeIncompatible, "the two peers' RIBLT compatibility IDs differ")
	}
	return nil
}

// refuseMismatch does not tell a stranger which store this is.
func refuseMismatch(c *Conn, version uint, theirs []byte, ours dag.StoreID) error {
	if version != Version {
		return c.Refuse(CodeVersion, fmt.Sprintf("protocol version %d met version %d", Version, version))
	}
	if !bytes.Equal(theirs, ours[:]) {
		return c.Refuse(CodeWrongStore, "the two peers belong to different stores")
	}
	return nil
}

// fitting returns as much of the end of a proof as a hello holds. The records
// before that are the oldest, which the other side is the likeliest to have.
func fitting(proof [][]byte) [][]byte {
	room := limit.HelloBytes - 1<<10
	for i, p := range slices.Backward(proof) {
		if room -= len(p) + 5; room < 0 {
			return proof[i+1:]
		}
	}
	return proof
}
