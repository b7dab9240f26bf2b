package crdtstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
)

// Outline says which commands a copy's rows are the effect of.
type Outline struct {
	Heads, Tips []dag.Address
	// Skipped stands for the commands that the receiver lacks and will not be
	// sent, as from dag.Graph.Retained.
	Skipped []dag.Address
}

// RowHash names a row. The digest is the sum of these.
type RowHash = [32]byte

// ScanRows visits every row. It then checks them against the digest, so a
// caller must not act on what it saw unless the result is nil.
func (sn *Snapshot) ScanRows(visit func(crdt.Row, RowHash) error) error {
	return sn.store.noticed(sn.version.scanRows(visit))
}

func (v *version) scanRows(visit func(crdt.Row, RowHash) error) error {
	var sum crdt.Digest
	var visitErr error
	err := crdt.ScanRows(v.table, func(row crdt.Row) bool {
		hash := row.Hash()
		sum.Add(hash)
		visitErr = visit(row, hash)
		return visitErr == nil
	})
	if err := errors.Join(err, visitErr); err != nil {
		return err
	}
	if sum != v.Digest {
		return fmt.Errorf("the rows add up to digest %.8x, but %.8x is recorded: %w", sum[:], v.Digest[:], ErrDamaged)
	}
	return nil
}

// EncodeRows passes the wanted rows to emit, in pieces for Transfer.AddRows.
// Emit must not keep a piece.
func (sn *Snapshot) EncodeRows(wanted func(RowHash) bool, emit func(piece []byte) error) error {
	pieces := pairBuffer{emit: emit}
	err := sn.ScanRows(func(row crdt.Row, hash RowHash) error {
		if !wanted(hash) {
			return nil
		}
		return pieces.add(row.Key, row.Value)
	})
	if err != nil {
		return err
	}
	return pieces.flush()
}

// Transfer takes in another copy's state, where its commands are no longer to
// be had. What is added waits in a file, so a slow sender holds up no write.
//
// Rows carry no signature: the caller must trust their sender as a writer, and
// must add every row of the sender's that this copy lacks.
type Transfer struct {
	store   *Store
	outline Outline
	maxCut  uint64
	stage   io.ReadWriter
	records recordWriter
}

const stagePattern = "transfer-*"

// BeginTransfer starts taking in the state that o describes. The caller must close the Transfer.
func (s *Store) BeginTransfer(o Outline) (*Transfer, error) {
	t := &Transfer{store: s, outline: o, stage: new(bytes.Buffer)}
	for _, tip := range o.Tips {
		t.maxCut = max(t.maxCut, tip.MaxCut)
	}
	if !s.opts.InMemory {
		f, err := os.CreateTemp(s.dir, stagePattern)
		if err != nil {
			return nil, err
		}
		t.stage = f
	}
	t.records.w = t.stage
	return t, nil
}

// removeStages clears away the transfers that a crash cut short.
func removeStages(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if stage, _ := filepath.Match(stagePattern, e.Name()); stage {
			_ = os.Remove(filepath.Join(dir, e.Name())) // The next Open tries again.
		}
	}
}

// Close drops what was added and not committed.
func (t *Transfer) Close() {
	if f, ok := t.stage.(*os.File); ok {
		_ = f.Close()
		_ = os.Remove(f.Name()) // The next Open tries again.
	}
}

// AddRows checks and stages one piece from Snapshot.EncodeRows, and tells seen of each row.
func (t *Transfer) AddRows(piece []byte, seen func(RowHash) error) error {
	err := eachPair(piece, func(key, value []byte) error {
		row := crdt.Row{Key: key, Value: value}
		if err := crdt.CheckRow(row, t.maxCut); err != nil {
			return err
		}
		return seen(row.Hash())
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return t.add(rowsRecord, piece)
}

// AddCommands stages commands from the sender's history, parents first.
func (t *Transfer) AddCommands(v Verified) error {
	if len(v.commands) == 0 {
		return nil
	}
	return t.add(commandsRecord, dag.AppendBatch(nil, v.commands))
}

func (t *Transfer) add(kind recordKind, body []byte) error {
	if err := t.store.db.Room(int64(len(body))); err != nil {
		return err
	}
	return t.records.write(kind, body)
}

// Commit joins what was added into the store. Writes wait meanwhile and reads
// see the earlier state; an error or a crash leaves that state as it was.
// Afterwards no earlier cursor can be continued.
func (t *Transfer) Commit(ctx context.Context) error {
	if err := t.records.write(endRecord, nil); err != nil {
		return err
	}
	if f, ok := t.stage.(*os.File); ok {
		if _, err := f.Seek(0, io.SeekStart); err != nil {
			return err
		}
	}
	s := t.store
	err := s.alone(ctx, func(g *group) error {
		return s.adopt(g, t.outline, func() error {
			return readRecords(t.stage, func(kind recordKind, body []byte) error {
				if err := errors.Join(ctx.Err(), s.usable()); err != nil {
					return err
				}
				if kind == rowsRecord {
					return g.joinRows(body)
				}
				return g.logCommands(body)
			})
		})
	})
	if errors.Is(err, dag.ErrMalformed) {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return err
}

// adopt makes g hold what o describes, given that fill adds the rows and the
// commands above o's base.
func (s *Store) adopt(g *group, o Outline, fill func() error) error {
	before := s.current.Load()
	g.transferred = true
	// The base must rise first, for the commands above it to find their parents.
	if err := g.graph.Skip(o.Skipped); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	if err := g.graph.Merge(o.Heads, o.Tips); err != nil {
		return err
	}
	for _, tip := range o.Tips {
		if tip.Replica == s.writer.signer.Replica() && !before.Frontier.Covers(tip) {
			s.leaveClonedReplica()
		}
	}
	if g.meta != before.meta {
		g.meta.restart(g.graph.LastSeq())
	}
	return nil
}

func (g *group) joinRows(pairs []byte) error {
	var rows []crdt.Row
	err := eachPair(pairs, func(key, value []byte) error {
		rows = append(rows, crdt.Row{Key: key, Value: value})
		return nil
	})
	if err != nil {
		return err
	}
	// No command will own these rows, so they date from the last one.
	target := g.target()
	target.Seq--
	if err := crdt.JoinRows(target, rows); err != nil {
		return err
	}
	return g.spill()
}

// logCommands adds commands whose effects came as rows.
func (g *group) logCommands(batch []byte) error {
	cmds, err := dag.ParseBatch(batch)
	if err != nil {
		return err
	}
	for _, cmd := range cmds {
		err := g.graph.Adopt(cmd)
		if err == nil {
			err = g.add(cmd, nil, "")
		}
		if err != nil && !errors.Is(err, dag.ErrHeld) {
			return err
		}
	}
	return g.spill()
}

// spill bounds the memory of a group that must commit as a whole.
func (g *group) spill() error {
	if !g.full() {
		return nil
	}
	return g.batch.Spill()
}
