//go:build unix

package process

import (
	"io/fs"
	"syscall"
)

// occupied counts blocks, because the store's logs are sparse.
func occupied(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }
