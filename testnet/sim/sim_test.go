package sim

import (
	"context"
	"flag"
	"fmt"
	"runtime/debug"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

const sample = "1-20"

var (
	seeds    = flag.String("seeds", sample, "the schedules to run: `FIRST-LAST`, or one seed")
	jobs     = flag.Int("jobs", 1, "how many schedules to run at a time")
	story    = flag.Bool("story", false, "print the steps of schedules that pass, too")
	debugLog = flag.Bool("debug", false, "put the peers' debug logs among the steps")
)

func seedRange(text string) (first, last uint64, err error) {
	from, to, isRange := strings.Cut(text, "-")
	if first, err = strconv.ParseUint(from, 10, 64); err != nil || !isRange {
		return first, first, err
	}
	if last, err = strconv.ParseUint(to, 10, 64); err == nil && last < first {
		err = fmt.Errorf("%d is below %d", last, first)
	}
	return first, last, err
}

// totals is what the schedules that passed have covered.
type totals struct {
	mu      sync.Mutex
	passed  int
	seen    coverage
	slowest time.Duration
}

func (t *totals) add(w *world) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.passed++
	t.slowest = max(t.slowest, w.slowest)
	t.seen["transactions acknowledged"] += int64(len(w.acked.numbers()))
	for what, n := range w.seen {
		t.seen[what] += n
	}
}

func TestSchedules(t *testing.T) {
	first, last, err := seedRange(*seeds)
	if err != nil || *jobs < 1 {
		t.Fatalf("want -seeds FIRST-LAST and -jobs of at least 1, got %q and %d (%v)", *seeds, *jobs, err)
	}
	t.Setenv("GODEBUG", "tracebacklabels=1")
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // Each start of Badger allocates megabytes.
	sum := totals{seen: coverage{}}
	var running errgroup.Group
	running.SetLimit(*jobs)
	for seed := first; seed <= last; seed++ {
		running.Go(func() error {
			// The label names the seed in the trace of a panic.
			pprof.Do(context.Background(), pprof.Labels("seed", fmt.Sprint(seed)), func(context.Context) {
				if w := runSchedule(t, seed); w != nil {
					sum.add(w)
				}
			})
			return nil
		})
	}
	_ = running.Wait() // Failures go to t.
	t.Logf("%d of %d schedules passed, the slowest converging in %v: %v", sum.passed, last-first+1, sum.slowest, sum.seen)

	if *seeds == sample && sum.passed > 1 {
		for _, what := range []string{
			"crashes", "restores", "revocations", "commands pruned", "state transfers", "sample rounds", "RIBLT cells",
			"deltas merged", "expiries", "watch reloads", "writes refused",
		} {
			if sum.seen[what] == 0 {
				t.Errorf("the sample has no %s", what)
			}
		}
	}
}

// runSchedule returns the world of a schedule that ran and passed.
func runSchedule(t *testing.T, seed uint64) (done *world) {
	passed := t.Run(fmt.Sprint(seed), func(t *testing.T) {
		simulate(t, fmt.Sprintf("go test ./testnet/sim -run Schedules -seeds %d", seed), seed, func(w *world) {
			w.do(generate(seed)...)
			done = w
		})
	})
	if !passed {
		return nil
	}
	return done
}
