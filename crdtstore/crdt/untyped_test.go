package crdt_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
)

func TestOperationsAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct{ op, want string }{
		{`"type":"counter","op":"add","value":-3`, `-3`},
		{`"type":"counter","op":"add","value":" +3"`, `3`},
		{`"type":"counter","op":"add","value":1.0e3`, `1000`},
		{`"type":"counter","op":"add","value":9007199254740993,"encoding":"base64"`, `9007199254740993`},
		{`"type":"register","op":"set","value":1.50,"ttl":null`, `"1.50"`},
		{`"type":"register","op":"set","value":true`, `"true"`},
		{`"type":"register","op":"set","value":""`, `""`},
		{`"value":"aGk","encoding":"base64","op":"set","type":"register"`, `"hi"`},
		{`"type":"set","op":"add","value":"/w==","encoding":"base64"`, `["/w=="]`},
		{`"type":"max","op":"set","order":"1700000000000000001"`, `{"order":1700000000000000001,"value":""}`},
		{`"type":"min","op":"set","order":-0.0,"value":7`, `{"order":0,"value":"7"}`},
		{`"type":"flag","op":"disable","path":["a",2]`, `{"a":{"type":"map","value":{"2":{"type":"flag","value":false}}}}`},
		{`"op":"delete"`, absent},
	} {
		var op, again crdt.Op
		check(t, json.Unmarshal([]byte(`{"key":"k",`+c.op+`}`), &op))
		check(t, json.Unmarshal(must(json.Marshal(op)), &again))
		wantEqual(t, "the round trip of "+c.op, reflect.DeepEqual(op, again), true)
		s := newSite(t, 1)
		s.update(func(tx *crdt.Tx) error { return tx.Do(op) })
		s.want("k", c.want)
	}
}

func TestBadOperationsNameTheirCause(t *testing.T) {
	for op, cause := range map[string]string{
		`[]`:                     `must be an object, not an array`,
		`{"key":"k"`:             `not valid JSON`,
		`{"key":"k","key":"j"}`:  `duplicate`,
		`{"key":"\ud800"}`:       `not valid JSON`,
		`{"op":"delete"} x`:      `followed by`,
		`{"op":"delete"}`:        `"key" is missing`,
		`{"key":"k","op":"set"}`: `"type" is missing`,

		`{"key":"k","type":"counter"}`:                                           `"op" is missing`,
		`{"key":"k","type":"countr","op":"add"}`:                                 `unknown type "countr"; the types are counter,`,
		`{"key":"k","type":"gset","op":"remove"}`:                                `no operation "remove"; it has add`,
		`{"key":"k","type":"map","op":"set"}`:                                    `"path"`,
		`{"key":"k","type":"set","op":"add"}`:                                    `needs "value"`,
		`{"key":"k","type":"set","op":"add","valeu":"p"}`:                        `unknown field "valeu"`,
		`{"key":"k","type":"set","op":"add","value":"p","ttl":"1s"}`:             `unknown field "ttl": set add takes`,
		`{"key":"k","type":"set","op":"add","value":{}}`:                         `"value" must be a string or a number, not an object`,
		`{"key":"k","type":"set","op":"add","value":"p","path":"f"}`:             `"path" must be an array`,
		`{"key":"k","type":"set","op":"add","value":"p","path":[""]}`:            `field name cannot be empty`,
		`{"key":"k","type":"set","op":"add","value":"p","encoding":"hex"}`:       `unknown encoding "hex"`,
		`{"key":"k","type":"set","op":"add","value":"!","encoding":"base64"}`:    `not valid base64`,
		`{"key":"k","type":"counter","op":"add","value":1.5}`:                    `whole number, not "1.5"`,
		`{"key":"k","type":"counter","op":"add","value":1e19}`:                   `64 bits`,
		`{"key":"k","type":"counter","op":"add","value":1e999999999}`:            `whole number`,
		`{"key":"k","type":"max","op":"set","order":"NaN"}`:                      `finite`,
		`{"key":"k","type":"register","op":"set","value":"p","ttl":30}`:          `such as 30s`,
		`{"key":"k","type":"register","op":"set","value":"p","ttl":"-1s"}`:       `positive`,
		`{"key":"k","type":"register","op":"set","value":"p","expires":"2031Z"}`: `unknown field "expires"`,
	} {
		if err := new(crdt.Op).UnmarshalJSON([]byte(op)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v, want a mention of %s", op, err, cause)
		}
	}
}

func TestEveryOperationHasAnExampleThatIsValid(t *testing.T) {
	for _, info := range crdt.Types() {
		for _, op := range info.Ops {
			example := regexp.MustCompile(`'.*'|".*"`).ReplaceAllString(op.Example, "quoted")
			if err := parseOp(fmt.Sprint(info.Type, " ", op.Name, " ", example)).Check(); err != nil || op.Help == "" {
				t.Errorf("%s %s: help %q, example %q: %v", info.Type, op.Name, op.Help, op.Example, err)
			}
		}
	}
}

