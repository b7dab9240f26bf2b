package crdt_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
)

const everyType = "register set a p 1s; mvregister set b p; max set c 1.5 p; min set d -9007199254740993; counter add e -2; " +
	"gcounter add f 2; set add g p; rwset add h p; gset add i p; flag enable j; rwflag enable k; vector tick l; counter add m/x/y 0"

const everyRemoval = "delete a; delete b; delete e; set remove g p; rwset remove h p; flag disable j; delete k; delete m"

// These bytes are signed and stored. Changing them is a new format.
func TestTheFormatIsPinned(t *testing.T) {
	s := newSite(t, 1)
	wantEqual(t, "a put", must(cbor.Diagnose(s.do("register set colour teal").payload)),
		`["colour", 0, [h'', [h'1b0006ba16944720000050', h'00447465616c']]]`)
	wantEqual(t, "every type", hex.EncodeToString(s.do(everyType).payload), ""+
		"98396161008240824b1b0006ba169447200000504b1b0006ba169456624041706162028240824150481a0200000081417061630482404c"+
		"1b3ff800000000000000417061640682404b1bc34000000000000020406165088282404045404102404061660a82824040454102404040"+
		"61670c824170824150451a0200000161670d8240824150451a0200000261680e824170410161680f8240824150451a0200000461691082"+
		"417040616a128240824150451a02000006616a138240824150451a02000007616b1482404101616b158240824150451a02000009616c16"+
		"82824040491b0006ba169447200083616d61786179098240824150451a0200000a82616d617818198240824150451a0200000b616d1819"+
		"8240824150451a0200000c")
	wantEqual(t, "every removal", hex.EncodeToString(s.do(everyRemoval).payload), ""+
		"98216161008240824b1b0006ba16944720000150406162028240824150453a02000000616508828240404640410240410261670c824170"+
		"824150453a0200000161680e82417082420050451a03000003616a128240824150453a02000006616b14824082420050451a0300000561"+
		"6b158240824150453a0200000983616d61786179098240824150453a0200000a82616d617818198240824150453a0200000b616d181982"+
		"40824150453a0200000c")
	wantEqual(t, "the digest", hex.EncodeToString(s.totals.Digest[:]), "e65e234271887116cf7b3e3cb560e224cd542e74e1c3cc21e65a3d555605bb38")
}

// cborItems encodes items one after another, as a row does.
func cborItems(items ...any) (b []byte) {
	for _, item := range items {
		b = append(b, must(cbor.Marshal(item))...)
	}
	return b
}

func TestParseRefusesWhatNoWriterMakes(t *testing.T) {
	const register, mvregister, maximum, counter, gcounter, set, rwset, gset, flag, vector, mapTag = 0, 2, 4, 8, 10, 12, 14, 16, 18, 22, 24
	type list = []any
	author, other, none, one := newSite(t, 1).replica, newSite(t, 2).replica, []byte{}, []byte{1}
	self := list{none, none}
	blob := func(items ...any) any {
		row := cborItems(items...)
		if before, after, found := bytes.Cut(row, author[:]); found {
			return list{before, after}
		}
		return row
	}
	row := func(tag int, name, row any) []byte { return cborItems(list{"k", tag, list{name, row}}) }
	put := row(register, none, blob(1, 0, author, 0, none))
	must(crdt.Parse(put, author, 1))

	var many, long list
	for i := range limit.TxRows + limit.DraftRows + 1 {
		many = append(many, element(i), none)
	}
	long = many[:40_000]
	for _, c := range []struct {
		cause   string
		payload []byte
	}{
		{"no rows", cborItems(list{})},
		{"without a key", cborItems(list{list{}, gset, list{one, none}})},
		{"bytes follow", append(slices.Clone(put), 0)},
		{"ends inside", put[:len(put)-1]},
		{"shortest form", append([]byte{0x98, 3}, put[1:]...)},
		{"major type", append([]byte{0x9f}, put[1:]...)},
		{"in an array", cborItems(list{list{"k"}, gset, list{one, none}})},
		{"UTF-8", cborItems(list{"\xfe", gset, list{one, none}})},
		{"at most 16", cborItems(list{strings.Split(strings.Repeat("f", 18), ""), gset, list{one, none}})},
		{"unknown to this build", row(200, none, none)},
		{"out of order", cborItems(list{"k", gset, list{one, none, one, none}})},
		{"out of order", cborItems(list{"k", gset, list{none, none}, "k", gset, list{one, none}})},
		{"out of order", cborItems(list{"k", gset, list{one, none}, "j", gset, list{one, none}})},
		{"more than 110000 rows", cborItems(list{"k", gset, many})},
		{"with their keys", cborItems(list{strings.Repeat("k", limit.KeyBytes), gset, long})},
		{"the limit is", make([]byte, limit.CommandBytes)},
		{"not left out", row(register, none, cborItems(1, 0, author, 0, none))},
		{"not left out", row(gset, list{author[:], none}, none)},
		{"has a name", row(register, one, blob(1, 0, author, 0, none))},
		{"no presence", row(register+1, none, blob(author, 1))},
		{"no rows of its own", row(mapTag, none, one)},
		{"writes under", row(register, none, blob(1, 0, other, 0, none))},
		{"writes under", row(counter, other[:], blob(one, none, none, none))},
		{"writes under", row(set, one, blob(other, 1))},
		{"writes under", row(set+1, none, blob(other, 1))},
		{"writes under", row(rwset, one, blob(0, other, 1))},
		{"writes under", row(mvregister, none, blob(other, 1, list{one}))},
		{"writes under", row(vector, other[:], blob(1))},
		{"beyond max cut", row(register, none, blob(1, 2<<24, author, 0, none))},
		{"beyond max cut", row(flag, none, blob(author, 2<<24))},
		{"beyond max cut", row(flag, none, blob(other, -1-2<<24))},
		{"9999", row(register, none, blob(1, 0, author, 1<<62, none))},
		{"out of range", row(register, none, blob(uint64(1<<63), 0, author))},
		{"the limit is", row(register, none, blob(1, 0, author, 0, make([]byte, limit.ValueBytes+1)))},
		{"the limit is", row(gset, make([]byte, limit.ElementBytes+1), none)},
		{"says nothing", row(set, one, none)},
		{"out of order", row(set, one, blob(other, -1, author, 1))},
		{"lacks them", row(mvregister, none, blob(author, 1))},
		{"finite", row(maximum, none, blob(uint64(0x7ff8<<48), 0, none))},
		{"finite", row(maximum, none, blob(0, 1, none))},
		{"padded", row(counter, self, blob([]byte{0, 1}, none, none, none))},
		{"exceeds", row(counter, self, blob(none, one, one, one))},
		{"goes down", row(gcounter, self, blob(one, none, one, none))},
	} {
		_, err := crdt.Parse(c.payload, author, 1)
		wantError(t, err, crdt.ErrMalformed, c.cause)
	}
}

