package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// maxPeerRows keeps a large network's table on one screen.
const maxPeerRows = 10

// table is rows of cells, the first of them a heading.
type table [][]string

// WriteText writes the short form of the report.
func (r *Report) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, t := range r.tables(maxPeerRows) {
		for _, row := range t {
			_, _ = fmt.Fprintln(w, strings.Join(row, "\t")) // Flush reports a failure.
		}
		_, _ = fmt.Fprintln(w)
	}
	return w.Flush()
}

func (r *Report) tables(maxPeers int) []table {
	all := []table{r.peerTable(maxPeers), r.waitTable(), r.trendTable(), r.tallyTable(), r.problemTable()}
	return slices.DeleteFunc(all, func(t table) bool { return len(t) < 2 })
}

func (r *Report) peerTable(maxPeers int) table {
	t := table{{"peer", "received", "sent", "commands", "duplicates", "sample rounds", "RIBLT cells", "transfers", "worst lag", "peak memory"}}
	row := func(name string, p Peer) {
		c := p.Traffic
		t = append(t, []string{
			name, humanize.IBytes(uint64(c.BytesIn)), humanize.IBytes(uint64(c.BytesOut)), humanize.Comma(c.CommandsReceived),
			fmt.Sprintf("%s (%.1f%%)", humanize.Comma(c.CommandsDuplicate), 100*float64(c.CommandsDuplicate)/float64(max(1, c.CommandsReceived))),
			humanize.Comma(c.SampleRounds), humanize.Comma(c.RIBLTCells), humanize.Comma(c.StateTransfers),
			Lag.Format(p.highest(Lag)), Resident.Format(float64(p.PeakResident)),
		})
	}
	var all Peer
	for i, p := range r.Peers {
		if len(r.Peers) <= maxPeers {
			row(strconv.Itoa(i), p)
		}
		all.AddTraffic(p.Traffic)
		all.Add(Lag, 0, p.highest(Lag))
		all.PeakResident = max(all.PeakResident, p.PeakResident)
	}
	row("all", all)
	return t
}

func (r *Report) waitTable() table {
	t := table{{"converged after", "times", "median", "slowest"}}
	for _, w := range r.Waits {
		took := slices.Sorted(slices.Values(w.Took))
		t = append(t, []string{w.After, strconv.Itoa(len(took)), short(took[len(took)/2]), short(took[len(took)-1])})
	}
	return t
}

// trendTable shows, for each resource, the peers on which it grew, or else the one on which it rose most.
func (r *Report) trendTable() table {
	t := table{{"resource", "peer", "middle third", "last third", "trend"}}
	rise := func(t Trend) float64 { return min(t.Last.Low-t.Middle.Low, t.Last.High-t.Middle.High) }
	for _, m := range Resources {
		trends := slices.DeleteFunc(slices.Clone(r.Trends), func(t Trend) bool { return t.Measure != m })
		slices.SortStableFunc(trends, func(a, b Trend) int { return cmp.Compare(rise(b), rise(a)) })
		for i, trend := range trends {
			verdict := "flat"
			if trend.Grows {
				verdict = "GROWS"
			}
			if i == 0 || trend.Grows {
				t = append(t, []string{string(m), strconv.Itoa(trend.Peer), trend.band(trend.Middle), trend.band(trend.Last), verdict})
			}
		}
	}
	return t
}

func (r *Report) tallyTable() table {
	n := r.Tally
	return table{
		{"transactions", "in doubt", "snapshots checked", "kills", "slowest start"},
		{
			humanize.Comma(n.Acknowledged), fmt.Sprintf("%d (%d stored)", n.InDoubt, n.DoubtsStored), humanize.Comma(n.Snapshots),
			fmt.Sprintf("%d (+%d at start)", r.Kills, r.KillsStarting), short(r.SlowestStart),
		},
	}
}

func (r *Report) problemTable() table {
	var codes []string
	peers, example := map[string][]int{}, map[string]string{}
	for i, p := range r.Peers {
		for _, problem := range p.Problems {
			if peers[problem.Code] == nil {
				codes, example[problem.Code] = append(codes, problem.Code), problem.Message
			}
			peers[problem.Code] = append(peers[problem.Code], i)
		}
	}
	t := table{{"status warned of", "on", "for example"}}
	for _, code := range codes {
		t = append(t, []string{code, Name(peers[code]), example[code]})
	}
	return t
}
