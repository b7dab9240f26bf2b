package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/plaitdb/plait/internal/atomicfile"
)

// journal is two files, which generations use in turn. Writing over blocks that
// a file already has changes none of its metadata, so a sync is one flush of the device.
type journal struct {
	dir   string
	files [2]journalFile
	turn  int
	salt  salt
}

type journalFile struct {
	*os.File // Nil until its first turn.
	size     int
}

const (
	journalExt = ".journal"
	// growthBytes is how much a file is lengthened by, ahead of its records.
	growthBytes = 128 << 10
)

func (j *journal) path(turn int) string { return filepath.Join(j.dir, fmt.Sprint(turn, journalExt)) }

// rotate gives the other file to a new generation. Badger must hold all that is in it.
func (j *journal) rotate() (err error) {
	j.turn = 1 - j.turn
	_, _ = rand.Read(j.salt[:]) // Never fails.
	f := &j.files[j.turn]
	if f.File != nil {
		return nil
	}
	if f.File, err = os.OpenFile(j.path(j.turn), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return err
	}
	return atomicfile.SyncDir(j.dir)
}

// write makes log[from:to] durable, at that place in the file. The log is zero from there on.
func (j *journal) write(log []byte, from, to int) error {
	f := &j.files[j.turn]
	if to > f.size {
		to = min(len(log), to+growthBytes)
		f.size = to
	}
	if _, err := f.WriteAt(log[from:to], int64(from)); err != nil {
		return err
	}
	return syncData(f.File)
}

// read returns the bytes of each file that exists.
func (j *journal) read() (files [][]byte, _ error) {
	for turn := range j.files {
		if b, err := os.ReadFile(j.path(turn)); err == nil {
			files = append(files, b)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

// remove deletes the files. Badger must hold all that is in them.
func (j *journal) remove() error {
	err := j.close()
	for turn := range j.files {
		if failed := os.Remove(j.path(turn)); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

func (j *journal) close() (err error) {
	for _, f := range j.files {
		if f.File != nil {
			err = errors.Join(err, f.Close())
		}
	}
	clear(j.files[:])
	return err
}
