package dag_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
)

func TestCheckFindsAnyDamage(t *testing.T) {
	h := dagtest.History{Signed: true}
	h.Run(1, h.Write(1, h.Ladder(1, 2, []dag.Address{h.Run(1, root, 3)}, 2)...), 2)
	s := dagtest.NewStore(h.Commands...)
	check(t, s)
	examine := func() error {
		f, err := dag.Load(&s.Table)
		if err != nil {
			return err
		}
		return dag.NewGraph(&s.Table, f).Check(t.Context(), dagtest.StoreID)
	}
	for key, value := range maps.Collect(s.Table.Writes()) {
		s.Table.Delete([]byte(key))
		if err := examine(); !errors.Is(err, dag.ErrDamaged) {
			t.Errorf("without entry %x: %v", key, err)
		}
		for i := range value {
			bad := slices.Clone(value)
			bad[i] ^= 2
			s.Table.Set([]byte(key), bad)
			if err := examine(); !errors.Is(err, dag.ErrDamaged) {
				t.Errorf("with byte %d of entry %x changed: %v", i, key, err)
			}
		}
		s.Table.Set([]byte(key), value)
	}
}

func TestCheckVerifiesSignatures(t *testing.T) {
	var h dagtest.History
	h.Tangle(rand.New(rand.NewPCG(1, 2)), 5, false)
	err := dagtest.NewStore(h.Commands...).Graph().Check(t.Context(), dagtest.StoreID)
	wantError(t, err, dag.ErrDamaged)
	wantError(t, err, dag.ErrSignature)
}

func TestDamagedCommandIsNotServed(t *testing.T) {
	var h dagtest.History
	h.Run(1, root, 20)
	s := dagtest.NewStore(h.Commands...)
	key := []byte("L\x00\x00\x00\x00\x00\x00\x00\x09")
	value := slices.Clone(must(s.Table.Get(key)))
	value[len(value)-66]++
	for _, damage := range []func(){func() { s.Table.Set(key, value) }, func() { s.Table.Delete(key) }} {
		damage()
		_, err := must(s.Graph().Missing(nil)).Next(100, 1<<20)
		wantError(t, err, dag.ErrDamaged)
	}
}
