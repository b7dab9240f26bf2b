package crdt_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// After start, site A does a while site B, whose clock is later, does b.
type pair struct{ start, a, b, want string }

var pairs = []pair{
	{"register set k old", "register set k a", "register set k b", `"b"`},
	{"register set k old", "register set k z", "register set k b", `"b"`},
	{"register set k old", "register set k a", "delete k", absent},
	{"register set k old", "delete k", "register set k b", `"b"`},
	{"register set k old", "delete k", "delete k", absent},
	{"", "register set k a", "delete k", `"a"`},

	{"mvregister set k old", "mvregister set k a", "mvregister set k b", `["a","b"]`},
	{"mvregister set k old", "mvregister set k a", "mvregister set k a", `["a"]`},
	{"mvregister set k old", "mvregister set k a", "delete k", `["a"]`},
	{"mvregister set k old", "delete k", "delete k", absent},

	{"max set k 1", "max set k 9 a", "max set k 2.5 b", `{"order":9,"value":"a"}`},
	{"max set k 1", "max set k 9 z", "max set k 9 b", `{"order":9,"value":"z"}`},
	{"min set k 99", "min set k 9 a", "min set k -2.5 b", `{"order":-2.5,"value":"b"}`},
	{"min set k 99", "min set k 9 a", "min set k 9 b", `{"order":9,"value":"a"}`},

	{"counter add k 10", "counter add k 5", "counter add k -3", `12`},
	{"counter add k 10", "counter add k 5", "delete k", `5`},
	{"counter add k 10", "delete k", "counter add k -3", `-3`},
	{"counter add k 10", "delete k", "delete k", absent},
	{"counter add k 10", "delete k; counter add k 1", "delete k; counter add k 2", `3`},
	{"gcounter add k 10", "gcounter add k 5", "gcounter add k 3", `18`},

	{"set add k p", "set add k q", "set add k r", `["p","q","r"]`},
	{"set add k p", "set add k q", "set add k q", `["p","q"]`},
	{"set add k p", "set add k p", "set remove k p", `["p"]`},
	{"set add k p", "set add k q", "set remove k q", `["p","q"]`},
	{"set add k p", "set remove k p", "set remove k p", `[]`},
	{"set add k p; set add k q", "set remove k p", "set remove k q", `[]`},
	{"set add k p", "delete k", "set add k q", `["q"]`},
	{"set add k p", "set add k p", "delete k", `["p"]`},
	{"set add k p; set add k q", "set remove k p", "delete k", absent},
	{"set add k p", "delete k", "delete k", absent},

	{"rwset add k p", "rwset add k q", "rwset add k r", `["p","q","r"]`},
	{"rwset add k p", "rwset remove k p", "rwset add k p", `[]`},
	{"rwset add k p", "rwset remove k q", "rwset add k q", `["p"]`},
	{"rwset add k p; rwset remove k p", "rwset remove k p", "rwset add k p", `[]`},
	{"rwset add k p", "rwset remove k p", "rwset remove k p", `[]`},
	{"rwset add k p", "delete k", "rwset add k p", absent},
	{"rwset add k p", "delete k", "rwset add k q", `["q"]`},
	{"rwset add k p", "rwset remove k p", "delete k", absent},
	{"rwset add k p", "delete k", "delete k", absent},
	{"gset add k p", "gset add k q", "gset add k r", `["p","q","r"]`},

	{"flag disable k", "flag enable k", "flag enable k", `true`},
	{"flag enable k", "flag enable k", "flag disable k", `true`},
	{"flag enable k", "flag disable k", "flag disable k", `false`},
	{"flag enable k", "flag enable k", "delete k", `true`},
	{"flag enable k", "flag disable k", "delete k", absent},
	{"flag enable k", "delete k", "delete k", absent},

	{"rwflag disable k", "rwflag enable k", "rwflag enable k", `true`},
	{"rwflag disable k", "rwflag disable k", "rwflag enable k", `false`},
	{"rwflag enable k", "rwflag disable k", "rwflag disable k", `false`},
	{"rwflag disable k", "delete k", "rwflag enable k", absent},
	{"rwflag enable k", "rwflag disable k", "delete k", absent},
	{"rwflag enable k", "delete k", "delete k", absent},

	{"", "vector tick k", "vector tick k", `{"a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1":1893456001000000,"a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2":1893456002000000}`},

	{"", "counter add k/x 1", "flag enable k/y", `{"x":{"type":"counter","value":1},"y":{"type":"flag","value":true}}`},
	{"counter add k/x 1", "counter add k/x 2", "counter add k/x 4", `{"x":{"type":"counter","value":7}}`},
	{"counter add k/x 1", "counter add k/x 2", "delete k/x", `{"x":{"type":"counter","value":2}}`},
	{"counter add k/x 1; flag enable k/y", "counter add k/x 2", "delete k", `{"x":{"type":"counter","value":2}}`},
	{"counter add k/x 1", "delete k/x", "delete k/x", `{}`},
	{"counter add k/x 1", "delete k/x", "delete k", absent},
	{"set add k/x/y p", "delete k", "set add k/x/y q", `{"x":{"type":"map","value":{"y":{"type":"set","value":["q"]}}}}`},
	{"", "register set k/x a", "counter add k/x 1", `{"x":{"type":"counter","value":1,"conflicts":["register"]}}`},

	{"", "counter add k 1", "register set k b", `1`},
	{"counter add k 1", "delete k; set add k p", "counter add k 2", `["p"]`},
}

