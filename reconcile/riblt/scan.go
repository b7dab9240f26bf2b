package riblt

import "fmt"

// Scan makes one pass over a set: it calls add once for each symbol, in any
// order, and returns add's first error or its own. It may reuse a symbol's
// memory once add has returned.
//
// Every pass must see the same set, such as a database snapshot. Nothing
// remembers the symbols, so nothing can refuse a duplicate: a symbol that one
// side lists twice and the other does not list at all never decodes.
type Scan[T any] func(add func(T) error) error

// CellRange returns the cells of a set from index from up to, but excluding,
// to. It makes one pass, and needs no memory that grows with the set.
func CellRange[T any](codec Codec[T], from, to int, scan Scan[T]) ([]CodedSymbol[T], error) {
	a, err := newAlgebra(codec)
	if err != nil {
		return nil, err
	}
	if from < 0 || to < from || to > MaxCells {
		return nil, fmt.Errorf("riblt: cells [%d, %d) are not a range within [0, %d): %w", from, to, MaxCells, ErrLimit)
	}
	cells := a.extend(nil, to-from)
	if err := a.scanInto(cells, from, scan); err != nil {
		return nil, err
	}
	return cells, nil
}

func (a *algebra[T]) scanInto(cells []CodedSymbol[T], from int, scan Scan[T]) error {
	if scan == nil {
		return fmt.Errorf("riblt: cell %d needs a scan of the set, and there is none: %w", from, ErrLimit)
	}
	batch, n := make([]entry[T], batchSymbols), 0
	var refused error // Kept, since a scan that drops it would leave wrong cells.
	err := scan(func(v T) error {
		if err := a.admit(&batch[n], v); err != nil {
			refused = err
			return err
		}
		if n++; n == len(batch) {
			a.spread(cells, from, batch, 1)
			n = 0
		}
		return nil
	})
	if err != nil {
		return err
	}
	a.spread(cells, from, batch[:n], 1)
	return refused
}
