//go:build long

package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A fault replaces one piece of text in a copy of one source file.
var faults = []struct {
	name, file, old, new string
	caughtAs             string // What the checks may call it.
}{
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
		"not causal|no convergence|divergence|lost write",
	},
	{
		"acknowledge before the commit", "crdtstore/update.go",
		"err = p.group.wait()", "_ = p",
		"lost write",
	},
	{
		"lose the journal in a crash", "internal/disk/journal.go",
		"files = append(files, b)", "_ = b",
		"lost write",
	},
	{
		"agree on the wrong winner", "crdtstore/crdt/register.go",
		"bytes.Compare(x.value, y.value),", "bytes.Compare(y.value, x.value),",
		"wrong value",
	},
	{
		"hide a delete from watchers", "crdtstore/watch.go",
		"if !strings.HasPrefix(c.Key, w.prefix) {", "if c.Kind == crdt.ChangeDelete {",
		"wrong watch",
	},
}

// TestPlantedFaults builds the simulation against each fault in turn. It must fail.
func TestPlantedFaults(t *testing.T) {
	const seeds = "1-200"
	failure := regexp.MustCompile(`(?m)\.go:\d+: (.*)\n.*-seeds (\d+):$`)
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			file, dir := must(filepath.Abs("../../"+fault.file)), t.TempDir()
			source := string(must(os.ReadFile(file)))
			if n := strings.Count(source, fault.old); n != 1 {
				t.Fatalf("%s has %q %d times; bring the fault up to date", fault.file, fault.old, n)
			}
			patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
			for name, data := range map[string][]byte{
				patched: []byte(strings.Replace(source, fault.old, fault.new, 1)),
				overlay: must(json.Marshal(map[string]map[string]string{"Replace": {file: patched}})),
			} {
				if err := os.WriteFile(name, data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-failfast", ".", "-run", "Schedules", "-seeds", seeds).CombinedOutput()
			found := failure.FindSubmatch(out)
			switch {
			case err == nil:
				t.Errorf("the fault survived seeds %s", seeds)
			case found == nil || !regexp.MustCompile("^("+fault.caughtAs+"):").Match(found[1]):
				t.Errorf("want a failure as %s, got:\n%.3000s", fault.caughtAs, out)
			default:
				t.Logf("caught at seed %s: %.200s", found[2], found[1])
			}
		})
	}
}
