package riblt

import "fmt"

// TryDecode peels every symbol that the cells received so far reveal. Needing
// more cells is not an error: see [Decoder.Complete]. An error means that the
// cells contradict each other or the local set, or that the difference is past
// its limit. It lasts until Reset.
func (d *Decoder[T]) TryDecode() error {
	for d.failure == nil && len(d.candidates) > 0 {
		last := len(d.candidates) - 1
		index := d.candidates[last]
		d.candidates = d.candidates[:last]
		d.failure = d.peel(index)
	}
	if d.failure == nil {
		d.failure = d.confirm()
	}
	return d.failure
}

func (d *Decoder[T]) nominate(index int) {
	if count := d.cells[index].Count; index < d.received && (count == 1 || count == -1) {
		d.candidates = append(d.candidates, index)
	}
}

// peel takes the symbol out of every cell if the cell at index holds only one.
func (d *Decoder[T]) peel(index int) error {
	cell, e := &d.cells[index], &d.peeled
	sign := cell.Count
	if sign != 1 && sign != -1 {
		return nil
	}
	if err := d.admit(e, cell.Symbol); err != nil {
		return err
	}
	if e.checksum != cell.Checksum {
		return nil // A mixture whose counts happen to sum to one.
	}
	if err := d.checkPeel(e, index, sign); err != nil {
		return err
	}
	belongs := false
	for ; e.cursor.index < len(d.cells); e.cursor = e.cursor.next() {
		c := &d.cells[e.cursor.index]
		d.xor(&c.Symbol, &e.symbol)
		c.Checksum ^= e.checksum
		c.Count -= sign
		d.nominate(e.cursor.index)
		belongs = belongs || e.cursor.index == index
	}
	switch {
	case !belongs:
		return malformedCell(index, "holds a symbol that does not map to it")
	case sign == 1:
		return d.remoteOnly.insert(e)
	default:
		return d.localOnly.insert(e)
	}
}

// checkPeel refuses what no pair of sets can produce. That bounds the peeling:
// crafted cells could otherwise pass one symbol back and forth for ever.
func (d *Decoder[T]) checkPeel(e *entry[T], index int, sign int64) error {
	found := d.remoteOnly.size + d.localOnly.size
	switch {
	case d.empty > 0:
		return malformedCell(index, "adds to a difference that was complete")
	case found >= d.received:
		return malformedCell(index, "reveals more symbols than there are cells")
	case d.remoteOnly.has(e) || d.localOnly.has(e):
		return malformedCell(index, "reveals a symbol for the second time")
	case d.local.held.size > 0 && d.local.held.has(e) != (sign == -1):
		return malformedCell(index, "contradicts the local set")
	case found >= d.limits.MaxDecodedSymbols:
		return fmt.Errorf("riblt: difference is past its limit of %d symbols: %w", d.limits.MaxDecodedSymbols, ErrLimit)
	}
	return nil
}

// confirm advances d.empty. Every symbol is in cell 0, so once that is empty
// all cells must be.
func (d *Decoder[T]) confirm() error {
	for d.empty < d.received && d.isEmpty(&d.cells[d.empty]) {
		d.empty++
	}
	if d.empty > 0 && d.empty < d.received {
		return malformedCell(d.empty, "is not empty although cell 0 is")
	}
	return nil
}

func malformedCell(index int, why string) error {
	return fmt.Errorf("riblt: cell %d %s: %w", index, why, ErrMalformed)
}
