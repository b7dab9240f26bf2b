package crdt_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/internal/table"
)

func element(i int) []byte { return fmt.Appendf(nil, "e%07d", i) }

// fill runs write for 0 to n-1, in as many commands as that needs.
func (s *site) fill(n int, write func(tx *crdt.Tx, i int) error) {
	const batch = 20_000
	for start := 0; start < n; start += batch {
		s.update(func(tx *crdt.Tx) (err error) {
			for i := start; i < min(n, start+batch) && err == nil; i++ {
				err = write(tx, i)
			}
			return err
		})
	}
}

func TestATransactionReadsItsOwnWrites(t *testing.T) {
	s := newSite(t, 1)
	s.do("register set gone p; set add tags old")
	s.update(func(tx *crdt.Tx) error {
		check(t, ops("delete gone; counter add m/n 2; set add tags new; rwflag enable f; max set best 3 p; mvregister set v p; vector tick vv")(tx))
		var keys []crdt.Entry
		for e, err := range tx.Keys("", "") {
			keys = append(keys, must(e, err))
		}
		for e, err := range tx.Map("m").Fields("") {
			keys = append(keys, must(e, err))
		}
		wantEqual(t, "the keys", fmt.Sprint(keys), "[{best max} {f rwflag} {m map} {tags set} {v mvregister} {vv vector} {n counter}]")
		wantEqual(t, "the count", must(tx.Map("m").Counter("n").Value()), 2)
		wantEqual(t, "the flag", must(tx.RWFlag("f").Enabled()), true)
		wantEqual(t, "the best", must(tx.Max("best").Get()).Order, crdt.IntOrder(3))
		wantEqual(t, "the values", fmt.Sprintf("%s", must(tx.MVRegister("v").Values())), "[p]")
		wantEqual(t, "the entry", must(tx.Vector("vv").Entries())[s.replica], epoch.UnixMicro())
		wantEqual(t, "the size", must(tx.Set("tags").Len()), 2)
		for e, err := range tx.Set("tags").All() { // Writing inside a loop is allowed.
			check(t, tx.Set("tags").Remove(must(e, err)))
		}
		return nil
	})
	s.want("tags", "[]")
}

func TestMissingKeysReadAsEmpty(t *testing.T) {
	r := newSite(t, 1).reader()
	wantEqual(t, "a counter", must(r.Counter("k").Value()), 0)
	wantEqual(t, "a flag", must(r.Map("k").Flag("f").Enabled()), false)
	wantEqual(t, "a set", must(r.Set("k").Has(nil)), false)
	_, err := r.Register("k").Get()
	wantError(t, err, crdt.ErrNotFound, `key "k"`)
	_, err = r.Has("k", nil, nil)
	wantError(t, err, crdt.ErrNotFound)
}

func TestRefusedOperationsChangeNothing(t *testing.T) {
	s := newSite(t, 1)
	s.do("register set r p; gcounter add m/deep/g 1; counter add m/c 1; gset add g p; max set hi 1; min set lo 1; vector tick v")
	before := s.dump()
	long, deep := strings.Repeat("k", limit.KeyBytes+1), make([]string, limit.MapDepth+1)
	for i := range deep {
		deep[i] = "f"
	}
	c := s.update(func(tx *crdt.Tx) error {
		wantError(t, tx.Counter("r").Add(1), crdt.ErrWrongType, "has type register, not counter")
		wantError(t, tx.Map("r").Flag("f").Enable(), crdt.ErrWrongType, "not map")
		wantError(t, tx.Register("m").Set(nil), crdt.ErrWrongType, "has type map")
		wantError(t, tx.Delete("m"), crdt.ErrGrowOnly, `field ["deep" "g"] of key "m"`, "gcounter")
		for _, key := range []string{"g", "hi", "lo", "v"} {
			wantError(t, tx.Delete(key), crdt.ErrGrowOnly, "only grows")
		}
		wantError(t, tx.GSet("g").Remove([]byte("p")), crdt.ErrGrowOnly)
		wantError(t, tx.GCounter("new").Add(-1), crdt.ErrGrowOnly)
		wantError(t, tx.Register("").Set(nil), crdt.ErrInvalid, "empty")
		wantError(t, tx.Map("new").Register("\xfe").Set(nil), crdt.ErrInvalid, "UTF-8")
		wantError(t, tx.Register(long).Set(nil), crdt.ErrTooLarge, "1025")
		wantError(t, tx.Delete("new", deep...), crdt.ErrTooLarge, "16 fields")
		wantError(t, tx.Map("new").Register("f").Set(make([]byte, limit.ValueBytes+1)), crdt.ErrTooLarge)
		wantError(t, tx.Set("new").Add(make([]byte, limit.ElementBytes+1)), crdt.ErrTooLarge)
		wantError(t, tx.Max("new").Set(crdt.FloatOrder(math.NaN()), nil), crdt.ErrInvalid, "finite")
		wantError(t, tx.Register("new").SetTTL(nil, 0), crdt.ErrInvalid)
		return nil
	})
	wantEqual(t, "the command", c, nil)
	wantEqual(t, "the table", s.dump(), before)
}

