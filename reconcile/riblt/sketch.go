package riblt

import (
	"fmt"
	"slices"
)

// Sketch is a fixed number of cells for a set that it also remembers, so it can
// refuse a wrong Add or Remove. Subtracting another sketch seals it: it then
// stands for a difference, and can only be read.
type Sketch[T any] struct {
	prefix  *Prefix[T]
	members map[uint64][]T // By checksum; nil once sealed.
}

// NewSketch returns a sketch of n cells for the empty set.
func NewSketch[T any](codec Codec[T], n int) (*Sketch[T], error) {
	prefix, err := NewPrefix(codec, n)
	if err != nil {
		return nil, err
	}
	return &Sketch[T]{prefix: prefix, members: map[uint64][]T{}}, nil
}

// Add copies v into the set.
func (s *Sketch[T]) Add(v T) error {
	e, at, err := s.locate(v)
	if err != nil {
		return err
	}
	if at >= 0 {
		return fmt.Errorf("riblt: add: %w", ErrDuplicate)
	}
	s.members[e.checksum] = append(s.members[e.checksum], e.symbol)
	s.prefix.spread(s.prefix.cells, 0, []entry[T]{e}, 1)
	return nil
}

// Remove takes v out of the set.
func (s *Sketch[T]) Remove(v T) error {
	e, at, err := s.locate(v)
	if err != nil {
		return err
	}
	if at < 0 {
		return fmt.Errorf("riblt: remove: %w", ErrNotFound)
	}
	if rest := slices.Delete(s.members[e.checksum], at, at+1); len(rest) > 0 {
		s.members[e.checksum] = rest
	} else {
		delete(s.members, e.checksum)
	}
	s.prefix.spread(s.prefix.cells, 0, []entry[T]{e}, -1)
	return nil
}

// locate admits v and finds it among the members with its checksum, or returns -1.
func (s *Sketch[T]) locate(v T) (e entry[T], at int, err error) {
	if s.Sealed() {
		return e, -1, fmt.Errorf("riblt: change to a subtracted sketch: %w", ErrSealed)
	}
	if err := s.prefix.admit(&e, v); err != nil {
		return e, -1, err
	}
	return e, slices.IndexFunc(s.members[e.checksum], func(m T) bool { return s.prefix.codec.Equal(m, v) }), nil
}

// Subtract turns s into the difference between its set and other's, and seals it.
func (s *Sketch[T]) Subtract(other *Sketch[T]) error {
	p, q := s.prefix, other.prefix
	switch {
	case s.Sealed() || other.Sealed():
		return fmt.Errorf("riblt: subtraction with a subtracted sketch: %w", ErrSealed)
	case p.Len() != q.Len():
		return fmt.Errorf("riblt: sketches have %d and %d cells: %w", p.Len(), q.Len(), ErrIncompatible)
	case p.codec.CompatibilityID() != q.codec.CompatibilityID():
		return fmt.Errorf("riblt: sketches differ in codec, width or key: %w", ErrIncompatible)
	}
	for i := range p.cells {
		p.addCell(&p.cells[i], &q.cells[i], -1)
	}
	s.members = nil
	return nil
}

// Sealed reports whether s has been subtracted from.
func (s *Sketch[T]) Sealed() bool { return s.members == nil }

// Len returns the number of cells.
func (s *Sketch[T]) Len() int { return s.prefix.Len() }

// Cells returns a copy of the cells. They are the start of the set's stream, so
// a [Decoder] at another peer can take them.
func (s *Sketch[T]) Cells() []CodedSymbol[T] { return s.prefix.Cells() }

// Decode returns the symbols that were only in s and those only in the sketch
// subtracted from it, or [ErrIncomplete]. It does not change s.
func (s *Sketch[T]) Decode() (own, other []T, err error) {
	d, err := NewDecoderWithLimits(s.prefix.codec, DecoderLimits{MaxCells: s.Len()})
	if err != nil {
		return nil, nil, err
	}
	complete, err := d.AddBurst(s.prefix.cells)
	if err != nil {
		return nil, nil, err
	}
	if !complete {
		return nil, nil, fmt.Errorf("riblt: sketch of %d cells: %w", s.Len(), ErrIncomplete)
	}
	return d.Remote(), d.Local(), nil
}
