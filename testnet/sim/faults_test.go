package sim

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A plantedFault replaces one piece of text in a copy of one source file.
type plantedFault struct {
	name, file, old, new string
	caughtAs             string // What the checks may call it.
}

var faults = []plantedFault{
	{
		"skip a delta", "crdtstore/apply.go",
		"changes, err := crdt.Apply(g.target(), v.deltas[i])",
		"if cmd.Address().MaxCut == 7 { v.deltas[i] = crdt.Delta{} }\nchanges, err := crdt.Apply(g.target(), v.deltas[i])",
		"not causal|not atomic|wrong watch|divergence",
	},
	{
		"reuse a replica ID", "dag/sign.go",
		"rand.Read(s.nonce[:])", "rand.Read(nil)",
		"not atomic|wrong value|not causal|lost write",
	},
	{
		"break a tie by arrival order", "crdtstore/crdt/register.go",
		"if order == 0 {", "if false {",
		"wrong value|divergence",
	},
	{
		"adopt the sender's heads", "dag/base.go",
		"return !listed[h] && covers(theirs[h.Replica], h) && h.MaxCut < tallest", "_, _ = theirs, tallest\nreturn !listed[h]",
		"lost head",
	},
	{
		"acknowledge before the commit", "crdtstore/update.go",
		"err = p.group.wait()", "_ = p",
		"lost write",
	},
	{
		"lose the journal in a crash", "internal/disk/journal.go",
		"recordsIn(b, s)", "recordsIn(b[:0], s)",
		"lost write",
	},
	{
		"agree on the wrong winner", "crdtstore/crdt/register.go",
		"bytes.Compare(x.value, y.value),", "bytes.Compare(y.value, x.value),",
		"wrong value",
	},
	{
		"hide a delete from watchers", "crdtstore/watch.go",
		"crdt.WithPrefix(all, w.prefix)", "slices.DeleteFunc(slices.Clone(all), func(c crdt.Change) bool { return c.Kind == crdt.ChangeDelete })",
		"wrong watch",
	},
}

// patch returns the path of the source file, and its text with the fault in it.
func (f plantedFault) patch(t *testing.T) (file, patched string) {
	file = must(filepath.Abs("../../" + f.file))
	source := string(must(os.ReadFile(file)))
	if n := strings.Count(source, f.old); n != 1 {
		t.Fatalf("%s has %q %d times; bring the fault up to date", f.file, f.old, n)
	}
	return file, strings.Replace(source, f.old, f.new, 1)
}

// Planting takes minutes, so a change that leaves a fault behind must show sooner.
func TestEveryFaultStillApplies(t *testing.T) {
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) { fault.patch(t) })
	}
}
