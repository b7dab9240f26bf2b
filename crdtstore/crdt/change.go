package crdt

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"iter"
	"math"
	"sort"
	"time"

	"github.com/plaitdb/plait/internal/limit"
)

// Change is what one command, or one expiry, did to one key.
type Change struct {
	Key  string     `json:"key"`
	Type Type       `json:"type"`
	Kind ChangeKind `json:"kind"`

	// Value is what the key then read as. It is left out for a collection, and
	// for a large value other than the register that the command itself wrote.
	Value    jsontext.Value `json:"value,omitempty"`
	Encoding string         `json:"encoding,omitempty"`
	Expires  time.Time      `json:"expires,omitzero"`
}

// ChangeKind says whether a key was left with a value.
type ChangeKind string

// The kinds of change.
const (
	ChangePut    ChangeKind = "put"
	ChangeDelete ChangeKind = "delete"
	ChangeExpire ChangeKind = "expire"
)

// A note has an entry for each key of its payload, in order: the byte
// unchanged, or a type's code plus one, shifted left past one of these forms.
const (
	unchanged = 0

	noteDelete   = 0
	notePut      = 1 // With no value.
	noteRegister = 2 // The value is the payload's register.
	noteValue    = 3 // Its expiry, encoding and JSON follow.
	noteFormBits = 2
)

// byKey yields each key of sorted rows, with its rows and those of its fields.
func byKey(rows []deltaRow) iter.Seq2[address, []deltaRow] {
	return func(yield func(address, []deltaRow) bool) {
		for len(rows) > 0 {
			key, n := rows[0].addr.key(), 1
			for n < len(rows) && (rows[n].addr == rows[n-1].addr || rows[n].addr.key() == key) {
				n++
			}
			if !yield(address(key), rows[:n]) {
				return
			}
			rows = rows[n:]
		}
	}
}

// registerRow returns the row that rows write to the register at key, or nil.
func registerRow(key address, rows []deltaRow) []byte {
	for _, r := range rows {
		if r.addr == key && r.tag.kind().Type == TypeRegister {
			return r.row
		}
	}
	return nil
}

// appendNote describes a key that rows touched, and that read as kind before.
func appendNote(note []byte, rec *record, before *kind, rows []deltaRow) ([]byte, error) {
	entry := func(k *kind, form byte) []byte { return append(note, (k.code+1)<<noteFormBits|form) }
	v := rec.winner(never)
	switch {
	case v == nil && before == nil:
		return append(note, unchanged), nil
	case v == nil:
		return entry(before, noteDelete), nil
	case v.kind.Type == TypeRegister && bytes.Equal(v.only, registerRow(rec.addr, rows)):
		return entry(v.kind, noteRegister), nil
	case v.kind.Collection || len(note) > limit.TxBytes:
		return entry(v.kind, notePut), nil
	}
	if !v.kind.empties { // A flag reads as one word, however many dots it has.
		row, err := v.unfold(v.kind.tag(false), nil, v.only, limit.ChangeValueBytes)
		if err != nil || len(row) > limit.ChangeValueBytes {
			return entry(v.kind, notePut), err
		}
	}
	shown, err := v.render(ReadOptions{}, newBudget())
	note = appendUint(entry(v.kind, noteValue), uint64(v.expires()))
	return appendBytes(appendText(note, shown.Encoding), shown.Value), err
}

// Changes lists what a command changed here, given its payload and the note
// that Apply or Seal returned. Without a note it lists each key that the
// payload names, as far as the payload alone can tell.
func Changes(payload, note []byte) ([]Change, error) {
	if len(payload) == 0 {
		return nil, nil
	}
	all, err := readRows(payload, nil, math.MaxInt)
	if err != nil {
		return nil, malformed(err)
	}
	var changes []Change
	c := cborReader{rest: note}
	for key, rows := range byKey(all) {
		entry := byte(unchanged)
		if len(note) == 0 {
			entry = guessNote(key, rows)
		} else if b := c.take(1); b != nil {
			entry = b[0]
		}
		if entry == unchanged {
			continue
		}
		code := int(entry>>noteFormBits) - 1
		if code < 0 || code >= len(kinds) {
			c.fail(errors.New("it names no type"))
			break
		}
		change := Change{Key: string(key), Type: kinds[code].Type, Kind: ChangePut}
		switch entry & (1<<noteFormBits - 1) {
		case noteDelete:
			change.Kind = ChangeDelete
		case noteRegister:
			r := parseRegister(registerRow(key, rows))
			change.Value, change.Encoding = quote(r.value)
			change.Expires = expiryTime(r.expires)
		case noteValue:
			change.Expires, change.Encoding, change.Value = expiryTime(c.int()), string(c.text()), bytes.Clone(c.bytes())
		}
		changes = append(changes, change)
	}
	if err := c.end(); err != nil {
		return nil, failure(ErrDamaged, "a command's note is damaged: %v", err)
	}
	return changes, nil
}

// WithPrefix returns the part of a list from Changes whose keys begin with prefix.
func WithPrefix(changes []Change, prefix string) []Change {
	order := func(i int) int {
		key := changes[i].Key
		return address(key[:min(len(key), len(prefix))]).compare(address(prefix))
	}
	first := sort.Search(len(changes), func(i int) bool { return order(i) >= 0 })
	end := sort.Search(len(changes), func(i int) bool { return order(i) > 0 })
	return changes[first:end:end]
}

// MayChange reports whether Changes could list key, without decoding the payload.
func MayChange(payload []byte, key string) bool { return bytes.Contains(payload, appendText(nil, key)) }

// guessNote stands in for a note's entry. A command that only removes counts as
// a delete if it ends the value's presence, or the type needs none.
func guessNote(key address, rows []deltaRow) byte {
	var k *kind
	form := byte(noteDelete)
	for _, r := range rows {
		at, live := r.tag.kind(), r.tag.rules().isLive(r.name, r.row)
		ends := r.addr == key && !live && (r.tag.presence() || !at.empties)
		if r.addr != key {
			at = kindsByType[TypeMap]
		}
		switch {
		case !ends:
			k, form = at, notePut
		case k == nil || k == at:
			k, form = at, noteDelete
		}
	}
	if form == notePut && k.Type == TypeRegister {
		form = noteRegister
	}
	return (k.code+1)<<noteFormBits | form
}