func TestTheHighestValidStampCanBeBeaten(t *testing.T) {
	a, b := newSite(t, 1), newSite(t, 2)
	row := []any{cborItems(1<<63-1, 2<<24-1, a.replica)[:15], cborItems(0, []byte("p"))}
	b.apply(&command{a.replica, 1, cborItems([]any{"k", 0, []any{[]byte{}, row}})})
	b.want("k", `"p"`)
	b.do("register set k a")
	b.want("k", `"a"`)
}

func seeded(t tester) *site {
	s := newSite(t, 1)
	s.do(everyType)
	s.do(everyRemoval)
	s.do("text splice t 0 0 hello; list append u p; text splice t 1 2 x")
	return s
}

// exercise does to a state all that a peer might.
func (s *site) exercise() {
	rebuilt := newSite(s.t, 9)
	for _, row := range s.rows() {
		check(s.t, crdt.CheckRow(row, s.maxCut))
		check(s.t, crdt.JoinRows(rebuilt.target(), []crdt.Row{row}))
	}
	wantEqual(s.t, "the totals rebuilt from rows", rebuilt.totals, s.totals)
	pages := s.export()
	wantEqual(s.t, "the export rebuilt from rows", lines(rebuilt.export()), lines(pages))
	for _, v := range pages {
		if err := s.stage(func(tx *crdt.Tx) error { return tx.Delete(v.Key) }); err != nil {
			wantError(s.t, err, crdt.ErrGrowOnly)
		} else {
			_, err := s.reader().TypeOf(v.Key)
			wantError(s.t, err, crdt.ErrNotFound)
		}
		s.seal()
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range seeded(f).log {
		f.Add(c.payload)
	}
	for line := range strings.SplitSeq(everyType, ";") {
		f.Add(newSite(f, 1).do(line).payload)
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		s := seeded(t)
		// A damaged log may fail, but must not panic.
		_, _ = crdt.Changes(payload, payload)
		_, _ = crdt.Changes(payload, nil)
		d, err := crdt.Parse(payload, s.replica, 4)
		if err != nil || len(payload) == 0 {
			return
		}
		wantEqual(t, "the encoding", fmt.Sprintf("%x", crdt.Payload(d, s.replica)), fmt.Sprintf("%x", payload))
		must(crdt.Changes(payload, nil))
		s.apply(&command{s.replica, 4, payload})
		s.exercise()
	})
}

func FuzzJoinRows(f *testing.F) {
	for _, row := range seeded(f).rows() {
		f.Add(row.Key, row.Value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		s, row := seeded(t), crdt.Row{Key: key, Value: value}
		if crdt.CheckRow(row, s.maxCut) == nil {
			check(t, crdt.JoinRows(s.target(), []crdt.Row{row}))
			s.exercise()
		}
	})
}

func FuzzJSON(f *testing.F) {
	for _, v := range seeded(f).export() {
		f.Add(v.AppendJSON(nil))
	}
	for line := range strings.SplitSeq(everyType, ";") {
		f.Add(must(parseOp(line).MarshalJSON()))
	}
	f.Add([]byte(`{"key":"m","type":"map","value":{"x":{"type":"set","value":["p"],"next":"p"}}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		s := seeded(t)
		var op crdt.Op
		if op.UnmarshalJSON(line) == nil && s.stage(func(tx *crdt.Tx) error { return tx.Do(op) }) == nil {
			s.seal()
		}
		if s.assign(string(line)) == nil {
			digest := s.totals.Digest
			check(t, s.assign(string(line)))
			wantEqual(t, "the digest after a second import", s.totals.Digest, digest)
		}
		s.exercise()
	})
}
