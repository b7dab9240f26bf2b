// Package prototest provides in-memory streams for tests of conversations.
// They follow the simulated clock of testing/synctest.
package prototest

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// ErrReset is what reads and writes return once either end has called Reset.
var ErrReset = errors.New("stream reset")

// packetBytes is the most that arrives at one instant.
const packetBytes = 4 << 10

// Link describes each direction of a pipe. The zero value is instant.
type Link struct {
	Delay          time.Duration // One way: half a round trip.
	BytesPerSecond int           // Zero means no limit.
	WindowBytes    int           // Written but unread bytes at which writes block. The default is 1 MiB.
}

// Stream is one end of a pipe.
type Stream struct {
	*pipe
	in, out *direction
}

type pipe struct {
	link    Link
	mu      sync.Mutex
	changed chan struct{} // Closed and replaced to wake those who wait.
	reset   bool
}

type direction struct {
	packets                     []packet
	unread                      int
	written                     int64
	freeAt                      time.Time // When the link has carried all that was written.
	writeClosed, readClosed     bool
	readDeadline, writeDeadline time.Time
}

// A packet with no data marks the end of the stream.
type packet struct {
	data    []byte
	arrives time.Time
}

// Pipe returns the two ends of a stream.
func Pipe(link Link) (a, b *Stream) {
	if link.WindowBytes == 0 {
		link.WindowBytes = 1 << 20
	}
	p := &pipe{link: link, changed: make(chan struct{})}
	ab, ba := new(direction), new(direction)
	return &Stream{p, ba, ab}, &Stream{p, ab, ba}
}

// Written returns the number of bytes written at this end.
func (s *Stream) Written() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.written
}

func (s *Stream) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.in
	for {
		var arrives time.Time
		if len(d.packets) > 0 {
			arrives = d.packets[0].arrives
		}
		switch {
		case s.reset:
			return 0, ErrReset
		case d.readClosed:
			return 0, io.ErrClosedPipe
		case passed(d.readDeadline):
			return 0, os.ErrDeadlineExceeded
		case !passed(arrives):
			s.wait(arrives, d.readDeadline)
		case d.packets[0].data == nil:
			return 0, io.EOF
		default:
			first := &d.packets[0]
			n := copy(p, first.data)
			if first.data = first.data[n:]; len(first.data) == 0 {
				first.data = nil
				d.packets = d.packets[1:]
			}
			d.unread -= n
			s.wake()
			return n, nil
		}
	}
}

func (s *Stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, done := s.out, 0
	for done < len(p) {
		switch {
		case s.reset:
			return done, ErrReset
		case d.writeClosed:
			return done, io.ErrClosedPipe
		case passed(d.writeDeadline):
			return done, os.ErrDeadlineExceeded
		case d.unread >= s.link.WindowBytes:
			// As with yamux, nothing tells a writer that the reader has closed.
			s.wait(time.Time{}, d.writeDeadline)
		default:
			n := min(len(p)-done, packetBytes, s.link.WindowBytes-d.unread)
			s.enqueue(bytes.Clone(p[done : done+n]))
			done += n
		}
	}
	return done, nil
}

func (s *Stream) enqueue(data []byte) {
	d := s.out
	if passed(d.freeAt) || d.freeAt.IsZero() {
		d.freeAt = time.Now()
	}
	if rate := s.link.BytesPerSecond; rate > 0 {
		d.freeAt = d.freeAt.Add(time.Duration(len(data)) * time.Second / time.Duration(rate))
	}
	d.packets = append(d.packets, packet{data, d.freeAt.Add(s.link.Delay)})
	d.unread += len(data)
	d.written += int64(len(data))
	s.wake()
}

// CloseWrite makes the other end read io.EOF after what has been written.
func (s *Stream) CloseWrite() error {
	return s.change(func() {
		if !s.out.writeClosed {
			s.out.writeClosed = true
			s.enqueue(nil)
		}
	})
}

// Close is CloseWrite, and also ends reading here.
func (s *Stream) Close() error {
	return errors.Join(s.CloseWrite(), s.change(func() { s.in.readClosed = true }))
}

// Reset fails both ends at once, and drops what is on its way.
func (s *Stream) Reset() error { return s.change(func() { s.reset = true }) }

// SetReadDeadline bounds reads, also one that is blocked.
func (s *Stream) SetReadDeadline(t time.Time) error {
	return s.change(func() { s.in.readDeadline = t })
}

// SetWriteDeadline bounds writes, also one that is blocked.
func (s *Stream) SetWriteDeadline(t time.Time) error {
	return s.change(func() { s.out.writeDeadline = t })
}

func (p *pipe) change(f func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.wake()
	return nil
}

func (p *pipe) wake() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// wait releases the lock until something changes or the earlier of two times,
// of which a zero one never comes.
func (p *pipe) wait(a, b time.Time) {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		a = b
	}
	var due <-chan time.Time
	if !a.IsZero() {
		due = time.After(time.Until(a))
	}
	changed := p.changed
	p.mu.Unlock()
	defer p.mu.Lock()
	select {
	case <-changed:
	case <-due:
	}
}

func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }
