package crdtstore

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/atomicfile"
	"github.com/plaitdb/plait/internal/disk"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/internal/table"
)

// Repaired is what Repair could save.
type Repaired struct {
	Rows     int64 `json:"rows"`
	Commands int64 `json:"commands"`
	// Complete says that the saved rows add up to the digest last recorded,
	// so no value was lost.
	Complete bool `json:"complete"`
	// Kept is where the damaged files now are.
	Kept string `json:"kept"`
}

// repairedSuffix names a finished repair that has not yet taken its place.
const repairedSuffix = ".repaired"

// Repair replaces the store in dir, which must not be open, with one built
// from every row and command in it that can still be read. A recent write is
// in both, so it is saved if either is. The history is folded into the base.
//
// The new digest is of the rows really saved. If any were lost it differs from
// other copies', and a state transfer brings them back.
func Repair(ctx context.Context, dir string, o Options) (Repaired, error) {
	dir, o = filepath.Clean(dir), o.withDefaults()
	var damaged table.Reader = new(table.Overlay)
	closeDamaged := func() error { return nil }
	db, err := openDisk(dir, o)
	if isDamage(err) {
		scratch := dir + ".remains"
		if err := os.RemoveAll(scratch); err != nil {
			return Repaired{}, err
		}
		defer func() { _ = os.RemoveAll(scratch) }() // It is only a copy.
		db, err = disk.OpenRemains(dir, scratch, disk.Options{Logger: o.Logger, FreeBytes: o.FreeBytes})
	}
	if err == nil {
		damaged, closeDamaged = db.Salvage(), db.Close
	} else if !isDamage(err) {
		return Repaired{}, err
	}

	var result Repaired
	err = buildAside(dir+repairedSuffix, func(aside string) error {
		s, err := open(aside, o)
		if err != nil {
			return err
		}
		err = s.alone(ctx, func(g *group) error { return s.salvage(ctx, g, damaged, &result) })
		if m, metaErr := readMeta(damaged); metaErr == nil {
			result.Complete = m.totals.Digest == s.Head().Digest
		}
		return errors.Join(err, s.Close())
	})
	if err := errors.Join(err, closeDamaged()); err != nil {
		return Repaired{}, err
	}
	result.Kept = dir + ".damaged-" + o.Now().UTC().Format("20060102-150405.000")
	if err := atomicfile.Rename(dir, result.Kept); err != nil {
		return Repaired{}, err
	}
	return result, finishRepair(dir)
}

// finishRepair moves a repaired store into place, here or after a crash. If the
// old one is still there it may have been written to, so it stays.
func finishRepair(dir string) error {
	repaired := filepath.Clean(dir) + repairedSuffix
	if _, err := os.Stat(repaired); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return atomicfile.Rename(repaired, dir)
	}
	return os.RemoveAll(repaired)
}

func (s *Store) salvage(ctx context.Context, g *group, damaged table.Reader, saved *Repaired) error {
	g.transferred = true
	rows := pairBuffer{emit: func(pairs []byte) error {
		return errors.Join(g.joinRows(pairs), ctx.Err())
	}}
	var err error
	var reach uint64 // The least max cut that could have made the rows.
	// A scan that fails has still given all that it can.
	_ = crdt.ScanRows(damaged, func(row crdt.Row) bool {
		if crdt.CheckRow(row, reach) != nil {
			if crdt.CheckRow(row, limit.MaxCut) != nil {
				return true
			}
			reach = leastMaxCut(row)
		}
		saved.Rows++
		err = rows.add(row.Key, row.Value)
		return err == nil
	})
	if err != nil {
		return err
	}
	if err := rows.flush(); err != nil {
		return err
	}
	_ = damaged.Scan(receiptPrefix, nil, func(key, receipt []byte) bool {
		g.batch.Set(key, bytes.Clone(receipt))
		err = g.spill()
		return err == nil
	})
	if err != nil {
		return err
	}
	heads, tips, err := dag.Salvage(damaged, func(cmd *dag.Command) error {
		delta, err := parse(cmd)
		if err != nil {
			return nil
		}
		saved.Commands++
		target := g.target()
		target.Seq--
		if _, err := crdt.Apply(target, delta); err != nil {
			return err
		}
		return errors.Join(g.spill(), ctx.Err())
	})
	if err != nil {
		return err
	}
	// Rows can outlive every trace of their commands. New dots must still exceed
	// theirs, or no peer would take this one's writes or state, so an entry in
	// the base stands for those commands. A reader just fetches them again.
	reaches := func(a dag.Address) bool { return a.MaxCut >= reach }
	if reach > 0 && s.opts.MayWrite(s.self) && !slices.ContainsFunc(slices.Concat(heads, tips), reaches) {
		lost := dag.Address{MaxCut: reach, Replica: dag.NewSigner(s.opts.Store, s.opts.Key).Replica(), ID: g.meta.totals.Digest}
		heads, tips = append(slices.Clip(heads), lost), append(tips, lost)
	}
	return g.graph.Merge(heads, tips)
}

// leastMaxCut returns the lowest max cut at which a valid row could have been made.
func leastMaxCut(row crdt.Row) (least uint64) {
	for most := uint64(limit.MaxCut); least < most; {
		if middle := (least + most) / 2; crdt.CheckRow(row, middle) == nil {
			most = middle
		} else {
			least = middle + 1
		}
	}
	return least
}
