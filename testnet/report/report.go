// Package report holds what happened in a testnet run, and shows it as a short
// table or as a page of charts.
package report

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/protocol"
	"github.com/plaitdb/plait/testnet/check"
)

// Report is one run. Times count from its start.
type Report struct {
	Title   string
	Failure error // Nil if it passed.
	Length  time.Duration

	Tally         check.Tally
	Kills         int // Under load.
	KillsStarting int // Before the daemon was known to be ready.
	SlowestStart  time.Duration

	Waits  []Wait
	Faults []Fault
	Peers  []Peer
	Trends []Trend
}

// Wait gives the times taken to converge after one kind of event.
type Wait struct {
	After string
	Took  []time.Duration
}

// AddWait records one time to converge.
func (r *Report) AddWait(after string, took time.Duration) {
	i := slices.IndexFunc(r.Waits, func(w Wait) bool { return w.After == after })
	if i < 0 {
		i, r.Waits = len(r.Waits), append(r.Waits, Wait{After: after})
	}
	r.Waits[i].Took = append(r.Waits[i].Took, took)
}

// FaultKind names a fault.
type FaultKind string

// The kinds of fault.
const (
	Cut     FaultKind = "cut"
	Killed  FaultKind = "killed"
	Stopped FaultKind = "stopped"
	Slow    FaultKind = "slow"
)

// Fault is something done to the network.
type Fault struct {
	Kind  FaultKind
	Peers []int // None means all.
	From  time.Duration
	To    time.Duration // Zero if it lasted to the end.
}

// Name lists peers in words.
func Name(peers []int) string {
	switch sorted := slices.Sorted(slices.Values(peers)); {
	case len(peers) == 0:
		return "every peer"
	case len(peers) == 1:
		return fmt.Sprintf("peer %d", peers[0])
	case len(peers) > 2 && sorted[len(peers)-1]-sorted[0] == len(peers)-1:
		return fmt.Sprintf("peers %d to %d", sorted[0], sorted[len(peers)-1])
	case len(peers) > 8:
		return fmt.Sprintf("%d peers", len(peers))
	default:
		words := make([]string, len(sorted))
		for i, p := range sorted {
			words[i] = strconv.Itoa(p)
		}
		return "peers " + english.WordSeries(words, "and")
	}
}

// Measure is something sampled through a run.
type Measure string

// The measures.
const (
	Lag        Measure = "lag"
	Resident   Measure = "resident memory"
	Heap       Measure = "heap in use"
	Goroutines Measure = "goroutines"
	Files      Measure = "file descriptors"
	Disk       Measure = "disk"
)

// Resources are the measures that must not grow in a soak.
var Resources = []Measure{Resident, Heap, Goroutines, Files, Disk}

// Format shows a value in the measure's unit.
func (m Measure) Format(v float64) string {
	switch m {
	case Lag:
		return short(time.Duration(v * float64(time.Second)))
	case Goroutines, Files:
		return humanize.Comma(int64(v))
	default:
		return humanize.IBytes(uint64(v))
	}
}

func short(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

// Sample is one value of a measure.
type Sample struct {
	At    time.Duration
	Value float64
}

// Peer is what was seen of one peer, over all its restarts.
type Peer struct {
	Samples      map[Measure][]Sample
	PeakResident int64
	Traffic      protocol.Traffic
	Problems     []node.Problem // The first of each kind that its status showed.
}

// Add records a sample.
func (p *Peer) Add(m Measure, at time.Duration, value float64) {
	if p.Samples == nil {
		p.Samples = map[Measure][]Sample{}
	}
	p.Samples[m] = append(p.Samples[m], Sample{at, value})
}

// Values returns the samples of a measure without their times.
func (p *Peer) Values(m Measure) []float64 {
	values := make([]float64, len(p.Samples[m]))
	for i, s := range p.Samples[m] {
		values[i] = s.Value
	}
	return values
}

func (p *Peer) highest(m Measure) float64 { return slices.Max(append(p.Values(m), 0)) }

// AddTraffic adds the counters of one daemon, which start from zero.
func (p *Peer) AddTraffic(t protocol.Traffic) {
	p.Traffic.BytesIn += t.BytesIn
	p.Traffic.BytesOut += t.BytesOut
	p.Traffic.CommandsReceived += t.CommandsReceived
	p.Traffic.CommandsDuplicate += t.CommandsDuplicate
	p.Traffic.SampleRounds += t.SampleRounds
	p.Traffic.RIBLTCells += t.RIBLTCells
	p.Traffic.StateTransfers += t.StateTransfers
}

// AddProblem records a problem, unless one of its kind has been.
func (p *Peer) AddProblem(problem node.Problem) {
	if !slices.ContainsFunc(p.Problems, func(seen node.Problem) bool { return seen.Code == problem.Code }) {
		p.Problems = append(p.Problems, problem)
	}
}

// Trend compares a peer's use of a resource in the middle and last thirds of a run.
type Trend struct {
	Measure      Measure
	Peer         int
	Middle, Last check.Band
	Grows        bool
}

func (t Trend) String() string {
	return fmt.Sprintf("the %s of peer %d went from %s to %s", t.Measure, t.Peer, t.band(t.Middle), t.band(t.Last))
}

func (t Trend) band(b check.Band) string {
	return t.Measure.Format(b.Low) + " – " + t.Measure.Format(b.High)
}
