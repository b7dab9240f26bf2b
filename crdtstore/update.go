package crdtstore

import (
	"context"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
)

// Tx reads and writes values, and sees its own writes. It is valid until the
// function given it returns.
type Tx struct{ *crdt.Tx }

// WriteOptions adjusts one write.
type WriteOptions struct {
	// IdempotencyKey makes a repeat of this write, on this peer, return the
	// first one's receipt and change nothing. It is remembered for at least a day.
	IdempotencyKey string
	// Fingerprint identifies the request, such as by a hash. The same key with
	// another fingerprint is refused with ErrIdempotencyMismatch.
	Fingerprint []byte
	// At makes positions in lists and texts mean what they meant at a read's cursor.
	At Cursor
}

// Receipt proves a write to be on disk.
type Receipt struct {
	// Command holds the write. For one that changed nothing it is the newest
	// command that it saw, or the root.
	Command dag.Address
	// Cursor is just past the write.
	Cursor Cursor
	// Replayed is set when the idempotency key had already been used.
	Replayed bool
}

// draft is the local transactions that will share one command.
type draft struct {
	*crdt.Draft
	keys    map[string]fingerprint // The idempotency keys used.
	now     time.Time              // Of the latest transaction.
	receipt Receipt                // Set by seal.
}

// Update runs write as one transaction, and returns once it is on disk. If
// write returns an error, nothing changes.
//
// Transactions run one at a time, so write should be brief, and must not start
// another. Once it has begun, ctx no longer applies.
func (s *Store) Update(ctx context.Context, write func(*Tx) error) error {
	_, err := s.Commit(ctx, WriteOptions{}, write)
	return err
}

// Commit is Update with options and a receipt.
func (s *Store) Commit(ctx context.Context, o WriteOptions, write func(*Tx) error) (Receipt, error) {
	return s.transact(ctx, o, func(tx *Tx) (bool, error) { return true, write(tx) })
}

// Delete removes a key, or a field of a map, of any size. One too large for a
// command takes several, and readers may see it shrink.
func (s *Store) Delete(ctx context.Context, o WriteOptions, key string, path ...string) (Receipt, error) {
	deletion := &crdt.Deletion{Key: key, Path: path}
	for {
		var done bool
		receipt, err := s.transact(ctx, o, func(tx *Tx) (_ bool, err error) {
			done, err = tx.DeleteSome(deletion)
			return done, err
		})
		if err != nil || done || receipt.Replayed {
			return receipt, err
		}
	}
}

// Write is one of the transactions given to CommitEach, and then its outcome.
type Write struct {
	Options WriteOptions
	Run     func(*Tx) error

	Receipt Receipt
	Err     error
}

// CommitEach is Commit for several transactions, in order. Each succeeds or
// fails by itself, and they share a disk sync as concurrent ones would.
func (s *Store) CommitEach(ctx context.Context, writes []Write) {
	all := make([]pending, len(writes))
	for i := range writes {
		w := &writes[i]
		all[i] = pending{options: w.Options, write: func(tx *Tx) (bool, error) { return true, w.Run(tx) }}
	}
	s.evaluateAll(ctx, all)
	for i := range writes {
		writes[i].Receipt, writes[i].Err = s.outcome(&all[i])
	}
}

// step is a transaction that reports whether it completes the caller's request.
type step func(*Tx) (last bool, err error)

// pending is a transaction on its way to the disk.
type pending struct {
	options WriteOptions
	write   step

	group    *group
	receipt  *Receipt // Filled in by the time that the group commits.
	replayed bool
	err      error
}

func (s *Store) transact(ctx context.Context, o WriteOptions, write step) (Receipt, error) {
	one := [...]pending{{options: o, write: write}}
	s.evaluateAll(ctx, one[:])
	return s.outcome(&one[0])
}

func (s *Store) outcome(p *pending) (Receipt, error) {
	err := p.err
	if err == nil {
		// Even a transaction that wrote nothing may have read this group's writes.
		err = p.group.wait()
	}
	if err != nil {
		return Receipt{}, s.noticed(err)
	}
	s.counts.transactions.Add(1)
	return Receipt{p.receipt.Command, p.receipt.Cursor, p.replayed}, nil
}

