package crdt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/plaitdb/plait/internal/limit"
)

// TypeRegister is one value, in which the later write wins.
const TypeRegister Type = "register"

func registerKind() *kind {
	return &kind{
		TypeInfo: TypeInfo{Type: TypeRegister, Help: "One value; the later write wins, and may expire", Ops: []OpInfo{{
			Name: "set", Help: "Replace the value", Example: "colour teal",
			Args: []ArgInfo{valueArg, {Name: "ttl", Kind: ArgDuration, Help: "Hide the value after this long, such as 30s", Optional: true}},
			do: func(h handle, a args) error {
				if ttl, err := time.ParseDuration(a["ttl"]); err == nil {
					return Register{h}.SetTTL(a.bytes("value"), ttl)
				}
				return Register{h}.Set(a.bytes("value"))
			},
		}}},
		single: true,
		check:  checkRegister,
		join:   joinRegisters,
		live:   func(_, row []byte) bool { return len(registerBody(row)) > 0 },
		expires: func(row []byte) int64 {
			body := registerBody(row)
			if len(body) == 0 || body[0] == 0 {
				return 0
			}
			return (&cborReader{rest: body}).int()
		},
		joined: func(v *value, name, old, row []byte) error {
			isLive := v.kind.isLive(name, row)
			if v.resize(v.kind.isLive(name, old), isLive); isLive {
				v.touch() // Even with the same value, a write is news to a watcher.
			}
			return nil
		},
		clear: func(v *value) error { return writeRegister(v, register{tombstone: true}) },
		read: func(v *value, p *page) error {
			p.bytes(parseRegister(v.only).value)
			return nil
		},
		assign: func(v *value, in Value) error {
			b, err := in.bytes()
			if err != nil {
				return err
			}
			old, expires := parseRegister(v.only), in.expiresMicros()
			if v.exists() && old.expires == expires && bytes.Equal(old.value, b) {
				return nil
			}
			return writeRegister(v, register{value: b, expires: expires})
		},
	}
}

var valueArg = ArgInfo{Name: "value", Kind: ArgBytes, Help: "The value"}

func checkValue(b []byte) error {
	if len(b) > limit.ValueBytes {
		return tooLarge("the value is %d bytes, and the limit is %d", len(b), limit.ValueBytes)
	}
	return nil
}

// Stamp orders the writes of a register. A write takes its writer's clock, or if
// that is not ahead of the stamp it replaces, that stamp with Logical raised.
// Validity bounds Logical as it does a dot's counter, so any stamp can be beaten.
type Stamp struct {
	Wall    int64 // Microseconds since 1970.
	Logical uint64
}

// Compare returns -1, 0 or +1 as s is before, the same as, or after o.
func (s Stamp) Compare(o Stamp) int {
	return cmp.Or(cmp.Compare(s.Wall, o.Wall), cmp.Compare(s.Logical, o.Logical))
}

// lastExpiry is the last microsecond of the year 9999, as far as RFC 3339 goes.
const lastExpiry = 253402300800_000000 - 1

// register is a row: stamp and origin, then, unless it is a tombstone, expiry and value.
type register struct {
	stamp     Stamp
	origin    Replica
	tombstone bool
	expires   int64 // Zero for never.
	value     []byte
}

func (r register) encode() []byte {
	b := make([]byte, 0, 49+len(r.value))
	b = appendBytes(appendUint(appendUint(b, uint64(r.stamp.Wall)), r.stamp.Logical), r.origin[:])
	if r.tombstone {
		return b
	}
	return appendBytes(appendUint(b, uint64(r.expires)), r.value)
}

func (c *cborReader) register() (r register) {
	r.stamp, r.origin = Stamp{c.int(), c.uint()}, c.replica()
	if r.tombstone = !c.more(); !r.tombstone {
		r.expires, r.value = c.int(), c.bytes()
	}
	return r
}

// parseRegister returns a tombstone for nil.
func parseRegister(row []byte) register {
	if row == nil {
		return register{tombstone: true}
	}
	c := cborReader{rest: row}
	return c.register()
}

// registerBody returns a row's expiry and value, which a tombstone lacks.
// Every write asks this several times, so it skips the rest without decoding it.
func registerBody(row []byte) []byte {
	const origin = 1 + len(Replica{})
	if len(row) <= 2+origin {
		return nil
	}
	stamp := headWidth(row[0])
	stamp += headWidth(row[min(stamp, len(row)-1)])
	return row[min(stamp+origin, len(row)):]
}

