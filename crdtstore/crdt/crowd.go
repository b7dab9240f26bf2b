package crdt

import (
	"bytes"
	"iter"
	"slices"

	"github.com/plaitdb/plait/internal/limit"
)

// A row of dots has an entry for each replica that ever wrote it, and each
// start of a peer is a replica. So that a write does not pay for them all, a
// row with more than limit.RowDots entries is crowded: a state holds it as
// shards, one for each first byte of a replica, which are rows with the same
// key. Entries never leave, so all peers agree on which rows are crowded.
//
// A stub takes the row's place. It has whatever preceded the dots, then
// stubMark, then in order the shards that hold a live dot. It is derived data,
// and no check accepts it.
const stubMark = 0xff

func (s dotSet) isStub() bool { return len(s) > 0 && s[0] == stubMark }

func (s dotSet) crowded() bool {
	if len(s) <= limit.RowDots*len(Replica{}) {
		return false
	}
	n := 0
	for range s.entries() {
		n++
	}
	return n > limit.RowDots
}

// shards yields each shard that s has entries for, with those.
func (s dotSet) shards() iter.Seq2[byte, dotSet] {
	return func(yield func(byte, dotSet) bool) {
		for len(s) > 0 {
			c := cborReader{rest: s}
			shard := c.dotEntry().Replica[0]
			rest := c.rest
			for c.more() && c.dotEntry().Replica[0] == shard {
				rest = c.rest
			}
			if !yield(shard, s[:len(s)-len(rest)]) {
				return
			}
			s = rest
		}
	}
}

// cut returns what precedes the dots of a row or a stub, and those, if k has any.
func (k *kind) cut(row []byte) (lead []byte, dots dotSet) {
	if k.dots != nil {
		dots = k.dots(row)
	}
	n := len(row) - len(dots)
	return row[:n:n], dots
}

// keysFor returns how often a state that has only this row stores its key.
func (k *kind) keysFor(row []byte) int {
	n := 1
	if _, dots := k.cut(row); dots.crowded() {
		for range dots.shards() {
			n++
		}
	}
	return n
}

// stated returns the row of the state that a row or a stub is, or nil. A stub's
// lead is a row by itself, unless it is zero, as in the shards.
func (k *kind) stated(row []byte) []byte {
	lead, dots := k.cut(row)
	switch {
	case !dots.isStub():
		return row
	case len(bytes.Trim(lead, "\x00")) > 0:
		return lead
	}
	return nil
}

func (v *value) shardKey(t tag, name []byte, shard byte) []byte {
	b := v.rec.r.keyBuffer(len(v.rec.addr) + 4 + len(name))
	return append(v.rec.addr.appendRowKey(append(b, spaceShards), t, name), shard)
}

// shardRowKey returns the Row.Key in a shard's table key.
func shardRowKey(key []byte) []byte { return key[1:max(len(key)-1, 1)] }

func (e *editor) joinShards(v *value, t tag, name, stub, row []byte) (_ []byte, changed bool, _ error) {
	rules := t.rules()
	oldLead, live := rules.cut(stub)
	lead, dots := rules.cut(row)
	live = slices.Clone(live[1:])
	for shard, part := range dots.shards() {
		key := v.shardKey(t, name, shard)
		old, err := e.Table.Get(key)
		if err != nil {
			return nil, false, err
		}
		joined := slices.Concat(make([]byte, len(lead)), part)
		if old != nil {
			if joined = rules.join(name, old, joined); bytes.Equal(joined, old) {
				continue
			}
			e.Totals.count(-1, Row{shardRowKey(key), old}, rules.isLive(name, old))
		}
		e.Totals.count(+1, Row{shardRowKey(key), joined}, rules.isLive(name, joined))
		e.Table.Set(key, joined)
		changed = true

		i, wasLive := slices.BinarySearch(live, shard)
		if isLive := rules.dots(joined).live(); isLive && !wasLive {
			live = slices.Insert(live, i, shard)
		} else if wasLive && !isLive {
			live = slices.Delete(live, i, i+1)
		}
	}
	lead = rules.join(name, oldLead, lead)
	return slices.Concat(lead, []byte{stubMark}, live), changed || !bytes.Equal(lead, oldLead), nil
}

// unfold returns a row as it is, and for a stub a row of its live dots. It stops
// reading shards once that is longer than most.
func (v *value) unfold(t tag, name, row []byte, most int) ([]byte, error) {
	rules := t.rules()
	out, stub := rules.cut(row)
	if !stub.isStub() {
		return row, nil
	}
	for _, shard := range stub[1:] {
		b, err := v.rec.r.table.Get(v.shardKey(t, name, shard))
		if err != nil {
			return nil, err
		}
		if b == nil {
			return nil, failure(ErrDamaged, "%s has lost a part of one of its rows", v.rec.addr)
		}
		for e := range rules.dots(b).entries() {
			if !e.removed {
				out = e.append(out)
			}
		}
		if len(out) > most {
			break
		}
	}
	return out, nil
}
