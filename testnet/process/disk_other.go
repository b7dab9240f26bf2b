//go:build !unix

package process

import "io/fs"

func occupied(info fs.FileInfo) int64 { return info.Size() }