func TestHandlesWriteOnlyInsideATransaction(t *testing.T) {
	s := newSite(t, 1)
	wantError(t, s.reader().Counter("k").Add(1), crdt.ErrReadOnly)
	wantError(t, s.reader().Delete("k"), crdt.ErrReadOnly)
	var kept crdt.Counter
	s.update(func(tx *crdt.Tx) error {
		kept = tx.Counter("k")
		return kept.Add(1)
	})
	wantError(t, kept.Add(1), crdt.ErrTxDone)
	s.want("k", "1")
}

func TestIncrementsCoalesce(t *testing.T) {
	s := newSite(t, 1)
	for range 2 {
		check(t, s.stage(ops(strings.Repeat("counter add hits 1;", 5000))))
	}
	wantEqual(t, "the deltas merged", s.draft.Merged(), 9999)
	many := s.seal()
	one := newSite(t, 1).do("counter add hits 10000")
	wantEqual(t, "the payload", string(many.payload), string(one.payload))
}

func TestChurnLeavesCommandsAndStateFlat(t *testing.T) { checkChurn(t, 200) }

func checkChurn(t *testing.T, rounds int) {
	for _, script := range []string{
		"set add k p; set remove k p", "rwset add k p; rwset remove k p", "flag enable k; flag disable k",
		"mvregister set k p; delete k", "set add k/x p; delete k",
	} {
		s := newSite(t, 1)
		s.maxCut = 1000 // Past the point at which counters take their full width.
		sizes := func(times int) string {
			c := s.update(ops(strings.Repeat(script+";", times)))
			return fmt.Sprint(len(c.payload), s.totals.Rows, s.totals.LiveBytes, s.totals.MarkBytes, len(s.dump()))
		}
		sizes(1)
		want := sizes(1)
		for range rounds {
			wantEqual(t, script, sizes(1), want)
		}
		wantEqual(t, script+" in one transaction", sizes(rounds), want)
	}
}

func TestCountersNeverWrap(t *testing.T) {
	a, b := newSite(t, 1), newSite(t, 2)
	most := fmt.Sprint("counter add k ", math.MaxInt64)
	a.do(most)
	b.do(most)
	wantError(t, a.stage(ops("counter add k 1")), crdt.ErrOverflow, "9223372036854775808")
	exchange(a, b)
	a.want("k", "18446744073709551614")
	_, err := a.reader().Counter("k").Value()
	wantError(t, err, crdt.ErrOverflow, "18446744073709551614")

	// Steps back towards the range are allowed, and a replica's sums outgrow 64 bits.
	a.do("counter add k -1")
	least := fmt.Sprint("counter add k ", math.MinInt64)
	a.do(least + ";" + strings.Repeat(least+";"+most+";", 5))
	exchange(a, b)
	wantEqual(t, "the total", must(b.reader().Counter("k").Value()), math.MaxInt64-7)

	err = a.stage(func(tx *crdt.Tx) error {
		return tx.Assign(crdt.Value{Key: "k", Type: crdt.TypeCounter, Value: []byte("1e39")})
	})
	wantError(t, err, crdt.ErrOverflow, "128 bits")
}

