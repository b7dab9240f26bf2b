package crdtstore

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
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
