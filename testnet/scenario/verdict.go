package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/testnet/check"
	"github.com/plaitdb/plait/testnet/report"
)

// finish stops the load and makes the checks that every scenario ends with.
func (r *run) finish() {
	r.stopLoad()
	for _, p := range r.running() {
		p.life.writers.Wait()
	}
	r.catchUp("the last write")
	for _, p := range r.running() {
		p.life.observe(true)
	}
	if r.ok() && r.must(r.ledger.Converged()) && r.await(r.sameDigests) {
		r.say("every peer's values are those of the %d acknowledged transactions", r.ledger.Tally().Acknowledged)
	}
	for _, p := range r.running() {
		p.life.verify()
	}
	r.say("every peer's files pass `peer verify`")
	r.checkMethods()
}

func (r *run) sameDigests() error {
	first := r.peers[0].life.readStatus()
	for _, p := range r.peers[1:] {
		s := p.life.readStatus()
		if s.Digest != first.Digest || !slices.Equal(slices.Sorted(slices.Values(s.Heads)), slices.Sorted(slices.Values(first.Heads))) {
			return fmt.Errorf("%w: peer 0 has digest %s and heads %v, and peer %d has %s and %v",
				check.ErrDiverged, first.Digest, first.Heads, p.index, s.Digest, s.Heads)
		}
	}
	return nil
}

func (l *life) verify() {
	ctx, cancel := l.request()
	defer cancel()
	found, err := l.client.Verify(ctx, nil)
	if len(found.Problems) > 0 {
		err = errors.New(strings.Join(found.Problems, "; "))
	}
	l.must("verifying its files", err)
}

// checkMethods checks that the peers converged in the way that was being tested.
func (r *run) checkMethods() {
	if !r.ok() {
		return
	}
	var all report.Peer
	for _, p := range r.peers {
		all.AddTraffic(p.life.readStatus().Sync)
		r.edit(func(rep *report.Report) { all.AddTraffic(rep.Peers[p.index].Traffic) })
	}
	switch t := all.Traffic; {
	case r.History == "" && t.StateTransfers > 0:
		// A transfer also repairs, so it could hide a command that was applied wrongly.
		r.must(fmt.Errorf("%w: they needed %d state transfers, though none had pruned its history", check.ErrDiverged, t.StateTransfers))
	case r.Sync == node.SyncSample && t.StateTransfers == 0 && t.RIBLTCells > 0:
		r.must(fmt.Errorf("the peers sent %d RIBLT cells under --sync sample", t.RIBLTCells))
	}
}

func (r *run) checkMemory() {
	for i, p := range r.report.Peers {
		if r.MaxResident > 0 && p.PeakResident > r.MaxResident {
			r.must(fmt.Errorf("peer %d had %s resident, and the limit is %s",
				i, humanize.IBytes(uint64(p.PeakResident)), humanize.IBytes(uint64(r.MaxResident))))
		}
	}
}

// slack is the rise in each resource that is put down to chance. Guesses.
var slack = map[report.Measure]float64{
	report.Resident: 4 << 20, report.Heap: 2 << 20, report.Goroutines: 5, report.Files: 3, report.Disk: 4 << 20,
}

// checkGrowth fails the run if any peer's use of a resource is still rising.
// A restart resets all but the disk, so the rest are judged on the steady peers.
func (r *run) checkGrowth(steady []*peer) {
	if !r.ok() {
		return
	}
	r.edit(func(rep *report.Report) {
		for _, measure := range report.Resources {
			for i, p := range rep.Peers {
				if measure != report.Disk && !slices.Contains(steady, r.peers[i]) {
					continue
				}
				samples := p.Values(measure)
				if len(samples) < check.MinSamples {
					r.must(fmt.Errorf("peer %d gave %d samples of its %s, and a trend needs %d: raise --duration", i, len(samples), measure, check.MinSamples))
					return
				}
				t := report.Trend{Measure: measure, Peer: i}
				t.Middle, t.Last, t.Grows = check.Trend(samples, slack[measure])
				rep.Trends = append(rep.Trends, t)
				if t.Grows {
					r.must(fmt.Errorf("%w: %v", check.ErrGrowth, t))
				}
			}
		}
	})
}
