package crdt

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json/jsontext"
	"errors"
	"math"
	"strconv"
)

// TypeVector is a version vector: the latest stamp of each replica that ticked it.
const TypeVector Type = "vector"

// A tick writes a row named by its replica. An import must state the entries of
// other replicas, and may not write under them, so it names its row by the
// subject and then itself. An entry is the highest of its subject's rows.
func vectorKind() *kind {
	return &kind{
		TypeInfo: TypeInfo{Type: TypeVector, Help: "For each replica, when it last ticked", Collection: true, GrowOnly: true, Ops: []OpInfo{{
			Name: "tick", Help: "Advance this replica's entry", Example: "config-version",
			do: func(h handle, _ args) error { return Vector{h}.Tick() },
		}}},
		check: func(name, row []byte, from source) error {
			const one = len(Replica{})
			if len(name) != one && (len(name) != 2*one || bytes.Equal(name[:one], name[one:])) {
				return errors.New("an entry is not named by a replica, or two different ones")
			}
			c := cborReader{rest: row}
			c.int()
			return cmp.Or(c.end(), from.owns(Replica(name[len(name)-one:])))
		},
		join: func(_, a, b []byte) []byte {
			if parseTick(a) < parseTick(b) {
				return b
			}
			return a
		},
		joined: func(v *value, _, old, _ []byte) error {
			v.resize(old != nil, true)
			v.touch()
			return nil
		},
		read:   readVector,
		assign: assignVector,
	}
}

// parseTick returns zero for nil.
func parseTick(row []byte) int64 {
	c := cborReader{rest: row}
	return c.int()
}

func parseReplica(text string) (r Replica, err error) {
	b, err := hex.DecodeString(text)
	if err != nil || len(b) != len(r) {
		return r, invalid("%.40q is not a replica, which is 32 hexadecimal digits", text)
	}
	return Replica(b), nil
}

// scanVector visits in order the entries that follow a cursor, which is a replica.
func scanVector(v *value, after string, visit func(r Replica, stamp int64) bool) error {
	var from []byte
	if after != "" {
		r, err := parseReplica(after)
		if err != nil {
			return err
		}
		from = append(r[:], bytes.Repeat([]byte{0xff}, len(r)+1)...)
	}
	var subject Replica
	stamp := int64(-1)
	err := v.scan(from, func(name, row []byte) bool {
		if stamp >= 0 && Replica(name) != subject {
			more := visit(subject, stamp)
			if stamp = -1; !more {
				return false
			}
		}
		subject, stamp = Replica(name), max(stamp, parseTick(row))
		return true
	})
	if err == nil && stamp >= 0 {
		visit(subject, stamp)
	}
	return err
}

func readVector(v *value, p *page) error {
	var last Replica
	n := 0
	p.raw("{")
	err := scanVector(v, p.after, func(r Replica, stamp int64) bool {
		if !p.more(n) {
			p.next = last.String()
			return false
		}
		p.comma(n)
		p.raw(`"` + r.String() + `":` + strconv.FormatInt(stamp, 10))
		last = r
		n++
		return true
	})
	p.raw("}")
	return err
}

func assignVector(v *value, in Value) error {
	wanted := map[Replica]int64{}
	err := in.each('{', func(name string, raw jsontext.Value) error {
		r, badName := parseReplica(name)
		text, badText := scalar(name, raw)
		stamp, badStamp := parseInt64(name, string(text))
		if err := cmp.Or(badName, badText, badStamp); err != nil {
			return err
		}
		if stamp < 0 || !in.covers(r.String()) {
			return invalid(`the entry of replica %s is negative, or does not lie between "after" and "next"`, r)
		}
		wanted[r] = stamp
		return nil
	})
	if err != nil {
		return err
	}
	var refused error
	err = scanVector(v, in.After, func(r Replica, stamp int64) bool {
		switch want, ok := wanted[r]; {
		case !in.covers(r.String()):
			return false
		case !ok || want < stamp:
			refused = failure(ErrGrowOnly, "%s has type vector, which only grows: replica %s is already at %d", v.rec.addr, r, stamp)
		case want == stamp:
			delete(wanted, r)
		}
		return refused == nil
	})
	if err = cmp.Or(err, refused); err != nil {
		return err
	}
	for r, stamp := range wanted {
		name := r[:]
		if self := v.tx.draft.replica; r != self {
			name = append(name, self[:]...)
		}
		if err := v.pause(); err != nil {
			return err
		}
		if err := v.put(name, appendUint(nil, uint64(stamp))); err != nil {
			return err
		}
	}
	return nil
}

// Vector is a handle on a value of TypeVector.
type Vector struct{ handle }

// Vector returns a handle on the named version vector.
func (s scope) Vector(name string) Vector { return Vector{s.child(name)} }

// Tick advances this replica's entry to its clock, and by at least one.
func (vec Vector) Tick() error {
	return vec.write(TypeVector, func(v *value) error {
		name := v.tx.draft.replica[:]
		row, err := v.row(name)
		if err != nil {
			return err
		}
		last := parseTick(row)
		if last == math.MaxInt64 {
			return failure(ErrOverflow, "this replica's entry in %s can go no higher", vec.addr)
		}
		return v.put(name, appendUint(nil, uint64(max(last+1, v.tx.opts.Clock))))
	})
}

// Entries returns each replica's stamp, in microseconds since 1970.
func (vec Vector) Entries() (map[Replica]int64, error) {
	v, err := vec.read(TypeVector)
	if err != nil {
		return nil, err
	}
	entries := map[Replica]int64{}
	err = scanVector(v, "", func(r Replica, stamp int64) bool {
		entries[r] = stamp
		return true
	})
	return entries, err
}

// VersionVectorDelta is the [TypedDelta] of a version vector, whose entries
// merge by maximum.
type VersionVectorDelta struct{ lattice[VersionVectorDelta] }

// Type returns TypeVector.
func (VersionVectorDelta) Type() Type { return TypeVector }

// Advance merges in an entry. A negative stamp counts as zero.
func (d VersionVectorDelta) Advance(r Replica, stamp int64) VersionVectorDelta {
	return d.with(r[:], appendUint(nil, uint64(max(stamp, 0))))
}

// Entries returns each replica's stamp.
func (d VersionVectorDelta) Entries() map[Replica]int64 {
	entries := map[Replica]int64{}
	for name, row := range d.all() {
		entries[Replica(name)] = max(entries[Replica(name)], parseTick(row))
	}
	return entries
}
