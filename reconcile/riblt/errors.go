package riblt

import "errors"

// Errors of this package wrap one of these, or are the error of a [Scan].
var (
	// ErrInvalidCodec reports a short key, a bad width, or a codec that did not come from its constructor.
	ErrInvalidCodec = errors.New("invalid codec")
	// ErrInvalidSymbol reports a symbol that its codec refuses.
	ErrInvalidSymbol = errors.New("invalid symbol")
	// ErrDuplicate reports a symbol that the set already holds.
	ErrDuplicate = errors.New("duplicate symbol")
	// ErrNotFound reports the removal of a symbol that the set does not hold.
	ErrNotFound = errors.New("symbol not found")
	// ErrSealed reports a change to a set that can no longer change.
	ErrSealed = errors.New("set is sealed")
	// ErrIncompatible reports sketches of different lengths or codecs.
	ErrIncompatible = errors.New("incompatible sketches")
	// ErrIncomplete reports a sketch with too few cells for its difference.
	ErrIncomplete = errors.New("too few cells to decode")
	// ErrLimit reports a count of cells or symbols that is out of bounds.
	ErrLimit = errors.New("out of bounds")
	// ErrMalformed reports bytes or cells that no encoder of a set produces.
	ErrMalformed = errors.New("malformed cells")
)
