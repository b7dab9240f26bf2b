package crdt_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// The benchmarks run on the in-memory table, so they time the engine alone.

func benchKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("%016x", rand.Uint64())
	}
	return keys
}

// commit is what a store does for a transaction that has a command to itself.
func (s *site) commit(write func(*crdt.Tx) error) []byte {
	s.maxCut++
	d := crdt.NewDraft(s.replica, s.maxCut)
	tx := d.Begin(s.target(), crdt.TxOptions{Clock: epoch.UnixMicro() + int64(s.maxCut), Now: epoch})
	err := write(tx)
	if err == nil {
		err = d.Commit(tx)
	}
	payload, _, failed := d.Seal(s.target())
	if err != nil || failed != nil {
		s.t.Fatalf("%v, %v", err, failed)
	}
	return payload
}

func BenchmarkRegister(b *testing.B) {
	keys, value := benchKeys(1000), make([]byte, 100)
	for _, size := range []int{1, 1000} {
		s, i := newSite(b, 1), 0
		put := func(tx *crdt.Tx) (err error) {
			for n := 0; n < size && err == nil; n++ {
				i++
				err = tx.Register(keys[i%len(keys)]).Set(value)
			}
			return err
		}
		payload := s.commit(put)
		b.Run(fmt.Sprint("put/", size), func(b *testing.B) {
			for b.Loop() {
				s.commit(put)
			}
			b.ReportMetric(float64(len(payload))/float64(size)-116, "payload-overhead-B")
		})
		b.Run(fmt.Sprint("parse/", size), func(b *testing.B) {
			for b.Loop() {
				must(crdt.Parse(payload, s.replica, 1))
			}
		})
		b.Run(fmt.Sprint("apply/", size), func(b *testing.B) {
			d, to := must(crdt.Parse(payload, s.replica, 1)), newSite(b, 2)
			for b.Loop() {
				to.table.Reset(nil)
				must(crdt.Apply(to.target(), d))
			}
		})
		b.Run(fmt.Sprint("join-rows/", size), func(b *testing.B) {
			rows, to := s.rows()[:size], newSite(b, 2)
			for b.Loop() {
				to.table.Reset(nil)
				check(b, crdt.JoinRows(to.target(), rows))
			}
		})
	}
	s := newSite(b, 1)
	s.commit(func(tx *crdt.Tx) error { return tx.Register("k").Set(value) })
	b.Run("get", func(b *testing.B) {
		for b.Loop() {
			must(s.reader().Register("k").Get())
		}
	})
}

func BenchmarkCounterAdd(b *testing.B) {
	s := newSite(b, 1)
	for b.Loop() {
		s.commit(func(tx *crdt.Tx) error { return tx.Counter("k").Add(1) })
	}
}

func BenchmarkSet(b *testing.B) {
	for _, size := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := newSite(b, 1)
			s.fill(size, func(tx *crdt.Tx, i int) error { return tx.Set("k").Add(element(i)) })
			s.log, s.held = nil, nil
			b.Run("has", func(b *testing.B) {
				for b.Loop() {
					must(s.reader().Set("k").Has(element(rand.N(size))))
				}
			})
			b.Run("remove-and-add", func(b *testing.B) {
				for b.Loop() {
					e := element(rand.N(size))
					s.commit(func(tx *crdt.Tx) error { return tx.Set("k").Remove(e) })
					s.commit(func(tx *crdt.Tx) error { return tx.Set("k").Add(e) })
				}
			})
		})
	}
}

func BenchmarkOpJSON(b *testing.B) {
	line := fmt.Appendf(nil, `{"key":"0123456789abcdef","type":"register","op":"set","value":"%0136d","encoding":"base64"}`, 0)
	for b.Loop() {
		var op crdt.Op
		if err := op.UnmarshalJSON(line); err != nil {
			b.Fatal(err)
		}
	}
}
