package crdt_test

import (
	"bytes"
	"cmp"
	"testing"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/table"
)

// firstScan notes whether the first scan began past the start of its prefix.
type firstScan struct {
	table.Writer
	seen, resumed bool
}

func (f *firstScan) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	if !f.seen {
		f.seen, f.resumed = true, len(from) > len(prefix)+1
	}
	return f.Writer.Scan(prefix, from, visit)
}

func TestADeletionGoesOnWhereItPausedAndMissesNothing(t *testing.T) {
	padding := bytes.Repeat([]byte{'.'}, 1000)
	for name, add := range map[string]func(tx *crdt.Tx, name []byte) error{
		"set": func(tx *crdt.Tx, name []byte) error { return tx.Set("k").Add(append(name, padding...)) },
		"map": func(tx *crdt.Tx, name []byte) error {
			return tx.Map("k").Flag(string(append(name, padding...))).Enable()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, deletion := newSite(t, 1), &crdt.Deletion{Key: "k"}
			s.fill(1500, func(tx *crdt.Tx, i int) error { return add(tx, element(i)) })
			s.update(func(tx *crdt.Tx) error {
				done, err := tx.DeleteSome(deletion)
				wantEqual(t, "being done after one step", done, false)
				return err
			})
			s.update(func(tx *crdt.Tx) error { return add(tx, []byte("\x01 sorts first")) })

			scans, target := &firstScan{Writer: &s.table}, s.target()
			target.Table = scans
			for done := false; !done; s.maxCut++ {
				draft := crdt.NewDraft(s.replica, s.maxCut+1)
				tx := draft.Begin(target, crdt.TxOptions{Now: s.now})
				var err error
				done, err = tx.DeleteSome(deletion)
				check(t, cmp.Or(err, draft.Commit(tx)))
			}
			wantEqual(t, "the second step resuming", scans.resumed, true)
			wantEqual(t, "the live bytes", s.totals.LiveBytes, 0)
		})
	}
}
