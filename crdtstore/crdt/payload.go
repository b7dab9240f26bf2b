package crdt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/plaitdb/plait/internal/limit"
)

// A payload is canonical CBOR:
//
//	payload = [+ (address, tag, [+ (name: blob, row: blob)])]
//	address = key: text / [key: text, + field: text]
//	blob    = bytes / [before: bytes, after: bytes]
//
// Rows are in the order of their keys, each once, and an address and tag appear
// once. A blob takes the second form exactly when it contains the author's
// replica, and leaves out its first occurrence. A typed delta has no author, and
// its addresses are relative, so they may be empty arrays.

// deltaRow is a Row taken apart, so that the rows of a value share its address.
type deltaRow struct {
	addr      address
	tag       tag
	name, row []byte
}

func (r deltaRow) sameValue(o deltaRow) bool { return r.tag == o.tag && r.addr == o.addr }

func (r deltaRow) compare(o deltaRow) int {
	if order := r.addr.compare(o.addr); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(r.tag, o.tag), bytes.Compare(r.name, o.name))
}

func (r deltaRow) check(from source) error {
	k, rules := r.tag.kind(), r.tag.rules()
	var err error
	switch {
	case r.tag.presence() && k.single && !k.empties:
		err = errors.New("the type has no presence row")
	case rules.single && len(r.name) > 0:
		err = errors.New("a value's only row has a name")
	default:
		err = rules.check(r.name, r.row, from)
	}
	if err != nil {
		return fmt.Errorf("%s of %s: %w", k.Type, r.addr, err)
	}
	return nil
}

// weight is the size of some rows, in each of the ways that are limited.
type weight struct {
	rows   int
	bytes  int // At least their size in a payload.
	stored int
}

func (w *weight) addValue(addr address) {
	depth := addr.depth()
	w.bytes += len(addr) + 2*depth + 9
	w.stored += depth * len(addr) // The records of the maps above it.
}

// addRow adds a row, or with a sign of -1 takes it away.
func (w *weight) addRow(sign int, addr address, t tag, name, row []byte) {
	w.rows += sign
	w.bytes += sign * (headBytes(len(name)) + len(name) + headBytes(len(row)) + len(row))
	w.stored += sign * (t.rules().keysFor(row)*(len(addr)+len(name)) + len(row))
}

func (w weight) minus(o weight) weight {
	return weight{w.rows - o.rows, w.bytes - o.bytes, w.stored - o.stored}
}

func (w weight) exceeds(o weight) bool {
	return w.rows > o.rows || w.bytes > o.bytes || w.stored > o.stored
}

var (
	txLimit    = weight{limit.TxRows, limit.TxBytes, limit.TxStoredBytes}
	draftLimit = weight{limit.DraftRows, limit.DraftBytes, limit.DraftStoredBytes}

	// stepLimit leaves a transaction room for one more row of any size.
	stepLimit = weight{limit.TxRows / 4, limit.TxBytes / 4, limit.TxStoredBytes / 4}
)

// appendRows encodes sorted rows. Author is nil for a typed delta.
func appendRows(b []byte, rows []deltaRow, author *Replica) []byte {
	values := 0
	for i, r := range rows {
		if i == 0 || !r.sameValue(rows[i-1]) {
			values++
		}
	}
	b = appendArray(b, 3*values)
	for len(rows) > 0 {
		first, n := rows[0], 1
		for n < len(rows) && rows[n].sameValue(first) {
			n++
		}
		b = appendArray(appendUint(appendAddress(b, first.addr), uint64(first.tag)), 2*n)
		for _, r := range rows[:n] {
			b = appendBlob(appendBlob(b, r.name, author), r.row, author)
		}
		rows = rows[n:]
	}
	return b
}

func appendAddress(b []byte, addr address) []byte {
	depth := addr.depth()
	if depth == 1 {
		return appendText(b, string(addr))
	}
	b = appendArray(b, depth)
	if depth > 0 {
		for name := range strings.SplitSeq(string(addr), separator) {
			b = appendText(b, name)
		}
	}
	return b
}

func appendBlob(b, blob []byte, author *Replica) []byte {
	if author != nil {
		if before, after, found := bytes.Cut(blob, author[:]); found {
			return appendBytes(appendBytes(appendArray(b, 2), before), after)
		}
	}
	return appendBytes(b, blob)
}

func (c *cborReader) address() (addr address) {
	names := 1
	if c.at(majorArray) {
		if names = c.array(); names == 1 {
			c.fail(errors.New("a key without a path is in an array"))
		}
	}
	for ; names > 0 && c.err == nil; names-- {
		var err error
		if addr, err = addr.child(string(c.text())); err != nil {
			c.fail(err)
		}
	}
	return addr
}

