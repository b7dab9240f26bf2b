package disk

import (
	"strings"

	"github.com/tidwall/btree"

	"github.com/plaitdb/plait/internal/table"
)

// memory is an engine of copy-on-write trees. Badger's own in-memory mode
// would refuse the largest commands.
type memory struct {
	tree    btree.Map[string, []byte]
	settled btree.Map[string, []byte]
}

func (m *memory) view() (_ table.Reader, version, floor uint64) {
	return memoryView{m.tree.Copy()}, 0, 0
}

func (m *memory) write(o *table.Overlay, settle bool) error {
	for key, value := range o.Writes() {
		if value == nil {
			m.tree.Delete(key)
		} else {
			m.tree.Set(key, value)
		}
	}
	if settle {
		m.settled = *m.tree.Copy()
	}
	return nil
}

func (m *memory) undo() error {
	m.tree = *m.settled.Copy()
	return nil
}

func (*memory) forget(uint64) {}

func (*memory) close() error { return nil }

type memoryView struct{ tree *btree.Map[string, []byte] }

func (v memoryView) Get(key []byte) ([]byte, error) {
	value, _ := v.tree.Get(string(key))
	return value[:len(value):len(value)], nil
}

func (v memoryView) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	from = table.Start(prefix, from)
	var key []byte
	start := string(prefix)
	v.tree.Ascend(string(from), func(k string, value []byte) bool {
		key = append(key[:0], k...)
		return strings.HasPrefix(k, start) && visit(key, value)
	})
	return nil
}
