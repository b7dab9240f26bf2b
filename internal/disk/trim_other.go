//go:build !linux

package disk

import (
	"errors"

	"github.com/dgraph-io/badger/v4"
)

func residentFileBytes() (int64, error) { return 0, errors.ErrUnsupported }

func unmapTables(*badger.DB) error { return errors.ErrUnsupported }
