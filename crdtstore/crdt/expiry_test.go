package crdt_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

func TestExpiryHidesAValueAndChangesNoRow(t *testing.T) {
	s := newSite(t, 1)
	s.do("register set k p 30s; register set m/f q 1m; register set stays r")
	wantEqual(t, "the expiry", must(s.reader().Register("k").Expires()), epoch.Add(30*time.Second))
	s.now = epoch.Add(30*time.Second - time.Microsecond)
	s.want("k", `"p"`)
	s.now = epoch.Add(time.Minute)
	wantEqual(t, "the export", lines(s.export()), `{"key":"m","type":"map","value":{}}
{"key":"stays","type":"register","value":"r"}
`)
	later := must(s.totals.At(&s.table, s.now))
	wantEqual(t, "the keys", later.Keys, 2)
	wantEqual(t, "the digest", later.Digest, s.totals.Digest)
	wantEqual(t, "the totals after going back", must(later.At(&s.table, time.Unix(0, 0))), s.totals)
	wantEqual(t, "the totals after encoding", must(crdt.ParseTotals(later.Append(nil))), later)
}

func TestTotalsAgreeWheneverTheWatermarkMoves(t *testing.T) {
	eager, lazy := newSite(t, 1), newSite(t, 2)
	for _, script := range []string{
		"register set a p 1s; register set b p 1s; register set c p 1s; register set m/f p 1s",
		"register set a q 1h; delete b", "counter add c 1; delete m", "register set b q 1s", "register set d p 1s",
	} {
		eager.do(script)
		eager.now = eager.now.Add(2 * time.Second)
		eager.totals = must(eager.totals.At(&eager.table, eager.now))
		lazy.pull(eager)
		wantEqual(t, "the totals", must(lazy.totals.At(&lazy.table, eager.now)), eager.totals)
		wantEqual(t, "the keys", eager.totals.Keys, int64(len(eager.export())))
	}
}

func TestAnExpiredRegisterGivesWayOnEveryClock(t *testing.T) {
	a, slow := newSite(t, 1), newSite(t, 2)
	a.do("register set k p 1s; register set m p 1s")
	a.now = epoch.Add(time.Second)
	a.do("counter add k 1; flag enable m/f")
	exchange(a, slow)
	wantEqual(t, "the export", lines(slow.export()), lines(a.export()))
}

func TestExpiriesFollowCurrentRows(t *testing.T) {
	s := newSite(t, 1)
	s.do("register set a p 1s; register set b p 2s; register set c p 3s; register set d p 4s; register set m/f p 5s")
	s.do("register set b p 6s; register set c p; delete d")
	start := epoch.UnixMicro()
	var got []string
	check(t, s.reader().Expiries(start+1e6, start+6e6, func(micros int64, c crdt.Change) bool {
		got = append(got, fmt.Sprint((micros-start)/1e6, " ", c.Kind, " ", c.Type, " ", c.Key))
		return true
	}))
	wantEqual(t, "the expiries", fmt.Sprintf("%q", got), `["5 put map m" "6 expire register b"]`)
	wantEqual(t, "the first", must(s.reader().NextExpiry(0)), start+1e6)
	wantEqual(t, "the one after the last", must(s.reader().NextExpiry(start+6e6)), 0)
}

func TestChangesCarryValuesAsOfTheirCommand(t *testing.T) {
	s, late := newSite(t, 1), newSite(t, 2)
	s.do("register set gone p; set add quiet p")
	c := s.do("register set r \xff 1s; counter add n 2; set add s p; set add quiet p; delete gone")
	note := s.note
	s.do("register set r later; counter add n 5")
	wantEqual(t, "the changes", jsonOf(must(crdt.Changes(c.payload, note))), `[{"key":"gone","type":"register","kind":"delete"},`+
		`{"key":"n","type":"counter","kind":"put","value":2},`+
		`{"key":"r","type":"register","kind":"put","value":"/w==","encoding":"base64","expires":"2030-01-01T00:00:01Z"},`+
		`{"key":"s","type":"set","kind":"put"}]`)

	c = s.do("delete s; delete n; set remove quiet p; register set r p; flag enable m/f")
	wantEqual(t, "the changes without a note", jsonOf(must(crdt.Changes(c.payload, nil))), `[{"key":"m","type":"map","kind":"put"},`+
		`{"key":"n","type":"counter","kind":"delete"},{"key":"quiet","type":"set","kind":"put"},`+
		`{"key":"r","type":"register","kind":"put","value":"p"},{"key":"s","type":"set","kind":"delete"}]`)

	late.now = epoch.Add(-time.Hour)
	s.apply(late.do("register set r loser"))
	wantEqual(t, "the changes of a write that lost", len(s.changes), 0)
	wantEqual(t, "the size of a put's note", len(late.note), 1)
}
