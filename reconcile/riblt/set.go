package riblt

import "fmt"

// maxSymbols keeps a set's positions and tables within 32 bits.
const maxSymbols = 1 << 28

// set holds distinct symbols, each with its place in the stream.
type set[T any] struct {
	*algebra[T]
	// Invariant: every batch but the last holds batchSymbols entries. So growth
	// never copies a large array.
	batches [][]entry[T]
	size    int

	// filter is a Bloom filter of the checksums, a byte or more for each symbol.
	// It is small enough to stay in the cache, and rules out nearly every absent
	// symbol, which is what lets a million insertions refuse duplicates cheaply.
	filter []uint64
	// heads and links chain positions (plus one) by checksum, to settle what the
	// filter cannot. They catch up only then: in a run, cache misses overlap.
	heads, links []uint32
}

// slot spreads checksums over a table of n, and gives each up to four bits of a word.
func slot(checksum uint64, n int) (index int, mark uint64) {
	h := checksum * 0x9e3779b97f4a7c15 // A custom codec may leave the high bits unused.
	return int(h >> 32 * uint64(n) >> 32), 1<<(h>>8&63) | 1<<(h>>14&63) | 1<<(h>>20&63) | 1<<(h>>26&63)
}

func (s *set[T]) at(position int) *entry[T] {
	return &s.batches[uint(position)/batchSymbols][uint(position)%batchSymbols]
}

func (s *set[T]) has(e *entry[T]) bool {
	if s.size == 0 {
		return false
	}
	word, mark := slot(e.checksum, len(s.filter))
	return s.filter[word]&mark == mark && s.search(e)
}

func (s *set[T]) search(e *entry[T]) bool {
	for position := len(s.links); position < s.size; position++ {
		chain, _ := slot(s.at(position).checksum, len(s.heads))
		s.links = append(s.links, s.heads[chain])
		s.heads[chain] = uint32(position + 1)
	}
	chain, _ := slot(e.checksum, len(s.heads))
	for next := s.heads[chain]; next != 0; next = s.links[next-1] {
		if held := s.at(int(next - 1)); held.checksum == e.checksum && s.codec.Equal(held.symbol, e.symbol) {
			return true
		}
	}
	return false
}

// insert takes over an admitted entry.
func (s *set[T]) insert(e *entry[T]) error {
	if s.has(e) {
		return fmt.Errorf("riblt: add: %w", ErrDuplicate)
	}
	if s.size == maxSymbols {
		return fmt.Errorf("riblt: set has reached its limit of %d symbols: %w", maxSymbols, ErrLimit)
	}
	if s.size == len(s.heads) {
		s.grow()
	}
	if s.size%batchSymbols == 0 {
		// The first batch starts empty, so that a small set stays small.
		s.batches = append(s.batches, make([]entry[T], 0, min(s.size, batchSymbols)))
	}
	last := &s.batches[len(s.batches)-1]
	*last = append(*last, *e)
	s.size++
	s.mark(e.checksum)
	return nil
}

func (s *set[T]) mark(checksum uint64) {
	word, mark := slot(checksum, len(s.filter))
	s.filter[word] |= mark
}

// grow makes room for four times the symbols.
func (s *set[T]) grow() {
	room := max(16, 4*s.size)
	s.filter, s.heads, s.links = make([]uint64, room/8), make([]uint32, room), make([]uint32, 0, room)
	for position := range s.size {
		s.mark(s.at(position).checksum)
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
