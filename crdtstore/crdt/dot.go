package crdt

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
)

// Replica names one peer between one open and the next close.
type Replica [16]byte

// String returns r in hexadecimal.
func (r Replica) String() string { return hex.EncodeToString(r[:]) }

func (r Replica) compare(o Replica) int { return bytes.Compare(r[:], o[:]) }

// Dot names one event. Its counter is the max cut of its command, followed by
// 24 bits of offset, so it exceeds every counter that its writer had seen.
type Dot struct {
	Replica Replica
	Counter uint64
}

const offsetBits = 24

// dotSet is an observed-remove set of dots: for each replica, in order, its
// newest dot and whether that was removed. Whoever saw a dot saw its replica's
// earlier ones, so those need no entry, and the row never grows with use.
//
// An entry is the replica, then the counter (as a negative number if removed),
// then, in a multi-value register, an array of the values that a live dot wrote.
type dotSet []byte

type dotEntry struct {
	Dot
	removed bool
	values  []byte // The encoded array, if any.
}

func (e dotEntry) append(s dotSet) dotSet {
	s = appendBytes(s, e.Replica[:])
	if e.removed {
		return appendHead(s, majorNegative, e.Counter)
	}
	return append(appendUint(s, e.Counter), e.values...)
}

func (c *cborReader) dotEntry() (e dotEntry) {
	e.Replica = c.replica()
	if e.removed = c.at(majorNegative); e.removed {
		e.Counter = c.head(majorNegative)
		return e
	}
	e.Counter = c.uint()
	if start := c.rest; c.at(majorArray) {
		for range c.array() {
			c.bytes()
		}
		e.values = start[:len(start)-len(c.rest)]
	}
	return e
}

func (s dotSet) entries() iter.Seq[dotEntry] {
	return func(yield func(dotEntry) bool) {
		for c := (cborReader{rest: s}); c.more(); {
			if !yield(c.dotEntry()) {
				return
			}
		}
	}
}

// live also takes a stub.
func (s dotSet) live() bool {
	if s.isStub() {
		return len(s) > 1
	}
	for e := range s.entries() {
		if !e.removed {
			return true
		}
	}
	return false
}

func (s dotSet) check(from source, withValues bool) error {
	var last Replica
	for c := (cborReader{rest: s}); c.more(); {
		first := len(c.rest) == len(s)
		e := c.dotEntry()
		if err := cmp.Or(c.err, from.reaches(e.Counter)); err != nil {
			return err
		}
		if !first && e.Replica.compare(last) <= 0 {
			return errors.New("dots are out of order")
		}
		last = e.Replica
		if e.removed {
			continue
		}
		if withValues != (e.values != nil) {
			return fmt.Errorf("dot %d has values where none belong, or lacks them", e.Counter)
		}
		if err := from.owns(e.Replica); err != nil {
			return err
		}
	}
	return nil
}

func (s dotSet) join(o dotSet) dotSet {
	out := make(dotSet, 0, max(len(s), len(o)))
	a, b := cborReader{rest: s}, cborReader{rest: o}
	for a.more() && b.more() {
		restA, restB := a.rest, b.rest
		x, y := a.dotEntry(), b.dotEntry()
		switch order := x.Replica.compare(y.Replica); {
		case order < 0:
			b.rest = restB
		case order > 0:
			a.rest, x = restA, y
		case cmp.Or(cmp.Compare(x.Counter, y.Counter), compareBools(x.removed, y.removed), bytes.Compare(x.values, y.values)) < 0:
			x = y
		}
		out = x.append(out)
	}
	return append(append(out, a.rest...), b.rest...)
}

// removal returns the delta that removes every live dot of s, or nil.
func (s dotSet) removal() (out dotSet) {
	for e := range s.entries() {
		if !e.removed {
			out = dotEntry{Dot: e.Dot, removed: true}.append(out)
		}
	}
	return out
}

// replacement returns the delta that puts dot in place of every live dot of s.
// Retiring those keeps later removals small, however many replicas have added.
func (s dotSet) replacement(dot Dot, values []byte) dotSet {
	own := dotEntry{Dot: dot, values: values}.append(make(dotSet, 0, 26+len(values)))
	if seen := s.removal(); seen != nil {
		return seen.join(own)
	}
	return own
}

func addedDot(dot Dot) dotSet   { return dotEntry{Dot: dot}.append(nil) }
func removedDot(dot Dot) dotSet { return dotEntry{Dot: dot, removed: true}.append(nil) }

var errEmptyRow = errors.New("a row says nothing")

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func (s dotSet) liveDots() (dots []Dot) {
	for e := range s.entries() {
		if !e.removed {
			dots = append(dots, e.Dot)
		}
	}
	return dots
}
