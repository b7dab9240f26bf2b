package riblt

import (
	"encoding/binary"
	"fmt"
	"slices"
)

const checksumBytes = 8

// AppendCells appends the binary form of a burst of cells to dst.
//
// The form is the number of cells as a uvarint, then for each cell its symbol,
// its checksum in little-endian order, and a varint of its count less that of
// the cell before it in the burst. Neighbouring counts are close, so that takes
// one or two bytes.
func AppendCells[T any](dst []byte, codec WireCodec[T], cells []CodedSymbol[T]) ([]byte, error) {
	if err := checkCodec[T](codec); err != nil {
		return dst, err
	}
	out := slices.Grow(dst, binary.MaxVarintLen64+len(cells)*(codec.Width()+checksumBytes+2))
	out = binary.AppendUvarint(out, uint64(len(cells)))
	var previous int64
	for i, c := range cells {
		if err := codec.Validate(c.Symbol); err != nil {
			return dst, fmt.Errorf("riblt: cell %d: %w: %w", i, err, ErrInvalidSymbol)
		}
		out = codec.AppendSymbol(out, c.Symbol)
		out = binary.LittleEndian.AppendUint64(out, c.Checksum)
		out = binary.AppendVarint(out, c.Count-previous)
		previous = c.Count
	}
	return out, nil
}

// ParseCells reads one burst of at most maxCells cells, which must fill src. It
// accepts only what [AppendCells] writes, allocates in proportion to len(src),
// and does not keep src.
func ParseCells[T any](src []byte, codec WireCodec[T], maxCells int) ([]CodedSymbol[T], error) {
	if err := checkCodec[T](codec); err != nil {
		return nil, err
	}
	n, size := binary.Uvarint(src)
	if !shortestVarint(src, size) {
		return nil, fmt.Errorf("riblt: burst does not start with a number of cells: %w", ErrMalformed)
	}
	if n > uint64(max(maxCells, 0)) {
		return nil, fmt.Errorf("riblt: burst has %d cells, limit is %d: %w", n, maxCells, ErrLimit)
	}
	src = src[size:]
	width := codec.Width()
	fixed := width + checksumBytes
	if n > uint64(len(src)/(fixed+1)) {
		return nil, fmt.Errorf("riblt: %d bytes cannot hold %d cells: %w", len(src), n, ErrMalformed)
	}
	cells := make([]CodedSymbol[T], n)
	var count int64
	for i := range cells {
		if len(src) <= fixed {
			return nil, malformedCell(i, "of the burst is cut short")
		}
		step, size := binary.Varint(src[fixed:])
		if !shortestVarint(src[fixed:], size) {
			return nil, malformedCell(i, "of the burst has a bad count")
		}
		count += step
		cells[i] = CodedSymbol[T]{codec.ParseSymbol(src[:width]), binary.LittleEndian.Uint64(src[width:]), count}
		src = src[fixed+size:]
	}
	if len(src) > 0 {
		return nil, fmt.Errorf("riblt: %d bytes follow the burst: %w", len(src), ErrMalformed)
	}
	return cells, nil
}

// shortestVarint reports whether a varint of size bytes was read, with no padding.
func shortestVarint(src []byte, size int) bool {
	return size == 1 || size > 1 && src[size-1] != 0
}
