package scenario

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/testnet/check"
	"github.com/plaitdb/plait/testnet/link"
	"github.com/plaitdb/plait/testnet/process"
	"github.com/plaitdb/plait/testnet/proxy"
	"github.com/plaitdb/plait/testnet/report"
)

var binary string

func TestMain(m *testing.M) {
	if flag.Parse(); testing.Short() {
		return
	}
	dir, err := os.MkdirTemp("", "plait-scenario-")
	if err == nil {
		defer os.RemoveAll(dir)
		binary, err = process.Build(context.Background(), "", dir)
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	m.Run()
}

// quick returns a scenario and settings that take about a second.
func quick(t *testing.T, name string) (Scenario, Config) {
	t.Parallel()
	s, err := Find(name)
	if err != nil {
		t.Fatal(err)
	}
	c := s.Defaults()
	c.Binary, c.Dir, c.Progress = binary, t.TempDir(), t.Output()
	c.Peers, c.Duration, c.LowMemory, c.Seed = 3, 500*time.Millisecond, true, 1
	return s, c
}

func passes(t *testing.T, s Scenario, c Config) *report.Report {
	t.Helper()
	r, err := s.Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func fails(t *testing.T, s Scenario, c Config, kind error) {
	t.Helper()
	if _, err := s.Run(t.Context(), c); !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
}

func TestPartitionUnderEachSyncMode(t *testing.T) {
	for _, mode := range []node.SyncMode{node.SyncAuto, node.SyncSample, node.SyncRIBLT} {
		t.Run(mode.String(), func(t *testing.T) {
			s, c := quick(t, "partition")
			c.Sync = mode
			var all report.Peer
			for _, p := range passes(t, s, c).Peers {
				all.AddTraffic(p.Traffic)
			}
			if mode == node.SyncSample && all.Traffic.SampleRounds == 0 || mode == node.SyncRIBLT && all.Traffic.RIBLTCells == 0 {
				t.Errorf("the method went unused: %+v", all.Traffic)
			}
		})
	}
}

func TestKilledPeersKeepWhatTheyAcknowledged(t *testing.T) {
	s, c := quick(t, "crash-loop")
	c.Peers, c.Kills, c.Writers, c.Transport = 2, 4, 3, proxy.TCP
	if r := passes(t, s, c); r.Kills != c.Kills {
		t.Errorf("%d kills, want %d", r.Kills, c.Kills)
	}
}

func TestLongAbsenceInALine(t *testing.T) {
	s, c := quick(t, "long-absence")
	c.Topology, c.History = link.Line, "8KiB"
	passes(t, s, c)
}

// A peer's directory is put back to what it was before some acknowledged writes.
func TestALostWriteFailsTheRun(t *testing.T) {
	s, c := quick(t, "partition")
	c.Peers = 2
	s.script = func(r *run) {
		r.assemble(2)
		p, old := r.peers[1], t.TempDir()
		r.cut(1)
		p.stop()
		r.must(os.CopyFS(old, os.DirFS(p.dir)))
		p.start()
		p.kill(0)
		r.must(errors.Join(os.RemoveAll(p.dir), os.CopyFS(p.dir, os.DirFS(old))))
		p.start()
	}
	fails(t, s, c, check.ErrLost)
}

// leaky is a network that ignores its cuts.
type leaky struct{ network }

func (leaky) Shape(link.Plan) error { return nil }

func TestALeakyCutFailsTheRun(t *testing.T) {
	s, c := quick(t, "partition")
	c.Peers = 2
	s.script = func(r *run) {
		r.network = leaky{r.network}
		r.assemble(2)
		r.cut(1)
		r.await(r.ledger.WroteApart)
		r.catchUp("the cut")
	}
	fails(t, s, c, check.ErrFalseCut)
}

func TestTooMuchMemoryFailsTheRun(t *testing.T) {
	s, c := quick(t, "late-joiner")
	c.Peers, c.Duration, c.MaxResident = 2, 0, 1<<20
	if _, err := s.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), "the limit is 1.0 MiB") {
		t.Fatalf("got %v", err)
	}
}
