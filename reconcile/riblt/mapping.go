package riblt

import "math"

// MaxCells is the length of the whole stream: cell indexes lie below it.
const MaxCells = math.MaxInt32

// cursor walks the cells that hold one symbol. It starts at cell 0 with the
// symbol's mapping hash as its state, and lands on cell i with a probability
// close to 1/(1+i/2).
type cursor struct {
	state uint64
	index int // MaxCells once the stream has ended.
}

// next returns the cursor at the symbol's following cell, which is
// (index+1.5)/sqrt(u) - 0.5, rounded down, for a uniform u in (0, 1].
//
// Every CPU must agree on the result. Go may fuse a floating-point product with
// a sum, so there is neither: both conversions to float64 are exact, and IEEE
// 754 fixes the result of the square root and of the division.
func (c cursor) next() cursor {
	state := c.state*6364136223846793005 + 1442695040888963407 // Knuth's MMIX generator.
	root := math.Sqrt(float64(int64(state>>12) + 1))           // sqrt(u) * 2^26.
	twice := int64(float64((2*int64(c.index)+3)<<26) / root)
	return cursor{state, int(min((twice-1)>>1, MaxCells))}
}
