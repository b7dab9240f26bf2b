package protocol

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/plaitdb/plait/internal/limit"
)

var (
	// ErrMisbehaved reports that the other side broke the protocol. A slow,
	// busy or vanished peer never causes it.
	ErrMisbehaved = errors.New("peer broke the protocol")

	// ErrStalled reports that the other side stopped making progress.
	ErrStalled = errors.New("peer stalled")

	// ErrMute is the ErrStalled of a sync or a transfer in which the other side
	// sent nothing for limit.Stall, not even that it was busy. A slow disk does
	// not explain that, though a starved machine or link does.
	ErrMute = fmt.Errorf("%w: it sent nothing for %v", ErrStalled, limit.Stall)

	// ErrPruned reports that the other side has dropped commands which this
	// side lacks, so that only a state transfer can bring their effects.
	ErrPruned = errors.New("peer has pruned the missing commands")

	// ErrIncomplete reports a RIBLT round that could not find all that this
	// side lacks. Sampling can.
	ErrIncomplete = errors.New("tips do not explain the difference")
)

// misbehaved returns an ErrMisbehaved that says what the peer did.
func misbehaved(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrMisbehaved, fmt.Errorf(format, args...))
}

// Refusal ends a conversation with a reason. Code is for programs, and each
// conversation defines its own. Message is for people.
type Refusal struct {
	Code    string `cbor:"1,keyasint"`
	Message string `cbor:"2,keyasint,omitempty"`
}

func (r *Refusal) Error() string {
	if r.Message == "" {
		return "refused: " + r.Code
	}
	return r.Message
}

// Refused reports whether err is a Refusal with the given code.
func Refused(err error, code string) bool {
	r, ok := errors.AsType[*Refusal](err)
	return ok && r.Code == code
}

// newRefusal makes its arguments fit for a frame, a log and a terminal.
func newRefusal(code, message string) *Refusal {
	return &Refusal{Code: printable(code), Message: printable(message)}
}

func printable(s string) string {
	s = strings.ToValidUTF8(s[:min(len(s), limit.RefusalBytes)], "")
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s)
}
