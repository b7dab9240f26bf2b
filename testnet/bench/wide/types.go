package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/bench/internal/fail"
)

// op takes the names and values of the arguments in turn.
func op(key string, t crdt.Type, name string, args ...string) crdt.Op {
	o := crdt.Op{Key: key, Type: t, Op: name, Args: map[string]string{}}
	for i := 0; i < len(args); i += 2 {
		o.Args[args[i]] = args[i+1]
	}
	return o
}

func put(key, value string) crdt.Op { return op(key, crdt.TypeRegister, "set", "value", value) }

// name is the ith of a series of distinct 16-byte names in no order.
func name(i int) string { return fmt.Sprintf("%016x", uint64(i+1)*0x9e3779b97f4a7c15) }

// writeMany applies n operations, in transactions of 2,000.
func (t *trial) writeMany(n int, nth func(i int) crdt.Op) {
	var ops []crdt.Op
	for i := range n {
		if ops = append(ops, nth(i)); len(ops) == 2000 || i == n-1 {
			t.write(ops...)
			ops = ops[:0]
		}
	}
}

// scalarScenarios write to each of n/2 keys in two rounds.
func scalarScenarios() (all []scenario) {
	const rounds = 2
	for _, s := range []struct {
		typ  crdt.Type
		ops  [rounds]string
		arg  string // Is given the round, counted from 1.
		want string // The start of each value.
	}{
		{crdt.TypeRegister, [...]string{"set", "set"}, "value", `"2"`},
		{crdt.TypeMVRegister, [...]string{"set", "set"}, "value", `["2"]`},
		{crdt.TypeMax, [...]string{"set", "set"}, "order", `{"order":2`},
		{crdt.TypeMin, [...]string{"set", "set"}, "order", `{"order":1`},
		{crdt.TypeCounter, [...]string{"add", "add"}, "value", `3`},
		{crdt.TypeGCounter, [...]string{"add", "add"}, "value", `3`},
		{crdt.TypeFlag, [...]string{"enable", "disable"}, "", `false`},
		{crdt.TypeRWFlag, [...]string{"disable", "enable"}, "", `true`},
		{crdt.TypeVector, [...]string{"tick", "tick"}, "", `{"`},
	} {
		all = append(all, scenario{string(s.typ), 20_000, everyWay, func(t *trial) {
			t.start()
			keys := t.n / rounds
			t.once("n operations", linear, func() {
				t.writeMany(t.n, func(i int) crdt.Op {
					o := op(name(i%keys), s.typ, s.ops[i/keys])
					if s.arg != "" {
						o.Args[s.arg] = strconv.Itoa(i/keys + 1)
					}
					return o
				})
			})
			expect("keys", t.list(api.KeysQuery{}, func(v crdt.Value) {
				expect(v.Key, string(v.Value[:min(len(v.Value), len(s.want))]), s.want)
			}), keys)
		}})
	}
	return all
}

// collection is a type whose one value, at the key "c", holds n items.
type collection struct {
	typ crdt.Type
	// Each is given the item's number, and a random index that is within the value.
	add, remove func(i int, index string) crdt.Op
}

func setOf(typ crdt.Type) collection {
	change := func(how string) func(int, string) crdt.Op {
		return func(i int, _ string) crdt.Op { return op("c", typ, how, "value", name(i)) }
	}
	if typ == crdt.TypeGSet {
		return collection{typ, change("add"), nil}
	}
	return collection{typ, change("add"), change("remove")}
}

func collectionScenarios(size int) (all []scenario) {
	field := func(i int, o crdt.Op) crdt.Op {
		o.Path = []string{name(i)}
		return o
	}
	for _, c := range []collection{
		setOf(crdt.TypeSet), setOf(crdt.TypeRWSet), setOf(crdt.TypeGSet),
		{
			crdt.TypeList,
			func(i int, at string) crdt.Op { return op("c", crdt.TypeList, "insert", "index", at, "value", name(i)) },
			func(_ int, at string) crdt.Op { return op("c", crdt.TypeList, "remove", "index", at) },
		},
		{
			crdt.TypeText,
			func(_ int, at string) crdt.Op {
				return op("c", crdt.TypeText, "splice", "index", at, "count", "0", "value", "x")
			},
			func(_ int, at string) crdt.Op { return op("c", crdt.TypeText, "splice", "index", at, "count", "1") },
		},
		{
			crdt.TypeMap,
			func(i int, _ string) crdt.Op { return field(i, put("c", name(i))) },
			func(i int, _ string) crdt.Op { return field(i, op("c", "", crdt.OpDelete)) },
		},
	} {
		all = append(all, scenario{string(c.typ), size, everyWay, c.run})
	}
	return all
}

func (c collection) run(t *trial) {
	t.start()
	random, added, removed := rand.New(rand.NewPCG(1, 2)), 0, 0
	index := func() string { return strconv.Itoa(random.IntN(max(added-removed, 1))) }
	add := func(int) crdt.Op {
		defer func() { added++ }()
		return c.add(added, index())
	}
	remove := func(int) crdt.Op {
		defer func() { removed++ }()
		return c.remove(removed, index())
	}
	var pages []crdt.Value

	t.once("add n", linear, func() { t.writeMany(t.n, add) })
	t.often("read all", linear, func() { pages = t.read("c", 0) })
	expect("items", c.count(pages), t.n)
	t.often("read 50", flat, func() { pages = t.read("c", 50) })
	expect("items in a page", c.count(pages), 50)
	if strings.HasSuffix(string(c.typ), "set") {
		t.often("has", flat, func() { expect("has", t.has("c", name(t.n/2)), true) })
	}
	t.often("add one", flat, func() { t.write(add(0)) })
	if c.remove == nil {
		expect("items", c.count(t.read("c", 0)), added)
		return
	}
	t.once("remove n/2", linear, func() { t.writeMany(t.n/2, remove) })
	expect("items left", c.count(t.read("c", 0)), added-removed)
	t.once("delete the rest", linear, func() { t.write(op("c", "", crdt.OpDelete)) })
	expect("keys", t.keys(), 0)
	t.write(c.add(added, "0"))
	t.often("read one after that", flat, func() { pages = t.read("c", 0) })
	expect("items", c.count(pages), 1)
}

func (c collection) count(pages []crdt.Value) (n int) {
	for _, page := range pages {
		switch c.typ {
		case crdt.TypeText:
			n += len(decode[string](page))
		case crdt.TypeMap:
			n += len(decode[map[string]crdt.Value](page))
		default:
			n += len(decode[[]string](page))
		}
	}
	return n
}

func decode[T any](v crdt.Value) (content T) {
	fail.On(json.Unmarshal(v.Value, &content))
	return content
}
