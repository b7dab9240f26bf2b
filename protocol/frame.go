package protocol

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/plaitdb/plait/internal/limit"
)

// A frame is a uvarint header, length<<kindBits | kind, and then a body of that
// length, which is one CBOR item.
type frameKind uint8

const (
	kindMessage frameKind = iota
	kindRefusal
	kindBusy // Its body is the number of bytes read so far.

	kindBits   = 2
	headerRoom = binary.MaxVarintLen32

	busyFrameBytes    = 9
	refusalFrameBytes = 2*limit.RefusalBytes + 16
)

var decoding = must(cbor.DecOptions{
	DupMapKey:        cbor.DupMapKeyEnforcedAPF,
	IndefLength:      cbor.IndefLengthForbidden,
	TagsMd:           cbor.TagsForbidden,
	MaxNestedLevels:  8,
	MaxArrayElements: limit.FrameElements,
	MaxMapPairs:      limit.FrameElements,
}.DecMode())

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Send writes msg as one frame.
func (c *Conn) Send(msg any) error { return c.send(kindMessage, msg) }

func (c *Conn) send(kind frameKind, msg any) error {
	buf := bytes.NewBuffer(make([]byte, headerRoom, 256))
	if err := cbor.MarshalToBuffer(msg, buf); err != nil {
		return fmt.Errorf("protocol: encode %T: %w", msg, err)
	}
	// An honest peer must not look like one that misbehaves.
	body := buf.Bytes()[headerRoom:]
	if len(body) > limit.FrameBytes {
		return fmt.Errorf("protocol: %T takes %d bytes, limit is %d", msg, len(body), limit.FrameBytes)
	}
	if err := decoding.Wellformed(body); err != nil {
		return fmt.Errorf("protocol: encode %T: %w", msg, err)
	}
	return c.writeFrame(kind, buf.Bytes())
}

// writeFrame sends the body that follows headerRoom spare bytes in buf.
func (c *Conn) writeFrame(kind frameKind, buf []byte) error {
	var header [headerRoom]byte
	n := binary.PutUvarint(header[:], uint64(len(buf)-headerRoom)<<kindBits|uint64(kind))
	frame := buf[headerRoom-n:]
	copy(frame, header[:n])

	c.sending <- struct{}{}
	defer func() { <-c.sending }()
	c.written.Add(int64(len(frame))) // Now, since the other side reads while Write blocks.
	for len(frame) > 0 {
		c.extendSend()
		n, err := c.stream.Write(frame)
		c.meter.BytesOut.Add(int64(n))
		frame = frame[n:]
		if err != nil && (!isTimeout(err) || n < limit.ProgressBytes) {
			return streamError(err)
		}
	}
	return nil
}

// extendSend gives the write in progress, or the next, a full timeout.
func (c *Conn) extendSend() {
	_ = c.stream.SetWriteDeadline(c.deadline()) // It fails only where Write will.
}

// Receive reads the next frame into msg, which keeps none of the Conn's memory.
// A frame that is malformed or longer than maxBytes is ErrMisbehaved. The error
// is io.EOF if the other side has finished, and a *Refusal if it has refused.
func (c *Conn) Receive(msg any, maxBytes int) error {
	for !c.patience.spent() {
		start := time.Now()
		kind, length, err := c.readHeader()
		if errors.Is(err, ErrStalled) && c.patience.overdue(time.Since(start)) {
			return ErrMute
		} else if err != nil {
			return err
		}
		c.patience.waited(time.Since(start))
		switch kind {
		case kindMessage:
			c.patience.moved(int64(length))
			return c.readBody(msg, length, min(maxBytes, limit.FrameBytes))
		case kindRefusal:
			var r Refusal
			if err := c.readBody(&r, length, refusalFrameBytes); err != nil {
				return err
			}
			return newRefusal(r.Code, r.Message)
		case kindBusy:
			var read int64
			if err := c.readBody(&read, length, busyFrameBytes); err != nil {
				return err
			}
			c.patience.delivered(read, c.written.Load())
			c.extendSend() // A peer that is busy may not be reading either.
		default:
			return misbehaved("frame of unknown kind %d", kind)
		}
	}
	return fmt.Errorf("%w: alive, but with next to no progress for %v", ErrStalled, limit.Busy)
}

func (c *Conn) readHeader() (frameKind, int, error) {
	_ = c.stream.SetReadDeadline(c.deadline()) // It fails only where Read will.
	// Four bytes hold the header of the largest frame.
	header := 0
	for i := range 4 {
		b, err := c.in.ReadByte()
		if err != nil {
			if i > 0 {
				err = unexpectedEOF(err)
			}
			return 0, 0, streamError(err)
		}
		c.countRead(1)
		header |= int(b&0x7f) << (7 * i)
		if b < 0x80 {
			return frameKind(header & (1<<kindBits - 1)), header >> kindBits, nil
		}
	}
	return 0, 0, misbehaved("frame is longer than the limit of %d bytes", limit.FrameBytes)
}

func (c *Conn) readBody(msg any, length, maxBytes int) error {
	if length > maxBytes {
		return misbehaved("frame of %d bytes, limit is %d", length, maxBytes)
	}
	var body []byte
	for len(body) < length {
		// Memory follows what has arrived, not what the header promises.
		have := len(body)
		want := min(length, max(4*have, 256<<10))
		body = slices.Grow(body, want-have)[:want]
		if err := c.readFull(body[have:]); err != nil {
			return err
		}
	}
	if err := decoding.Unmarshal(body, msg); err != nil {
		return misbehaved("frame is not a %T: %s", msg, printable(err.Error()))
	}
	return nil
}

func (c *Conn) readFull(p []byte) error {
	_ = c.stream.SetReadDeadline(c.deadline())
	for credit := limit.ProgressBytes; len(p) > 0; {
		if credit <= 0 {
			_ = c.stream.SetReadDeadline(c.deadline())
			c.extendSend() // The other side's busy frames wait behind this one.
			credit = limit.ProgressBytes
		}
		n, err := c.in.Read(p)
		c.countRead(n)
		p, credit = p[n:], credit-n
		if err != nil && len(p) > 0 {
			return streamError(unexpectedEOF(err))
		}
	}
	return nil
}

func (c *Conn) countRead(n int) {
	c.meter.BytesIn.Add(int64(n))
	c.read.Add(int64(n))
}

// unexpectedEOF is for reads at a point where the conversation cannot end.
func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func isTimeout(err error) bool {
	e, ok := errors.AsType[net.Error](err)
	return ok && e.Timeout()
}

func streamError(err error) error {
	if isTimeout(err) {
		return fmt.Errorf("%w: %w", ErrStalled, err)
	}
	return err
}
