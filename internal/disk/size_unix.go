//go:build unix

package disk

import (
	"io/fs"
	"syscall"
)

// allocated leaves out the holes in Badger's sparse logs.
func allocated(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }
