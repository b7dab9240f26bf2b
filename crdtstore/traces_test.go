package crdtstore_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/edittrace"
)

// note is one text in a store of its own.
type note struct {
	testing.TB
	store *crdtstore.Store
}

func openNote(tb testing.TB, o crdtstore.Options) note {
	store, err := crdtstore.Open(tb.TempDir(), o)
	if err != nil {
		tb.Fatal(err)
	}
	n := note{tb, store}
	tb.Cleanup(func() { n.check(store.Close()) })
	return n
}

func (n note) check(err error) {
	if err != nil {
		n.Fatal(err)
	}
}

// edit commits the patches as one transaction.
func (n note) edit(patches ...edittrace.Patch) {
	n.check(n.store.Update(n.Context(), func(tx *crdtstore.Tx) error {
		for _, p := range patches {
			if err := tx.Text("note").Splice(p.Index, p.Count, p.Text); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (n note) text() (text string) {
	n.check(n.store.View(func(v *crdtstore.View) (err error) {
		text, err = v.Text("note").Get()
		return err
	}))
	return text
}

func TestOneWriterTracesReplayOnDisk(t *testing.T) {
	for _, name := range []string{"sveltecomponent", "seph-blog1"} {
		t.Run(name, func(t *testing.T) {
			trace, n := edittrace.Load(t, name), openNote(t, crdtstore.Options{})
			for txns := range slices.Chunk(trace.Txns, 500) {
				var patches []edittrace.Patch
				for _, txn := range txns {
					patches = append(patches, txn.Patches...)
				}
				n.edit(patches...)
			}
			if n.text() != trace.EndContent {
				t.Error("wrong text")
			}
		})
	}
}

func TestTwoWriterTraceReplaysOnStoresThatExchangeCommands(t *testing.T) {
	trace := edittrace.Load(t, "friendsforever")
	var notes [2]note
	var latest []*dag.Command
	for agent := range notes {
		notes[agent] = openNote(t, crdtstore.Options{InMemory: true})
		defer notes[agent].store.Subscribe(func(c crdtstore.Committed) {
			for _, arrival := range c.Commands {
				if arrival.Source == "" {
					latest = append(latest, arrival.Command)
				}
			}
		})()
	}
	commands := make([][]*dag.Command, len(trace.Txns))
	trace.Replay(func(agent, txn int) {
		notes[agent].edit(trace.Txns[txn].Patches...)
		commands[txn], latest = latest, nil
	}, func(agent int, txns []int) {
		var batch []*dag.Command
		for _, txn := range txns {
			batch = append(batch, commands[txn]...)
		}
		n := notes[agent]
		verified, err := n.store.Verify(batch)
		n.check(err)
		_, err = n.store.Apply(t.Context(), verified, "the other writer")
		n.check(err)
	})
	for agent, n := range notes {
		if n.text() != trace.EndContent || n.store.Head().Digest != notes[0].store.Head().Digest {
			t.Errorf("writer %d has the wrong text or digest", agent)
		}
	}
}

// BenchmarkTextSplice commits the replacement of one character at a random place, in
// a text that was typed in pieces of 20, each at a random place.
func BenchmarkTextSplice(b *testing.B) {
	for _, inMemory := range []bool{false, true} {
		for _, size := range []int{1000, 1_000_000} {
			b.Run(fmt.Sprintf("memory=%t/%d", inMemory, size), func(b *testing.B) {
				r, n := rand.New(rand.NewPCG(1, 2)), openNote(b, crdtstore.Options{InMemory: inMemory})
				var typing []edittrace.Patch
				for typed := 0; typed < size; typed += 20 {
					typing = append(typing, edittrace.Patch{Index: r.IntN(typed + 1), Text: strings.Repeat("x", 20)})
				}
				for patches := range slices.Chunk(typing, 50) {
					n.edit(patches...)
				}
				for b.Loop() {
					n.edit(edittrace.Patch{Index: r.IntN(size), Count: 1, Text: "y"})
				}
			})
		}
	}
}
