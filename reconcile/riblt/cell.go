package riblt

import (
	"fmt"
	"slices"
)

// CodedSymbol is one cell: the sum of the symbols that map to its index.
type CodedSymbol[T any] struct {
	Symbol   T      // XOR of the symbols.
	Checksum uint64 // XOR of their checksums.
	Count    int64  // How many were added, less how many were subtracted.
}

// entry is a symbol on its way through the cells.
type entry[T any] struct {
	symbol   T
	checksum uint64
	cursor   cursor // The first of its cells that it has not been added to.
}

// algebra is a checked codec with the arithmetic of cells.
type algebra[T any] struct {
	codec Codec[T]
	plain bool // See plainCodec.
	xor   func(dst, src *T)
}

func newAlgebra[T any](codec Codec[T]) (*algebra[T], error) {
	if err := checkCodec(codec); err != nil {
		return nil, err
	}
	a := &algebra[T]{codec: codec}
	switch c := codec.(type) {
	case plainCodec[T]:
		a.plain, a.xor = true, xorPlain[T]
	case interface{ xorInPlace(dst, src *T) }:
		a.xor = c.xorInPlace
	default:
		// XOR may return one of its operands, which a cell must not share.
		a.xor = func(dst, src *T) { *dst = codec.Clone(codec.XOR(*dst, *src)) }
	}
	return a, nil
}

func (a *algebra[T]) validate(v T) error {
	if err := a.codec.Validate(v); err != nil {
		return fmt.Errorf("riblt: %w: %w", err, ErrInvalidSymbol)
	}
	return nil
}

// admit is the one way in for a symbol: it validates, copies and hashes v into e.
func (a *algebra[T]) admit(e *entry[T], v T) error {
	if err := a.validate(v); err != nil {
		return err
	}
	if !a.plain {
		v = a.codec.Clone(v)
	}
	mapping, checksum := a.codec.Hash(v)
	e.symbol, e.checksum, e.cursor = v, checksum, cursor{state: mapping}
	return nil
}

// extend appends n empty cells.
func (a *algebra[T]) extend(cells []CodedSymbol[T], n int) []CodedSymbol[T] {
	// Not append(cells, make(…)...), which allocates twice under the race detector.
	if end := len(cells) + n; end > cap(cells) {
		cells = append(make([]CodedSymbol[T], 0, max(end, 2*cap(cells))), cells...)
	}
	cells = cells[:len(cells)+n]
	clear(cells[len(cells)-n:])
	if !a.plain {
		for i := len(cells) - n; i < len(cells); i++ {
			cells[i].Symbol = a.codec.Clone(a.codec.Zero())
		}
	}
	return cells
}

func (a *algebra[T]) clone(cells []CodedSymbol[T]) []CodedSymbol[T] {
	cells = slices.Clone(cells)
	if !a.plain {
		for i := range cells {
			cells[i].Symbol = a.codec.Clone(cells[i].Symbol)
		}
	}
	return cells
}

func (a *algebra[T]) isEmpty(c *CodedSymbol[T]) bool {
	return c.Count == 0 && c.Checksum == 0 && a.codec.IsZero(c.Symbol)
}

// addCell adds src to dst, or subtracts it if sign is -1.
func (a *algebra[T]) addCell(dst, src *CodedSymbol[T], sign int64) {
	a.xor(&dst.Symbol, &src.Symbol)
	dst.Checksum ^= src.Checksum
	dst.Count += sign * src.Count
}

// batchSymbols is how many symbols spread takes at once: few enough to stay in
// the first-level cache, and to be numbered by a byte.
const batchSymbols = 256

// spread adds each symbol of a batch (or subtracts it, if sign is -1) to those
// of its cells that are among cells, the first of which has the index from. It
// leaves every cursor past the last of them.
//
// The symbols advance in waves, one step each. Following one symbol to the end
// instead would wait for every division and mispredict every exit.
func (a *algebra[T]) spread(cells []CodedSymbol[T], from int, batch []entry[T], sign int64) {
	to := from + len(cells)
	var live [batchSymbols]uint8
	n := 0
	for i := range batch {
		live[uint8(n)] = uint8(i)
		n += below(batch[i].cursor.index, to)
	}
	for n > 0 {
		wave := live[:n]
		for _, i := range wave {
			e := &batch[i]
			at := e.cursor.index - from
			e.cursor = e.cursor.next()
			if at >= 0 {
				c := &cells[at]
				c.Checksum ^= e.checksum
				c.Count += sign
				if a.plain {
					xorPlain(&c.Symbol, &e.symbol) // The same as a.xor, but a direct call.
				} else {
					a.xor(&c.Symbol, &e.symbol)
				}
			}
		}
		n = 0
		for _, i := range wave {
			live[uint8(n)] = i
			n += below(batch[i].cursor.index, to)
		}
	}
}

// below returns 1 if index < to and 0 otherwise, without a branch.
func below(index, to int) int { return int(uint32(index-to) >> 31) }
