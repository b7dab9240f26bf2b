package crdt

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
)

// TypeMax and TypeMin keep the value with the highest, or lowest, order.
const (
	TypeMax Type = "max"
	TypeMin Type = "min"
)

func maxKind() *kind { return boundedKind(TypeMax, +1, "highest", "record 9120 ana") }
func minKind() *kind { return boundedKind(TypeMin, -1, "lowest", "best-lap 71.4 ana") }

func boundedKind(t Type, direction int, best, example string) *kind {
	return &kind{
		TypeInfo: TypeInfo{Type: t, Help: "The value with the " + best + " order ever written", GrowOnly: true, Ops: []OpInfo{{
			Name: "set", Help: "Offer a value, which stays if its order is the " + best, Example: example,
			Args: []ArgInfo{
				{Name: "order", Kind: ArgNumber, Help: "The number that ranks the value"},
				{Name: "value", Kind: ArgBytes, Help: "The value", Optional: true},
			},
			do: func(h handle, a args) error {
				order, err := ParseOrder(a["order"])
				if err != nil {
					return err
				}
				return Bounded{h, t}.Set(order, a.bytes("value"))
			},
		}}},
		single: true,
		check: func(_, row []byte, _ source) error {
			c := cborReader{rest: row}
			candidate := c.candidate()
			return cmp.Or(c.end(), candidate.check())
		},
		join: func(_, a, b []byte) []byte {
			x, y := parseCandidate(a), parseCandidate(b)
			if direction*cmp.Or(x.Order.Compare(y.Order), bytes.Compare(x.Value, y.Value)) < 0 {
				return b
			}
			return a
		},
		joined: func(v *value, _, _, _ []byte) error {
			v.size = 1
			v.touch()
			return nil
		},
		read: func(v *value, p *page) error {
			c := parseCandidate(v.only)
			p.raw(`{"order":` + c.Order.String() + `,"value":`)
			p.bytes(c.Value)
			p.raw("}")
			return nil
		},
		assign: assignBounded,
	}
}

// Candidate is a value of a max or min register, with its rank.
type Candidate struct {
	Order Order
	Value []byte // Breaks ties, in the register's direction.
}

func (c Candidate) encode() []byte { return appendBytes(c.Order.append(nil), c.Value) }

func (c Candidate) check() error {
	if !c.Order.valid() {
		return invalid(`"order" must be a finite number`)
	}
	return checkValue(c.Value)
}

func (c *cborReader) candidate() Candidate { return Candidate{c.order(), c.bytes()} }

func parseCandidate(row []byte) Candidate {
	c := cborReader{rest: row}
	return c.candidate()
}

// offer writes c if it wins, and reports whether v then holds it.
func offer(v *value, c Candidate) (holds bool, err error) {
	if err := c.check(); err != nil {
		return false, err
	}
	row := c.encode()
	if v.only != nil && bytes.Equal(v.kind.join(nil, v.only, row), v.only) {
		return bytes.Equal(row, v.only), nil
	}
	return true, v.put(nil, row)
}

func assignBounded(v *value, in Value) error {
	var c Candidate
	var order string
	err := in.each('{', func(name string, raw jsontext.Value) (err error) {
		switch {
		case name == "order":
			err = scalarInto(&order, name, raw)
		case name != "value":
			err = invalid(`unknown field %.40q: the "value" of type %s has order and value`, name, in.Type)
		case raw.Kind() != 'n':
			c.Value, err = in.decode(raw)
		}
		return err
	})
	if err != nil {
		return err
	}
	if c.Order, err = ParseOrder(order); err != nil {
		return err
	}
	holds, err := offer(v, c)
	if err == nil && !holds {
		return failure(ErrGrowOnly, "%s has type %s, and holds a value of order %s that beats the one given",
			v.rec.addr, v.kind.Type, parseCandidate(v.only).Order)
	}
	return err
}

// Bounded is a handle on a value of TypeMax or TypeMin.
type Bounded struct {
	handle
	typ Type
}

// Max returns a handle on the named max register.
func (s scope) Max(name string) Bounded { return Bounded{s.child(name), TypeMax} }

// Min returns a handle on the named min register.
func (s scope) Min(name string) Bounded { return Bounded{s.child(name), TypeMin} }

// Get returns the best candidate so far, or ErrNotFound.
func (b Bounded) Get() (Candidate, error) {
	v, err := b.find(b.typ)
	if err != nil {
		return Candidate{}, err
	}
	return parseCandidate(bytes.Clone(v.only)), nil
}

// Set offers a candidate. One that does not beat the current one writes nothing.
func (b Bounded) Set(order Order, payload []byte) error {
	return b.write(b.typ, func(v *value) error {
		_, err := offer(v, Candidate{order, payload})
		return err
	})
}

// bounded is the bounded register's delta. D gives it its direction.
type bounded[D any] struct{ lattice[D] }

// Offer merges in a candidate.
func (d bounded[D]) Offer(c Candidate) D { return d.with(nil, c.encode()) }

// Winner returns the best candidate, unless the delta is empty.
func (d bounded[D]) Winner() (c Candidate, ok bool) {
	return parseCandidate(bytes.Clone(d.row(nil))), !d.Empty()
}

// MaxRegisterDelta is the [TypedDelta] of a max register: the greatest order
// wins, then the greatest value.
type MaxRegisterDelta struct{ bounded[MaxRegisterDelta] }

// Type returns TypeMax.
func (MaxRegisterDelta) Type() Type { return TypeMax }

// MinRegisterDelta is the [TypedDelta] of a min register: the least order wins,
// then the least value.
type MinRegisterDelta struct{ bounded[MinRegisterDelta] }

// Type returns TypeMin.
func (MinRegisterDelta) Type() Type { return TypeMin }
