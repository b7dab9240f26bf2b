package disk

import (
	"os"
	"strings"
)

// allocatedBytes adds up the files in dir that have a suffix, skipping any that vanish meanwhile.
func allocatedBytes(dir, suffix string) (total int64) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && strings.HasSuffix(e.Name(), suffix) {
			total += allocated(info)
		}
	}
	return total
}