func TestConcurrentPairs(t *testing.T) {
	for _, p := range pairs {
		t.Run(fmt.Sprintf("%s | %s", p.a, p.b), func(t *testing.T) {
			// A map's field must behave as a key does.
			for _, place := range []string{"k", "outer/k"} {
				move := strings.NewReplacer(" k", " "+place).Replace
				a, b := newSite(t, 1), newSite(t, 2)
				a.do(move(p.start))
				b.pull(a)
				a.now, b.now = epoch.Add(time.Second), epoch.Add(2*time.Second)
				a.do(move(p.a))
				b.do(move(p.b))
				exchange(a, b)
				a.want(place, p.want)
				b.want(place, p.want)
			}
		})
	}
}

func TestEveryPairOfOperationsIsSpelledOut(t *testing.T) {
	for _, info := range crdt.Types() {
		if info.Type == crdt.TypeMap || !slices.Contains(modelTypes, info.Type) {
			continue // A map has no operations, and sequences have tests of their own.
		}
		var names []string
		for _, op := range info.Ops {
			names = append(names, op.Name)
		}
		if !info.GrowOnly {
			names = append(names, crdt.OpDelete)
		}
		for i, x := range names {
			for _, y := range names[i:] {
				if !slices.ContainsFunc(pairs, func(p pair) bool {
					if strings.Contains(p.a+p.b, ";") || !strings.HasPrefix(cmp.Or(p.start, p.a), string(info.Type)+" ") {
						return false
					}
					a, b := parseOp(p.a).Op, parseOp(p.b).Op
					return a == x && b == y || a == y && b == x
				}) {
					t.Errorf("no pair has %s %s beside %s", info.Type, x, y)
				}
			}
		}
	}
}

func TestAConflictKeepsBothValues(t *testing.T) {
	a, b := newSite(t, 1), newSite(t, 2)
	a.do("register set k word")
	b.do("gset add k p")
	exchange(a, b)
	v := must(a.reader().Read("k", crdt.ReadOptions{}))
	wantEqual(t, "the read", jsonOf(v), `{"key":"k","type":"gset","value":["p"],"conflicts":["register"]}`)
	wantEqual(t, "the other value", string(must(b.reader().Register("k").Get())), "word")

	a.do("register set k other; gset add k q")
	wantError(t, a.stage(ops("counter add k 1")), crdt.ErrWrongType, `key "k" has type gset, not counter`)
	wantError(t, a.stage(ops("delete k")), crdt.ErrGrowOnly, "gset")
	a.do("register delete k")
	wantEqual(t, "the settled read", lines(a.export()), `{"key":"k","type":"gset","value":["p","q"]}`+"\n")
}

func TestAWriteReplacesWhatItSawWhateverTheClocks(t *testing.T) {
	clocks := []time.Time{time.Unix(-5, 0), time.Unix(0, 0), epoch, epoch.AddDate(1, 0, 0), time.UnixMicro(1<<63 - 1)}
	for _, first := range clocks {
		for _, second := range clocks {
			a, b := newSite(t, 1), newSite(t, 2)
			a.now, b.now = first, second
			for _, step := range []struct {
				s            *site
				script, want string
			}{{a, "register set k z", `"z"`}, {b, "register set k y", `"y"`}, {a, "delete k", absent}, {b, "register set k x", `"x"`}} {
				step.s.do(step.script)
				exchange(a, b)
				a.want("k", step.want)
			}
		}
	}
}
