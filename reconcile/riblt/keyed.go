package riblt

import (
	"bytes"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/dchest/siphash"
)

// MinKeyBytes is the length of the shortest key that the built-in codecs take.
const MinKeyBytes = 16

// keyed is what the built-in codecs share: a SipHash key and a compatibility
// ID, both derived from the caller's key, so that the ID may be shown.
type keyed struct {
	k0, k1 uint64
	width  int
	id     [32]byte
}

func newKeyed(kind string, width int, key []byte) (keyed, error) {
	if len(key) < MinKeyBytes {
		return keyed{}, fmt.Errorf("riblt: key has %d bytes, minimum is %d: %w", len(key), MinKeyBytes, ErrInvalidCodec)
	}
	if width < 1 {
		return keyed{}, fmt.Errorf("riblt: width is %d bytes, minimum is 1: %w", width, ErrInvalidCodec)
	}
	derived, err := hkdf.Key(sha256.New, key, nil, fmt.Sprintf("%s %s %d", ProtocolVersion, kind, width), 48)
	if err != nil {
		return keyed{}, fmt.Errorf("riblt: derive key: %w: %w", err, ErrInvalidCodec)
	}
	return keyed{
		k0:    binary.LittleEndian.Uint64(derived),
		k1:    binary.LittleEndian.Uint64(derived[8:]),
		width: width,
		id:    [32]byte(derived[16:]),
	}, nil
}

// CompatibilityID identifies the protocol version, the kind of symbol, its width and the key.
func (k keyed) CompatibilityID() [32]byte { return k.id }

// Width returns the number of bytes in a symbol.
func (k keyed) Width() int { return k.width }

// Uint64Codec is the keyed codec for uint64 symbols. It does not allocate.
type Uint64Codec struct{ keyed }

// NewUint64Codec returns a codec under a secret key of at least [MinKeyBytes].
func NewUint64Codec(key []byte) (Uint64Codec, error) {
	k, err := newKeyed("uint64", 8, key)
	return Uint64Codec{k}, err
}

// Zero returns 0.
func (Uint64Codec) Zero() uint64 { return 0 }

// IsZero reports whether v is 0.
func (Uint64Codec) IsZero(v uint64) bool { return v == 0 }

// Clone returns v.
func (Uint64Codec) Clone(v uint64) uint64 { return v }

// Equal reports whether a and b are equal.
func (Uint64Codec) Equal(a, b uint64) bool { return a == b }

// Validate accepts every value.
func (Uint64Codec) Validate(uint64) error { return nil }

// XOR returns a ^ b.
func (Uint64Codec) XOR(a, b uint64) uint64 { return a ^ b }

// Hash returns the two halves of the SipHash-128 of v's binary form.
func (c Uint64Codec) Hash(v uint64) (mapping, checksum uint64) {
	var buf [8]byte
	return siphash.Hash128(c.k0, c.k1, c.AppendSymbol(buf[:0], v))
}

// AppendSymbol appends v in little-endian order.
func (Uint64Codec) AppendSymbol(dst []byte, v uint64) []byte {
	return binary.LittleEndian.AppendUint64(dst, v)
}

// ParseSymbol reads a little-endian value.
func (Uint64Codec) ParseSymbol(src []byte) uint64 { return binary.LittleEndian.Uint64(src) }

func (Uint64Codec) plain(uint64) {}

// Array lists the symbol types of [ArrayCodec]. Other widths use [BytesCodec].
type Array interface {
	~[8]byte | ~[12]byte | ~[16]byte | ~[20]byte | ~[24]byte | ~[32]byte |
		~[40]byte | ~[48]byte | ~[56]byte | ~[64]byte
}

// ArrayCodec is the keyed codec for byte arrays. It does not allocate, and is
// compatible with a [BytesCodec] of the same width and key.
type ArrayCodec[A Array] struct{ keyed }

// NewArrayCodec returns a codec under a secret key of at least [MinKeyBytes].
func NewArrayCodec[A Array](key []byte) (ArrayCodec[A], error) {
	var v A
	k, err := newKeyed("bytes", len(v), key)
	return ArrayCodec[A]{k}, err
}

// Zero returns the array of zeros.
func (ArrayCodec[A]) Zero() (zero A) { return zero }

// IsZero reports whether v holds only zeros.
func (c ArrayCodec[A]) IsZero(v A) bool { return v == c.Zero() }

// Clone returns v.
func (ArrayCodec[A]) Clone(v A) A { return v }

// Equal reports whether a and b are equal.
func (ArrayCodec[A]) Equal(a, b A) bool { return a == b }

// Validate accepts every value.
func (ArrayCodec[A]) Validate(A) error { return nil }

// XOR returns the bytewise XOR of a and b.
func (ArrayCodec[A]) XOR(a, b A) A {
	xorPlain(&a, &b)
	return a
}

// Hash returns the two halves of the SipHash-128 of v.
func (c ArrayCodec[A]) Hash(v A) (mapping, checksum uint64) {
	return siphash.Hash128(c.k0, c.k1, bytesOf(&v))
}

// AppendSymbol appends the bytes of v.
func (ArrayCodec[A]) AppendSymbol(dst []byte, v A) []byte { return append(dst, bytesOf(&v)...) }

// ParseSymbol copies src into an array.
func (ArrayCodec[A]) ParseSymbol(src []byte) A { return A(src) }

func (ArrayCodec[A]) plain(A) {}

// BytesCodec is the keyed codec for byte slices of one width. It refuses any
// other length: with padding, a symbol's trailing zeros would be ambiguous.
type BytesCodec struct{ keyed }

// NewBytesCodec returns a codec for symbols of width bytes, under a secret key
// of at least [MinKeyBytes].
func NewBytesCodec(width int, key []byte) (BytesCodec, error) {
	k, err := newKeyed("bytes", width, key)
	return BytesCodec{k}, err
}

// Zero returns a new slice of zeros.
func (c BytesCodec) Zero() []byte { return make([]byte, c.width) }

// IsZero reports whether v holds only zeros.
func (BytesCodec) IsZero(v []byte) bool {
	return !slices.ContainsFunc(v, func(b byte) bool { return b != 0 })
}

// Clone returns a copy of v.
func (BytesCodec) Clone(v []byte) []byte { return bytes.Clone(v) }

// Equal reports whether a and b are equal.
func (BytesCodec) Equal(a, b []byte) bool { return bytes.Equal(a, b) }

// Validate refuses a slice of the wrong width.
func (c BytesCodec) Validate(v []byte) error {
	if len(v) != c.width {
		return fmt.Errorf("symbol has %d bytes, width is %d", len(v), c.width)
	}
	return nil
}

// XOR returns the bytewise XOR of a and b in a new slice.
func (c BytesCodec) XOR(a, b []byte) []byte {
	out := c.Zero()
	subtle.XORBytes(out, a, b)
	return out
}

// Hash returns the two halves of the SipHash-128 of v.
func (c BytesCodec) Hash(v []byte) (mapping, checksum uint64) {
	return siphash.Hash128(c.k0, c.k1, v)
}

// AppendSymbol appends v.
func (BytesCodec) AppendSymbol(dst, v []byte) []byte { return append(dst, v...) }

// ParseSymbol returns a copy of src.
func (BytesCodec) ParseSymbol(src []byte) []byte { return bytes.Clone(src) }

func (BytesCodec) xorInPlace(dst, src *[]byte) { subtle.XORBytes(*dst, *dst, *src) }
