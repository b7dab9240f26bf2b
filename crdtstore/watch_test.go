package crdtstore

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"weak"
)

func describe(e Event) string {
	if e.Reload {
		return "reload"
	}
	var all []string
	for _, c := range e.Changes {
		all = append(all, fmt.Sprintf("%s %s%s", c.Kind, c.Key, string(c.Value)))
	}
	return fmt.Sprint(all)
}

// sees checks the first events after a cursor, and returns the last one's cursor.
func (c copyOf) sees(prefix string, after Cursor, want ...string) Cursor {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	var got []string
	for event, err := range c.Watch(ctx, prefix, after) {
		if err != nil {
			c.t.Fatalf("%v, after events %q", err, got)
		}
		if got, after = append(got, describe(event)), event.Cursor; len(got) == len(want) {
			break
		}
	}
	if !slices.Equal(got, want) {
		c.t.Fatalf("events %q, want %q", got, want)
	}
	return after
}

func lease(key string, ttl time.Duration) func(*Tx) error {
	return func(tx *Tx) error { return tx.Register(key).SetTTL([]byte("up"), ttl) }
}

func TestWatchContinuesAcrossARestart(t *testing.T) {
	dir := t.TempDir()
	s := onDisk(t, dir)
	s.write(put("a/old", "0"))
	cursor := s.cursor()
	s.write(put("a/k", "1"))
	s.write(put("b/k", "other prefix"))
	s.write(func(tx *Tx) error { return errors.Join(add("a/n", 2)(tx), include("a/s", "x")(tx)) })
	cursor = s.sees("a/", cursor, `[put a/k"1"]`, "[put a/n2 put a/s]")
	s.write(del("a/k"))
	ok(t, s.Close())

	cursor, err := ParseCursor(cursor.String())
	ok(t, err)
	onDisk(t, dir).sees("a/", cursor, "[delete a/k]")
}

func TestCursorsThatCannotContinueGetReload(t *testing.T) {
	reloads := func(s copyOf, cursor Cursor) {
		t.Helper()
		_, err := s.Commit(t.Context(), WriteOptions{At: cursor}, put("k", "v"))
		fails(t, err, ErrStaleCursor)
		cursor = s.sees("", cursor, "reload")
		s.write(put("next", "1"))
		s.sees("", cursor, `[put next"1"]`)
	}

	a, b := inMemory(t), inMemory(t)
	a.write(put("k", "1"))
	b.pull(a)
	reloads(b, a.cursor())

	held := openAt(t, "", Options{InMemory: true, History: 1000})
	cursor := held.cursor()
	for range 20 {
		held.write(add("n", 1))
	}
	ok(t, held.Prune(t.Context()))
	reloads(held, cursor)

	cursor = a.cursor()
	a.adoptStateOf(held)
	reloads(a, cursor)

	// A directory put back to an older copy reaches the same position by other commands.
	dir, old := t.TempDir(), t.TempDir()
	ok(t, onDisk(t, dir).Close())
	ok(t, os.CopyFS(old, os.DirFS(dir)))
	cursor = onDisk(t, dir).write(put("k", "lost")).Cursor
	restored := onDisk(t, old)
	restored.write(put("k", "1"))
	restored.write(put("k", "2"))
	reloads(restored, cursor)
}

func TestACursorAtThePrunedEdgeContinues(t *testing.T) {
	s := forgetful(t)
	cursor := s.write(put("k", "1")).Cursor
	ok(t, s.Prune(t.Context()))
	ok(t, s.current.Load().continues(cursor.position))
}

func TestExpiryIsAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, late := inMemory(t), inMemory(t)
		start, began := s.cursor(), time.Now()
		s.write(lease("a", 10*time.Second))
		s.write(lease("renewed", 5*time.Second))
		s.write(lease("renewed", time.Hour))
		story := []string{`[put a"up"]`, `[put renewed"up"]`, `[put renewed"up"]`, "[expire a]"}
		s.sees("", start, story...)
		if waited := time.Since(began); waited != 10*time.Second {
			t.Errorf("the expiry came after %v", waited)
		}
		if keys := s.Stats().Keys; keys != 1 {
			t.Errorf("%d keys, want 1", keys)
		}

		// A watcher that was away hears the same, once.
		cursor := s.sees("", start, story...)
		s.write(put("z", "1"))
		s.sees("", cursor, `[put z"1"]`)

		// A value that arrives already expired was never there to read.
		cursor = late.cursor()
		late.pull(s)
		late.sees("a", cursor, "[expire a]")
	})
}

func TestAStalledWatcherHoldsUpNothingAndMissesNothing(t *testing.T) {
	s := inMemory(t)
	const writes = 3000
	events, n := s.Watch(t.Context(), "", Cursor{}), 0
	s.write(add("n", 1))
	for event, err := range events {
		ok(t, err)
		if n++; describe(event) != fmt.Sprintf("[put n%d]", n) {
			t.Fatalf("event %d is %s", n, describe(event))
		}
		if n == 1 {
			for range writes - 1 {
				s.write(add("n", 1))
			}
		} else if n == writes {
			break
		}
	}
}

func TestCloseEndsAWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t)
		var ended error
		go func() {
			for _, ended = range s.Watch(t.Context(), "", Cursor{}) {
			}
		}()
		synctest.Wait()
		ok(t, s.Close())
		synctest.Wait()
		fails(t, ended, ErrClosed)
	})
}

func TestAnExpiryIsReportedNoLaterThanReadsShowIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t)
		start, began := s.cursor(), time.Now()
		s.write(lease("a", time.Second))
		time.Sleep(900 * time.Nanosecond) // Expiries are in whole microseconds, and clocks are not.
		s.sees("", start, `[put a"up"]`, "[expire a]")
		if waited := time.Since(began); waited != time.Second {
			t.Errorf("the expiry came after %v", waited)
		}
	})
}

// A state holds recent commits in memory.
func TestASlowWatcherKeepsNoState(t *testing.T) {
	s := openAt(t, t.TempDir(), Options{})
	next, stop := iter.Pull2(s.Watch(t.Context(), "", s.cursor()))
	defer stop()
	s.write(put("a", "1"))
	seen := weak.Make(s.current.Load())
	if _, err, _ := next(); err != nil { // It never asks for another.
		t.Fatal(err)
	}
	s.write(put("a", "2"))
	if runtime.GC(); seen.Value() != nil {
		t.Fatal("the state that the watcher last read is still in memory")
	}
}
