package crdtstore

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// Cursor is a point in one peer's sequence of changes. It survives a restart,
// and means nothing to another peer.
type Cursor struct {
	position
	micros int64 // Expiries up to this time are behind the cursor.
}

const cursorBytes = 24

// IsZero reports whether c names no point.
func (c Cursor) IsZero() bool { return c == Cursor{} }

func (c Cursor) append(b []byte) []byte {
	for _, n := range [...]uint64{c.seq, uint64(c.micros), uint64(c.mark)} {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	return b
}

func cursorFromBytes(b []byte) Cursor {
	u := binary.BigEndian.Uint64
	return Cursor{position{u(b), mark(u(b[16:]))}, int64(u(b[8:]))}
}

// String returns the form that ParseCursor reads. It is safe in a URL or a shell.
func (c Cursor) String() string {
	var b [cursorBytes]byte
	return hex.EncodeToString(c.append(b[:0]))
}

// ParseCursor reads what Cursor.String wrote.
func ParseCursor(s string) (Cursor, error) {
	b, err := hex.DecodeString(s)
	if err != nil || len(b) != cursorBytes {
		return Cursor{}, fmt.Errorf("%.64q is not a cursor; use one that a read, a write or a watch returned", s)
	}
	return cursorFromBytes(b), nil
}

// continues returns ErrStaleCursor unless v's log holds everything after p.
func (v *version) continues(p position) error {
	if p == v.position() || p == v.meta.floor {
		return nil
	}
	if p.seq <= v.meta.floor.seq || p.seq >= v.Frontier.LastSeq() {
		return ErrStaleCursor
	}
	at, err := v.positionAt(p.seq)
	if err == nil && at != p {
		return ErrStaleCursor
	}
	return err
}

func (v *version) positionAt(seq uint64) (position, error) {
	e, err := v.graph().Entry(seq)
	if err != nil {
		return position{}, err
	}
	m, _, err := splitNote(e)
	return position{seq, m}, err
}
