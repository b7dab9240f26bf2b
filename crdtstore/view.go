package crdtstore

import (
	"sync"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/disk"
)

// Head sums up one committed state.
type Head struct {
	Frontier *dag.Frontier
	// Digest is equal on copies that hold the same rows.
	Digest [32]byte
	// Rows counts the rows behind the digest.
	Rows int64
	// Replica is what this copy now writes as.
	Replica dag.Replica
}

// version is one committed state. It never changes.
type version struct {
	Head
	meta       meta
	table      *disk.Snapshot
	superseded chan struct{} // Closed by the next commit.
	nextExpiry expiryMemo
}

func (v *version) graph() *dag.Graph { return dag.NewGraph(v.table, v.Frontier) }

func (v *version) position() position { return position{v.Frontier.LastSeq(), v.meta.mark} }

// publish shows readers what the writer has just committed.
func (s *Store) publish(f *dag.Frontier, m meta) *version {
	v := &version{
		Head:       Head{Frontier: f, Digest: m.totals.Digest, Rows: m.totals.Rows, Replica: s.writer.signer.Replica()},
		meta:       m,
		table:      s.db.Latest(),
		superseded: make(chan struct{}),
	}
	if old := s.current.Swap(v); old != nil {
		close(old.superseded)
	}
	return v
}

// retain returns the latest version, whose table the caller must release.
func (s *Store) retain() (*version, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	return s.retainAnyway(), nil
}

func (s *Store) retainAnyway() *version {
	for {
		if v := s.current.Load(); v.table.Retain() {
			return v
		}
	}
}

// Head returns the latest committed state, without reading the disk.
func (s *Store) Head() Head { return s.current.Load().Head }

// View reads one committed state. It is valid until the function given it returns.
type View struct {
	*crdt.Reader
	cursor Cursor
}

// Cursor returns the point from which Watch reports every change that v does not show.
func (v *View) Cursor() Cursor { return v.cursor }

// View runs read on the latest committed state. It never waits for a write, nor holds one up.
func (s *Store) View(read func(*View) error) error {
	v, err := s.retain()
	if err != nil {
		return err
	}
	defer v.table.Release()
	now := s.opts.Now()
	return s.noticed(read(&View{crdt.NewReader(v.table, &v.meta.totals, now), Cursor{v.position(), now.UnixMicro()}}))
}

// Snapshot is one committed state, for serving to another copy. While it is
// open, the space of what has since been replaced stays in use.
type Snapshot struct {
	Head
	Graph *dag.Graph

	store   *Store
	version *version
	close   sync.Once
}

// Snapshot returns the latest committed state. The caller must close it.
func (s *Store) Snapshot() (*Snapshot, error) {
	v, err := s.retain()
	if err != nil {
		return nil, err
	}
	return &Snapshot{Head: v.Head, Graph: v.graph(), store: s, version: v}, nil
}

// Notice takes an error that may have come from a Snapshot's Graph, and returns
// it. If it shows damage, the store stops serving and says so in Stats.
func (s *Store) Notice(err error) error { return s.noticed(err) }

// Close ends the snapshot.
func (sn *Snapshot) Close() { sn.close.Do(sn.version.table.Release) }
