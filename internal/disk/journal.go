package disk

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plaitdb/plait/internal/atomicfile"
)

// journal is two files, which generations use in turn. Writing over blocks that
// a file already has changes none of its metadata, so a sync is one flush of the device.
type journal struct {
	dir   string
	files [2]journalFile
	turn  int
}

type journalFile struct {
	*os.File // Nil until its first turn.
	salt     salt
	size     int
}

const (
	journalExt = ".journal"
	// growthBytes is how much a file is lengthened by, ahead of its records.
	growthBytes = 128 << 10
)

func (j *journal) current() *journalFile { return &j.files[j.turn] }

func (j *journal) path(s salt) string {
	return filepath.Join(j.dir, hex.EncodeToString(s[:])+journalExt)
}

// salts lists the files in the directory, whichever run made them.
func (j *journal) salts() (salts []salt, _ error) {
	entries, err := os.ReadDir(j.dir)
	for _, e := range entries {
		name, isJournal := strings.CutSuffix(e.Name(), journalExt)
		if b, err := hex.DecodeString(name); isJournal && err == nil && len(b) == saltBytes {
			salts = append(salts, salt(b))
		}
	}
	return salts, err
}

// rotate gives the other file to a new generation. Badger must hold all that is in it.
func (j *journal) rotate() (err error) {
	j.turn = 1 - j.turn
	f := j.current()
	if f.File != nil {
		return nil
	}
	_, _ = rand.Read(f.salt[:]) // Never fails.
	if f.File, err = os.OpenFile(j.path(f.salt), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return err
	}
	return atomicfile.SyncDir(j.dir)
}

// write makes log[from:to] durable, at that place in the file. The log is zero from there on.
func (j *journal) write(log []byte, from, to int) error {
	f := j.current()
	if to > f.size {
		to = min(len(log), to+growthBytes)
		f.size = to
	}
	if _, err := f.WriteAt(log[from:to], int64(from)); err != nil {
		return err
	}
	return syncData(f.File)
}

// read returns the records of each file.
func (j *journal) read() (files [][]record, _ error) {
	salts, err := j.salts()
	if err != nil {
		return nil, err
	}
	for _, s := range salts {
		f, err := os.OpenFile(j.path(s), os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		b, err := io.ReadAll(f)
		// A kill may have come before the last record's sync, and Badger must never be ahead of the disk.
		if err := errors.Join(err, syncData(f), f.Close()); err != nil {
			return nil, err
		}
		files = append(files, slices.Collect(recordsIn(b, s)))
	}
	return files, nil
}

// remove deletes the files. Badger must hold all that is in them.
func (j *journal) remove() error {
	salts, err := j.salts()
	err = errors.Join(err, j.close())
	for _, s := range salts {
		err = errors.Join(err, os.Remove(j.path(s)))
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
