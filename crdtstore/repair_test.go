package crdtstore

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitdb/plait/internal/table"
)

// damage changes the only table file in dir.
func damage(t *testing.T, dir string, change func(file []byte)) {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(dir, "*.sst"))
	if len(names) != 1 {
		t.Fatalf("table files %v, want one", names)
	}
	file, err := os.ReadFile(names[0])
	ok(t, err)
	change(file)
	ok(t, os.WriteFile(names[0], file, 0o600))
}

// filled leaves in a new directory 100 values that healthy also holds, and one that it does not.
func filled(t *testing.T) (dir string, healthy copyOf, want values) {
	dir, healthy = filepath.Join(t.TempDir(), "data"), inMemory(t)
	s, noise := onDisk(t, dir), rand.NewChaCha8([32]byte{})
	for i := range 101 {
		if i == 100 {
			healthy.pull(s)
		}
		value := make([]byte, 100)
		_, _ = noise.Read(value)
		s.write(put(fmt.Sprint("k", i), hex.EncodeToString(value)))
	}
	want, _ = s.read()
	ok(t, s.Close())
	return dir, healthy, want
}

func TestDamageAnywhereIsFoundAndRepaired(t *testing.T) {
	original, healthy, want := filled(t)
	const places = 12
	for place := range places {
		t.Run(fmt.Sprint("place ", place), func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "data")
			ok(t, os.CopyFS(dir, os.DirFS(original)))
			damage(t, dir, func(file []byte) { copy(file[len(file)*place/places:], "damaged!") })

			o := Options{LowMemory: true}
			report, err := CheckDir(t.Context(), dir, o, nil)
			ok(t, err)
			if len(report.Problems) == 0 {
				t.Fatal("no problem was found")
			}
			repaired, err := Repair(t.Context(), dir, o)
			ok(t, err)
			if _, err := os.Stat(repaired.Kept); err != nil {
				t.Error("the damaged files were not kept:", err)
			}
			// Each value is in a row and a command, and one place cannot hit both.
			s, other := onDisk(t, dir), inMemory(t)
			s.holds(want)
			other.pull(healthy)
			other.adoptStateOf(s)
			s.adoptStateOf(other)
			agree(t, want, s, other)
		})
	}
}

func TestALostValueIsNeverServedAndComesBack(t *testing.T) {
	dir, healthy, want := filled(t)
	damage(t, dir, func(file []byte) {
		middle := []byte(want["k7"][90:110])
		for i := bytes.Index(file, middle); i >= 0; i = bytes.Index(file, middle) {
			file[i] = '!'
		}
	})
	s := onDisk(t, dir)
	err := s.View(func(v *View) error { _, err := v.Register("k7").Get(); return err })
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "peer verify --repair") {
		t.Fatalf("got %v, want damage and the way out", err)
	}
	_, err = s.Snapshot()
	fails(t, err, ErrDamaged)
	fails(t, s.Update(t.Context(), put("k", "v")), ErrDamaged)
	fails(t, s.Stats().Problem, ErrDamaged)
	ok(t, s.Close())

	repaired, err := Repair(t.Context(), dir, Options{LowMemory: true})
	ok(t, err)
	s = onDisk(t, dir)
	if got, _ := s.read(); repaired.Complete || len(got) != 100 || got["k7"] != "" {
		t.Errorf("repaired %+v with %d keys, want all but k7", repaired, len(got))
	}
	s.adoptStateOf(healthy)
	s.holds(want)
}

func TestARepairCutShortIsFinishedByOpen(t *testing.T) {
	dir, _, want := filled(t)
	ok(t, os.Rename(dir, dir+repairedSuffix))
	onDisk(t, dir).holds(want)
}

func TestCheckRecomputesTheDigest(t *testing.T) {
	s := inMemory(t)
	s.write(put("k", "v"))
	ok(t, s.alone(t.Context(), func(g *group) error { g.meta.totals.Digest[0]++; return nil }))
	report, err := s.Check(t.Context(), nil)
	ok(t, err)
	if len(report.Problems) != 1 || !strings.Contains(report.Problems[0], "digest") {
		t.Errorf("problems %q", report.Problems)
	}
}

