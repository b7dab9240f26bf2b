package crdt

import (
	"bytes"
	"cmp"
	"errors"
	"math/big"

	"github.com/plaitdb/plait/internal/limit"
)

// TypeCounter sums what every replica adds. TypeGCounter only goes up.
const (
	TypeCounter  Type = "counter"
	TypeGCounter Type = "gcounter"
)

func counterKind() *kind {
	k := countingKind(TypeInfo{Type: TypeCounter, Help: "A whole number that every peer can add to or take from"},
		"Add a number, which may be negative", "stock -3")
	k.clear = func(v *value) error {
		return v.eachRemoving(func(name, row []byte) error { return v.put(name, parseShare(row).reset().encode()) })
	}
	return k
}

func gCounterKind() *kind {
	return countingKind(TypeInfo{Type: TypeGCounter, Help: "A whole number that only goes up", GrowOnly: true},
		"Add a number that is not negative", "visits 1")
}

// A counter has a row for each replica, named by it, and its total as its summary.
func countingKind(info TypeInfo, help, example string) *kind {
	info.Ops = []OpInfo{{
		Name: "add", Help: help, Example: example,
		Args: []ArgInfo{{Name: "value", Kind: ArgInteger, Help: "How much to add"}},
		do:   func(h handle, a args) error { return Counter{h, info.Type}.Add(a.int("value")) },
	}}
	return &kind{
		TypeInfo: info,
		check:    func(name, row []byte, from source) error { return checkShare(name, row, from, info.GrowOnly) },
		join:     joinShares,
		live:     func(_, row []byte) bool { return !parseShare(row).isReset() },
		joined: func(v *value, name, old, row []byte) error {
			v.resize(v.kind.isLive(name, old), v.kind.isLive(name, row))
			step := parseShare(row).sum()
			if step.Sub(step, parseShare(old).sum()).Sign() != 0 {
				v.summary = encodeTotal(step.Add(step, counterTotal(v)))
				v.touch()
			}
			return nil
		},
		read: func(v *value, p *page) error {
			p.out = counterTotal(v).Append(p.out, 10)
			return nil
		},
		assign: func(v *value, in Value) error {
			text, err := in.text()
			if err != nil {
				return err
			}
			n, err := parseInteger("value", text)
			if err != nil {
				return err
			}
			return addToCounter(v, n.Sub(n, counterTotal(v)))
		},
	}
}

// share is one replica's part of a counter: all that it has ever added and
// subtracted, and how much of each a delete has seen. Each is big-endian, with
// no leading zero, and only rises.
//
// Invariant: neither reset exceeds the amount that it resets.
type share [4][]byte

const (
	added = iota
	subtracted
	addedReset
	subtractedReset
)

func (s share) encode() []byte {
	b := make([]byte, 0, len(s)+2*(len(s[added])+len(s[subtracted])))
	for _, amount := range s {
		b = appendBytes(b, amount)
	}
	return b
}

func (c *cborReader) share() share { return share{c.bytes(), c.bytes(), c.bytes(), c.bytes()} }

// parseShare returns zeros for nil.
func parseShare(row []byte) share {
	c := cborReader{rest: row}
	return c.share()
}

func compareAmounts(a, b []byte) int { return cmp.Or(cmp.Compare(len(a), len(b)), bytes.Compare(a, b)) }

func (s share) reset() share { return share{s[added], s[subtracted], s[added], s[subtracted]} }

func (s share) isReset() bool {
	return bytes.Equal(s[added], s[addedReset]) && bytes.Equal(s[subtracted], s[subtractedReset])
}

func (s share) sum() *big.Int {
	sum := new(big.Int).SetBytes(s[added])
	var term big.Int
	sum.Sub(sum, term.SetBytes(s[subtracted]))
	sum.Sub(sum, term.SetBytes(s[addedReset]))
	return sum.Add(sum, term.SetBytes(s[subtractedReset]))
}

func checkShare(name, row []byte, from source, growOnly bool) error {
	c := cborReader{rest: row}
	s := c.share()
	if err := c.end(); err != nil {
		return err
	}
	for _, amount := range s {
		if len(amount) > limit.CounterBytes || len(amount) > 0 && amount[0] == 0 {
			return errors.New("an amount is too long, or padded")
		}
	}
	switch {
	case len(name) != len(Replica{}):
		return errors.New("a share is not named by a replica")
	case len(s[added])+len(s[subtracted]) == 0:
		return errEmptyRow
	case compareAmounts(s[addedReset], s[added]) > 0 || compareAmounts(s[subtractedReset], s[subtracted]) > 0:
		return errors.New("a reset exceeds what it resets")
	case growOnly && len(s[subtracted])+len(s[addedReset]) > 0:
		return errors.New("it goes down")
	case s.isReset():
		return nil // Anyone may delete.
	}
	return from.owns(Replica(name))
}

func joinShares(_, a, b []byte) []byte {
	x, y := parseShare(a), parseShare(b)
	for i := range x {
		if compareAmounts(x[i], y[i]) < 0 {
			x[i] = y[i]
		}
	}
	return x.encode()
}