func (s *site) assign(line string) error {
	v, err := crdt.ParseValue([]byte(line))
	if err != nil {
		return err
	}
	err = s.stage(func(tx *crdt.Tx) error { return tx.Assign(v) })
	s.seal()
	return err
}

func TestAssignMakesAKeyReadAsGiven(t *testing.T) {
	values := []string{
		`"register","value":"/wA=","encoding":"base64","expires":"2031-02-03T04:05:06.000007Z"`,
		`"register","value":""`,
		`"mvregister","value":["p","q"]`, `"mvregister","value":[]`,
		`"counter","value":-18446744073709551614`, `"counter","value":0`,
		`"set","value":["","p"]`, `"set","value":["cA==","/w=="],"encoding":"base64"`, `"set","value":[]`,
		`"rwset","value":["p","q"]`, `"rwset","value":["q"]`,
		`"flag","value":true`, `"flag","value":false`, `"rwflag","value":true`, `"rwflag","value":false`,
		`"map","value":{"x":{"type":"register","value":"/w==","encoding":"base64"},"y":{"type":"map","value":{}}}`,
		`"map","value":{"x":{"type":"counter","value":1}}`, `"map","value":{}`,
	}
	growing := []string{
		`"gcounter","value":0`, `"gset","value":[]`, `"gset","value":["p"]`, `"vector","value":{}`,
		`"vector","value":{"00000000000000000000000000000001":0,"a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1":7}`,
		`"max","value":{"order":1e+300,"value":"p"}`, `"min","value":{"order":-9223372036854775807,"value":"/w=="},"encoding":"base64"`,
	}
	for _, before := range values {
		for _, after := range append(growing, values...) {
			s := newSite(t, 1)
			line := `{"key":"k","type":` + after + "}\n"
			check(t, s.assign(`{"key":"k","type":`+before+`}`))
			check(t, s.assign(line))
			wantEqual(t, "over "+before+", the key", lines(s.export()), line)
			wantEqual(t, "AppendJSON", jsonOf(s.export()[0])+"\n", line)
			wantEqual(t, "the commands of a second import", s.load(s.export()), 0)
		}
	}
}

func TestBadValuesNameTheirCauseAndChangeNothing(t *testing.T) {
	s := newSite(t, 1)
	s.do("set add k p; gcounter add n 5; gset add g p; max set hi 5; vector tick v")
	before := s.dump()
	for line, cause := range map[string]string{
		`{"type":"set","value":[]}`:                                            `"key" is missing`,
		`{"key":"k","type":"set"}`:                                             `"value" is missing`,
		`{"key":"k","type":"set","value":"p"}`:                                 `of type set must be an array, not a string`,
		`{"key":"k","type":"set","value":[],"expire":"x"}`:                     `unknown field "expire"`,
		`{"key":"k","type":"set","value":[],"expires":"2031-01-01T00:00:00Z"}`: `cannot expire`,
		`{"key":"k","type":"set","value":["a"],"after":"b"}`:                   `does not lie between`,
		`{"key":"k","type":"register","value":"p","expires":"soon"}`:           `"expires" must be a time`,
		`{"key":"k","type":"counter","value":"many"}`:                          `whole number`,
		`{"key":"k","type":"flag","value":"maybe"}`:                            `true or false`,
		`{"key":"k","type":"map","value":{"f":1}}`:                             `field "f": a map's field must be an object`,
		`{"key":"k","type":"max","value":{"ordr":1}}`:                          `unknown field "ordr"`,
		`{"key":"k","type":"vector","value":{"me":1}}`:                         `not a replica`,
		`{"key":"n","type":"gcounter","value":4}`:                              `only grows`,
		`{"key":"n","type":"register","value":4}`:                              `only grows`,
		`{"key":"g","type":"gset","value":["q"]}`:                              `"p" cannot be removed`,
		`{"key":"hi","type":"max","value":{"order":4}}`:                        `order 5`,
		`{"key":"v","type":"vector","value":{}}`:                               `only grows`,
	} {
		if err := s.assign(line); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v, want a mention of %s", line, err, cause)
		}
	}
	wantEqual(t, "the table", s.dump(), before)
}

func TestPagesCoverACollectionOnce(t *testing.T) {
	s := newSite(t, 1)
	s.update(func(tx *crdt.Tx) error {
		for i, name := range []string{"\x00", "base64:cA", "p", "p\x00", "é"} {
			entry := fmt.Sprintf(`{"%032x":1}`, i)
			after, next := fmt.Sprintf("%032x", i-1), fmt.Sprintf("%032x", i)
			if i == 0 {
				after = ""
			}
			check(t, tx.Assign(crdt.Value{Key: "v", Type: crdt.TypeVector, Value: []byte(entry), After: after, Next: next}))
			check(t, cmp.Or(tx.Set("s").Add([]byte(name)), tx.Map("m").Counter(name).Add(1)))
		}
		return cmp.Or(tx.Set("s").Add(nil), tx.Set("s").Add([]byte{0xff}))
	})
	for _, key := range []string{"s", "m", "v"} {
		for size := 1; size <= 8; size++ {
			o := crdt.ReadOptions{Limit: size, Encoding: crdt.Base64}
			var items []string
			for more := true; more; more = o.After != "" {
				v := must(s.reader().Read(key, o))
				items, o.After = append(items, string(v.Value[1:len(v.Value)-1])), v.Next
			}
			whole := must(s.reader().Read(key, crdt.ReadOptions{Encoding: crdt.Base64})).Value
			wantEqual(t, fmt.Sprint(key, " in pages of ", size), strings.Join(items, ","), string(whole[1:len(whole)-1]))
			wantEqual(t, "the pages", len(items), (map[string]int{"s": 7, "m": 5, "v": 5}[key]+size-1)/size)
		}
	}
}

