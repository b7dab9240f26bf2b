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

// next returns the cursor at the symbol's following cell. The paper puts that at
// (index+1.5)/sqrt(u) - 0.5, rounded down, for a uniform u in (0, 1]. The larger
// of two uniform numbers is distributed as sqrt(u), and is cheaper.
//
// Every CPU must agree on the result. Go may fuse a floating-point product with
// a sum, so there is neither: both conversions to float64 are exact, and IEEE
// 754 fixes the quotient. Integer division is several times slower on many CPUs.
func (c cursor) next() cursor {
	const bits = 30
	state := c.state*6364136223846793005 + 1442695040888963407 // Knuth's MMIX generator.
	root := max(state>>(64-bits), state<<bits>>(64-bits)) + 1
	twice := int64(float64((2*int64(c.index)+3)<<bits) / float64(int64(root)))
	return cursor{state, int(min((twice-1)>>1, MaxCells))}
}
