package crdt_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// expireMany leaves n keys, and n fields of m, that were written and expired a second apart.
func (s *site) expireMany(n int) {
	for i := range n {
		s.do(fmt.Sprintf("register set k%d p 1s; register set m/k%d p 1s", i, i))
		s.now = s.now.Add(time.Second)
	}
}

func TestListingsDoNotPayForWhatHasExpired(t *testing.T) {
	s := newSite(t, 1)
	s.expireMany(1000)
	s.do("register set m/z p 1h; register set z p 1m; register set zz p")
	var pages []crdt.Value
	if read := s.metered(func() { pages = s.export() }).entries; len(pages) != 3 || read > 50 {
		t.Errorf("an export read %d entries to find %s", read, lines(pages))
	}
	s.now = epoch // Too many windows are now open to be merged.
	wantEqual(t, "the keys by a clock that was set back", len(s.export()), 1003)

	s.now = epoch.Add(time.Hour)
	s.do("delete m")
	s.now = epoch
	s.want("m", absent)
}

func TestListingsShowWhatHasNotExpiredByAnyClock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, forever := newSite(t, 1), epoch.Add(time.Hour)
		clock := func() time.Time {
			return epoch.Add(time.Duration(rapid.IntRange(0, 40).Draw(t, "clock")) << 19 * time.Microsecond)
		}
		within := rapid.SampledFrom([]string{"", "m/"}).Draw(t, "within")
		expiries := map[string]time.Time{}
		write := func(tx *crdt.Tx, name string, ttl time.Duration) {
			line := fmt.Sprint("register set ", within, name, " p")
			switch expiries[name] = s.now.Add(ttl); {
			case ttl < 0:
				line, expiries[name] = "delete "+within+name, time.Time{}
			case ttl == 0:
				expiries[name] = forever
			default:
				line += " " + ttl.String()
			}
			check(t, ops(line)(tx))
		}
		compare := func(r *crdt.Reader) {
			after := rapid.SampledFrom([]string{"", "k2", "k33"}).Draw(t, "after")
			prefix, entries := "", r.Map("m").Fields(after)
			if within == "" {
				prefix = rapid.SampledFrom([]string{"", "k", "k1"}).Draw(t, "prefix")
				entries = r.Keys(prefix, after)
			}
			var got []string
			for e, err := range entries {
				check(t, err)
				got = append(got, e.Key)
			}
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(expiries)), func(name string) bool {
				return name <= after || !strings.HasPrefix(name, prefix) || !expiries[name].After(s.now)
			})
			wantEqual(t, "the listing", fmt.Sprint(got), fmt.Sprint(want))
		}
		s.update(func(tx *crdt.Tx) error {
			for i := range 200 {
				write(tx, fmt.Sprint("k", i), time.Second)
			}
			return nil
		})
		for range rapid.IntRange(1, 10).Draw(t, "transactions") {
			s.now = clock()
			s.update(func(tx *crdt.Tx) error {
				for range rapid.IntRange(1, 8).Draw(t, "writes") {
					write(tx, fmt.Sprint("k", rapid.IntRange(0, 220).Draw(t, "name")), time.Duration(rapid.IntRange(-1, 20).Draw(t, "ttl"))<<19*time.Microsecond)
				}
				compare(tx.Reader)
				return nil
			})
			s.now = clock()
			compare(s.reader())
		}
		rebuilt := newSite(t, 2)
		check(t, crdt.JoinRows(rebuilt.target(), s.rows()))
		wantEqual(t, "the table rebuilt from rows", rebuilt.dump(), s.dump())
		wantEqual(t, "the totals rebuilt from rows", rebuilt.totals, s.totals)
	})
}
