package protocol

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitdb/plait/internal/limit"
)

// Stream is the part of a libp2p stream that conversations use.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
	Reset() error
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

const (
	// lingerTime is how long a refusal waits for the other side to read it.
	lingerTime = 2 * time.Second

	// busyInterval is how often a busy side says so.
	busyInterval = limit.Stall / 6
)

// Conn carries the frames of one conversation. Any number of goroutines may
// send while one receives.
type Conn struct {
	stream   Stream
	in       *bufio.Reader
	meter    *Meter
	timeout  atomic.Int64
	ended    atomic.Bool
	cause    atomic.Pointer[error]
	patience patience

	read, written atomic.Int64 // Bytes, on this stream.

	// sending is a lock that is held while a write blocks. It is a channel
	// because a simulated clock does not advance past a wait on a mutex.
	sending chan struct{}
}

// NewConn wraps a stream. The meter may be nil.
func NewConn(s Stream, m *Meter) *Conn {
	if m == nil {
		m = new(Meter)
	}
	c := &Conn{stream: s, in: bufio.NewReader(s), meter: m, sending: make(chan struct{}, 1)}
	c.SetTimeout(limit.Stall)
	return c
}

// SetTimeout sets how long Send and Receive may go without progress before
// they fail with ErrStalled. The default is limit.Stall, and zero means for ever.
func (c *Conn) SetTimeout(d time.Duration) { c.timeout.Store(int64(d)) }

func (c *Conn) deadline() time.Time {
	if d := time.Duration(c.timeout.Load()); d > 0 {
		return time.Now().Add(d)
	}
	return time.Time{}
}

// Run calls talk and then ends the stream: by Close if talk returns nil, and by
// Reset otherwise. If ctx ends first, it interrupts talk and returns the cause.
func (c *Conn) Run(ctx context.Context, talk func() error) error {
	defer context.AfterFunc(ctx, c.Reset)()
	if err := talk(); err != nil {
		c.abort(err)
		return cmp.Or(context.Cause(ctx), c.failure())
	}
	c.Close()
	return nil
}

// abort resets the stream, unless err is nil, and keeps the first cause: the
// errors that other goroutines then meet are only its echo.
func (c *Conn) abort(err error) {
	if err != nil {
		c.cause.CompareAndSwap(nil, &err)
		c.Reset()
	}
}

// failure returns the first error given to abort.
func (c *Conn) failure() error {
	if err := c.cause.Load(); err != nil {
		return *err
	}
	return nil
}

// runBulk is Run for a conversation that moves data and then ends. Each side
// may have long work to do, so it says that it is busy throughout, and in
// return must keep the data moving.
func (c *Conn) runBulk(ctx context.Context, talk func() error) error {
	c.patience.demandRate()
	defer c.Busy()()
	return c.Run(ctx, talk)
}

// Busy tells the other side, until stop is called, that this side is alive but
// working. That keeps a Receive there, and any Send beside it, from timing out
// for up to limit.Busy. Work that ends within a few seconds sends nothing.
func (c *Conn) Busy() (stop func()) {
	done := make(chan struct{})
	go func() {
		tick := time.NewTicker(busyInterval)
		defer tick.Stop()
		for {
			select {
			case <-done:
				return
			case <-tick.C:
				if c.send(kindBusy, c.read.Load()) != nil {
					return
				}
			}
		}
	}()
	return sync.OnceFunc(func() { close(done) })
}

// Refuse ends the conversation, so that the other side's Receive returns a
// *Refusal, and returns the same. No Receive may be in progress on this side.
func (c *Conn) Refuse(code, message string) error {
	r := newRefusal(code, message)
	c.SetTimeout(lingerTime)
	if errors.Join(c.send(kindRefusal, r), c.CloseWrite()) != nil {
		c.Reset()
		return r
	}
	// The caller may drop the connection next, and unsent bytes would go with it.
	_ = c.stream.SetReadDeadline(c.deadline())
	_, _ = io.CopyN(io.Discard, c.in, limit.FrameBytes)
	c.Close()
	return r
}

// awaitEnd waits for the other side's CloseWrite.
func (c *Conn) awaitEnd() error {
	// No message fits in no bytes, so one that comes is an error.
	if err := c.Receive(new(struct{}), 0); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// CloseWrite makes the other side's Receive return io.EOF after the frames sent so far.
func (c *Conn) CloseWrite() error {
	c.sending <- struct{}{}
	defer func() { <-c.sending }()
	return c.stream.CloseWrite()
}

// Close ends the stream and lets the frames sent so far arrive. Only a reply
// proves that they did, so it reports nothing. It does nothing after Reset.
func (c *Conn) Close() {
	if !c.ended.Swap(true) {
		_ = c.stream.Close()
	}
}

// Reset ends the stream at once, and fails Send and Receive on both sides. It
// does nothing after Close.
func (c *Conn) Reset() {
	if !c.ended.Swap(true) {
		_ = c.stream.Reset()
	}
}
