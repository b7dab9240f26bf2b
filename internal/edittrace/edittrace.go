// Package edittrace gives tests the keystroke histories that Joseph Gentle publishes
// under CC BY 4.0 at https://github.com/josephg/editing-traces.
package edittrace

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

// Trace is a history of edits that begins with an empty text.
type Trace struct {
	EndContent string
	Txns       []Txn
}

// Txn is some edits by one writer. In a trace with several writers, its positions
// refer to the merge of its parents, which are indexes of earlier transactions.
type Txn struct {
	Agent   int
	Parents []int
	Patches []Patch
}

// Patch is one splice, counted in code points.
type Patch struct {
	Index, Count int
	Text         string
}

// UnmarshalJSON reads [index, count, text].
func (p *Patch) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]any{&p.Index, &p.Count, &p.Text})
}

// Load reads a trace from the folder that PLAIT_TRACES names, or skips the test.
func Load(tb testing.TB, name string) Trace {
	tb.Helper()
	dir := os.Getenv("PLAIT_TRACES")
	if dir == "" {
		tb.Skip("PLAIT_TRACES does not name a folder of editing traces")
	}
	file, err := os.Open(filepath.Join(dir, name+".json.gz"))
	if err != nil {
		tb.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	var trace Trace
	unzipped, err := gzip.NewReader(file)
	if err == nil {
		err = json.NewDecoder(unzipped).Decode(&trace)
	}
	if err != nil {
		tb.Fatalf("trace %s: %v", name, err)
	}
	return trace
}

// Replay plays a two-writer trace. Before it has a writer edit, it has that writer
// receive exactly those transactions of the other that it had seen, oldest first. At
// the end each receives the rest. Transactions are named by their index.
func (t Trace) Replay(edit func(agent, txn int), receive func(agent int, txns []int)) {
	var made [2][]int
	var received [2]int
	seen := make([][2]int, len(t.Txns)) // How many of each writer's transactions lead to this one.
	catchUp := func(agent, upTo int) {
		if upTo > received[agent] {
			receive(agent, made[1-agent][received[agent]:upTo])
			received[agent] = upTo
		}
	}
	for i, txn := range t.Txns {
		for _, parent := range txn.Parents {
			seen[i] = [2]int{max(seen[i][0], seen[parent][0]), max(seen[i][1], seen[parent][1])}
		}
		catchUp(txn.Agent, seen[i][1-txn.Agent])
		edit(txn.Agent, i)
		made[txn.Agent] = append(made[txn.Agent], i)
		seen[i][txn.Agent] = len(made[txn.Agent])
	}
	catchUp(0, len(made[1]))
	catchUp(1, len(made[0]))
}
