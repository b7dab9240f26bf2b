package crdt

import (
	"fmt"
	"slices"
	"strings"
)

// Type names a data type, as the command line and HTTP spell it.
type Type string

// kinds is the registry. A type's position is its code in payloads and rows,
// so the list only ever grows at its end. Where concurrent writers gave one key
// several types, the last here is the one that reads return; register is
// first, so that this choice never hangs on an expiry, and thus on a clock.
var (
	kinds       []*kind
	kindsByType = map[Type]*kind{}
)

func init() {
	kinds = []*kind{
		registerKind(),
		mvRegisterKind(),
		maxKind(),
		minKind(),
		counterKind(),
		gCounterKind(),
		setKind(),
		rwSetKind(),
		gSetKind(),
		flagKind(),
		rwFlagKind(),
		vectorKind(),
		mapKind(),
		listKind(),
		textKind(),
	}
	for code, k := range kinds {
		k.code = byte(code)
		kindsByType[k.Type] = k
	}
}

// kind is all that the engine knows of a type. A value is a set of rows, each
// under a name of the type's choosing. Rows are immutable byte strings, and
// only rows that passed check reach the other functions.
type kind struct {
	TypeInfo
	code byte

	// single: the value is one row with an empty name, kept in the key's record.
	single bool

	// empties: operations can remove every live row, so writers keep a
	// presence row beside them, and only a delete ends the value.
	empties bool

	// check decides a row's validity from its bytes alone, and accepts only
	// one encoding of each content.
	check func(name, row []byte, from source) error

	// join is the type's one rule: commutative, associative, idempotent and
	// total. It changes neither argument, and may return either.
	join func(name, a, b []byte) []byte

	// live tells rows that hold data from removal marks. Nil means all do.
	live func(name, row []byte) bool

	// dots, for a type whose rows end in a dotSet, returns that part of one.
	// Such a row may be crowded, and all but check and join then get its stub.
	dots func(row []byte) dotSet

	// expires, for a single kind that can, returns when a row does, or zero.
	expires func(row []byte) (micros int64)

	// joined, if set, updates what the type derives from its rows, after one
	// went from old (nil if new) to row. It then also keeps v.size, and calls
	// v.touch if a reader could tell. Rows arrive in any order.
	joined func(v *value, name, old, row []byte) error

	// absorb, if set, stands for both join and joined when a row enters a state,
	// for a type whose rows are costly to parse twice. Old is nil if it is new.
	absorb func(v *value, name, old, delta []byte) (row []byte, err error)

	// flush, if set, saves v.cache. It runs at least once after v was written
	// or joined, and in a transaction it may still put rows.
	flush func(v *value) error

	// clear removes all that v holds, asking v.pause between rows. It is nil
	// for a type that only grows.
	clear func(v *value) error

	// read renders one page of v, which exists.
	read func(v *value, p *page) error

	// assign makes the page of v that in covers read as in does, writing
	// nothing if it already does, and asking v.pause between rows.
	assign func(v *value, in Value) error

	// split, if set, cuts a large value into pages with the same effect.
	split func(in Value) ([]Value, error)
}

// TypeInfo describes a type, so that a front end need not know it by name.
type TypeInfo struct {
	Type       Type     `json:"type"`
	Help       string   `json:"help"`
	Collection bool     `json:"collection"` // It is read in pages, and a Change leaves its value out.
	GrowOnly   bool     `json:"grow_only"`  // It refuses a delete.
	Ops        []OpInfo `json:"ops"`
}

// OpInfo describes one operation of a type.
type OpInfo struct {
	Name    string    `json:"name"`
	Help    string    `json:"help"`
	Args    []ArgInfo `json:"args"`    // In the order a command line takes them.
	Example string    `json:"example"` // A key and arguments, as typed in a shell.

	// do runs the operation. Args are present unless optional, and well formed.
	do func(h handle, a args) error
}

// ArgInfo describes one argument of an operation.
type ArgInfo struct {
	Name     string  `json:"name"`
	Kind     ArgKind `json:"kind"`
	Help     string  `json:"help"`
	Optional bool    `json:"optional"`
}

// ArgKind says how an argument's text is understood.
type ArgKind string

// The kinds of argument.
const (
	ArgBytes    ArgKind = "bytes"
	ArgInteger  ArgKind = "integer"
	ArgNumber   ArgKind = "number"
	ArgDuration ArgKind = "duration"
)

// Types describes every type. The caller must not change the operations.
func Types() []TypeInfo {
	infos := make([]TypeInfo, len(kinds))
	for i, k := range kinds {
		infos[i] = k.TypeInfo
	}
	return infos
}

func kindOf(t Type) (*kind, error) {
	if k := kindsByType[t]; k != nil {
		return k, nil
	}
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = string(k.Type)
	}
	slices.Sort(names)
	if t == "" {
		return nil, invalid(`"type" is missing; the types are %s`, strings.Join(names, ", "))
	}
	return nil, invalid("unknown type %.40q; the types are %s", t, strings.Join(names, ", "))
}

func (k *kind) isLive(name, row []byte) bool {
	return row != nil && (k.live == nil || k.live(name, row))
}

// source is where a row came from, which is all that its validity may depend on.
type source struct {
	author   Replica
	maxCut   uint64
	unsigned bool // A row of state, to which any replica may have contributed.
}

// owns refuses a write under any replica but the author's.
func (s source) owns(r Replica) error {
	if !s.unsigned && r != s.author {
		return fmt.Errorf("replica %s writes under replica %s", s.author, r)
	}
	return nil
}

// reaches refuses a counter that a later writer might be unable to exceed.
func (s source) reaches(counter uint64) error {
	if counter>>offsetBits > s.maxCut {
		return fmt.Errorf("counter %d lies beyond max cut %d", counter, s.maxCut)
	}
	return nil
}
