package crdt

import (
	"errors"
	"fmt"
)

// Errors, for errors.Is. Each comes with a message that names the cause.
var (
	ErrNotFound      = errors.New("no such key")
	ErrWrongType     = errors.New("the key holds another type")
	ErrInvalid       = errors.New("invalid operation")
	ErrTooLarge      = errors.New("too large")
	ErrGrowOnly      = errors.New("the type only grows")
	ErrOverflow      = errors.New("number out of range")
	ErrRange         = errors.New("position out of range")
	ErrStalePosition = errors.New("positions from that read can no longer be resolved")
	ErrReadOnly      = errors.New("a write needs a transaction")
	ErrTxDone        = errors.New("the transaction has ended")
	ErrMalformed     = errors.New("malformed delta")
	ErrDamaged       = errors.New("stored value is damaged")
)

// errPaused unwinds a delete or an assignment whose step is full.
var errPaused = errors.New("step is full")

// problem matches a sentinel without repeating it, since users read the message.
type problem struct {
	sentinel error
	message  string
}

func (p *problem) Error() string { return p.message }
func (p *problem) Unwrap() error { return p.sentinel }

func failure(sentinel error, format string, args ...any) error {
	return &problem{sentinel, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error  { return failure(ErrInvalid, format, args...) }
func tooLarge(format string, args ...any) error { return failure(ErrTooLarge, format, args...) }
