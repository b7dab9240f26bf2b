package crdt_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// The model keeps every event with all that it had seen, and works a value out
// from the manual's rules each time. It knows nothing of rows, dots or joins.

type event struct {
	place string
	typ   crdt.Type
	op    string // An operation, or "create", or "delete" of this one value.
	arg   string
	n     int64 // An amount, an order, or a stamp's wall time.
	tie   int64 // A stamp's logical part.
	by    crdt.Replica
	seen  history
}

// history is a set of events. Once shared it is never changed.
type history map[*event]bool

// modelTypes are in the order in which they win a conflict.
var modelTypes = []crdt.Type{
	"map", "vector", "rwflag", "flag", "gset", "rwset", "set", "gcounter", "counter", "min", "max", "mvregister", "register",
}

var (
	modelGrowOnly = []crdt.Type{"vector", "gset", "gcounter", "min", "max"}
	modelEmpties  = []crdt.Type{"map", "rwflag", "flag", "rwset", "set"}
	modelFields   = []string{"x", "y"}
)

func (h history) with(e event) history {
	e.seen = h
	next := history{&e: true}
	maps.Copy(next, h)
	return next
}

func (h history) on(place string, t crdt.Type, ops ...string) (events []*event) {
	for e := range h {
		if e.place == place && e.typ == t && slices.Contains(ops, e.op) {
			events = append(events, e)
		}
	}
	return events
}

// unseen returns the events that none of others, on the same argument or on the whole value, had seen.
func unseen(events, others []*event, anyArg bool) []*event {
	return slices.DeleteFunc(events, func(e *event) bool {
		return slices.ContainsFunc(others, func(o *event) bool {
			return o.seen[e] && (anyArg || o.op == "delete" || o.arg == e.arg)
		})
	})
}

func argsOf(events []*event) []string {
	args := []string{}
	for _, e := range events {
		args = append(args, e.arg)
	}
	slices.Sort(args)
	return slices.Compact(args)
}

func (h history) members(place string, t crdt.Type) []string {
	adds := h.on(place, t, "add", "enable")
	if t != "rwset" && t != "rwflag" {
		return argsOf(unseen(adds, h.on(place, t, "remove", "disable", "delete"), false))
	}
	standing := argsOf(unseen(h.on(place, t, "remove", "disable"), adds, false))
	return slices.DeleteFunc(argsOf(adds), func(arg string) bool { return slices.Contains(standing, arg) })
}

func (h history) lastWrite(place string) *event {
	writes := h.on(place, "register", "set", "delete")
	if len(writes) == 0 {
		return nil
	}
	return slices.MaxFunc(writes, func(a, b *event) int {
		return cmp.Or(cmp.Compare(a.n, b.n), cmp.Compare(a.tie, b.tie), cmp.Compare(b.op, a.op), cmp.Compare(a.arg, b.arg))
	})
}

func (h history) created(place string, t crdt.Type) bool {
	return len(unseen(h.on(place, t, "create"), h.on(place, t, "delete"), true)) > 0
}

func (h history) below(place string) (fields []string) {
	for _, name := range modelFields {
		for e := range h {
			if strings.HasPrefix(e.place+"/", place+"/"+name+"/") {
				fields = append(fields, name)
				break
			}
		}
	}
	return fields
}

// types lists what exists at place, the winner first.
func (h history) types(place string) (types []crdt.Type) {
	for _, t := range modelTypes {
		if h.read(place, t) != absent {
			types = append(types, t)
		}
	}
	return types
}

func jsonOf(v any) string { return string(must(json.Marshal(v))) }

func (h history) read(place string, t crdt.Type) string {
	value, filled := h.content(place, t)
	if filled || h.created(place, t) {
		return value
	}
	return absent
}

