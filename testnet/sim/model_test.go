package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// The model follows the manual's rules, and knows nothing of rows, dots or
// joins. An operation states facts, and cancels some of those that it has seen.
// A value is worked out afresh from the facts that stand.

// slot is where one value lives: a key or a field, such as "doc/title", and a type.
type slot struct {
	place string
	typ   crdt.Type
}

type fact struct {
	slot
	verb    string // "add", "remove", or "keep" for a value that exists even when empty.
	arg     string
	n       int64 // An amount, an order, or a stamp.
	logical int64 // The rest of a register's stamp.
	expires int64
}

// effect is what one transaction did.
type effect struct{ stated, cancelled []*fact }

// state is the facts that stand after some set of transactions.
type state map[slot][]*fact

func (s state) apply(e effect) {
	for _, f := range e.stated {
		s[f.slot] = append(s[f.slot], f)
	}
	for _, f := range e.cancelled {
		s[f.slot] = slices.DeleteFunc(s[f.slot], func(other *fact) bool { return other == f })
	}
}

var (
	// types are in the order in which they win a conflict.
	types    = []crdt.Type{"text", "list", "map", "vector", "rwflag", "flag", "gset", "rwset", "set", "gcounter", "counter", "min", "max", "mvregister", "register"}
	growOnly = []crdt.Type{"vector", "gset", "gcounter", "min", "max"}
	empties  = []crdt.Type{"text", "list", "map", "rwflag", "flag", "rwset", "set"}
)

// beforeTime is a time at which nothing has expired.
const beforeTime = 0

func (s state) facts(at slot, verb string) (facts []*fact) {
	for _, f := range s[at] {
		if f.verb == verb {
			facts = append(facts, f)
		}
	}
	return facts
}

// members returns the distinct elements of anything but a counter or a map, sorted.
func (s state) members(at slot) []string {
	members, removes := []string{}, s.facts(at, "remove")
	for _, f := range s.facts(at, "add") {
		if !slices.ContainsFunc(removes, func(r *fact) bool { return r.arg == f.arg }) {
			members = append(members, f.arg)
		}
	}
	slices.Sort(members)
	return slices.Compact(members)
}

// lastWrite returns the write that wins a register, or nil.
func (s state) lastWrite(place string) *fact {
	writes := s[slot{place, "register"}]
	if len(writes) == 0 {
		return nil
	}
	return slices.MaxFunc(writes, func(a, b *fact) int {
		return cmp.Or(cmp.Compare(a.n, b.n), cmp.Compare(a.logical, b.logical), cmp.Compare(a.verb, b.verb),
			cmp.Compare(a.expires, b.expires), cmp.Compare(a.arg, b.arg))
	})
}

// children returns the places just below parent, or the keys if that is ".", that were ever written.
func (s state) children(parent string) (places []string) {
	for at := range s {
		if path.Dir(at.place) == parent {
			places = append(places, at.place)
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

func (s state) exists(at slot, now int64) bool {
	facts, written := s[at]
	switch {
	case !written:
		return false
	case at.typ == "register":
		w := s.lastWrite(at.place)
		return w.verb == "add" && w.expires > now
	case slices.ContainsFunc(facts, func(f *fact) bool { return f.verb == "keep" }):
		return true
	case at.typ == "map":
		return len(s.fields(at.place, beforeTime)) > 0
	}
	return len(s.members(at)) > 0
}

// typesAt lists what place holds, the winner first.
func (s state) typesAt(place string, now int64) (held []crdt.Type) {
	for _, t := range types {
		if s.exists(slot{place, t}, now) {
			held = append(held, t)
		}
	}
	return held
}

func (s state) fields(parent string, now int64) []string {
	return slices.DeleteFunc(s.children(parent), func(place string) bool { return len(s.typesAt(place, now)) == 0 })
}

// contents is every value that can be read, as text, and under the type "" the
// types of each place. Lists and texts have their elements sorted: see order.
type contents map[slot]string

func (s state) contents(now int64) contents {
	all := contents{}
	var walk func(parent string)
	walk = func(parent string) {
		for _, place := range s.fields(parent, now) {
			held := s.typesAt(place, now)
			all[slot{place, ""}] = fmt.Sprint(held)
			for _, t := range held {
				if t == "map" {
					walk(place)
				} else {
					all[slot{place, t}] = s.value(slot{place, t})
				}
			}
		}
	}
	walk(".")
	return all
}

const never = 1<<63 - 1

func (s state) value(at slot) string {
	adds := s.facts(at, "add")
	switch at.typ {
	case "register":
		w := s.lastWrite(at.place)
		if w.expires != never {
			return fmt.Sprintf("%q until %d", w.arg, w.expires)
		}
		return strconv.Quote(w.arg)
	case "max", "min":
		slices.SortFunc(adds, func(a, b *fact) int { return cmp.Or(cmp.Compare(a.n, b.n), cmp.Compare(a.arg, b.arg)) })
		if at.typ == "max" {
			slices.Reverse(adds)
		}
		return fmt.Sprintf(`{"order":%d,"value":%q}`, adds[0].n, adds[0].arg)
	case "counter", "gcounter":
		var sum int64
		for _, f := range adds {
			sum += f.n
		}
		return fmt.Sprint(sum)
	case "flag", "rwflag":
		return fmt.Sprint(len(s.members(at)) > 0)
	case "vector":
		return string(must(json.Marshal(s.entries(at))))
	case "list", "text":
		return strings.Join(s.members(at), "")
	}
	return string(must(json.Marshal(s.members(at))))
}

func (s state) entries(vector slot) map[string]int64 {
	entries := map[string]int64{}
	for _, f := range s[vector] {
		entries[f.arg] = max(entries[f.arg], f.n)
	}
	return entries
}

// difference names the first slot at which c is not as wanted, or is empty.
func (c contents) difference(want contents) string {
	if maps.Equal(c, want) {
		return ""
	}
	var lines []string
	for _, side := range []contents{c, want} {
		for at := range side {
			got, has := c[at]
			if wanted, should := want[at]; got != wanted || has != should {
				lines = append(lines, fmt.Sprintf("%s %s is `%.300s`, and the model has `%.300s`", at.place, cmp.Or(at.typ, "types"), got, wanted))
			}
		}
	}
	return slices.Min(lines)
}

// order is the one order of each list's or text's elements. Where concurrent
// inserts leave a choice, the first reader to see both settles it for everyone.
type order map[slot]map[[2]rune]bool

func (o order) learn(at slot, elements []rune) error {
	if o[at] == nil {
		o[at] = map[[2]rune]bool{}
	}
	before := o[at]
	for i, a := range elements {
		for _, b := range elements[i+1:] {
			if before[[2]rune{b, a}] {
				return fmt.Errorf("%s %s has %c before %c, which were the other way round", at.place, at.typ, a, b)
			}
			before[[2]rune{a, b}] = true
		}
	}
	return nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