// Badger reads past a broken block to whatever an older file says, so a repair
// may find new rows beside an old graph.
func TestARepairedGraphCoversTheRows(t *testing.T) {
	for name, stale := range map[string]string{"heads": "F", "heads and tips": "FR", "whole graph": "FILR"} {
		t.Run(name, func(t *testing.T) {
			original, damaged := inMemory(t), new(table.Overlay)
			copyEntries := func(keep func(key []byte) bool) {
				ok(t, original.current.Load().table.Scan(nil, nil, func(key, value []byte) bool {
					if keep(key) {
						damaged.Set(key, bytes.Clone(value))
					}
					return true
				}))
			}
			isStale := func(key []byte) bool { return strings.Contains(stale, string(key[:1])) }
			original.write(put("k", "v"))
			copyEntries(isStale)
			for range 5 {
				original.write(include("set", "x"))
				original.write(func(tx *Tx) error { return tx.Text("text").Append("a") })
			}
			copyEntries(func(key []byte) bool { return !isStale(key) })

			s, newcomer := inMemory(t), inMemory(t)
			ok(t, s.alone(t.Context(), func(g *group) error { return s.salvage(t.Context(), g, damaged, new(Repaired)) }))
			newcomer.adoptStateOf(s)
			s.write(del("set"))
			s.write(func(tx *Tx) error { return tx.Text("text").Append("b") })
			newcomer.pull(s)
			original.adoptStateOf(s)
			s.adoptStateOf(original)
			newcomer.adoptStateOf(s)
			agree(t, values{"k": `"v"`, "text": `"aaaaab"`}, s, newcomer, original)
		})
	}
}

// Compacting a broken block drops it, and leaves files with good checksums.
func TestEntriesThatVanishedAreNoticedUnasked(t *testing.T) {
	for name, prefix := range map[string]string{"row": "k", "command": "L"} {
		lose := func(t *testing.T) copyOf {
			s := onDisk(t, t.TempDir())
			s.write(put("k", "v"))
			var lost []byte
			ok(t, s.db.Latest().Scan([]byte(prefix), nil, func(key, _ []byte) bool { lost = bytes.Clone(key); return false }))
			ok(t, s.alone(t.Context(), func(g *group) error { g.batch.Delete(lost); return nil }))
			return s
		}
		t.Run(name+" in the background", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := lose(t)
				time.Sleep(2 * tidyInterval)
				fails(t, s.Stats().Problem, ErrDamaged)
			})
		})
		t.Run(name+" by a backup", func(t *testing.T) {
			sn, err := lose(t).Snapshot()
			ok(t, err)
			defer sn.Close()
			fails(t, sn.Backup(io.Discard, nil), ErrDamaged)
		})
	}
}

func TestReclaimingSpaceLeavesDamagedFilesAlone(t *testing.T) {
	dir, _, want := filled(t)
	damage(t, dir, func(file []byte) { copy(file[len(file)/4:], bytes.Repeat([]byte{0xff}, 64)) })
	s, err := open(dir, Options{LowMemory: true})
	ok(t, err)
	fails(t, errors.Join(s.reclaim(t.Context()), s.Close()), ErrDamaged)
	_, err = Repair(t.Context(), dir, Options{LowMemory: true})
	ok(t, err)
	onDisk(t, dir).holds(want)
}

func TestRepairOfFilesThatDoNotOpenSavesTheRest(t *testing.T) {
	for name, spoil := range map[string]func(dir string) error{
		"table cut short":  func(dir string) error { return os.Truncate(filepath.Join(dir, "000001.sst"), 1000) },
		"table emptied":    func(dir string) error { return os.Truncate(filepath.Join(dir, "000001.sst"), 0) },
		"table missing":    func(dir string) error { return os.Remove(filepath.Join(dir, "000001.sst")) },
		"manifest emptied": func(dir string) error { return os.Truncate(filepath.Join(dir, "MANIFEST"), 0) },
		"manifest missing": func(dir string) error { return os.Remove(filepath.Join(dir, "MANIFEST")) },
	} {
		t.Run(name, func(t *testing.T) {
			dir, healthy := filepath.Join(t.TempDir(), "data"), inMemory(t)
			s := onDisk(t, dir)
			s.write(putMany(100, "synced"))
			healthy.pull(s)
			ok(t, s.Close())
			s = onDisk(t, dir)
			s.write(put("small", "unsynced"))
			s.write(put("large", strings.Repeat("unsynced", 100_000)))
			want, _ := s.read()
			ok(t, s.Close())

			ok(t, spoil(dir))
			_, err := Open(dir, Options{LowMemory: true})
			fails(t, err, ErrDamaged)
			_, err = Repair(t.Context(), dir, Options{LowMemory: true})
			ok(t, err)
			s = onDisk(t, dir)
			s.adoptStateOf(healthy)
			healthy.adoptStateOf(s)
			agree(t, want, s, healthy)
		})
	}
}

func TestRepairKeepsIdempotencyKeys(t *testing.T) {
	dir, once := filepath.Join(t.TempDir(), "data"), WriteOptions{IdempotencyKey: "once"}
	for range 2 {
		s := onDisk(t, dir)
		_, err := s.Commit(t.Context(), once, add("n", 1))
		ok(t, err)
		s.holds(values{"n": "1"})
		ok(t, s.Close())
		_, err = Repair(t.Context(), dir, Options{LowMemory: true})
		ok(t, err)
	}
}
