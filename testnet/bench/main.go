// Command bench times Plait beside its rivals and beside what it is built on,
// and prints the ratios. Run it in this directory, on a quiet machine:
//
//	go run .
//
// Every server listens on loopback only, and the data is checked after each run.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"

	"github.com/plaitdb/plait/testnet/bench/internal/fail"
)

// A suite takes one sample of each of its figures.
type suite struct {
	name string
	run  func(*bench)
	once bool // Too slow to repeat, and steady enough.
}

var suites = []suite{
	{name: "cluster", run: (*bench).clusters},
	{name: "puts", run: (*bench).puts},
	{name: "gets", run: (*bench).gets},
	{name: "newcomer", run: (*bench).newcomers},
	{name: "memory", run: (*bench).memory, once: true},
	{name: "history", run: (*bench).history, once: true},
}

func main() {
	runs := flag.Int("runs", 3, "how many runs to take the median of")
	only := flag.String("only", "", "a `regexp` of the suites to run: cluster, puts, gets, newcomer, memory, history")
	flag.Parse()
	log.SetFlags(log.Ltime)
	wanted, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	if err := run(*runs, wanted); err != nil {
		log.Fatal(err)
	}
}

func run(runs int, wanted *regexp.Regexp) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	root, err := os.MkdirTemp("", "plait-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	defer fail.Catch(&err)

	b := &bench{ctx: ctx, root: root, samples: samples{}, built: map[string]string{}}
	for _, s := range suites {
		for i := 0; wanted.MatchString(s.name) && i < runs && (i == 0 || !s.once); i++ {
			log.Printf("%s, run %d", s.name, i+1)
			s.run(b)
		}
	}
	fmt.Print(b.samples.table())
	return nil
}
