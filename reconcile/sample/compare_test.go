package sample

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
)

// scenario gives the tops of the requester's and the responder's graphs.
type scenario struct {
	name      string
	build     func(t *testing.T, h *dagtest.History) (to, from []dag.Address)
	loseOneIn int
	// restore, if set, changes one side after they have synced both ways.
	restore func(h *dagtest.History, to, from *peer)
	// The most that the standard profile may take.
	rounds, wasted int
}

func lines(shared, to, from int) func(*testing.T, *dagtest.History) (_, _ []dag.Address) {
	return func(_ *testing.T, h *dagtest.History) (_, _ []dag.Address) {
		fork := h.Run(0, root, shared)
		return []dag.Address{h.Run(1, fork, to)}, []dag.Address{h.Run(2, fork, from)}
	}
}

// branches gives both sides n branches, and the responder one more command on every tenth.
func branches(n, depth int) func(*testing.T, *dagtest.History) (_, _ []dag.Address) {
	return func(_ *testing.T, h *dagtest.History) (to, from []dag.Address) {
		for i := range n {
			to = append(to, h.Run(i, root, depth))
		}
		from = append(from, to...)
		for i := 0; i < n; i += 10 {
			from[i] = h.Write(i, from[i])
		}
		return to, from
	}
}

// trace replays the shape of a recorded editing session between two people,
// who part halfway: the requester writes on alone.
func trace(t *testing.T, h *dagtest.History) (to, from []dag.Address) {
	dir := os.Getenv("PLAIT_TRACES")
	if dir == "" {
		t.Skip("PLAIT_TRACES does not name a folder of editing traces")
	}
	file := must(os.Open(filepath.Join(dir, "friendsforever.json.gz")))
	defer func() { ok(t, file.Close()) }()
	var recording struct {
		Txns []struct {
			Agent   int
			Parents []int
		}
	}
	ok(t, json.NewDecoder(must(gzip.NewReader(file))).Decode(&recording))
	var written []dag.Address
	for _, txn := range recording.Txns {
		var parents []dag.Address
		for _, i := range txn.Parents {
			parents = append(parents, written[i])
		}
		written = append(written, h.Write(txn.Agent, parents...))
	}
	return []dag.Address{h.Run(2, written[len(written)/2], 1000)}, written[len(written)-1:]
}

// backup is the first half of the shared line, and some writes made since.
func backup(h *dagtest.History) []*dag.Command {
	return h.Below(h.Run(3, h.Commands[2500].Address(), 200))
}

var scenarios = []scenario{
	{name: "Behind by 5,000", build: lines(5000, 0, 5000), rounds: 1, wasted: 0},
	{name: "Ahead by 5,000", build: lines(5000, 5000, 0), rounds: 2, wasted: 100},
	{name: "Diverged by 5,000 each", build: lines(5000, 5000, 5000), rounds: 5, wasted: 202},
	{name: "The same, a third of replies lost", build: lines(5000, 5000, 5000), loseOneIn: 3, rounds: 40, wasted: 600},
	{name: "300 shared heads", build: branches(300, 1), rounds: 4, wasted: 250},
	{name: "1,000 unmerged branches", build: branches(1000, 5), rounds: 20, wasted: 2000},
	{
		name: "Requester restored", build: lines(5000, 0, 0), rounds: 5, wasted: 200,
		restore: func(h *dagtest.History, to, _ *peer) { to.restore(backup(h)) },
	},
	{
		name: "Responder restored", build: lines(5000, 0, 0), rounds: 4, wasted: 200,
		restore: func(h *dagtest.History, _, from *peer) { from.restore(backup(h)) },
	},
	{name: "Editing trace", build: trace, rounds: 6, wasted: 300},
}

// run returns the cost of the scenario's last pull.
func (s scenario) run(t *testing.T, profile Profile, dense bool) (*link, error) {
	var h dagtest.History
	toTops, fromTops := s.build(t, &h)
	to, from := newPeer(h.Below(toTops...)...), newPeer(h.Below(fromTops...)...)
	l := &link{profile: profile, rng: seeded(1)}
	var remembered []dag.Address
	if s.restore != nil {
		ok(t, errors.Join(l.pull(to, from), l.pull(from, to)))
		s.restore(&h, to, from)
		remembered = to.cache.Heads()
	}
	l.rounds, l.wasted, l.loseOneIn = 0, 0, s.loseOneIn
	var err error
	if dense {
		d := newDenseWindow(&h)
		d.cache = remembered
		err = d.pull(l, to, from)
	} else {
		err = l.pull(to, from)
	}
	if err == nil && !to.holdsAll(from) {
		t.Error("the pull ended early")
	}
	return l, err
}

// TestScenarios logs the table in docs/sampling.md.
func TestScenarios(t *testing.T) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			standard, err := s.run(t, Standard, false)
			ok(t, err)
			if standard.rounds > s.rounds || standard.wasted > s.wasted {
				t.Errorf("rounds / wasted are %s, want at most %d / %d", standard, s.rounds, s.wasted)
			}
			small, err := s.run(t, LowMemory, false)
			ok(t, err)
			if small.wasted > s.wasted {
				t.Errorf("with low memory %d are wasted, want at most %d", small.wasted, s.wasted)
			}
			baseline := "never ends"
			if dense, err := s.run(t, Standard, true); !errors.Is(err, errStuck) {
				baseline = dense.String()
			}
			t.Logf("| %s | %s | %s | %s |", s.name, standard, small, baseline)
		})
	}
}
