// Command wide times each of Plait's features through Go, HTTP and the command
// line, at one size and at ten times that size, and prints how the time grew.
// Run it in testnet/bench, on a quiet machine:
//
//	go run ./wide
//
// Peers listen on loopback only, and every result is checked.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"

	"github.com/plaitdb/plait/testnet/bench/internal/fail"
	"github.com/plaitdb/plait/testnet/process"
)

// A scenario takes several measurements of one new peer.
type scenario struct {
	name string
	size int // The larger of the two.
	ways []way
	run  func(*trial)
}

const growth = 10

func usual() []scenario {
	return slices.Concat(scalarScenarios(), collectionScenarios(20_000), []scenario{
		{"keys", 100_000, everyWay, wholeStore(100)},
		{"history", 5_000, everyWay, history},
	})
}

func large() []scenario {
	return []scenario{
		{"1 MiB values", 100, everyWay, wholeStore(1 << 20)},
		{"hot key", 50_000, []way{viaGo, viaHTTP}, hotKey},
		{"replicas on a counter", 10_000, everyWay, replicasOnCounter},
		{"replicas on an element", 10_000, everyWay, replicasOnElement},
		{"replicas on a flag", 10_000, []way{viaGo}, replicasOnFlag},
		{"replicas on an mvregister", 10_000, []way{viaGo}, replicasOnMVRegister},
		{"watchers", 1_000, []way{viaGo, viaHTTP}, watchers},
		{"expired keys", 200_000, everyWay, expired},
		{"large set", 1_000_000, []way{viaHTTP}, setOf("set").run},
		{"millions of keys", 5_000_000, []way{viaCLI}, wholeStore(100)},
	}
}

func main() {
	only := flag.String("only", "", "a `regexp` of the trials to run, which are named like set/HTTP")
	big := flag.Bool("large", false, "run the large and lopsided cases, in place of the usual ones")
	cpu := flag.Bool("cpu", false, "report the CPU time of all processes: a busy machine distorts it less, but it comes in ticks of 10 ms")
	profile := flag.String("profile", "", "write a CPU profile of this process to `file`, with each measurement as the tag work")
	flag.Parse()
	log.SetFlags(log.Ltime)
	wanted, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	scenarios := usual()
	if *big {
		scenarios = large()
	}
	if err := run(scenarios, wanted, *cpu, *profile); err != nil {
		log.Fatal(err)
	}
}

func run(scenarios []scenario, wanted *regexp.Regexp, cpu bool, profile string) (err error) {
	defer fail.Catch(&err)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	root := must(os.MkdirTemp("", "plait-wide"))
	defer os.RemoveAll(root)
	if profile != "" {
		file := must(os.Create(profile))
		defer file.Close()
		fail.On(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}

	var binary string
	results := new(table)
	defer func() { fmt.Print(results) }()
	for _, s := range scenarios {
		for _, w := range s.ways {
			name := s.name + "/" + w.String()
			if !wanted.MatchString(name) {
				continue
			}
			if w != viaGo && binary == "" {
				binary = must(process.Build(ctx, "", root))
			}
			for _, n := range []int{s.size / growth, s.size} {
				log.Printf("%s at %d", name, n)
				t := &trial{ctx: ctx, scenario: s, way: w, n: n, binary: binary, cpu: cpu, results: results}
				t.runIn(must(os.MkdirTemp(root, "")))
			}
		}
	}
	return nil
}

func must[T any](v T, err error) T {
	fail.On(err)
	return v
}

func expect[T comparable](what string, got, want T) {
	if got != want {
		fail.On(fmt.Errorf("%s: got %.80v, want %.80v", what, fmt.Sprint(got), fmt.Sprint(want)))
	}
}
