//go:build !linux

package process

import "syscall"

// attributes leaves the daemon in the caller's group, so that a hang-up ends both.
func attributes() *syscall.SysProcAttr { return nil }

func peakBytes(int) (int64, error) { return 0, nil }