func (s *Store) evaluateAll(ctx context.Context, all []pending) {
	err := s.opts.Writable()
	if err == nil && !s.opts.MayWrite(s.self) {
		err = ErrReadOnly
	}
	if err == nil {
		err = s.enter(ctx)
	}
	if err != nil {
		for i := range all {
			all[i].err = err
		}
		return
	}
	defer s.leave()
	for i := range all {
		if g := s.writer.group; g != nil && g.full() {
			s.commit()
		}
		p := &all[i]
		p.group, p.receipt, p.replayed, p.err = s.evaluate(p.options, p.write)
	}
}

// evaluate adds a transaction to the open group.
func (s *Store) evaluate(o WriteOptions, write step) (g *group, receipt *Receipt, replayed bool, err error) {
	if err := checkIdempotencyKey(o.IdempotencyKey); err != nil {
		return nil, nil, false, err
	}
	g = s.join()
	if g.draft != nil && g.draft.Full() {
		if err := s.seal(g); err != nil {
			return nil, nil, false, s.abort(err)
		}
	}
	if g.draft == nil {
		s.writer.draft.Reset(crdt.Replica(s.writer.signer.Replica()), g.graph.NextMaxCut())
		g.draft = &draft{Draft: &s.writer.draft}
	}
	d := g.draft
	d.now = s.opts.Now()
	if o.IdempotencyKey != "" {
		if receipt, err := d.replay(g.batch, o); receipt != nil || err != nil {
			return g, receipt, true, err
		}
	}
	options := crdt.TxOptions{Now: d.now, Clock: s.writer.clock.tick(d.now.UnixMicro())}
	if !o.At.IsZero() {
		if err := s.current.Load().continues(o.At.position); err != nil {
			return nil, nil, false, err
		}
		options.At, options.HasAt = o.At.seq, true
	}
	last, err := g.run(options, write)
	if err == nil && last && o.IdempotencyKey != "" {
		d.remember(o)
	}
	return g, &d.receipt, false, err
}

// run leaves no trace of a transaction that fails or panics.
func (g *group) run(o crdt.TxOptions, write step) (last bool, err error) {
	totals, kept := g.meta.totals, false
	g.batch.Save()
	tx := g.draft.Begin(g.target(), o)
	defer func() {
		if kept {
			g.batch.Release()
			return
		}
		g.draft.Abort(tx)
		g.batch.Rollback()
		g.meta.totals = totals
	}()
	if last, err = write(&Tx{tx}); err != nil {
		return false, err
	}
	err = g.draft.Commit(tx)
	kept = err == nil
	return last, err
}

// seal turns the group's draft into a signed command.
func (s *Store) seal(g *group) error {
	d := g.draft
	if d == nil {
		return nil
	}
	g.draft = nil
	if d.Empty() {
		d.receipt.Command = newestHead(g, s.current.Load().Frontier)
	} else {
		payload, changes, err := d.Seal(g.target())
		if err != nil {
			return err
		}
		cmds, err := g.graph.Seal(s.writer.signer, s.writer.clock.last, payload)
		if err != nil {
			return err
		}
		for _, link := range cmds[:len(cmds)-1] {
			if err := g.add(link, nil, ""); err != nil {
				return err
			}
		}
		cmd := cmds[len(cmds)-1]
		if err := g.add(cmd, changes, ""); err != nil {
			return err
		}
		d.receipt.Command = cmd.Address()
		s.counts.deltasMerged.Add(int64(d.Merged()))
		s.counts.written.Add(int64(len(cmds)))
	}
	d.receipt.Cursor = Cursor{position{g.graph.LastSeq(), g.meta.mark}, d.now.UnixMicro()}
	d.saveReceipts(g.batch)
	return nil
}

func newestHead(g *group, before *dag.Frontier) (newest dag.Address) {
	if n := len(g.arrivals); n > 0 {
		return g.arrivals[n-1].Command.Address()
	}
	for _, head := range before.Heads() {
		if head.Compare(newest) > 0 {
			newest = head
		}
	}
	return newest
}