func checkRegister(_, row []byte, from source) error {
	c := cborReader{rest: row}
	r := c.register()
	if r.expires > lastExpiry {
		c.fail(errors.New("it expires after the year 9999"))
	}
	return cmp.Or(c.end(), from.owns(r.origin), from.reaches(r.stamp.Logical), checkValue(r.value))
}

func joinRegisters(_, a, b []byte) []byte {
	x, y := parseRegister(a), parseRegister(b)
	order := x.stamp.Compare(y.stamp)
	if order == 0 {
		order = cmp.Or(
			compareBools(x.tombstone, y.tombstone),
			cmp.Compare(uint64(x.expires-1), uint64(y.expires-1)), // Never wraps round to be the latest.
			bytes.Compare(x.value, y.value),
			x.origin.compare(y.origin),
		)
	}
	if order < 0 {
		return b
	}
	return a
}

func writeRegister(v *value, r register) error {
	if err := checkValue(r.value); err != nil {
		return fmt.Errorf("%s: %w", v.rec.addr, err)
	}
	r.stamp, r.origin = Stamp{Wall: v.tx.opts.Clock}, v.tx.draft.replica
	if old := parseRegister(v.only).stamp; v.only != nil && old.Wall >= r.stamp.Wall {
		// Spending a dot keeps Logical within the bound that dots have.
		if _, err := v.tx.dots(1); err != nil {
			return err
		}
		r.stamp = Stamp{old.Wall, old.Logical + 1}
	}
	return v.put(nil, r.encode())
}

// Register is a handle on a value of TypeRegister.
type Register struct{ handle }

// Register returns a handle on the named register.
func (s scope) Register(name string) Register { return Register{s.child(name)} }

// Get returns a copy of the value, or ErrNotFound.
func (r Register) Get() ([]byte, error) {
	v, err := r.find(TypeRegister)
	if err != nil {
		return nil, err
	}
	return bytes.Clone(parseRegister(v.only).value), nil
}

// Expires returns when the value expires, the zero time if never, or ErrNotFound.
func (r Register) Expires() (time.Time, error) {
	v, err := r.find(TypeRegister)
	if err != nil {
		return time.Time{}, err
	}
	return expiryTime(v.expires()), nil
}

// Set replaces the value, and any expiry that it had.
func (r Register) Set(b []byte) error {
	return r.write(TypeRegister, func(v *value) error { return writeRegister(v, register{value: b}) })
}

// SetTTL replaces the value with one that reads stop seeing after ttl.
func (r Register) SetTTL(b []byte, ttl time.Duration) error {
	if ttl <= 0 {
		return invalid("ttl %s is not positive", ttl)
	}
	return r.write(TypeRegister, func(v *value) error {
		return writeRegister(v, register{value: b, expires: expiryMicros(v.tx.opts.Now.Add(ttl))})
	})
}

// RegisterWrite is one write to a register.
type RegisterWrite struct {
	Stamp     Stamp
	Origin    Replica
	Tombstone bool      // A delete, which has no value or expiry.
	Expires   time.Time // Zero for never.
	Value     []byte
}

// LWWRegisterDelta is the [TypedDelta] of a register. The higher stamp wins; a
// tie goes to a tombstone, then the later expiry, the greater value, and the
// greater origin.
type LWWRegisterDelta struct{ lattice[LWWRegisterDelta] }

// Type returns TypeRegister.
func (LWWRegisterDelta) Type() Type { return TypeRegister }

// Write merges in a write.
func (d LWWRegisterDelta) Write(w RegisterWrite) LWWRegisterDelta {
	return d.with(nil, register{w.Stamp, w.Origin, w.Tombstone, Value{Expires: w.Expires}.expiresMicros(), w.Value}.encode())
}

// Winner returns the write that wins, unless d is empty.
func (d LWWRegisterDelta) Winner() (w RegisterWrite, ok bool) {
	if d.Empty() {
		return w, false
	}
	r := parseRegister(d.row(nil))
	return RegisterWrite{r.stamp, r.origin, r.tombstone, expiryTime(r.expires), bytes.Clone(r.value)}, true
}
