package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plaitdb/plait/testnet/bench/internal/fail"
)

type bench struct {
	ctx     context.Context
	root    string
	samples samples
	built   map[string]string // Programs, by package.
	singles string            // A peer's directory after many single puts.
}

var check = fail.On

func must[T any](v T, err error) T {
	check(err)
	return v
}

func (b *bench) record(name string, value float64) {
	log.Printf("  %s: %.4g", name, value)
	b.samples[name] = append(b.samples[name], value)
}

// dir returns a new directory, and a function that removes it.
func (b *bench) dir() (string, func()) {
	dir := must(os.MkdirTemp(b.root, ""))
	return dir, func() { check(os.RemoveAll(dir)) }
}

func (b *bench) program(pkg string) string {
	if b.built[pkg] == "" {
		path := filepath.Join(b.root, fmt.Sprint("program", len(b.built)))
		build := exec.CommandContext(b.ctx, "go", "build", "-o", path, pkg)
		build.Stderr = os.Stderr
		check(build.Run())
		b.built[pkg] = path
	}
	return b.built[pkg]
}

// await polls until done returns nil.
func (b *bench) await(done func() error) {
	deadline := time.Now().Add(5 * time.Minute)
	for pause := 200 * time.Microsecond; ; pause = min(pause*5/4, 50*time.Millisecond) {
		err := done()
		if err == nil {
			return
		}
		check(b.ctx.Err())
		if time.Now().After(deadline) {
			check(fmt.Errorf("gave up waiting: %w", err))
		}
		time.Sleep(pause)
	}
}

// seconds times work, from a clean heap.
func seconds(work func()) float64 {
	runtime.GC()
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// share has each of the workers call do until the items run out.
func share[T any](workers int, items []T, do func(T) error) {
	var next atomic.Int64
	var group errgroup.Group
	for range workers {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				if err := do(items[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(group.Wait())
}

// pair is a random key of 16 bytes and a value of 100 random bytes.
type pair struct {
	key   string
	value []byte
}

var noise = rand.NewChaCha8([32]byte{})

func randomPairs(n int) []pair {
	pairs := make([]pair, n)
	for i := range pairs {
		b := make([]byte, 8+100)
		_, _ = noise.Read(b)
		pairs[i] = pair{hex.EncodeToString(b[:8]), b[8:]}
	}
	return pairs
}

func (p pair) matches(value []byte, err error) error {
	if err != nil || string(value) != string(p.value) {
		return fmt.Errorf("key %s reads as %.10x (error %w), want %.10x", p.key, value, err, p.value)
	}
	return nil
}

// allMatch checks that held has every pair.
func allMatch(pairs []pair, held map[string][]byte) {
	for _, p := range pairs {
		check(p.matches(held[p.key], nil))
	}
}
