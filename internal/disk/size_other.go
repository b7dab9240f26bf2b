//go:build !unix

package disk

import "io/fs"

func allocated(info fs.FileInfo) int64 { return info.Size() }
