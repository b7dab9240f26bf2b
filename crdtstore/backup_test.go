package crdtstore

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plaitdb/plait/internal/disk"
)

func (c copyOf) backup(files ...File) []byte {
	c.t.Helper()
	sn, err := c.Snapshot()
	ok(c.t, err)
	defer sn.Close()
	var b bytes.Buffer
	ok(c.t, sn.Backup(&b, files))
	return b.Bytes()
}

func writeEach(n int64, word string) func(*Tx) error {
	return func(tx *Tx) error {
		return errors.Join(add("n", n)(tx), include("s", word)(tx), tx.Text("t").Splice(0, 0, word))
	}
}

func TestARestoredCopyLosesNoWrites(t *testing.T) {
	for name, save := range map[string]func(t *testing.T, dir, to string){
		"backup": func(t *testing.T, dir, to string) {
			s := onDisk(t, dir)
			files, err := Restore(to, bytes.NewReader(s.backup(File{"identity", []byte("secret")})))
			ok(t, err)
			if len(files) != 1 || files[0].Name != "identity" || string(files[0].Data) != "secret" {
				t.Errorf("restored files %q", files)
			}
			ok(t, s.Close())
		},
		"copy": func(t *testing.T, dir, to string) { ok(t, os.CopyFS(to, os.DirFS(dir))) },
	} {
		t.Run(name, func(t *testing.T) {
			dir, saved := t.TempDir(), t.TempDir()
			o := Options{LowMemory: true}.withDefaults() // One key throughout.
			a, b := openAt(t, dir, o), inMemory(t)
			a.write(writeEach(0, "."))
			ok(t, a.Close())
			save(t, dir, saved)

			a = openAt(t, dir, o)
			a.write(writeEach(5, "five"))
			b.pull(a)
			a = openAt(t, saved, o)
			a.write(writeEach(3, "three"))
			a.pull(b)
			b.pull(a)
			got, _ := a.read()
			if text := got["t"]; text != `"fivethree."` && text != `"threefive."` {
				t.Errorf("the text is %s", text)
			}
			agree(t, values{"n": "8", "s": `[".","five","three"]`, "t": got["t"]}, a, b)
		})
	}
}

func TestRestoreCutsOffCursors(t *testing.T) {
	s, dir := inMemory(t), t.TempDir()
	cursor := s.write(put("k", "v")).Cursor
	_, err := Restore(dir, bytes.NewReader(s.backup()))
	ok(t, err)
	onDisk(t, dir).sees("", cursor, "reload")
}

func TestRestoreRefusals(t *testing.T) {
	s := inMemory(t)
	s.write(put("k", "v"))
	good := s.backup()
	flipped := bytes.Clone(good)
	flipped[len(good)/2] ^= 1
	for name, c := range map[string]struct {
		backup []byte
		want   error
		says   string
	}{
		"empty":        {nil, ErrBadBackup, "does not begin"},
		"other file":   {[]byte("{\"key\":1}\n"), ErrBadBackup, "does not begin"},
		"cut":          {good[:len(good)/2], ErrBadBackup, "ends too soon"},
		"cut at frame": {good[:len(good)-9], ErrBadBackup, "ends too soon"},
		"flipped bit":  {flipped, ErrBadBackup, "checksum"},
		"newer backup": {[]byte("plait backup format 2, laid out anew\n"), ErrFormat, "backup is format 2"},
		"newer store":  {[]byte("plait backup format 1 of store format 3\n"), ErrFormat, "is format 3"},
	} {
		parent := t.TempDir()
		_, err := Restore(filepath.Join(parent, "data"), bytes.NewReader(c.backup))
		if left, _ := os.ReadDir(parent); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) || len(left) > 0 {
			t.Errorf("%s: got %v, leaving %v", name, err, left)
		}
	}

	dir := t.TempDir()
	onDisk(t, dir)
	_, err := Restore(dir, bytes.NewReader(good))
	fails(t, err, ErrNotEmpty)
}

// FuzzRestore frames its input with true checksums, to reach what lies behind them.
func FuzzRestore(f *testing.F) {
	s := inMemory(f)
	s.write(writeEach(1, "word"))
	_, records, _ := bytes.Cut(s.backup(), []byte("\n"))
	f.Add(records)
	ok(f, readRecords(bytes.NewReader(records), func(_ recordKind, body []byte) error {
		f.Add(body)
		return nil
	}))
	f.Fuzz(func(t *testing.T, input []byte) {
		var framed bytes.Buffer
		w := recordWriter{w: &framed}
		ok(t, errors.Join(w.write(entriesRecord, input), w.write(endRecord, nil)))
		for _, backup := range [][]byte{input, framed.Bytes()} {
			if _, err := restore(disk.InMemory(), bytes.NewReader(backup)); err != nil {
				fails(t, err, ErrBadBackup)
			}
		}
	})
}
