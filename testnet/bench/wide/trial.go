package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"time"

	usage "github.com/shirou/gopsutil/v4/process"

	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/bench/internal/fail"
	"github.com/plaitdb/plait/testnet/process"
)

// trial is one scenario, by one way, at one size.
type trial struct {
	ctx      context.Context
	scenario scenario
	way      way
	n        int
	binary   string
	cpu      bool
	results  *table

	root string
	door // While the peer runs.

	node     *node.Node
	daemon   *process.Daemon
	client   *api.Client
	endedCPU time.Duration // Of the commands that have ended.
}

func (t *trial) runIn(root string) {
	t.root = root
	defer os.RemoveAll(root)
	defer t.stop()
	t.scenario.run(t)
}

func (t *trial) path(name string) string { return filepath.Join(t.root, name) }

func (t *trial) dir() string { return t.path("peer") }

// embed runs the peer in this process, whatever the way.
func (t *trial) embed(history int64) {
	t.node = must(node.Open(t.ctx, node.Config{Dir: t.dir(), NoMDNS: true, Listen: []string{"/ip4/127.0.0.1/tcp/0"}, History: history}))
	t.door = goDoor{t.ctx, t.node}
}

// start runs the peer as the way needs it, unless it already runs so.
func (t *trial) start() {
	if t.way == viaGo {
		if t.node == nil {
			t.embed(0)
		}
		return
	}
	t.stop()
	t.daemon = must(process.Start(process.Config{Binary: t.binary, Dir: t.dir(), Flags: process.Loopback()}))
	t.client = api.NewClient(must(t.daemon.Ready(t.ctx)))
	if t.door = (httpDoor{t.ctx, t.client}); t.way == viaCLI {
		t.door = cliDoor{t}
	}
}

func (t *trial) stop() {
	n, daemon, client := t.node, t.daemon, t.client
	t.door, t.node, t.daemon, t.client = nil, nil, nil, nil
	if client != nil {
		client.Close()
	}
	if n != nil {
		fail.On(n.Close())
	}
	if daemon != nil {
		fail.On(daemon.Stop(context.Background()))
	}
}

// once times work that cannot be repeated.
func (t *trial) once(name string, c cost, work func()) { t.measure(name, c, 0, work) }

// often times work that may be too brief for the clock, as a mean.
func (t *trial) often(name string, c cost, work func()) {
	t.measure(name, c, 50*time.Millisecond, work)
}

func (t *trial) measure(name string, c cost, atLeast time.Duration, work func()) {
	fail.On(t.ctx.Err())
	runtime.GC()
	name = t.scenario.name + ": " + name
	start, runs := t.clock(), 0
	var took time.Duration
	pprof.Do(t.ctx, pprof.Labels("work", name), func(context.Context) {
		for runs == 0 || took < atLeast {
			for range max(runs, 1) {
				work()
				runs++
			}
			took = t.clock() - start
		}
	})
	t.results.add(name, t.scenario.size, c, t.way, took/time.Duration(runs))
}

var epoch = time.Now()

func (t *trial) clock() time.Duration {
	if !t.cpu {
		return time.Since(epoch)
	}
	total := t.endedCPU + cpuTime(os.Getpid())
	if t.daemon != nil {
		total += cpuTime(t.daemon.PID())
	}
	return total
}

func cpuTime(pid int) time.Duration {
	times := must((&usage.Process{Pid: int32(pid)}).Times())
	return time.Duration((times.User + times.System) * float64(time.Second))
}
