package crdtstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/plaitdb/plait/internal/atomicfile"
)

// DiskFormat is the layout of a store's directory that this build writes.
const DiskFormat = 1

// The number is in a file of its own because merely opening Badger rewrites its files.
const (
	formatFile = "FORMAT"
	formatLine = "plait store format %d\n"
)

// claimFormat checks that this build can read dir, and marks a new directory as its own.
func claimFormat(dir string) error {
	path := filepath.Join(dir, formatFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		return atomicfile.Write(path, fmt.Appendf(nil, formatLine, DiskFormat))
	} else if err != nil {
		return err
	}
	var format int
	if _, err := fmt.Sscanf(string(text), formatLine, &format); err != nil {
		return fmt.Errorf("%s does not name a store format: %w", path, ErrFormat)
	}
	return checkFormat("the store in "+dir, format, DiskFormat)
}

func checkFormat(what string, format, newest int) error {
	if format < 1 || format > newest {
		return fmt.Errorf("%w: %s is format %d, and this build reads up to %d; use a newer build", ErrFormat, what, format, newest)
	}
	return nil
}