func (h history) content(place string, t crdt.Type) (value string, filled bool) {
	switch t {
	case "register":
		if e := h.lastWrite(place); e != nil && e.op == "set" {
			return jsonOf(e.arg), true
		}
		return "", false
	case "mvregister":
		values := argsOf(unseen(h.on(place, t, "set"), h.on(place, t, "set", "delete"), true))
		return jsonOf(values), len(values) > 0
	case "max", "min":
		offers := h.on(place, t, "set")
		if len(offers) == 0 {
			return "", false
		}
		slices.SortFunc(offers, func(a, b *event) int { return cmp.Or(cmp.Compare(a.n, b.n), cmp.Compare(a.arg, b.arg)) })
		if t == "max" {
			slices.Reverse(offers)
		}
		return fmt.Sprintf(`{"order":%d,"value":%q}`, offers[0].n, offers[0].arg), true
	case "counter", "gcounter":
		var sum int64
		for _, e := range unseen(h.on(place, t, "add"), h.on(place, t, "delete"), true) {
			sum, filled = sum+e.n, filled || e.n != 0
		}
		return strconv.FormatInt(sum, 10), filled
	case "flag", "rwflag":
		on := len(h.members(place, t)) > 0
		return jsonOf(on), on
	case "vector":
		entries := map[string]int64{}
		for _, e := range h.on(place, t, "tick") {
			entries[e.by.String()] = max(entries[e.by.String()], e.n)
		}
		return jsonOf(entries), len(entries) > 0
	case "map":
		var fields []string
		for _, name := range h.below(place) {
			if types := h.types(place + "/" + name); len(types) > 0 {
				field := fmt.Sprintf(`%q:{"type":%q,"value":%s`, name, types[0], h.read(place+"/"+name, types[0]))
				if slices.Reverse(types); len(types) > 1 {
					field += `,"conflicts":` + jsonOf(types[:len(types)-1])
				}
				fields = append(fields, field+"}")
			}
		}
		return "{" + strings.Join(fields, ",") + "}", len(fields) > 0
	default:
		members := h.members(place, t)
		return jsonOf(members), len(members) > 0
	}
}

func parentOf(place string) string { return place[:max(strings.LastIndex(place, "/"), 0)] }

func (h history) admits(place string, t crdt.Type) bool {
	if place == "" {
		return true
	}
	types := h.types(place)
	return (len(types) == 0 || slices.Contains(types, t)) && h.admits(parentOf(place), "map")
}

// keeping makes a value and the maps above it last until they are deleted.
func (h history) keeping(place string, t crdt.Type) history {
	for ; place != ""; place, t = parentOf(place), "map" {
		if _, filled := h.content(place, t); !h.created(place, t) && (!filled || slices.Contains(modelEmpties, t)) {
			h = h.with(event{place: place, typ: t, op: "create"})
		}
	}
	return h
}

func (h history) stamped(e event, clock int64) event {
	if e.n = clock; h.lastWrite(e.place) != nil && h.lastWrite(e.place).n >= clock {
		e.n, e.tie = h.lastWrite(e.place).n, h.lastWrite(e.place).tie+1
	}
	return e
}

func (h history) deleting(place string, clock int64) (history, error) {
	for _, t := range h.types(place) {
		e := event{place: place, typ: t, op: "delete"}
		switch {
		case slices.Contains(modelGrowOnly, t):
			return nil, crdt.ErrGrowOnly
		case t == "register":
			e = h.stamped(e, clock)
		case t == "rwflag":
			h = h.with(event{place: place, typ: t, op: "disable"})
		case t == "rwset":
			for _, member := range h.members(place, t) {
				h = h.with(event{place: place, typ: t, op: "remove", arg: member})
			}
		case t == "map":
			for _, name := range h.below(place) {
				var err error
				if h, err = h.deleting(place+"/"+name, clock); err != nil {
					return nil, err
				}
			}
		}
		h = h.with(e)
	}
	return h, nil
}

// do returns the history after an operation, or the error that refuses it.
func (h history) do(op crdt.Op, by crdt.Replica, clock int64) (history, error) {
	place := strings.Join(append([]string{op.Key}, op.Path...), "/")
	if !h.admits(parentOf(place), "map") || op.Op != "delete" && !h.admits(place, op.Type) {
		return nil, crdt.ErrWrongType
	}
	if op.Op == "delete" {
		next, err := h.deleting(place, clock)
		if err != nil || len(next) == len(h) {
			return next, err
		}
		return next.keeping(parentOf(place), "map"), nil
	}
	e := event{place: place, typ: op.Type, op: op.Op, arg: op.Args["value"], by: by}
	switch op.Type {
	case "register":
		e = h.stamped(e, clock)
	case "max", "min":
		e.n = must(strconv.ParseInt(op.Args["order"], 10, 64))
	case "counter", "gcounter":
		if e.n = must(strconv.ParseInt(e.arg, 10, 64)); e.n < 0 && op.Type == "gcounter" {
			return nil, crdt.ErrGrowOnly
		}
	case "vector":
		e.n = max(clock, 1)
		for _, tick := range h.on(place, "vector", "tick") {
			if tick.by == by {
				e.n = max(e.n, tick.n+1)
			}
		}
	default:
	}
	if op.Op == "remove" && h.read(place, op.Type) == absent {
		return h.with(e), nil
	}
	return h.with(e).keeping(place, op.Type), nil
}