// blob returns a name or row in full, and where the author was left out of it, or -1.
func (c *cborReader) blob(author Replica) ([]byte, int) {
	if !c.at(majorArray) {
		return c.bytes(), -1
	}
	if c.array() != 2 {
		c.fail(errors.New("a blob has other than two parts"))
	}
	before, after := c.bytes(), c.bytes()
	return slices.Concat(before, author[:], after), len(before)
}

// readRows decodes rows, which may alias b. It checks them unless from is nil.
func readRows(b []byte, from *source, maxRows int) ([]deltaRow, error) {
	c := cborReader{rest: b}
	blob := func() []byte {
		if from == nil {
			blob, _ := c.blob(Replica{})
			return blob
		}
		blob, gap := c.blob(from.author)
		if from.unsigned && gap >= 0 || !from.unsigned && gap != bytes.Index(blob, from.author[:]) {
			c.fail(errors.New("the author's replica is not left out exactly where it first occurs"))
		}
		return blob
	}
	items := c.array()
	if items%3 != 0 {
		return nil, errors.New("a value lacks its type or its rows")
	}
	rows := make([]deltaRow, 0, min(items/3, len(b)/8))
	for ; items > 0 && c.err == nil; items -= 3 {
		addr := c.address()
		t, err := parseTag(c.uint())
		n := c.array()
		switch {
		case c.err != nil || err != nil:
			return nil, cmp.Or(c.err, err)
		case n == 0 || n%2 != 0:
			return nil, fmt.Errorf("%s has no rows, or a name without one", addr)
		case n/2 > maxRows-len(rows):
			return nil, fmt.Errorf("it has more than %d rows", maxRows)
		}
		for i := 0; i < n; i += 2 {
			r := deltaRow{addr, t, blob(), blob()}
			if c.err != nil {
				break
			}
			if last := len(rows) - 1; from != nil {
				if last >= 0 && (rows[last].compare(r) >= 0 || i == 0 && rows[last].sameValue(r)) {
					return nil, fmt.Errorf("the rows of %s are out of order, or repeated", addr)
				}
				if err := r.check(*from); err != nil {
					return nil, err
				}
			}
			rows = append(rows, r)
		}
	}
	return rows, c.end()
}

// Delta is the content of a valid command. The zero value changes nothing.
type Delta struct{ rows []deltaRow }

// Typed returns d as a map from keys to their typed deltas; see [FieldOf].
func (d Delta) Typed() ORMapDelta { return ORMapDelta{lattice[ORMapDelta](d)} }

// Parse decodes a command's payload, which it keeps, and decides its validity
// from its arguments alone, so that all peers agree. It fails with ErrMalformed,
// and is safe for concurrent use. An empty payload is an empty Delta.
func Parse(payload []byte, author Replica, maxCut uint64) (Delta, error) {
	if len(payload) == 0 {
		return Delta{}, nil
	}
	rows, err := parse(payload, source{author: author, maxCut: maxCut})
	if err != nil {
		return Delta{}, malformed(err)
	}
	return Delta{rows}, nil
}

func parse(payload []byte, from source) ([]deltaRow, error) {
	if most := draftLimit.bytes + txLimit.bytes; len(payload) > most {
		return nil, fmt.Errorf("it is %d bytes, and the limit is %d", len(payload), most)
	}
	if from.maxCut > math.MaxInt64>>offsetBits {
		return nil, fmt.Errorf("max cut %d leaves no room for dots", from.maxCut)
	}
	rows, err := readRows(payload, &from, draftLimit.rows+txLimit.rows)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 || rows[len(rows)-1].addr == "" {
		return nil, errors.New("it has no rows, or rows without a key")
	}
	var w weight
	for i, r := range rows {
		if i == 0 || !r.sameValue(rows[i-1]) {
			w.addValue(r.addr)
		}
		w.addRow(+1, r.addr, r.tag, r.name, r.row)
	}
	if most := draftLimit.stored + txLimit.stored; w.stored > most {
		return nil, fmt.Errorf("its rows take %d bytes with their keys, and the limit is %d", w.stored, most)
	}
	return rows, nil
}

// Apply joins d into t, and returns a note of what that did, for Changes. It
// fails only if the table does, and then leaves t half changed.
func Apply(t Target, d Delta) (note []byte, err error) {
	e := newEditor(t)
	e.records = make([]*record, 0, min(len(d.rows), 1024))
	if err := e.joinAll(d.rows); err != nil {
		return nil, err
	}
	for key, rows := range byKey(d.rows) {
		rec := e.cached(key)
		if !rec.touched {
			note = append(note, unchanged)
		} else if note, err = appendNote(note, rec, rec.before, rows); err != nil {
			return nil, err
		}
	}
	return note, nil
}
