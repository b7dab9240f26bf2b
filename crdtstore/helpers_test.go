package crdtstore

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/dag"
)

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// copyOf is a store under test.
type copyOf struct {
	*Store
	t testing.TB
}

func openAt(t testing.TB, dir string, o Options) copyOf {
	t.Helper()
	s, err := Open(dir, o)
	ok(t, err)
	t.Cleanup(func() { ok(t, s.Close()) })
	return copyOf{s, t}
}

func onDisk(t testing.TB, dir string) copyOf { return openAt(t, dir, Options{LowMemory: true}) }

func inMemory(t testing.TB) copyOf { return openAt(t, "", Options{InMemory: true}) }

// forgetful keeps no history once Prune has run.
func forgetful(t testing.TB) copyOf { return openAt(t, "", Options{InMemory: true, History: 1}) }

func (c copyOf) write(f func(*Tx) error) Receipt {
	c.t.Helper()
	receipt, err := c.Commit(c.t.Context(), WriteOptions{}, f)
	ok(c.t, err)
	return receipt
}

func put(key, value string) func(*Tx) error {
	return func(tx *Tx) error { return tx.Register(key).Set([]byte(value)) }
}

func add(key string, n int64) func(*Tx) error {
	return func(tx *Tx) error { return tx.Counter(key).Add(n) }
}

func include(key, element string) func(*Tx) error {
	return func(tx *Tx) error { return tx.Set(key).Add([]byte(element)) }
}

func del(key string) func(*Tx) error {
	return func(tx *Tx) error { return tx.Delete(key) }
}

// putMany sets n keys.
func putMany(n int, value string) func(*Tx) error {
	return func(tx *Tx) error {
		for i := range n {
			if err := put(fmt.Sprintf("key%07d", i), value)(tx); err != nil {
				return err
			}
		}
		return nil
	}
}

// values maps each key to the JSON that it reads as.
type values map[string]string

func (c copyOf) read() (all values, cursor Cursor) {
	c.t.Helper()
	all = values{}
	ok(c.t, c.View(func(v *View) error {
		cursor = v.Cursor()
		for value, err := range v.Values("", "", crdt.ReadOptions{}) {
			if err != nil {
				return err
			}
			all[value.Key] = string(value.Value)
		}
		return nil
	}))
	return all, cursor
}

func (c copyOf) cursor() Cursor {
	_, cursor := c.read()
	return cursor
}

func (c copyOf) holds(want values) {
	c.t.Helper()
	if got, _ := c.read(); !maps.Equal(got, want) {
		c.t.Fatalf("the store holds %.500v, want %.500v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (c copyOf) healthy() {
	c.t.Helper()
	report, err := c.Check(c.t.Context(), nil)
	ok(c.t, err)
	if len(report.Problems) > 0 {
		c.t.Fatal(report.Problems)
	}
}

func (c copyOf) history() (cmds []*dag.Command) {
	c.t.Helper()
	for entry, err := range c.Log(c.t.Context(), "") {
		ok(c.t, err)
		cmds = append(cmds, entry.Command)
	}
	slices.Reverse(cmds)
	return cmds
}

func (c copyOf) take(cmds []*dag.Command) (Applied, error) {
	v, err := c.Verify(cmds)
	if err != nil {
		return Applied{}, err
	}
	return c.Apply(c.t.Context(), v, "test")
}

// pull applies from's retained commands.
func (c copyOf) pull(from copyOf) {
	c.t.Helper()
	_, err := c.take(from.history())
	ok(c.t, err)
}

// stage readies a state transfer of all from's rows.
func (c copyOf) stage(from copyOf) *Transfer {
	c.t.Helper()
	sn, err := from.Snapshot()
	ok(c.t, err)
	defer sn.Close()
	plan, skipped, err := sn.Graph.Retained(slices.Collect(c.Head().Frontier.Tips()))
	ok(c.t, err)
	transfer, err := c.BeginTransfer(Outline{Heads: sn.Frontier.Heads(), Tips: slices.Collect(sn.Frontier.Tips()), Skipped: skipped})
	ok(c.t, err)
	c.t.Cleanup(transfer.Close)
	ok(c.t, sn.EncodeRows(func(RowHash) bool { return true }, func(piece []byte) error {
		return transfer.AddRows(piece, func(RowHash) error { return nil })
	}))
	for plan.Len() > 0 {
		cmds, err := plan.Next(100, 1<<20)
		ok(c.t, err)
		v, err := c.Verify(cmds)
		ok(c.t, err)
		ok(c.t, transfer.AddCommands(v))
	}
	return transfer
}

func (c copyOf) adoptStateOf(from copyOf) {
	c.t.Helper()
	ok(c.t, c.stage(from).Commit(c.t.Context()))
}

func agree(t testing.TB, want values, copies ...copyOf) {
	t.Helper()
	for i, c := range copies {
		c.holds(want)
		c.healthy()
		if a, b := copies[0].Head(), c.Head(); a.Digest != b.Digest || a.Frontier.HeadsHash() != b.Frontier.HeadsHash() {
			t.Fatalf("copy %d has heads %v and digest %.4x, but the first has %v and %.4x", i, b.Frontier.Heads(), b.Digest, a.Frontier.Heads(), a.Digest)
		}
	}
}

// wallClock is a time that a test sets.
type wallClock struct{ micros atomic.Int64 }

func clockAt(t time.Time) *wallClock {
	c := new(wallClock)
	c.micros.Store(t.UnixMicro())
	return c
}

func (c *wallClock) now() time.Time          { return time.UnixMicro(c.micros.Load()) }
func (c *wallClock) advance(d time.Duration) { c.micros.Add(d.Microseconds()) }
