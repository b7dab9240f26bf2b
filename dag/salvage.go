package dag

import (
	"maps"
	"slices"

	"github.com/plaitdb/plait/internal/table"
)

// Salvage visits every command that can still be read from a damaged graph,
// and returns its heads and tips as well as they can be told. It stops only at
// an error from visit.
func Salvage(r table.Reader, visit func(*Command) error) (heads, tips []Address, err error) {
	if f, loadErr := Load(r); loadErr == nil && f.NumTips() > 0 && len(f.heads) > 0 {
		// One read each, because a scan may end at the first damaged block.
		g := NewGraph(r, f)
		for seq := f.FirstSeq(); seq <= f.LastSeq() && err == nil; seq++ {
			if e, readErr := g.Entry(seq); readErr == nil {
				err = visit(e.Command)
			}
		}
		return f.heads, slices.Collect(f.Tips()), err
	}

	newest, childless := map[Replica]Address{}, map[Address]bool{}
	raise := func(a Address) {
		if a.Compare(newest[a.Replica]) > 0 {
			newest[a.Replica] = a
		}
	}
	// A scan that fails has still given all that it can.
	_ = r.Scan([]byte{logPrefix}, nil, func(_, value []byte) bool {
		if e, readErr := parseEntry(0, value); readErr == nil {
			for _, p := range e.Command.Parents {
				delete(childless, p)
			}
			childless[e.Command.address] = true
			raise(e.Command.address)
			err = visit(e.Command)
		}
		return err == nil
	})
	_ = r.Scan([]byte{chainPrefix}, nil, func(_, value []byte) bool {
		raise((&parser{rest: value}).address())
		return true
	})
	return slices.Collect(maps.Keys(childless)), slices.Collect(maps.Values(newest)), err
}
