package crdtstore

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"
)

func TestManyExpiriesAreCountedInSteps(t *testing.T) {
	var micros atomic.Int64
	micros.Store(1e15)
	c := openAt(t, "", Options{InMemory: true, Now: func() time.Time { return time.UnixMicro(micros.Load()) }})
	const n = 2*countedExpiries + 10
	c.write(func(tx *Tx) error {
		for i := range n + 1 {
			if err := tx.Register(fmt.Sprint(i)).SetTTL(nil, time.Duration(i+1)*time.Second); err != nil {
				return err
			}
		}
		return nil
	})
	micros.Add(n * 1e6)
	before := c.Stats()
	for range 2 {
		ok(t, c.countExpired(t.Context()))
	}
	totals, steps := c.current.Load().meta.totals, c.Stats().Commits-before.Commits
	if totals.Keys != 1 || totals.MarkBytes != before.MarkBytes || steps != 3 {
		t.Fatalf("after %d steps the totals are %+v, want 3 steps, 1 key and %d bytes of marks", steps, totals, before.MarkBytes)
	}
}
