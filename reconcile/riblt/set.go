package riblt

import (
	"fmt"
	"math/bits"
)

// maxSymbols keeps a set's positions, and the size of its table, within 32 bits.
const maxSymbols = 1 << 29

// set holds distinct symbols, each with its place in the stream.
type set[T any] struct {
	*algebra[T]
	// Invariant: every batch but the last holds batchSymbols entries. So growth
	// never copies a large array.
	batches [][]entry[T]
	size    int
	// slots is an open-addressed table, at most half full. A slot holds the tag
	// of a symbol's checksum above its position plus one, or 0 if it is free.
	// Unlike a map it needs no second hash and allows equal checksums.
	slots []uint64
}

// tagOf mixes a checksum, in case a custom codec leaves its high bits unused.
func tagOf(checksum uint64) uint64 { return checksum * 0x9e3779b97f4a7c15 >> 32 }

// home returns the first slot to try for a tag. It rises with the tag, so that
// growing the table reads and writes memory in order.
func (s *set[T]) home(tag uint64) int { return int(tag * uint64(len(s.slots)) >> 32) }

// find returns the slot of e's symbol, or else the free slot where it belongs.
func (s *set[T]) find(e *entry[T]) (slot int, found bool) {
	if len(s.slots) == 0 {
		return 0, false
	}
	tag := tagOf(e.checksum)
	for slot = s.home(tag); s.slots[slot] != 0; slot = (slot + 1) & (len(s.slots) - 1) {
		if s.slots[slot]>>32 != tag {
			continue
		}
		at := uint32(s.slots[slot]) - 1
		if s.codec.Equal(s.batches[at/batchSymbols][at%batchSymbols].symbol, e.symbol) {
			return slot, true
		}
	}
	return slot, false
}

func (s *set[T]) has(e *entry[T]) bool {
	_, found := s.find(e)
	return found
}

// insert takes over an admitted entry.
func (s *set[T]) insert(e *entry[T]) error {
	if s.size == maxSymbols {
		return fmt.Errorf("riblt: set has reached its limit of %d symbols: %w", maxSymbols, ErrLimit)
	}
	if 2*s.size >= len(s.slots) {
		s.grow()
	}
	slot, found := s.find(e)
	if found {
		return fmt.Errorf("riblt: add: %w", ErrDuplicate)
	}
	if s.size%batchSymbols == 0 {
		// The first batch starts empty, so that a small set stays small.
		s.batches = append(s.batches, make([]entry[T], 0, min(s.size, batchSymbols)))
	}
	last := &s.batches[len(s.batches)-1]
	*last = append(*last, *e)
	s.size++
	s.slots[slot] = tagOf(e.checksum)<<32 | uint64(s.size)
	return nil
}

func (s *set[T]) grow() {
	old := s.slots
	s.slots = make([]uint64, max(16, 2<<bits.Len(uint(s.size))))
	for _, v := range old {
		if v == 0 {
			continue
		}
		slot := s.home(v >> 32)
		for s.slots[slot] != 0 {
			slot = (slot + 1) & (len(s.slots) - 1)
		}
		s.slots[slot] = v
	}
}

// fill spreads the symbols over cells, which must follow those of the last call.
func (s *set[T]) fill(cells []CodedSymbol[T], from int, sign int64) {
	for _, batch := range s.batches {
		s.spread(cells, from, batch, sign)
	}
}

// symbols returns copies of the symbols.
func (s *set[T]) symbols() []T {
	out := make([]T, 0, s.size)
	for _, batch := range s.batches {
		for i := range batch {
			out = append(out, s.codec.Clone(batch[i].symbol))
		}
	}
	return out
}
