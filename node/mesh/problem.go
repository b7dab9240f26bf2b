package mesh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"
	"github.com/multiformats/go-multistream"

	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol"
)

var (
	// ErrRefused matches a Problem that will not pass until someone acts.
	ErrRefused = errors.New("refused")
	// ErrUnreachable matches any other.
	ErrUnreachable = errors.New("unreachable")
)

// Codes of problems that are not a peer's refusal. Those keep protocol's codes.
const (
	CodeUnreachable = "unreachable"
	CodeMisbehaved  = "misbehaved"
	CodeDuplicate   = "duplicate-identity"
)

// Problem is something that an operator should know, and what to do about it.
type Problem struct {
	Code    string `json:"code"`
	Peer    string `json:"peer,omitempty"`
	Message string `json:"message"`
	Next    string `json:"next"`

	weight weight
}

// weight is how much a problem says about why a peer cannot join.
type weight uint8

const (
	silence  weight = iota // Nobody answered.
	passing                // A peer answered, and may yet say yes.
	mismatch               // That peer never will, but another might.
	final                  // No member will.
)

func (p *Problem) Error() string { return p.Message + "; " + p.Next }

// Is matches ErrRefused or ErrUnreachable.
func (p *Problem) Is(target error) bool {
	return target == ErrRefused && p.lasting() || target == ErrUnreachable && !p.lasting()
}

func (p *Problem) lasting() bool { return p != nil && p.weight >= mismatch }

const (
	askForTicket = "ask an admin for a new one with `peer invite`"
	sameRelease  = "run the same release on both (see `peer version`)"
)

// refusals words each refusal on this side, because the other side's text is
// not to be trusted. A message may use the peer, %[1]s, and that text, %[2]s.
var refusals = map[string]Problem{
	protocol.CodeWrongStore: {weight: mismatch, Message: "peer %[1]s belongs to another store",
		Next: "check that the ticket and the address come from the same store"},
	protocol.CodeVersion:      {weight: mismatch, Message: "peer %[1]s runs another version of Plait (%[2]s)", Next: sameRelease},
	protocol.CodeIncompatible: {weight: mismatch, Message: "peer %[1]s has another RIBLT compatibility ID", Next: sameRelease},
	protocol.CodeStranger: {weight: mismatch, Message: "peer %[1]s does not count this peer as a member",
		Next: "get a ticket from an admin and start with --join"},
	protocol.CodeRevoked:   {weight: final, Message: "peer %[1]s says that this peer has been revoked", Next: NextIfRevoked},
	protocol.CodeSpent:     {weight: final, Message: "peer %[1]s refused the ticket: it has been used up", Next: askForTicket + " (--uses N admits several peers)"},
	protocol.CodeExpired:   {weight: final, Message: "peer %[1]s refused the ticket: it has expired", Next: askForTicket},
	protocol.CodeCancelled: {weight: final, Message: "peer %[1]s refused the ticket: it has been cancelled", Next: askForTicket},
	protocol.CodeForged:    {weight: final, Message: "peer %[1]s refused the ticket: no admin of its store issued it", Next: askForTicket},
	protocol.CodeRosterFull: {weight: final, Message: "peer %[1]s refused the ticket: the store's membership records have reached their limit",
		Next: "export the data and import it into a new store"},
	protocol.CodeCannotAdmit: {weight: passing, Message: "peer %[1]s cannot redeem the ticket: %[2]s",
		Next: "start a writer or an admin, or name one with --bootstrap"},
	protocol.CodeBackedOff: {weight: passing, Message: "peer %[1]s keeps this peer out for breaking the protocol",
		Next: "run `peer verify` here; the link is tried again by itself"},
	protocol.CodeBusy: {weight: passing, Message: "peer %[1]s is not taking a link now: %[2]s", Next: "wait; it is tried again by itself"},
}

// NextIfRevoked is what a revoked peer's operator can do.
const NextIfRevoked = "to come back, get a new ticket, stop the peer and run `peer reidentify --join TICKET`"

// explain words the failure of a dial, a hello or a join.
func explain(id peer.ID, addrs []ma.Multiaddr, err error) *Problem {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		if p, known := refusals[refusal.Code]; known {
			p.Code, p.Peer, p.Message = refusal.Code, id.String(), fmt.Sprintf(p.Message, id, refusal.Message)
			return &p
		}
	}
	p := &Problem{
		Code: CodeUnreachable, Peer: id.String(),
		Next: "check that it is running and that no firewall blocks its port, or give its current address with --bootstrap",
	}
	where, cause := "any known address", cause(err)
	if len(addrs) > 0 {
		where = addrs[0].String()
	}
	if failed, ok := errors.AsType[*swarm.DialError](err); ok {
		where, cause = dialFailure(failed, addrs, where)
	}
	p.Message = printable(fmt.Sprintf("cannot reach peer %s at %s: %s", id, where, cause))
	return p
}

// dialFailure picks the failure at the best address.
func dialFailure(failed *swarm.DialError, addrs []ma.Multiaddr, best string) (where, why string) {
	for _, a := range addrs {
		if i := slices.IndexFunc(failed.DialErrors, func(e swarm.TransportError) bool { return a.Equal(e.Address) }); i >= 0 {
			return a.String(), cause(failed.DialErrors[i].Cause)
		}
	}
	if len(failed.DialErrors) > 0 {
		return best, cause(failed.DialErrors[0].Cause)
	}
	if errors.Is(failed, swarm.ErrNoGoodAddresses) {
		return best, "the name does not resolve, or the address cannot be dialled from here"
	}
	return best, cause(failed.Cause)
}

// cause strips the layers that libp2p and the net package put round an error.
func cause(err error) string {
	if _, other := errors.AsType[sec.ErrPeerIDMismatch](err); other {
		return "another peer answers there"
	}
	if notServed(err) {
		return "it is starting, stopping, or not a Plait peer"
	}
	if errors.Is(err, network.ErrReset) {
		return "it hung up"
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, protocol.ErrStalled) || os.IsTimeout(err) {
		return "no answer"
	}
	return fmt.Sprint(err)
}

// notServed reports whether the other host has no handler for a protocol.
func notServed(err error) bool {
	_, declined := errors.AsType[multistream.ErrNotSupported[protocol.ID]](err)
	reset, ok := errors.AsType[*network.StreamError](err)
	return declined || ok && reset.ErrorCode == network.StreamProtocolNegotiationFailed
}

// answered reports whether a failed conversation shows its connection to be alive.
func answered(err error) bool {
	_, refused := errors.AsType[*protocol.Refusal](err)
	return refused || notServed(err)
}

func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s[:min(len(s), limit.RefusalBytes)])
}

func nowhereToJoin() *Problem {
	return &Problem{
		Code: CodeUnreachable, Message: "the ticket has no addresses, and no member has been found yet",
		Next: "add --bootstrap with an address from a member's `peer status`",
	}
}

func misbehaving(id peer.ID, ban time.Duration, err error) *Problem {
	return &Problem{
		Code: CodeMisbehaved, Peer: id.String(), weight: passing,
		Message: printable(fmt.Sprintf("peer %s is kept out for %v: %v", id, ban, err)),
		Next:    "run `peer verify` there, or `peer revoke` it if this goes on",
	}
}

// Duplicate is the problem of two running copies of one directory.
func Duplicate(id peer.ID) Problem {
	return Problem{
		Code: CodeDuplicate, Peer: id.String(),
		Message: fmt.Sprintf("duplicate identity: two running peers are both %s, so one's directory is a copy", id),
		Next:    "stop the copy and run `peer reidentify` on it, which keeps its data",
	}
}
