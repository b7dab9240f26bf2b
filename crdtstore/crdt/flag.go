package crdt

import (
	"strconv"
	"strings"
)

// TypeFlag is a boolean in which a concurrent enable wins, and TypeRWFlag one
// in which a concurrent disable does.
const (
	TypeFlag   Type = "flag"
	TypeRWFlag Type = "rwflag"
)

func flagKind() *kind {
	return booleanKind(TypeFlag, addWins, "On or off; a concurrent enable wins", "alarm")
}

func rwFlagKind() *kind {
	return booleanKind(TypeRWFlag, removeWins, "On or off; a concurrent disable wins", "door-open")
}

func booleanKind(t Type, rule *membership, help, example string) *kind {
	return &kind{
		TypeInfo: TypeInfo{Type: t, Help: help, Ops: []OpInfo{
			{Name: "enable", Help: "Turn it on", Example: example, do: func(h handle, _ args) error { return Flag{h, t, rule}.Enable() }},
			{Name: "disable", Help: "Turn it off", Example: example, do: func(h handle, _ args) error { return Flag{h, t, rule}.Disable() }},
		}},
		single:  true,
		empties: true,
		check:   func(_, row []byte, from source) error { return rule.check(row, from) },
		join:    rule.join,
		live:    rule.live,
		dots:    rule.dots,
		clear:   func(v *value) error { return rule.remove(v, nil) },
		read: func(v *value, p *page) error {
			p.raw(strconv.FormatBool(v.size > 0))
			return nil
		},
		assign: func(v *value, in Value) error {
			text, err := in.text()
			on, failed := strconv.ParseBool(strings.TrimSpace(text))
			switch {
			case err != nil || failed != nil:
				return invalid(`the "value" of type %s must be true or false, not %.40s`, t, in.Value)
			case on == (v.size > 0):
				return nil
			case on:
				return rule.add(v, nil)
			}
			return rule.remove(v, nil)
		},
	}
}

// Flag is a handle on a value of TypeFlag or TypeRWFlag.
type Flag struct {
	handle
	typ  Type
	rule *membership
}

// Flag returns a handle on the named enable-wins flag.
func (s scope) Flag(name string) Flag { return Flag{s.child(name), TypeFlag, addWins} }

// RWFlag returns a handle on the named disable-wins flag.
func (s scope) RWFlag(name string) Flag { return Flag{s.child(name), TypeRWFlag, removeWins} }

// Enabled reports whether the flag is on.
func (f Flag) Enabled() (bool, error) {
	n, err := f.length(f.typ)
	return n > 0, err
}

// Enable turns the flag on.
func (f Flag) Enable() error {
	return f.write(f.typ, func(v *value) error { return f.rule.add(v, nil) })
}

// Disable turns the flag off.
func (f Flag) Disable() error {
	return f.write(f.typ, func(v *value) error { return f.rule.remove(v, nil) })
}

// ORFlagDelta is the [TypedDelta] of an enable-wins flag, which is on while
// some enable has not been seen by a disable.
type ORFlagDelta struct{ lattice[ORFlagDelta] }

// Type returns TypeFlag.
func (ORFlagDelta) Type() Type { return TypeFlag }

// Enable merges in an enable at dot.
func (d ORFlagDelta) Enable(dot Dot) ORFlagDelta { return d.with(nil, addedDot(dot)) }

// Disable merges in a disable that had seen these enables, and so the earlier
// ones of their replicas.
func (d ORFlagDelta) Disable(seen ...Dot) ORFlagDelta {
	for _, dot := range seen {
		d = d.with(nil, removedDot(dot))
	}
	return d
}

// Enables returns the dots that a disable must have seen to take effect.
func (d ORFlagDelta) Enables() []Dot { return dotSet(d.row(nil)).liveDots() }

// Enabled reports whether the flag is on.
func (d ORFlagDelta) Enabled() bool { return dotSet(d.row(nil)).live() }

// RWFlagDelta is the [TypedDelta] of a disable-wins flag, which is on once it
// was enabled and every disable has been seen by an enable.
type RWFlagDelta struct{ lattice[RWFlagDelta] }

// Type returns TypeRWFlag.
func (RWFlagDelta) Type() Type { return TypeRWFlag }

// Enable merges in an enable that had seen these disables, and so the earlier
// ones of their replicas.
func (d RWFlagDelta) Enable(seen ...Dot) RWFlagDelta { return d.with(nil, cancelling(seen)) }

// Disable merges in a disable at dot.
func (d RWFlagDelta) Disable(dot Dot) RWFlagDelta { return d.with(nil, removingAt(dot)) }

// Disables returns the dots that an enable must have seen to take effect.
func (d RWFlagDelta) Disables() []Dot { return removesOf(d.row(nil)).liveDots() }

// Enabled reports whether the flag is on.
func (d RWFlagDelta) Enabled() bool { return isAdded(d.row(nil)) }
