package crdt

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Order is the number that ranks the values of a max or min register. It holds
// any int64 and any finite float64 exactly, so that times in nanoseconds keep
// their order. The zero value is 0, and equal numbers are ==.
type Order struct {
	near float64 // The nearest float, and never negative zero.
	rest int64   // What an integer has beyond that.
}

// IntOrder returns n as an Order.
func IntOrder(n int64) Order {
	// The nearest float may be 2^63, which wraps to the right difference.
	near := float64(n)
	if n >= 0 {
		return Order{near, int64(uint64(n) - uint64(near))}
	}
	return Order{near, n - int64(near)}
}

// FloatOrder returns f as an Order. Writes refuse one that is not finite.
func FloatOrder(f float64) Order {
	if f == 0 {
		return Order{}
	}
	return Order{near: f}
}

// ParseOrder reads a decimal number. One that is not an int64 is rounded to a float64.
func ParseOrder(text string) (Order, error) {
	text = strings.TrimSpace(text)
	if n, err := parseInt64("order", text); err == nil {
		return IntOrder(n), nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if o := FloatOrder(f); err == nil && o.valid() {
		return o, nil
	}
	return Order{}, invalid(`"order" must be a finite number, not %.40q`, text)
}

// Float64 returns the nearest float64.
func (o Order) Float64() float64 { return o.near }

// Int64 returns o, if it is an int64.
func (o Order) Int64() (n int64, ok bool) {
	if o.near != math.Trunc(o.near) || math.Abs(o.near) > 1<<63 {
		return 0, false
	}
	exact, _ := big.NewFloat(o.near).Int(nil)
	exact.Add(exact, big.NewInt(o.rest))
	return exact.Int64(), exact.IsInt64()
}

// Compare returns -1, 0 or +1 as o is less than, equal to or greater than other.
func (o Order) Compare(other Order) int {
	return cmp.Or(cmp.Compare(o.near, other.near), cmp.Compare(o.rest, other.rest))
}

// String returns o as a JSON number that ParseOrder reads back.
func (o Order) String() string {
	if n, ok := o.Int64(); ok {
		return strconv.FormatInt(n, 10)
	}
	return strconv.FormatFloat(o.near, 'g', -1, 64)
}

func (o Order) valid() bool {
	if o.rest == 0 {
		return !math.IsNaN(o.near) && !math.IsInf(o.near, 0) && (o.near != 0 || !math.Signbit(o.near))
	}
	n, ok := o.Int64()
	return ok && IntOrder(n) == o
}

func (o Order) append(b []byte) []byte {
	b = appendUint(b, math.Float64bits(o.near))
	if o.rest < 0 {
		return appendHead(b, majorNegative, uint64(^o.rest))
	}
	return appendUint(b, uint64(o.rest))
}

func (c *cborReader) order() Order {
	o := Order{near: math.Float64frombits(c.uint())}
	if !c.at(majorNegative) {
		o.rest = c.int()
	} else if o.rest = ^int64(c.head(majorNegative)); o.rest >= 0 {
		c.fail(ErrOverflow)
	}
	return o
}
