package crdt

import (
	"cmp"
	"encoding/binary"
	"math"
	"time"

	"github.com/plaitdb/plait/internal/table"
)

// expiry returns when a row of kind k expires, in microseconds, or zero.
func (k *kind) expiry(row []byte) int64 {
	if k.expires == nil || row == nil {
		return 0
	}
	return k.expires(row)
}

func expiryTime(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

func appendExpiryKey(b []byte, micros uint64, addr address) []byte {
	return append(binary.BigEndian.AppendUint64(append(b, spaceExpiry), micros), addr...)
}

// reschedule keeps the index of expiry times.
func (e *editor) reschedule(addr address, was, is int64) {
	if was == is {
		return
	}
	if was != 0 {
		e.Table.Delete(appendExpiryKey(e.reader.keyBuffer(len(addr)+9), uint64(was), addr))
	}
	if is != 0 {
		e.Table.Set(appendExpiryKey(e.reader.keyBuffer(len(addr)+9), uint64(is), addr), []byte{})
	}
}

// due visits, in order of time, the records whose register expires in (after, until].
func (r *Reader) due(after, until int64, visit func(micros int64, rec *record) bool) error {
	if after >= until {
		return nil
	}
	var failed error
	from := appendExpiryKey(nil, uint64(max(after, 0))+1, "")
	err := r.table.Scan(from[:1], from, func(key, _ []byte) bool {
		micros := int64(binary.BigEndian.Uint64(key[1:]))
		if micros > until {
			return false
		}
		var rec *record
		rec, failed = r.record(address(key[9:]))
		return failed == nil && visit(micros, rec)
	})
	return cmp.Or(err, failed)
}

// Expiries visits, in order of time and until visit returns false, the changes
// made by the registers that expire in (afterMicros, untilMicros]. One that was
// since replaced or deleted makes none. The expiry of a field is a put of its map.
func (r *Reader) Expiries(afterMicros, untilMicros int64, visit func(micros int64, c Change) bool) error {
	return r.due(afterMicros, untilMicros, func(micros int64, rec *record) bool {
		c := Change{Key: string(rec.addr), Type: TypeRegister, Kind: ChangeExpire, Expires: expiryTime(micros)}
		if rec.parent != nil {
			c = Change{Key: rec.addr.key(), Type: TypeMap, Kind: ChangePut}
		}
		if w := rec.root().winner(never); w == nil || w.kind.Type != c.Type {
			return true // Another type hides it, so the key reads as before.
		}
		return visit(micros, c)
	})
}

// NextExpiry returns the first time after afterMicros at which a register
// expires, or zero if there is none.
func (r *Reader) NextExpiry(afterMicros int64) (next int64, err error) {
	err = r.due(afterMicros, math.MaxInt64, func(micros int64, _ *record) bool {
		next = micros
		return false
	})
	return next, err
}

// At returns the totals of the same state r as of now, which may also lie before
// the watermark. It takes time in proportion to the expiries between the two.
func (t Totals) At(r table.Reader, now time.Time) (Totals, error) {
	was, is := t.Watermark, now.UnixMicro()
	sign := int64(cmp.Compare(is, was))
	t.Watermark = is
	err := NewReader(r, &t, now).due(min(was, is), max(was, is), func(_ int64, rec *record) bool {
		size := sign * int64(len(rec.addr)+2+len(rec.value(kindsByType[TypeRegister]).only))
		t.LiveBytes -= size
		t.MarkBytes += size
		if rec.parent == nil {
			t.Keys += int64(compareBools(rec.standing(is).counted, rec.standing(was).counted))
		}
		return true
	})
	return t, err
}

// Toward is At, but stops short of now at the instant of the nth expiry on the
// way. The watermark says how far it came.
func (t Totals) Toward(r table.Reader, now time.Time, n int) (Totals, error) {
	until := now.UnixMicro()
	from := appendExpiryKey(nil, uint64(max(t.Watermark, 0))+1, "")
	err := r.Scan(from[:1], from, func(key, _ []byte) bool {
		micros := int64(binary.BigEndian.Uint64(key[1:]))
		if n--; n <= 0 {
			until = min(until, micros)
		}
		return micros < until
	})
	if err != nil {
		return t, err
	}
	return t.At(r, time.UnixMicro(until))
}
