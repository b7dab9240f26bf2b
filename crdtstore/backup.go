package crdtstore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/atomicfile"
	"github.com/plaitdb/plait/internal/disk"
)

// BackupFormat is the layout of the backups that this build writes.
const BackupFormat = 1

// A backup is this line, then records. It holds the table's entries as they
// are, so it names the disk format too.
const backupLine = "plait backup format %d of store format %d\n"

var (
	// ErrBadBackup reports a backup that is cut short, damaged, or not a backup at all.
	ErrBadBackup = errors.New("the backup cannot be used")
	// ErrNotEmpty reports a restore into a directory that holds something.
	ErrNotEmpty = errors.New("the directory already holds data")
)

// File is something of the caller's that travels in a backup.
type File struct {
	Name string
	Data []byte
}

// Backup writes the snapshot, and the files, to w.
func (sn *Snapshot) Backup(w io.Writer, files []File) error {
	// A scan would pass silently over a broken block.
	if err := sn.store.scrub(context.Background(), sn.version); err != nil {
		return sn.store.noticed(err)
	}
	if _, err := fmt.Fprintf(w, backupLine, BackupFormat, DiskFormat); err != nil {
		return err
	}
	records := recordWriter{w: w}
	for _, f := range files {
		if err := records.write(filesRecord, appendPair(nil, []byte(f.Name), f.Data)); err != nil {
			return err
		}
	}
	entries := pairBuffer{emit: func(body []byte) error { return records.write(entriesRecord, body) }}
	var writeErr error
	err := sn.version.table.Scan(nil, disk.FirstKey, func(key, value []byte) bool {
		writeErr = entries.add(key, value)
		return writeErr == nil
	})
	if err := errors.Join(sn.store.noticed(err), writeErr); err != nil {
		return err
	}
	if err := entries.flush(); err != nil {
		return err
	}
	return records.write(endRecord, nil)
}

// Restore makes dir, which must be empty or missing, the store in a backup. It
// returns the backup's files. If it fails, dir is unchanged.
func Restore(dir string, r io.Reader) ([]File, error) {
	dir = filepath.Clean(dir)
	if entries, err := os.ReadDir(dir); len(entries) > 0 {
		return nil, fmt.Errorf("%s: %w; restore into a new one", dir, ErrNotEmpty)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	in := bufio.NewReader(r)
	if err := readBackupLine(in); err != nil {
		return nil, err
	}
	var files []File
	err := buildAside(dir, func(aside string) error {
		db, err := openDisk(aside, Options{})
		if err != nil {
			return err
		}
		files, err = restore(db, in)
		return errors.Join(err, db.Close())
	})
	return files, err
}

// buildAside lets dir appear only once build has finished with it.
func buildAside(dir string, build func(aside string) error) error {
	aside := dir + ".partial"
	if err := os.RemoveAll(aside); err != nil {
		return err
	}
	if err := build(aside); err != nil {
		return errors.Join(err, os.RemoveAll(aside))
	}
	if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.Rename(aside, dir)
}

func readBackupLine(r *bufio.Reader) error {
	line, err := r.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return err
	}
	// A later format may change the rest of the line, so each number is judged as it is read.
	var backup, store int
	n, scanErr := fmt.Sscanf(string(line), backupLine, &backup, &store)
	if n >= 1 {
		if err := checkFormat("the backup", backup, BackupFormat); err != nil {
			return err
		}
	}
	if err != nil || scanErr != nil {
		return fmt.Errorf("%w: it does not begin as one that `peer backup` writes", ErrBadBackup)
	}
	return checkFormat("the store in the backup", store, DiskFormat)
}

func restore(db *disk.DB, r io.Reader) (files []File, err error) {
	var diskErr error
	err = readRecords(r, func(kind recordKind, body []byte) error {
		switch kind {
		case filesRecord:
			return eachPair(body, func(name, data []byte) error {
				files = append(files, File{string(name), data})
				return nil
			})
		case entriesRecord:
			b := db.Begin()
			err := eachPair(body, func(key, value []byte) error {
				if !disk.ValidKey(key) {
					return errPairs
				}
				b.Set(key, value)
				return nil
			})
			if err != nil {
				return err
			}
			diskErr = b.Commit()
			return diskErr
		}
		return fmt.Errorf("unknown record %q", byte(kind))
	})
	if diskErr != nil {
		return nil, diskErr
	}
	var m meta
	var frontier *dag.Frontier
	if err == nil {
		m, err = readMeta(db.Latest())
	}
	if err == nil {
		frontier, err = dag.Load(db.Latest())
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadBackup, err)
	}
	b := db.Begin()
	m.restart(frontier.LastSeq())
	m.save(b)
	return files, b.Commit()
}