// encodeTotal returns a sign and a magnitude, or nothing for zero.
func encodeTotal(n *big.Int) []byte {
	if n.Sign() == 0 {
		return nil
	}
	b := make([]byte, 1+(n.BitLen()+7)/8)
	b[0] = byte(n.Sign())
	n.FillBytes(b[1:])
	return b
}

func counterTotal(v *value) *big.Int {
	n := new(big.Int)
	if len(v.summary) > 0 {
		if n.SetBytes(v.summary[1:]); int8(v.summary[0]) < 0 {
			n.Neg(n)
		}
	}
	return n
}

func addToCounter(v *value, step *big.Int) error {
	side := added
	switch {
	case step.Sign() == 0:
		return nil
	case step.Sign() < 0 && v.kind.GrowOnly:
		return failure(ErrGrowOnly, "%s has type %s, which only grows: it cannot go down from %s", v.rec.addr, v.kind.Type, counterTotal(v))
	case step.Sign() < 0:
		side = subtracted
	}
	name := v.tx.draft.replica[:]
	row, err := v.row(name)
	if err != nil {
		return err
	}
	var s share
	var amount, size big.Int
	s[side] = amount.Add(amount.SetBytes(parseShare(row)[side]), size.Abs(step)).Bytes()
	if len(s[side]) > limit.CounterBytes {
		return failure(ErrOverflow, "%s cannot take a step of %s: one replica's steps may add up to %d bits",
			v.rec.addr, step, 8*limit.CounterBytes)
	}
	return v.put(name, s.encode())
}

// Counter is a handle on a value of TypeCounter or TypeGCounter.
type Counter struct {
	handle
	typ Type
}

// Counter returns a handle on the named counter.
func (s scope) Counter(name string) Counter { return Counter{s.child(name), TypeCounter} }

// GCounter returns a handle on the named grow-only counter.
func (s scope) GCounter(name string) Counter { return Counter{s.child(name), TypeGCounter} }

// Add adds n. It fails with ErrOverflow rather than take the total out of an
// int64's range, or further out.
func (c Counter) Add(n int64) error {
	return c.write(c.typ, func(v *value) error {
		step, total := big.NewInt(n), counterTotal(v)
		if total.Add(total, step); !total.IsInt64() && total.Sign() == step.Sign() {
			return failure(ErrOverflow, "adding %d would take %s to %s, which does not fit in 64 bits", n, c.addr, total)
		}
		return addToCounter(v, step)
	})
}

// Value returns the total. If concurrent adds took that out of range it fails
// with ErrOverflow, and Exact still has it.
func (c Counter) Value() (int64, error) {
	total, err := c.Exact()
	if err != nil {
		return 0, err
	}
	if !total.IsInt64() {
		return 0, failure(ErrOverflow, "%s is %s, which does not fit in 64 bits", c.addr, total)
	}
	return total.Int64(), nil
}

// Exact returns the total, however large.
func (c Counter) Exact() (*big.Int, error) {
	v, err := c.read(c.typ)
	if err != nil {
		return nil, err
	}
	return counterTotal(v), nil
}

// counting is what the deltas of both counters share.
type counting[D any] struct{ lattice[D] }

// Value returns the total.
func (d counting[D]) Value() *big.Int {
	total := new(big.Int)
	for _, row := range d.all() {
		total.Add(total, parseShare(row).sum())
	}
	return total
}

func (d counting[D]) withShare(r Replica, s share) D {
	if len(s[added])+len(s[subtracted]) == 0 {
		return deltaOf[D](d.rows)
	}
	return d.with(r[:], s.encode())
}

func shareOf(increments, decrements uint64) share {
	return share{new(big.Int).SetUint64(increments).Bytes(), new(big.Int).SetUint64(decrements).Bytes()}
}

// PNCounterDelta is the [TypedDelta] of a counter. It holds each replica's
// cumulative increments and decrements, which merge by maximum, never by sum.
type PNCounterDelta struct{ counting[PNCounterDelta] }

// Type returns TypeCounter.
func (PNCounterDelta) Type() Type { return TypeCounter }

// Advance merges in all that r has added and subtracted so far.
func (d PNCounterDelta) Advance(r Replica, increments, decrements uint64) PNCounterDelta {
	return d.withShare(r, shareOf(increments, decrements))
}

// Reset merges in a delete that had seen that much of r's share.
func (d PNCounterDelta) Reset(r Replica, increments, decrements uint64) PNCounterDelta {
	return d.withShare(r, shareOf(increments, decrements).reset())
}

// GCounterDelta is the [TypedDelta] of a grow-only counter. It holds each
// replica's cumulative increments, which merge by maximum.
type GCounterDelta struct{ counting[GCounterDelta] }

// Type returns TypeGCounter.
func (GCounterDelta) Type() Type { return TypeGCounter }

// Advance merges in all that r has added so far.
func (d GCounterDelta) Advance(r Replica, increments uint64) GCounterDelta {
	return d.withShare(r, shareOf(increments, 0))
}
