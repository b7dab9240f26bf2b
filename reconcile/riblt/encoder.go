package riblt

import (
	"fmt"
	"iter"
)

// Cells are computed in blocks, each of which costs one pass over the set and
// ends blockGrowth times further on than the last. So passes are logarithmic in
// the difference, and memory is linear in it.
const (
	blockGrowth     = 4
	firstBlockCells = 16
	firstScanCells  = 4096 // A guess. A scan may read a disk, so it should be rare.
)

// blockEnd returns where the block that starts at from ends.
func blockEnd(from, first, limit int) int {
	return int(min(max(int64(from)*blockGrowth, int64(first)), int64(limit)))
}

// Encoder produces the stream of cells of one set. Use a constructor to get one.
type Encoder[T any] struct {
	held     set[T]
	scanning bool // The symbols come from scan, and held stays empty.
	scan     Scan[T]
	sealed   bool
	limit    int              // No block reaches past this index.
	position int              // The index of the next cell.
	block    []CodedSymbol[T] // Cells computed ahead, starting at position.
}

// NewEncoder returns an encoder that keeps its symbols in memory.
func NewEncoder[T any](codec Codec[T]) (*Encoder[T], error) {
	a, err := newAlgebra(codec)
	if err != nil {
		return nil, err
	}
	return &Encoder[T]{held: set[T]{algebra: a}, limit: MaxCells}, nil
}

// NewScanEncoder returns a sealed encoder that keeps no symbols, so its memory
// follows the number of cells taken, not the set. It calls scan for the first
// 4,096 cells, and again each time the stream has grown fourfold.
func NewScanEncoder[T any](codec Codec[T], scan Scan[T]) (*Encoder[T], error) {
	a, err := newAlgebra(codec)
	if err != nil {
		return nil, err
	}
	return newScanEncoder(a, nil, scan), nil
}

func newScanEncoder[T any](a *algebra[T], first []CodedSymbol[T], scan Scan[T]) *Encoder[T] {
	return &Encoder[T]{held: set[T]{algebra: a}, scanning: true, scan: scan, sealed: true, limit: MaxCells, block: first}
}

// Add copies v into the set. Taking the first cell seals the set, because a
// later symbol would change cells that are already gone.
func (e *Encoder[T]) Add(v T) error {
	if e.sealed {
		return fmt.Errorf("riblt: add to an encoder that scans or has started: %w", ErrSealed)
	}
	var added entry[T]
	if err := e.held.admit(&added, v); err != nil {
		return err
	}
	return e.held.insert(&added)
}

// Cells iterates over the stream from the current position, so a second range
// resumes where the first broke off. The cells belong to the caller. An error
// is the last thing yielded, and does not move the position.
func (e *Encoder[T]) Cells() iter.Seq2[CodedSymbol[T], error] {
	return func(yield func(CodedSymbol[T], error) bool) {
		for {
			cell, err := e.next()
			if err != nil {
				yield(CodedSymbol[T]{}, err)
				return
			}
			if !yield(*cell, nil) {
				return
			}
		}
	}
}

// Burst returns the next cells of the stream: at least one, and at most n. It
// stops short where more would take another pass over the set, since the cells
// in hand may be all that the decoder needs.
func (e *Encoder[T]) Burst(n int) ([]CodedSymbol[T], error) {
	if n < 1 {
		return nil, fmt.Errorf("riblt: burst of %d cells, minimum is 1: %w", n, ErrLimit)
	}
	return e.take(n)
}

// Position returns the index of the next cell, which is the number taken so far.
func (e *Encoder[T]) Position() int { return e.position }

// Reset makes e a new, empty encoder that keeps its symbols in memory.
func (e *Encoder[T]) Reset() {
	*e = Encoder[T]{held: set[T]{algebra: e.held.algebra}, limit: MaxCells}
}

func (e *Encoder[T]) next() (*CodedSymbol[T], error) {
	cells, err := e.take(1)
	if err != nil {
		return nil, err
	}
	return &cells[0], nil
}

// take gives away up to n cells; the encoder never touches them again.
func (e *Encoder[T]) take(n int) ([]CodedSymbol[T], error) {
	e.sealed = true
	if len(e.block) == 0 {
		if err := e.computeBlock(n); err != nil {
			return nil, err
		}
	}
	n = min(n, len(e.block))
	cells := e.block[:n:n]
	e.block = e.block[n:]
	e.position += n
	return cells, nil
}

func (e *Encoder[T]) computeBlock(wanted int) error {
	if e.position >= e.limit {
		return fmt.Errorf("riblt: stream has reached its limit of %d cells: %w", e.limit, ErrLimit)
	}
	first := firstScanCells
	if !e.scanning {
		first = min(max(wanted, firstBlockCells), firstScanCells)
	}
	block := e.held.extend(nil, blockEnd(e.position, first, e.limit)-e.position)
	if !e.scanning {
		e.held.fill(block, e.position, 1)
	} else if err := e.held.scanInto(block, e.position, e.scan); err != nil {
		return err
	}
	e.block = block
	return nil
}
