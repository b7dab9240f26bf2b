package riblt

import "fmt"

// Codec gives symbols of type T the algebra and the hashes that coding needs.
// No method may change its arguments.
type Codec[T any] interface {
	// Zero returns the identity of XOR.
	Zero() T
	// IsZero reports whether v is the identity.
	IsZero(v T) bool
	// Clone returns a copy of v that shares no memory with it.
	Clone(v T) T
	// Equal reports whether a and b are the same symbol.
	Equal(a, b T) bool
	// Validate refuses values outside the algebra. It must accept the XOR of
	// any values that it accepts, since cells hold such mixtures.
	Validate(v T) error
	// XOR is commutative and associative, and XOR(v, v) is Zero.
	XOR(a, b T) T
	// Hash returns two independent hashes of a valid v: mapping chooses its
	// cells, and checksum tells a cell that holds only v from a mixture.
	Hash(v T) (mapping, checksum uint64)
	// CompatibilityID identifies the representation, the hashes and their key.
	// All zeros marks a codec that is not fit for use.
	CompatibilityID() [32]byte
}

// WireCodec is a [Codec] whose symbols have a binary form of one width, as
// [AppendCells] and [ParseCells] need. The built-in codecs are WireCodecs.
type WireCodec[T any] interface {
	Codec[T]
	// Width returns the number of bytes in a symbol's binary form.
	Width() int
	// AppendSymbol appends the binary form of a valid v.
	AppendSymbol(dst []byte, v T) []byte
	// ParseSymbol reads exactly Width bytes, and does not keep them.
	ParseSymbol(src []byte) T
}

// HashedSymbol is a symbol with its hashes, for diagnostics. Nothing accepts
// one as input, so hashes can never disagree with their symbol.
type HashedSymbol[T any] struct {
	Symbol      T
	MappingHash uint64
	Checksum    uint64
}

// Hash validates v and returns a copy of it with its hashes.
func Hash[T any](codec Codec[T], v T) (HashedSymbol[T], error) {
	a, err := newAlgebra(codec)
	if err != nil {
		return HashedSymbol[T]{}, err
	}
	var e entry[T]
	if err := a.admit(&e, v); err != nil {
		return HashedSymbol[T]{}, err
	}
	return HashedSymbol[T]{Symbol: e.symbol, MappingHash: e.cursor.state, Checksum: e.checksum}, nil
}

func checkCodec[T any](codec Codec[T]) error {
	if codec == nil || codec.CompatibilityID() == [32]byte{} {
		return fmt.Errorf("riblt: codec is not initialised: %w", ErrInvalidCodec)
	}
	return nil
}