func TestATransactionPastALimitFailsWhole(t *testing.T) {
	longKey, big := strings.Repeat("k", limit.KeyBytes), make([]byte, limit.ValueBytes)
	for name, write := range map[string]func(tx *crdt.Tx, i int) error{
		"bytes":        func(tx *crdt.Tx, i int) error { return tx.Register(string(element(i))).Set(big) },
		"rows":         func(tx *crdt.Tx, i int) error { return tx.GSet("k").Add(element(i)) },
		"stored bytes": func(tx *crdt.Tx, i int) error { return tx.GSet(longKey).Add(element(i)) },
	} {
		t.Run(name, func(t *testing.T) {
			// The largest transaction still fits after the fullest draft.
			s, fit := newSite(t, 1), 0
			err := s.stage(func(tx *crdt.Tx) error {
				for write(tx, fit) == nil {
					fit++
				}
				return nil // Ignoring the error does not commit half of it.
			})
			wantError(t, err, crdt.ErrTooLarge, "split it")
			wantEqual(t, "the draft being empty", s.draft.Empty(), true)
			check(t, s.stage(func(tx *crdt.Tx) error { return tx.Register("other").Set(big[:limit.DraftBytes-100]) }))
			wantEqual(t, "the draft being full", s.draft.Full(), false)
			check(t, s.stage(func(tx *crdt.Tx) (err error) {
				for i := 0; i < fit && err == nil; i++ {
					err = write(tx, i)
				}
				return err
			}))
			wantEqual(t, "the draft being full", s.draft.Full(), true)
			s.seal()
		})
	}
}

func TestALargeDeleteRunsInSteps(t *testing.T) {
	a, b := newSite(t, 1), newSite(t, 2)
	padding := bytes.Repeat([]byte{'.'}, 4000)
	a.fill(700, func(tx *crdt.Tx, i int) error { return tx.Map("k").Set("x").Add(append(element(i), padding...)) })
	a.fill(700, func(tx *crdt.Tx, i int) error { return tx.Map("k").RWSet("y").Add(append(element(i), padding...)) })
	b.pull(a)
	b.do("set add k/x new")
	wantError(t, a.stage(ops("delete k")), crdt.ErrTooLarge, "on its own")

	steps, deletion := 0, &crdt.Deletion{Key: "k"}
	for done := false; !done; steps++ {
		a.update(func(tx *crdt.Tx) (err error) {
			done, err = tx.DeleteSome(deletion)
			return err
		})
		wantEqual(t, "the key being gone", a.changes[0].Kind == crdt.ChangeDelete, done)
	}
	wantEqual(t, "the steps", steps, 6)
	wantEqual(t, "the live bytes", a.totals.LiveBytes, 0)
	exchange(a, b)
	a.want("k", `{"x":{"type":"set","value":["new"]}}`)
}

// counted counts the entries that are read and written.
type counted struct {
	table.Writer
	entries int
}

func (c *counted) Get(key []byte) ([]byte, error) { c.entries++; return c.Writer.Get(key) }
func (c *counted) Set(key, value []byte)          { c.entries++; c.Writer.Set(key, value) }
func (c *counted) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	return c.Writer.Scan(prefix, from, func(key, value []byte) bool { c.entries++; return visit(key, value) })
}

func TestWorkDoesNotGrowWithACollection(t *testing.T) {
	work := func(size int) int {
		s := newSite(t, 1)
		s.fill(size, func(tx *crdt.Tx, i int) error { return tx.Set("s").Add(element(i)) })
		s.fill(size/2, func(tx *crdt.Tx, i int) error { return tx.Set("s").Remove(element(i)) })
		s.fill(size, func(tx *crdt.Tx, i int) error { return tx.Map("m").Counter(string(element(i))).Add(1) })
		s.fill(size/2, func(tx *crdt.Tx, i int) error { return tx.Delete("m", string(element(i))) })
		s.fill(size, func(tx *crdt.Tx, i int) error {
			return cmp.Or(tx.Register(string(element(i))).Set(nil), tx.Delete(string(element(i))))
		})
		c, target := &counted{Writer: &s.table}, s.target()
		target.Table = c
		draft := crdt.NewDraft(s.replica, s.maxCut+1)
		tx := draft.Begin(target, crdt.TxOptions{})
		must(tx.Read("s", crdt.ReadOptions{Limit: 5}))
		must(tx.Read("m", crdt.ReadOptions{Limit: 5}))
		must(tx.Set("s").Has(element(size - 1)))
		for _, err := range tx.Keys("", "") {
			check(t, err)
		}
		check(t, ops("set add s p; set remove s p; counter add m/x 1; delete m/e0000001")(tx))
		check(t, draft.Commit(tx))
		return c.entries
	}
	wantEqual(t, "the entries touched", work(5000), work(100))
}

func TestMemoryUndoesAFailedUpdate(t *testing.T) {
	m := crdt.NewMemory(crdt.Replica{1})
	must(m.Update(ops("counter add k 1")))
	digest := m.Digest()
	_, err := m.Update(ops("counter add k 1; set add k p"))
	wantError(t, err, crdt.ErrWrongType)
	wantEqual(t, "the count", must(m.Reader().Counter("k").Value()), 1)
	wantEqual(t, "the digest", m.Digest(), digest)
}
