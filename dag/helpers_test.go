package dag_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
)

var root dag.Address

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantSame(t testing.TB, what string, got, want []dag.Address) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// eachSeed runs test as subtests that are named by their seeds.
func eachSeed(t *testing.T, seeds uint64, test func(*testing.T, *rand.Rand)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func addresses(cmds []*dag.Command) (list []dag.Address) {
	for _, c := range cmds {
		list = append(list, c.Address())
	}
	return list
}

func sorted(list []dag.Address) []dag.Address {
	return slices.SortedFunc(slices.Values(list), dag.Address.Compare)
}

// without returns the commands of all that are not in some.
func without(all, some []*dag.Command) []*dag.Command {
	return slices.DeleteFunc(slices.Clone(all), func(c *dag.Command) bool { return slices.Contains(some, c) })
}

// headsOf returns the commands that none of the others names as a parent.
func headsOf(cmds []*dag.Command) []dag.Address {
	parent := map[dag.Address]bool{}
	for _, c := range cmds {
		for _, p := range c.Parents {
			parent[p] = true
		}
	}
	return sorted(slices.DeleteFunc(addresses(cmds), func(a dag.Address) bool { return parent[a] }))
}

func drain(p *dag.Plan) (cmds []*dag.Command) {
	for p.Len() > 0 {
		cmds = append(cmds, must(p.Next(20, 3000))...)
	}
	return cmds
}

// check reloads s and checks its invariants. Its commands must be signed.
func check(t *testing.T, s *dagtest.Store) {
	t.Helper()
	loaded := must(dag.Load(&s.Table))
	wantSame(t, "heads after a reload", loaded.Heads(), s.Heads())
	wantSame(t, "tips after a reload", slices.Collect(loaded.Tips()), slices.Collect(s.Tips()))
	wantSame(t, "base after a reload", slices.Collect(loaded.Bases()), slices.Collect(s.Bases()))
	if loaded.HeadsHash() != s.HeadsHash() {
		t.Fatal("the hash of the heads changed in a reload")
	}
	ok(t, dag.NewGraph(&s.Table, loaded).Check(t.Context(), dagtest.StoreID))
}
