package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// residentTableBytes adds up what this process has mapped of the table files in dir.
func residentTableBytes(t *testing.T, dir string) (total int64) {
	t.Helper()
	smaps, err := os.ReadFile("/proc/self/smaps")
	must(t, err)
	var isTable bool
	for line := range strings.Lines(string(smaps)) {
		var kib int64
		if !strings.HasSuffix(strings.Fields(line)[0], ":") {
			isTable = strings.Contains(line, dir) && strings.Contains(line, ".sst")
		} else if _, err := fmt.Sscanf(line, "Rss: %d kB", &kib); err == nil && isTable {
			total += kib << 10
		}
	}
	return total
}

func TestAScanDoesNotLeaveTheStoreResident(t *testing.T) {
	const keys, valueBytes = 1000, 64 << 10
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	db, value := open(t, dir, Options{LowMemory: true}), string(noise(1, valueBytes))
	commit(t, db, func(b *Batch) { fill(b, 0, keys, value) })
	must(t, db.Flush(func() {}))
	for range 2 { // The second reads what has been unmapped.
		intact := 0
		must(t, db.Latest().Scan(nil, nil, func(_, v []byte) bool {
			if string(v) == value {
				intact++
			}
			return true
		}))
		if intact != keys {
			t.Fatalf("%d of %d values are intact", intact, keys)
		}
		tick, deadline := time.Tick(trimInterval), time.After(time.Minute)
		for residentTableBytes(t, dir) > keys*valueBytes/2 {
			select {
			case <-tick:
			case <-deadline:
				t.Fatalf("%d bytes of table files stay resident", residentTableBytes(t, dir))
			}
		}
	}
}
