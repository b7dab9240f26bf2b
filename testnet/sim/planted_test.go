//go:build long

package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// TestPlantedFaults builds the simulation against each fault in turn. It must fail.
func TestPlantedFaults(t *testing.T) {
	const seeds = "1-200"
	failure := regexp.MustCompile(`(?m)\.go:\d+: (.*)\n.*-seeds (\d+):$`)
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			file, source := fault.patch(t)
			dir := t.TempDir()
			patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
			for name, data := range map[string][]byte{
				patched: []byte(source),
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
