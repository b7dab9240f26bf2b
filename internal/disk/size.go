package disk

import "os"

// allocatedBytes adds up the files in dir, skipping any that vanish meanwhile.
func allocatedBytes(dir string) (total int64) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			total += allocated(info)
		}
	}
	return total
}
