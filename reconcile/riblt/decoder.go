package riblt

import (
	"cmp"
	"fmt"
)

// DefaultMaxCells is a guess that lets a decoder find three million differences.
const DefaultMaxCells = 1 << 22

// DecoderLimits bounds a decoder's memory and work. A zero field takes its default.
type DecoderLimits struct {
	// MaxCells bounds the cells received. The default is [DefaultMaxCells].
	MaxCells int
	// MaxLocalSymbols bounds calls to AddLocal. The default is 2^28.
	MaxLocalSymbols int
	// MaxDecodedSymbols bounds both sides of the difference together. The
	// default is MaxCells, since a cell reveals at most one symbol.
	MaxDecodedSymbols int
}

// Decoder finds the difference between a local set and the set behind a stream
// of cells. Use a constructor to get one.
type Decoder[T any] struct {
	*algebra[T]
	limits DecoderLimits
	local  *Encoder[T]

	// Invariant: cells[:received] hold the remote set, less the local set, less
	// the difference found so far. The cells past them already have that
	// difference taken out, so receiving one needs no search for its symbols.
	cells    []CodedSymbol[T]
	received int
	// candidates lists the received cells whose count has become 1 or -1.
	candidates []int
	// empty counts the leading cells that are known to be fully explained.
	empty int

	remoteOnly, localOnly set[T]
	failure               error

	// Values handed to the codec by pointer would otherwise each be allocated.
	arrived CodedSymbol[T]
	peeled  entry[T]
}

// NewDecoder returns a decoder with the default limits and an empty local set.
func NewDecoder[T any](codec Codec[T]) (*Decoder[T], error) {
	return NewDecoderWithLimits(codec, DecoderLimits{})
}

// NewDecoderWithLimits returns a decoder with an empty local set.
func NewDecoderWithLimits[T any](codec Codec[T], limits DecoderLimits) (*Decoder[T], error) {
	local, err := NewEncoder(codec)
	if err != nil {
		return nil, err
	}
	return NewDecoderFrom(local, limits)
}

// NewDecoderFrom returns a decoder whose local set is that of an encoder which
// has produced no cell yet. The decoder takes the encoder over. With one from
// [Prefix.Encoder] or [NewScanEncoder], it holds only cells and the difference.
func NewDecoderFrom[T any](local *Encoder[T], limits DecoderLimits) (*Decoder[T], error) {
	if local.position > 0 {
		return nil, fmt.Errorf("riblt: local encoder is already at cell %d: %w", local.position, ErrSealed)
	}
	if min(limits.MaxCells, limits.MaxLocalSymbols, limits.MaxDecodedSymbols) < 0 {
		return nil, fmt.Errorf("riblt: negative limit in %+v: %w", limits, ErrLimit)
	}
	limits.MaxCells = min(cmp.Or(limits.MaxCells, DefaultMaxCells), MaxCells)
	limits.MaxLocalSymbols = cmp.Or(limits.MaxLocalSymbols, maxSymbols)
	limits.MaxDecodedSymbols = cmp.Or(limits.MaxDecodedSymbols, limits.MaxCells)
	d := new(Decoder[T])
	d.start(local, limits)
	return d, nil
}

func (d *Decoder[T]) start(local *Encoder[T], limits DecoderLimits) {
	a := local.held.algebra
	local.limit = limits.MaxCells
	*d = Decoder[T]{algebra: a, limits: limits, local: local, remoteOnly: set[T]{algebra: a}, localOnly: set[T]{algebra: a}}
}

// Reset makes d a new decoder with the same limits and an empty local set.
func (d *Decoder[T]) Reset() {
	d.local.Reset()
	d.start(d.local, d.limits)
}

// AddLocal copies v into the local set. The first cell seals that set.
func (d *Decoder[T]) AddLocal(v T) error {
	if !d.local.sealed && d.local.held.size >= d.limits.MaxLocalSymbols {
		return fmt.Errorf("riblt: local set has reached its limit of %d symbols: %w", d.limits.MaxLocalSymbols, ErrLimit)
	}
	return d.local.Add(v)
}

// AddCoded takes the next cell of the remote stream, and does not keep its
// memory. A cell that is refused leaves the decoder as it was. Cells that arrive
// after the decoder is complete do no harm.
func (d *Decoder[T]) AddCoded(cell CodedSymbol[T]) error {
	if d.failure != nil {
		return d.failure
	}
	if d.received >= d.limits.MaxCells {
		return fmt.Errorf("riblt: decoder has reached its limit of %d cells: %w", d.limits.MaxCells, ErrLimit)
	}
	if err := d.validate(cell.Symbol); err != nil {
		return err
	}
	local, err := d.local.next()
	if err != nil {
		return err
	}
	if d.received == len(d.cells) {
		d.grow()
	}
	c := &d.cells[d.received]
	d.arrived = cell
	d.addCell(c, &d.arrived, 1)
	d.addCell(c, local, -1)
	d.received++
	d.nominate(d.received - 1)
	return nil
}

// AddPair is AddCoded for a caller that computes its own local cells, as with
// [CellRange], and so leaves the decoder's local set empty.
func (d *Decoder[T]) AddPair(remote, local CodedSymbol[T]) error {
	if err := cmp.Or(d.validate(remote.Symbol), d.validate(local.Symbol)); err != nil {
		return err
	}
	return d.AddCoded(CodedSymbol[T]{
		Symbol:   d.codec.XOR(remote.Symbol, local.Symbol),
		Checksum: remote.Checksum ^ local.Checksum,
		Count:    remote.Count - local.Count,
	})
}

// AddBurst adds cells and decodes after each. It stops at the cell that
// completes the difference, and reports whether that has happened.
func (d *Decoder[T]) AddBurst(cells []CodedSymbol[T]) (complete bool, err error) {
	for i := 0; i < len(cells) && !d.Complete(); i++ {
		if err := d.AddCoded(cells[i]); err != nil {
			return false, err
		}
		if err := d.TryDecode(); err != nil {
			return false, err
		}
	}
	return d.Complete(), d.failure
}

// Complete reports whether TryDecode has explained every cell received, and
// there was one. Remote and Local are then the whole difference.
func (d *Decoder[T]) Complete() bool {
	return d.failure == nil && d.received > 0 && d.empty == d.received
}

// Received returns the number of cells taken so far.
func (d *Decoder[T]) Received() int { return d.received }

// Remote returns copies of the symbols found only in the remote set, in no order.
func (d *Decoder[T]) Remote() []T { return d.remoteOnly.symbols() }

// Local returns copies of the symbols found only in the local set, in no order.
func (d *Decoder[T]) Local() []T { return d.localOnly.symbols() }

func (d *Decoder[T]) grow() {
	from := len(d.cells)
	// Doubling, unlike blockGrowth, since this pass is only over the difference.
	d.cells = d.extend(d.cells, min(max(from, firstBlockCells), d.limits.MaxCells-from))
	d.remoteOnly.fill(d.cells[from:], from, -1)
	d.localOnly.fill(d.cells[from:], from, 1)
}