func TestKeysByPrefixAndCursor(t *testing.T) {
	s := newSite(t, 1)
	s.do("counter add a 1; counter add b 1; counter add ba/x 1; counter add bb 1; counter add bc 1; counter add c 1; delete bb")
	for query, want := range map[[2]string]string{{"", ""}: "a b ba bc c ", {"b", ""}: "b ba bc ", {"b", "b"}: "ba bc ", {"b", "a"}: "b ba bc ", {"b", "c"}: ""} {
		got := ""
		for v, err := range s.reader().Values(query[0], query[1], crdt.ReadOptions{}) {
			got += must(v, err).Key + " "
		}
		wantEqual(t, fmt.Sprint("the keys for ", query), got, want)
	}
}

func TestLargeValuesExportAndImportInPages(t *testing.T) {
	const n = limit.ValuePageItems + 500
	from, to := newSite(t, 1), newSite(t, 2)
	from.fill(n, func(tx *crdt.Tx, i int) error {
		return cmp.Or(tx.Map("m").Map("a").Set("s").Add(element(2*i)), tx.Map("m").Counter(string(element(i))).Add(1))
	})
	to.fill(n, func(tx *crdt.Tx, i int) error {
		return cmp.Or(tx.Map("m").Map("a").Set("s").Add(element(3*i)), tx.Map("m").Counter(string(element(3*i))).Add(2))
	})
	pages := from.export()
	wantEqual(t, "the pages", len(pages), 4)
	to.load(pages)
	wantEqual(t, "the export matching", lines(to.export()) == lines(pages), true)
	wantEqual(t, "the commands of a second import", to.load(pages), 0)
}

func TestOneLargeValueImportsInSteps(t *testing.T) {
	items := make([]string, 400)
	for i := range items {
		items[i] = string(element(i)) + strings.Repeat(".", 12_000)
	}
	s, v := newSite(t, 1), crdt.Value{Key: "k", Type: crdt.TypeSet, Value: must(json.Marshal(items))}
	wantError(t, s.stage(func(tx *crdt.Tx) error { return tx.Assign(v) }), crdt.ErrTooLarge)
	wantEqual(t, "the steps", s.load([]crdt.Value{v}), 5)
	wantEqual(t, "the size", must(s.reader().Set("k").Len()), len(items))
}

func TestOrdersAreExact(t *testing.T) {
	near := rapid.Custom(func(t *rapid.T) int64 {
		return rapid.SampledFrom([]int64{0, 1 << 53, math.MaxInt64, math.MinInt64}).Draw(t, "base") + rapid.Int64Range(-2000, 2000).Draw(t, "step")
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b, f := near.Draw(t, "a"), near.Draw(t, "b"), rapid.Float64().Draw(t, "f")
		wantEqual(t, "the order", crdt.IntOrder(a).Compare(crdt.IntOrder(b)), cmp.Compare(a, b))
		wantEqual(t, "the text", crdt.IntOrder(a).String(), fmt.Sprint(a))
		for _, o := range []crdt.Order{crdt.IntOrder(a), crdt.FloatOrder(f)} {
			s := newSite(t, 1)
			s.update(func(tx *crdt.Tx) error { return tx.Max("k").Set(must(crdt.ParseOrder(o.String())), nil) })
			wantEqual(t, "the stored order", must(s.reader().Max("k").Get()).Order, o)
		}
	})
}

func TestSplitPagesHaveTheEffectOfTheWhole(t *testing.T) {
	const n = 1200
	elements, fields := make([][]byte, n), map[string]any{}
	for i := range elements {
		elements[i] = append(element(i*7%n), strings.Repeat("\xff", 1000)...)
		fields[string(element(i))] = map[string]any{"type": "register", "value": elements[i]}
	}
	fields["set"] = map[string]any{"type": "set", "value": elements}
	v := crdt.Value{Key: "k", Type: crdt.TypeMap, Value: must(json.Marshal(fields)), Encoding: crdt.Base64}
	pages := must(v.Split())
	wantEqual(t, "the pages", len(pages), 3)
	whole, paged := newSite(t, 1), newSite(t, 2)
	paged.do("set add k/set a; set add k/set z; counter add k/a 1; counter add k/z 1")
	whole.load([]crdt.Value{v})
	paged.load(pages)
	wantEqual(t, "the export matching", lines(paged.export()) == lines(whole.export()), true)
	wantEqual(t, "the commands of a second import", paged.load(pages), 0)
}
