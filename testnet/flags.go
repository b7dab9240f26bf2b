package main

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"github.com/spf13/pflag"

	"github.com/plaitdb/plait/testnet/scenario"
)

// netnsLoss is the default --loss between namespaces.
const netnsLoss = 0.02

type options struct {
	scenario.Config
	scenario scenario.Scenario
	source   string
	report   string
	keep     bool
}

func parse(args []string, help io.Writer) (options, error) {
	o := options{scenario: scenario.All[0], Config: scenario.All[0].Defaults()}
	f := o.flags(help)
	if err := f.Parse(args); err != nil {
		return o, err
	}
	if f.NArg() > 1 {
		return o, fmt.Errorf("name one scenario, not %q", f.Args())
	}
	if f.NArg() == 1 {
		var err error
		if o.scenario, err = scenario.Find(f.Arg(0)); err != nil {
			return o, err
		}
	}
	defaults := o.scenario.Defaults()
	if !f.Changed("duration") {
		o.Duration = defaults.Duration
	}
	if !f.Changed("history") {
		o.History = defaults.History
	}
	if !f.Changed("seed") {
		o.Seed = rand.Uint64N(1e6)
	}
	if !f.Changed("loss") && o.Netns {
		o.Loss = netnsLoss
	}
	if !f.Changed("rate") {
		// One machine stores each write once for every peer, over more links each.
		o.Rate = defaults.Rate * math.Pow(min(1, float64(defaults.Peers)/float64(o.Peers)), 1.5)
	}
	if o.LowMemory {
		o.MaxResident = scenario.LowMemoryResident
	}
	return o, o.scenario.Check(o.Config)
}

func (o *options) flags(help io.Writer) *pflag.FlagSet {
	f := pflag.NewFlagSet("testnet", pflag.ContinueOnError)
	f.SortFlags = false
	f.IntVar(&o.Peers, "peers", o.Peers, "number of peers")
	f.StringVar((*string)(&o.Topology), "topology", string(o.Topology), "which peers have links: mesh, line, ring or star")
	f.TextVar(&o.Sync, "sync", o.Sync, "the peers' sync `method`: auto, sample or riblt")
	f.BoolVar(&o.LowMemory, "low-memory", false, "pass --low-memory to the peers, and fail if one passes 80 MiB resident")
	f.StringVar(&o.History, "history", "", "the peers' history `size` (default: small in long-absence and soak)")
	f.DurationVar(&o.Duration, "duration", 0, "how long the load runs, besides the waits for convergence (default: the scenario's)")
	f.IntVar(&o.Kills, "kills", o.Kills, "SIGKILLs in crash-loop")
	f.Float64Var(&o.Rate, "rate", 0, "transactions a second over all peers, at most (default: 100, or 500 in soak; less above 5 peers)")
	f.IntVar(&o.Writers, "writers", o.Writers, "concurrent writers on each peer")
	f.Uint64Var(&o.Seed, "seed", 0, "chooses the faults and the values (default: random)")
	f.StringVar((*string)(&o.Transport), "transport", string(o.Transport), "what the proxy carries: quic or tcp")
	f.BoolVar(&o.Netns, "netns", false, "give each peer a network namespace, with mDNS; needs root, iproute2 and nftables")
	f.Float64Var(&o.Loss, "loss", 0, fmt.Sprintf("`share` of packets that every link drops (default: none, or %v with --netns)", netnsLoss))
	f.DurationVar(&o.Patience, "patience", o.Patience, "longest wait for a start, an answer or convergence")
	f.StringVar(&o.report, "report", "", "write charts of the run to this HTML `file`")
	f.BoolVar(&o.keep, "keep", false, "leave the network up afterwards, until Ctrl-C")
	f.StringVar(&o.Binary, "binary", "", "test this peer `file` rather than build one")
	f.StringVar(&o.source, "source", "", "directory to build the peer from")
	_ = f.MarkHidden("source") // run.sh supplies it.
	f.Usage = func() {
		text := "Usage: testnet/run.sh [SCENARIO] [FLAGS]\n\nRuns real peers under load and faults, and checks that they lose nothing.\n\nScenarios, the default first:\n"
		for _, s := range scenario.All {
			text += fmt.Sprintf("  %-13s %s\n", s.Name, s.Summary)
		}
		_, _ = fmt.Fprintf(help, "%s\nFlags:\n%s", text, f.FlagUsages())
	}
	return f
}
