package crdt_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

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
		eager.sweep(eager.now, 1)
		lazy.pull(eager)
		want := eager.totals
		want.LastLapsed = 0 // Only a sweep sets anything aside.
		wantEqual(t, "the totals", must(lazy.totals.At(&lazy.table, eager.now)), want)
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

// sweep moves the watermark in steps of n expiries, and counts them.
func (s *site) sweep(until time.Time, n int) (steps int) {
	sweep := crdt.Sweep{Until: until}
	for done := false; !done; steps++ {
		done = must(sweep.Step(s.target(), n))
	}
	return steps
}

func TestListingsPassOverWhatASweepSetAside(t *testing.T) {
	s, late := newSite(t, 1), newSite(t, 2)
	for i := range 500 {
		s.do(fmt.Sprintf("register set k%d p 1s; register set m/f%d p 1s", i, i))
	}
	s.do("register set m/stays p")
	s.now = epoch.Add(time.Second)
	wantEqual(t, "the steps through one instant", s.sweep(s.now, 100), 10)
	late.now = s.now
	late.sweep(late.now, 1)
	late.pull(s)
	for _, s := range []*site{s, late} {
		wantEqual(t, "the entries that an export reads", s.metered(func() { s.export() }).entries, 2)
	}
}

func TestASweepStepHoldsFewLargeValues(t *testing.T) {
	s := newSite(t, 1)
	for i := range 3 {
		s.do(fmt.Sprintf("register set k%d %s 1s", i, strings.Repeat("p", 1<<20)))
	}
	wantEqual(t, "the steps", s.sweep(epoch.Add(time.Second), 100), 3)
}

func TestSweepsChangeNothingThatAnyClockSees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		swept, plain, other := newSite(t, 1), newSite(t, 1), newSite(t, 2)
		clock := func() time.Time { return epoch.Add(time.Duration(rapid.IntRange(0, 6).Draw(t, "clock")) * time.Second) }
		draw := func() string {
			line := drawOp(t, []crdt.Type{crdt.TypeRegister, crdt.TypeRegister, crdt.TypeRegister, crdt.TypeCounter}, append(modelPlaces, "b", "c"))
			if strings.HasPrefix(line, "register") {
				line += rapid.SampledFrom([]string{" 1s", " 2s", ""}).Draw(t, "ttl")
			}
			return line
		}
		view := func(s *site) string {
			var expiries []crdt.Change
			check(t, s.reader().Expiries(0, s.now.UnixMicro(), func(_ int64, c crdt.Change) bool {
				expiries = append(expiries, c)
				return true
			}))
			totals := must(s.totals.At(&s.table, s.now))
			totals.LastLapsed = 0
			return fmt.Sprint(lines(s.export()), s.get("a"), s.get("a/x"), s.get("b"), jsonOf(s.changes), jsonOf(expiries), totals, len(s.rows()))
		}
		var sweep *crdt.Sweep
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			if sweep == nil {
				sweep = &crdt.Sweep{Until: clock()}
			}
			if must(sweep.Step(swept.target(), rapid.IntRange(1, 4).Draw(t, "expiries"))) {
				sweep = nil
			}
			line, now, remote := draw(), clock(), rapid.Bool().Draw(t, "remote")
			write := func(s *site) error {
				defer s.seal()
				s.now = now
				return s.stage(ops(line))
			}
			if remote {
				_ = write(other) // It may be of the wrong type.
				swept.pull(other)
				plain.pull(other)
			} else {
				wantEqual(t, "the outcome of "+line, fmt.Sprint(write(swept)), fmt.Sprint(write(plain)))
			}
			swept.now = clock()
			plain.now = swept.now
			wantEqual(t, "what a reader sees", view(swept), view(plain))
		}
	})
}
