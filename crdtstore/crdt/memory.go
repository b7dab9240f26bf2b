package crdt

import (
	"time"

	"github.com/plaitdb/plait/internal/table"
)

// Memory is a replica that lives in memory, for a program that brings its own
// transport and storage. It is not safe for concurrent use.
type Memory struct {
	// Now is the replica's clock; nil means time.Now.
	Now func() time.Time

	replica Replica
	table   table.Overlay
	totals  Totals
	maxCut  uint64
	seq     uint64
}

// Update is a transaction, as it travels from one Memory to the others.
type Update struct {
	Author  Replica
	MaxCut  uint64
	Payload []byte // Empty if nothing was written.
}

// NewMemory returns an empty replica, whose name no other may ever have had.
func NewMemory(replica Replica) *Memory { return &Memory{replica: replica} }

func (m *Memory) now() time.Time {
	if m.Now == nil {
		return time.Now()
	}
	return m.Now()
}

// Reader returns a reader of the current state, valid until that next changes.
func (m *Memory) Reader() *Reader { return NewReader(&m.table, &m.totals, m.now()) }

// Digest is the same on all replicas that have applied the same updates.
func (m *Memory) Digest() [32]byte { return m.totals.Digest }

// Seq counts the changes that m has seen, for UpdateAt.
func (m *Memory) Seq() uint64 { return m.seq }

// Update runs a transaction, which changes nothing if write fails.
func (m *Memory) Update(write func(*Tx) error) (Update, error) {
	return m.update(TxOptions{}, write)
}

// UpdateAt is Update with positions in a list or text meaning what they meant
// when Seq returned seq.
func (m *Memory) UpdateAt(seq uint64, write func(*Tx) error) (Update, error) {
	return m.update(TxOptions{At: seq, HasAt: true}, write)
}

func (m *Memory) update(o TxOptions, write func(*Tx) error) (Update, error) {
	u := Update{Author: m.replica, MaxCut: m.maxCut + 1}
	o.Now = m.now()
	o.Clock = o.Now.UnixMicro()
	err := m.change(u.MaxCut, func(t Target) error {
		d := NewDraft(m.replica, u.MaxCut)
		tx := d.Begin(t, o)
		defer d.Abort(tx)
		if err := write(tx); err != nil {
			return err
		}
		if err := d.Commit(tx); err != nil || d.Empty() {
			return err
		}
		u.Payload = appendRows(nil, d.sorted(), &m.replica)
		return nil
	})
	return u, err
}

// Apply takes in another replica's update, and keeps its payload. Any order and
// any repetition lead to the same state; if updates arrive after those that
// their authors had seen, no reader sees an effect before its cause.
func (m *Memory) Apply(u Update) error {
	d, err := Parse(u.Payload, u.Author, u.MaxCut)
	if err != nil {
		return err
	}
	return m.change(u.MaxCut, func(t Target) error { return newEditor(t).joinAll(d.rows) })
}

// change runs one atomic change, and undoes it on an error or a panic.
func (m *Memory) change(maxCut uint64, run func(Target) error) error {
	totals := m.totals
	m.table.Save()
	undo := m.table.Rollback
	defer func() { undo() }()
	if err := run(Target{&m.table, &totals, m.seq + 1}); err != nil {
		return err
	}
	undo = m.table.Release
	m.totals, m.seq, m.maxCut = totals, m.seq+1, max(m.maxCut, maxCut)
	return nil
}
