package crdt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// Payloads and rows use four kinds of CBOR item (RFC 8949), always in their
// shortest form. A general decoder copies, and accepts other forms; this one
// does neither, so whatever it accepts is canonical.
const (
	majorUint     = 0 << 5
	majorNegative = 1 << 5
	majorBytes    = 2 << 5
	majorText     = 3 << 5
	majorArray    = 4 << 5
	majorMask     = 7 << 5
)

func appendHead(b []byte, major byte, n uint64) []byte {
	switch {
	case n < 24:
		return append(b, major|byte(n))
	case n <= math.MaxUint8:
		return append(b, major|24, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(b, major|25), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(b, major|26), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(b, major|27), n)
}

// headBytes returns the size of the head of a string or array of n items.
func headBytes(n int) int {
	var b [9]byte
	return len(appendHead(b[:0], 0, uint64(n)))
}

// headWidth returns the size of the valid head that begins with first.
func headWidth(first byte) int {
	if info := first &^ majorMask; info >= 24 {
		return 1 + 1<<(info-24)
	}
	return 1
}

func appendUint(b []byte, n uint64) []byte { return appendHead(b, majorUint, n) }
func appendArray(b []byte, n int) []byte   { return appendHead(b, majorArray, uint64(n)) }

func appendBytes(b, s []byte) []byte {
	return append(appendHead(b, majorBytes, uint64(len(s))), s...)
}

func appendText(b []byte, s string) []byte {
	return append(appendHead(b, majorText, uint64(len(s))), s...)
}

var errTruncated = errors.New("it ends inside an item")

// cborReader reads items until its first error, and zeros after that.
type cborReader struct {
	rest []byte
	err  error
}

func (c *cborReader) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.rest = nil
}

func (c *cborReader) more() bool { return len(c.rest) > 0 }

func (c *cborReader) at(major byte) bool { return c.more() && c.rest[0]&majorMask == major }

// end returns the first error, and makes it one that anything is left.
func (c *cborReader) end() error {
	if c.more() {
		c.fail(fmt.Errorf("%d bytes follow its end", len(c.rest)))
	}
	return c.err
}

func (c *cborReader) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.fail(errTruncated)
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

var leastOfWidth = [...]uint64{24, 1 << 8, 1 << 16, 1 << 32}

func (c *cborReader) head(major byte) uint64 {
	if !c.more() {
		c.fail(errTruncated)
		return 0
	}
	first := c.rest[0]
	info := first &^ majorMask
	if first&majorMask != major || info > 27 {
		c.fail(fmt.Errorf("an item begins with %#02x, where major type %d belongs", first, major>>5))
		return 0
	}
	head := c.take(uint64(headWidth(first)))
	if info < 24 {
		return uint64(info)
	}
	var n uint64
	for i := 1; i < len(head); i++ {
		n = n<<8 | uint64(head[i])
	}
	if n < leastOfWidth[info-24] {
		c.fail(errors.New("a number is not in its shortest form"))
		return 0
	}
	return n
}

func (c *cborReader) uint() uint64  { return c.head(majorUint) }
func (c *cborReader) bytes() []byte { return c.take(c.head(majorBytes)) }
func (c *cborReader) text() []byte  { return c.take(c.head(majorText)) }

// int reads a number from zero to the largest int64.
func (c *cborReader) int() int64 {
	n := c.uint()
	if n > math.MaxInt64 {
		c.fail(fmt.Errorf("%d is out of range", n))
	}
	return int64(n)
}

// array reads a length that the remaining bytes could fill.
func (c *cborReader) array() int {
	n := c.head(majorArray)
	if n > uint64(len(c.rest)) {
		c.fail(errTruncated)
		return 0
	}
	return int(n)
}

func (c *cborReader) replica() (r Replica) {
	b := c.bytes()
	if len(b) != len(r) {
		c.fail(errors.New("a replica is not 16 bytes long"))
	}
	copy(r[:], b)
	return r
}
