package crdt

import (
	"encoding/binary"
	"math/bits"
)

// Totals sums up a state. The zero value describes an empty one.
type Totals struct {
	// Digest is the sum of the hashes of all rows, modulo 2^256, so it is the
	// same wherever the rows are, whatever their order of arrival or the time.
	Digest [32]byte

	Keys      int64 // That a read would find.
	Vacant    int64 // Keys that were deleted, and have only marks.
	Timed     int64 // Keys whose value has an expiry, past or not.
	Rows      int64
	LiveBytes int64 // In rows that hold data.
	MarkBytes int64 // In removal marks and expired rows.

	// Watermark is the time, in microseconds, as of which the figures above
	// count registers as expired. See At.
	Watermark int64
}

// TotalsBytes is the size of encoded Totals.
const TotalsBytes = 32 + 7*8

func (t *Totals) figures() [7]*int64 {
	return [...]*int64{&t.Keys, &t.Vacant, &t.Timed, &t.Rows, &t.LiveBytes, &t.MarkBytes, &t.Watermark}
}

// Append appends the encoding of t.
func (t Totals) Append(b []byte) []byte {
	b = append(b, t.Digest[:]...)
	for _, n := range t.figures() {
		b = binary.BigEndian.AppendUint64(b, uint64(*n))
	}
	return b
}

// ParseTotals is the inverse of Append.
func ParseTotals(b []byte) (t Totals, err error) {
	if len(b) != TotalsBytes {
		return t, failure(ErrDamaged, "the totals are %d bytes long, not %d", len(b), TotalsBytes)
	}
	b = b[copy(t.Digest[:], b):]
	for i, n := range t.figures() {
		*n = int64(binary.BigEndian.Uint64(b[8*i:]))
	}
	return t, nil
}

// Digest is a sum of row hashes, modulo 2^256.
type Digest [32]byte

// Add adds a row's hash to d.
func (d *Digest) Add(hash [32]byte) { d.add(1, hash) }

func (d *Digest) add(sign int64, hash [32]byte) {
	var carry uint64
	for i := len(hash) - 8; i >= 0; i -= 8 {
		sum, term := binary.BigEndian.Uint64(d[i:]), binary.BigEndian.Uint64(hash[i:])
		if sign > 0 {
			sum, carry = bits.Add64(sum, term, carry)
		} else {
			sum, carry = bits.Sub64(sum, term, carry)
		}
		binary.BigEndian.PutUint64(d[i:], sum)
	}
}

// count adds a row, or with a sign of -1 takes it away.
func (t *Totals) count(sign int64, row Row, live bool) {
	(*Digest)(&t.Digest).add(sign, row.Hash())
	t.Rows += sign
	if size := sign * int64(len(row.Key)+len(row.Value)); live {
		t.LiveBytes += size
	} else {
		t.MarkBytes += size
	}
}
