package riblt

import "fmt"

// Prefix keeps the first cells of a set's stream up to date while the set
// changes, at a cost logarithmic in its length for each change.
//
// It holds no symbols, so the caller must add only what the set lacks and
// remove only what it holds; a [Sketch] checks both. Methods other than Add and
// Remove only read, so they may run under a shared lock.
type Prefix[T any] struct {
	*algebra[T]
	cells   []CodedSymbol[T]
	scratch [1]entry[T] // Saves an allocation for each change.
}

// NewPrefix returns the first n cells of the empty set.
func NewPrefix[T any](codec Codec[T], n int) (*Prefix[T], error) {
	a, err := newAlgebra(codec)
	if err != nil {
		return nil, err
	}
	if n < 1 || n > MaxCells {
		return nil, fmt.Errorf("riblt: length is %d cells, must be 1 to %d: %w", n, MaxCells, ErrLimit)
	}
	return &Prefix[T]{algebra: a, cells: a.extend(nil, n)}, nil
}

// Add records that v has joined the set.
func (p *Prefix[T]) Add(v T) error { return p.change(v, 1) }

// Remove records that v has left the set.
func (p *Prefix[T]) Remove(v T) error { return p.change(v, -1) }

func (p *Prefix[T]) change(v T, sign int64) error {
	if err := p.admit(&p.scratch[0], v); err != nil {
		return err
	}
	p.spread(p.cells, 0, p.scratch[:], sign)
	return nil
}

// Len returns the number of cells.
func (p *Prefix[T]) Len() int { return len(p.cells) }

// Cells returns a copy of the cells.
func (p *Prefix[T]) Cells() []CodedSymbol[T] { return p.clone(p.cells) }

// Clone returns an independent copy, at the cost of copying the cells.
func (p *Prefix[T]) Clone() *Prefix[T] { return &Prefix[T]{algebra: p.algebra, cells: p.Cells()} }

// Encoder returns a sealed encoder for the set as it is now. It starts with a
// copy of the prefix and, only if the stream outgrows that, calls scan as
// [NewScanEncoder] does. Scan must see the set as it was at this call. If scan
// is nil, the stream ends after the prefix with [ErrLimit].
func (p *Prefix[T]) Encoder(scan Scan[T]) *Encoder[T] {
	return newScanEncoder(p.algebra, p.Cells(), scan)
}
