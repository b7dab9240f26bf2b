package sim

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// edit is a transaction of the model in the making.
type edit struct {
	state
	effect
	replica    string
	now, stamp int64 // The wall clock and the hybrid one, in microseconds.
}

func (e *edit) add(f fact) {
	e.stated = append(e.stated, &f)
	e.apply(effect{stated: []*fact{&f}})
}

// cancel cancels the facts that have the verb and one of args, or any if there are none.
func (e *edit) cancel(at slot, verb string, args ...string) {
	doomed := slices.DeleteFunc(e.facts(at, verb), func(f *fact) bool { return len(args) > 0 && !slices.Contains(args, f.arg) })
	e.cancelled = append(e.cancelled, doomed...)
	e.apply(effect{cancelled: doomed})
}

func (e *edit) admits(at slot) bool {
	if at.place == "." {
		return true
	}
	held := e.typesAt(at.place, e.now)
	return (at.typ == "" || len(held) == 0 || slices.Contains(held, at.typ)) && e.admits(slot{path.Dir(at.place), "map"})
}

// keep makes a value and the maps above it last until they are deleted.
func (e *edit) keep(at slot) {
	for ; at.place != "."; at = (slot{path.Dir(at.place), "map"}) {
		if slices.Contains(empties, at.typ) && len(e.facts(at, "keep")) == 0 {
			e.add(fact{slot: at, verb: "keep"})
		}
		if old := (slot{at.place, "register"}); old != at && e.exists(old, beforeTime) && !e.exists(old, e.now) {
			e.clear(old)
		}
	}
}

func (e *edit) writeRegister(f fact) {
	f.n = e.stamp
	if last := e.lastWrite(f.place); last != nil && last.n >= f.n {
		f.n, f.logical = last.n, last.logical+1
	}
	e.add(f)
}

// under returns the values that exist in the fields of a map, expired or not.
func (e *edit) under(at slot) (values []slot) {
	if at.typ != "map" {
		return nil
	}
	for _, place := range e.children(at.place) {
		for _, t := range e.typesAt(place, beforeTime) {
			values = append(values, slot{place, t})
		}
	}
	return values
}

func (e *edit) onlyGrows(at slot) bool {
	return slices.Contains(growOnly, at.typ) || slices.ContainsFunc(e.under(at), e.onlyGrows)
}

func (e *edit) clear(at slot) {
	switch at.typ {
	case "register":
		e.writeRegister(fact{slot: at, verb: "remove"})
	case "rwflag":
		e.add(fact{slot: at, verb: "remove"})
	case "rwset":
		for _, member := range e.members(at) {
			e.add(fact{slot: at, verb: "remove", arg: member})
		}
	case "map":
		for _, field := range e.under(at) {
			e.clear(field)
		}
	default:
		e.cancel(at, "add")
	}
	e.cancel(at, "keep")
}

func (e *edit) delete(at slot) error {
	var doomed []slot
	for _, t := range e.typesAt(at.place, beforeTime) {
		if at.typ == "" || at.typ == t {
			doomed = append(doomed, slot{at.place, t})
		}
	}
	if slices.ContainsFunc(doomed, e.onlyGrows) {
		return crdt.ErrGrowOnly
	}
	for _, value := range doomed {
		e.clear(value)
	}
	if len(doomed) > 0 {
		e.keep(slot{path.Dir(at.place), "map"})
	}
	return nil
}

func slotOf(op crdt.Op) slot { return slot{path.Join(op.Key, path.Join(op.Path...)), op.Type} }

// do runs an operation, or returns the error that must refuse it. Removed is
// the elements that it takes out of a list or text.
func (e *edit) do(op crdt.Op, removed []rune) error {
	at := slotOf(op)
	if !e.admits(at) {
		return crdt.ErrWrongType
	}
	if op.Op == "delete" {
		return e.delete(at)
	}
	keep := op.Op != "remove" || e.exists(at, e.now)
	f := fact{slot: at, verb: "add", arg: op.Args["value"], expires: never}
	switch removes, removeWins := op.Op == "remove" || op.Op == "disable", at.typ == "rwset" || at.typ == "rwflag"; {
	case at.typ == "list" || at.typ == "text":
		for _, element := range removed {
			e.cancel(at, "add", string(element))
		}
		for _, element := range op.Args["value"] {
			e.add(fact{slot: at, verb: "add", arg: string(element)})
		}
	case at.typ == "register":
		if ttl, err := time.ParseDuration(op.Args["ttl"]); err == nil {
			f.expires = e.now + ttl.Microseconds()
		}
		e.writeRegister(f)
	case removes && removeWins:
		f.verb = "remove"
		e.add(f)
	case removes:
		e.cancel(at, "add", f.arg)
	default:
		switch at.typ {
		case "rwset", "rwflag":
			e.cancel(at, "remove", f.arg)
		case "mvregister":
			e.cancel(at, "add")
		case "max", "min":
			f.n = number(op, "order")
		case "counter", "gcounter":
			f.n = number(op, "value")
		case "vector":
			f.arg, f.n = e.replica, max(e.stamp, e.entries(at)[e.replica]+1)
		}
		e.add(f)
	}
	if keep {
		e.keep(at)
	}
	return nil
}

func number(op crdt.Op, arg string) int64 {
	return must(strconv.ParseInt(cmp.Or(op.Args[arg], "0"), 10, 64))
}
