package dagtest

import (
	"errors"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/table"
)

// Table is an in-memory table that counts its use.
type Table struct {
	table.Overlay
	// Reads counts gets, scans and entries scanned. Sets counts writes.
	Reads, Sets int
}

// Get implements table.Reader.
func (t *Table) Get(key []byte) ([]byte, error) {
	t.Reads++
	return t.Overlay.Get(key)
}

// Scan implements table.Reader.
func (t *Table) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	t.Reads++
	return t.Overlay.Scan(prefix, from, func(key, value []byte) bool {
		t.Reads++
		return visit(key, value)
	})
}

// Set implements table.Writer.
func (t *Table) Set(key, value []byte) {
	t.Sets++
	t.Overlay.Set(key, value)
}

// Store is a graph in memory.
type Store struct {
	*dag.Frontier
	Table Table
}

// NewStore returns a store of the commands, whose parents must come first.
func NewStore(cmds ...*dag.Command) *Store {
	s := new(Store)
	s.Frontier = must(dag.Load(&s.Table))
	must(s.Add(cmds...))
	return s
}

// Graph returns the store's current state. It is no snapshot: it lasts only
// until the store prunes.
func (s *Store) Graph() *dag.Graph { return dag.NewGraph(&s.Table, s.Frontier) }

// Commit keeps what change does, even if change fails.
func (s *Store) Commit(change func(*dag.Builder) error) error {
	b := dag.NewBuilder(&s.Table, s.Frontier)
	err := change(b)
	s.Frontier = must(b.Finish())
	return err
}

// Add commits the commands up to the first that fails, and counts those held already.
func (s *Store) Add(cmds ...*dag.Command) (held int, err error) {
	err = s.Commit(func(b *dag.Builder) error {
		held, err = AddAll(b, cmds)
		return err
	})
	return held, err
}

// Fold prunes the n oldest commands.
func (s *Store) Fold(n int) error {
	return s.Commit(func(b *dag.Builder) error {
		_, err := b.Prune(0, n, nil)
		return err
	})
}

// AddAll adds the commands up to the first that fails, and counts those held already.
func AddAll(b *dag.Builder, cmds []*dag.Command) (held int, err error) {
	for _, c := range cmds {
		if err = b.Admit(c); errors.Is(err, dag.ErrHeld) {
			held++
			continue
		} else if err == nil {
			_, err = b.Add(c, nil)
		}
		if err != nil {
			return held, err
		}
	}
	return held, nil
}
