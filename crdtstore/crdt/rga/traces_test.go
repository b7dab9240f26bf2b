package rga

import (
	"testing"

	"github.com/plaitdb/plait/internal/edittrace"
)

// replay returns the text, and the delta of each edit.
func replay(tb testing.TB, trace edittrace.Trace) (text *Text, deltas []Delta[rune]) {
	text = NewText([16]byte{1})
	for _, txn := range trace.Txns {
		for _, p := range txn.Patches {
			deltas = append(deltas, edit(tb, text, p.Index, p.Count, p.Text))
		}
	}
	return text, deltas
}

func TestOneWriterTraces(t *testing.T) {
	for _, name := range []string{"sveltecomponent", "seph-blog1"} {
		t.Run(name, func(t *testing.T) {
			trace := edittrace.Load(t, name)
			text, deltas := replay(t, trace)
			backwards, whole := NewText([16]byte{2}), NewText([16]byte{3})
			for i := range deltas {
				backwards.Merge(deltas[len(deltas)-1-i])
			}
			whole.Merge(Combine(deltas...))
			for name, text := range map[string]*Text{"the writer": text, "deltas in reverse": backwards, "deltas combined": whole} {
				if text.String() != trace.EndContent {
					t.Errorf("%s: wrong text", name)
				}
			}
		})
	}
}

func TestTwoWriterTrace(t *testing.T) {
	trace := edittrace.Load(t, "friendsforever")
	texts := []*Text{NewText([16]byte{1}), NewText([16]byte{2})}
	deltas := make([]Delta[rune], len(trace.Txns))
	trace.Replay(func(agent, txn int) {
		for _, p := range trace.Txns[txn].Patches {
			deltas[txn] = Combine(deltas[txn], edit(t, texts[agent], p.Index, p.Count, p.Text))
		}
	}, func(agent int, txns []int) {
		for _, txn := range txns {
			texts[agent].Merge(deltas[txn])
		}
	})
	for agent, text := range texts {
		if text.String() != trace.EndContent {
			t.Errorf("writer %d has the wrong text", agent)
		}
	}
}

// BenchmarkTrace makes every edit, each of which returns its delta, and reads the final text.
func BenchmarkTrace(b *testing.B) {
	for _, name := range []string{"sveltecomponent", "seph-blog1"} {
		trace := edittrace.Load(b, name)
		b.Run(name, func(b *testing.B) { benchmarkTrace(b, trace, false) })
		b.Run(name+"-encoded", func(b *testing.B) { benchmarkTrace(b, trace, true) })
	}
}

func benchmarkTrace(b *testing.B, trace edittrace.Trace, encode bool) {
	var log []byte
	for b.Loop() {
		text := NewText([16]byte{1})
		log = log[:0]
		for _, txn := range trace.Txns {
			for _, p := range txn.Patches {
				if d := edit(b, text, p.Index, p.Count, p.Text); encode {
					log = d.Append(log)
				}
			}
		}
		if text.String() != trace.EndContent {
			b.Fatal("wrong text")
		}
	}
}
