package process

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/shirou/gopsutil/v4/process"
)

// Memory returns the daemon's resident bytes, and the most it has had. Only
// Linux remembers that peak; elsewhere it is the present figure again.
func (d *Daemon) Memory(ctx context.Context) (resident, peak int64, err error) {
	info, err := (&process.Process{Pid: int32(d.PID())}).MemoryInfoWithContext(ctx)
	if err != nil {
		return 0, 0, err
	}
	resident = int64(info.RSS)
	peak, err = peakBytes(d.PID())
	return resident, max(resident, peak), err
}

// DiskBytes returns the space that the files under dir occupy.
func DiskBytes(dir string) (total int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil {
			total += occupied(info)
		}
		if errors.Is(err, fs.ErrNotExist) { // A running daemon deletes files.
			return nil
		}
		return err
	})
	return total, err
}
