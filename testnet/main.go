// Testnet runs real peer processes under load and faults, and checks that they
// lose nothing. Start it with testnet/run.sh. See docs/testnet.md.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/plaitdb/plait/testnet/process"
	"github.com/plaitdb/plait/testnet/report"
	"github.com/plaitdb/plait/testnet/scenario"
)

func main() {
	o, err := parse(os.Args[1:], os.Stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintf(os.Stderr, "testnet: %v (see --help)\n", err)
		os.Exit(2)
	}
	signal.Ignore(syscall.SIGPIPE) // A closed terminal or pipe must not stop the cleaning up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
	fmt.Println("PASSED: every peer holds every acknowledged transaction, and none was seen in part.")
}

func run(ctx context.Context, o options) (err error) {
	// Written now as well, so that a bad path does not cost a whole run.
	if err := o.save(&report.Report{Failure: errors.New("the run has not finished")}); err != nil {
		return err
	}
	if o.Dir, err = os.MkdirTemp("", "plait-testnet-"); err != nil {
		return err
	}
	if o.Binary == "" {
		fmt.Fprintln(os.Stderr, "building the peer")
		if o.Binary, err = process.Build(ctx, o.source, o.Dir); err != nil {
			return errors.Join(err, os.RemoveAll(o.Dir))
		}
	}
	o.Progress = os.Stderr
	if o.keep {
		o.Keep = func(peers []scenario.Access) { keep(ctx, o.Binary, peers) }
	}

	result, err := o.scenario.Run(ctx, o.Config)
	if result != nil {
		fmt.Println()
		err = errors.Join(err, result.WriteText(os.Stdout), o.save(result))
		if result.Failure != nil && ctx.Err() == nil {
			return fmt.Errorf("%w\nThe peers' directories and logs are in %s, and --seed %d repeats the faults", err, o.Dir, o.Seed)
		}
	}
	return errors.Join(err, os.RemoveAll(o.Dir))
}

func (o options) save(r *report.Report) error {
	if o.report == "" {
		return nil
	}
	var page bytes.Buffer
	if err := r.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(o.report, page.Bytes(), 0o644)
}

func keep(ctx context.Context, binary string, peers []scenario.Access) {
	fmt.Fprintln(os.Stderr, "\nThe network is yours until Ctrl-C. In another terminal, try:")
	for _, p := range peers {
		fmt.Fprintln(os.Stderr, " ", strings.Join(append(p.Wrapper, binary, "--dir", p.Dir, "status"), " "))
	}
	<-ctx.Done()
}
