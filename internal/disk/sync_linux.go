package disk

import (
	"os"
	"syscall"
)

// syncData is Sync without the modification time, which would cost a second write.
func syncData(f *os.File) error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); err != syscall.EINTR { //nolint:errorlint // It is never wrapped.
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
