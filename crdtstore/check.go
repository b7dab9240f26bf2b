package crdtstore

import (
	"context"
	"errors"
	"fmt"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
)

// Report is the result of checking a store.
type Report struct {
	Commands int64  `json:"commands"`
	Rows     int64  `json:"rows"`
	Digest   string `json:"digest"`
	// Problems names what is damaged. It is empty for a healthy store.
	Problems []string `json:"problems"`
}

// Progress hears how many of the commands and rows have been dealt with.
type Progress func(done, total int64)

// Check reads the whole store: the files' checksums, each command's hash,
// signature and place in the graph, and the rows against the digest. Damage is
// in the report, not the error, and stops the store from serving. Progress may be nil.
func (s *Store) Check(ctx context.Context, progress Progress) (Report, error) {
	v := s.retainAnyway()
	defer v.table.Release()
	report := Report{Digest: fmt.Sprintf("%x", v.Digest), Problems: []string{}}
	total := v.Rows + v.commands()
	countRow := func(crdt.Row, RowHash) error {
		if report.Rows++; report.Rows%1024 != 0 {
			return nil
		}
		if progress != nil {
			progress(report.Commands+report.Rows, total)
		}
		return ctx.Err()
	}
	for _, part := range []struct {
		name  string
		check func() error
	}{
		{"files", s.db.CheckFiles},
		{"history", func() error {
			report.Commands = v.commands()
			return v.graph().Check(ctx, s.opts.Store)
		}},
		{"values", func() error { return v.scanRows(countRow) }},
		// Indexes and receipts, which neither of the above reads.
		{"entries", func() error { return v.table.Scan(nil, nil, func(_, _ []byte) bool { return ctx.Err() == nil }) }},
	} {
		if err := part.check(); isDamage(err) {
			report.Problems = append(report.Problems, part.name+": "+err.Error())
			_ = s.noticed(err)
		} else if err != nil {
			return report, err
		}
	}
	return report, ctx.Err()
}

// scrub is the part of Check that is cheap enough to run unasked. The files'
// checksums are not enough: they leave out large values, and compaction turns a
// broken block into a sound file that lacks its entries.
func (s *Store) scrub(ctx context.Context, v *version) error {
	if err := s.db.CheckFiles(); err != nil {
		return err
	}
	if err := v.graph().Log(0, func(dag.Entry) bool { return ctx.Err() == nil }); err != nil {
		return err
	}
	return v.scanRows(func(crdt.Row, RowHash) error { return ctx.Err() })
}

// CheckDir is Check for a store that is not open, or is too damaged to open.
func CheckDir(ctx context.Context, dir string, o Options, progress Progress) (Report, error) {
	s, err := open(dir, o)
	if isDamage(err) {
		return Report{Problems: []string{err.Error()}}, nil
	} else if err != nil {
		return Report{}, err
	}
	report, err := s.Check(ctx, progress)
	return report, errors.Join(err, s.Close())
}

// commands counts the retained history.
func (v *version) commands() int64 {
	return int64(v.Frontier.LastSeq() + 1 - v.Frontier.FirstSeq())
}
