package crdt

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/plaitdb/plait/internal/limit"
)

// address names a value's place: a key, then the fields of a path. Names are
// UTF-8, which never uses the two bytes that separate and end them here.
type address string

const (
	separator  = "\xfe"
	terminator = 0xff
)

// The first byte of a table key says what it holds.
const (
	spaceKeys    = 'k' // key: its record.
	spaceFields  = 'f' // map's address, terminator, field: its record.
	spaceVacant  = 'v' // A record's key: the record, once it has only marks, so that listings never walk it.
	spaceTimed   = 't' // A record's key: the record, if all that it holds can expire.
	spaceWindows = 'w' // A timed record's key, with its window before its name: its expiry.
	spaceLive    = 'r' // Row.Key: a live row.
	spaceMarks   = 'm' // Row.Key: a removal mark, kept apart so that reads never walk them.
	spaceShards  = 's' // Row.Key, a replica's first byte: a shard of a crowded row.
	spaceDerived = 'x' // address, terminator, tag, anything: a type's own index.
	spaceExpiry  = 'e' // time, address: nothing.
)

// tag follows an address in a row's key: a type's code, and whether the row is
// the value's presence.
type tag byte

func (k *kind) tag(presence bool) tag {
	if presence {
		return tag(k.code<<1 | 1)
	}
	return tag(k.code << 1)
}

func (t tag) presence() bool { return t&1 != 0 }
func (t tag) kind() *kind    { return kinds[t>>1] }

// rules returns the kind whose lattice t's rows are. Presence is a flag.
func (t tag) rules() *kind {
	if t.presence() {
		return kindsByType[TypeFlag]
	}
	return t.kind()
}

func parseTag(n uint64) (tag, error) {
	if n>>1 >= uint64(len(kinds)) {
		return 0, fmt.Errorf("type %d is unknown to this build", n>>1)
	}
	return tag(n), nil
}

// child returns the address of a field of a, or of a key if a is empty.
func (a address) child(name string) (address, error) {
	what := "key"
	if a != "" {
		what = "field name"
	}
	switch {
	case name == "":
		return "", invalid("a %s cannot be empty", what)
	case len(name) > limit.KeyBytes:
		return "", tooLarge("%s %.32q… is %d bytes, and the limit is %d", what, name, len(name), limit.KeyBytes)
	case !utf8.ValidString(name):
		return "", invalid("%s %q is not UTF-8 text", what, name)
	case a.depth() > limit.MapDepth:
		return "", tooLarge("key %q: a path has at most %d fields", a.key(), limit.MapDepth)
	}
	return a.join(address(name)), nil
}

func (a address) join(below address) address {
	if a == "" || below == "" {
		return a + below
	}
	return a + separator + below
}

func (a address) check() (err error) {
	var checked address
	for name := range strings.SplitSeq(string(a), separator) {
		if checked, err = checked.child(name); err != nil {
			return err
		}
	}
	return nil
}

// depth counts the names in a.
func (a address) depth() int {
	if a == "" {
		return 0
	}
	return 1 + strings.Count(string(a), separator)
}

func (a address) key() string {
	key, _, _ := strings.Cut(string(a), separator)
	return key
}

func (a address) path() []string {
	if _, path, nested := strings.Cut(string(a), separator); nested {
		return strings.Split(path, separator)
	}
	return nil
}

// split returns the address of the map that holds a, if any, and a's own name.
func (a address) split() (parent address, name string) {
	i := strings.LastIndexByte(string(a), separator[0])
	return a[:max(i, 0)], string(a[i+1:])
}

// compare orders addresses as the keys of their rows sort, which keeps a key
// and everything below it together.
func (a address) compare(b address) int {
	n := min(len(a), len(b))
	if order := strings.Compare(string(a[:n]), string(b[:n])); order != 0 {
		return order
	}
	return len(b) - len(a)
}

// String describes a for an error message.
func (a address) String() string {
	if path := a.path(); path != nil {
		return fmt.Sprintf("field %q of key %q", path, a.key())
	}
	return fmt.Sprintf("key %q", string(a))
}

// shelf says where in the table a record is.
type shelf byte

const (
	nowhere shelf = 0
	listed  shelf = 1
	timed   shelf = spaceTimed
	vacant  shelf = spaceVacant
)

// appendChildren appends the prefix of the records of a's fields, or of all keys.
func (a address) appendChildren(b []byte, s shelf) []byte {
	if s != listed {
		b = append(b, byte(s))
	}
	if a == "" {
		return append(b, spaceKeys)
	}
	return append(append(append(b, spaceFields), a...), terminator)
}

func (a address) appendRecordKey(b []byte, s shelf) []byte {
	parent, name := a.split()
	return append(parent.appendChildren(b, s), name...)
}

// recordAddress is the inverse of appendRecordKey.
func recordAddress(key []byte) address {
	if key[0] == spaceVacant || key[0] == spaceTimed {
		key = key[1:]
	}
	if parent, name, nested := bytes.Cut(key[1:], []byte{terminator}); nested {
		return address(parent).join(address(name))
	}
	return address(key[1:])
}

// appendRowKey appends a Row.Key.
func (a address) appendRowKey(b []byte, t tag, name []byte) []byte {
	return append(append(append(b, a...), terminator, byte(t)), name...)
}
