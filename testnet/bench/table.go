package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// samples holds each figure's measurements, by name.
type samples map[string][]float64

func (s samples) median(name string) float64 {
	sorted := slices.Sorted(slices.Values(s[name]))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// row compares one figure with the best of others, or if there are none, with
// the target itself. A rate should be high, and anything else low.
type row struct {
	work, unit string
	ours       string
	others     []string // Named by the word before their first slash.
	target     float64
}

const perSecond = "/s"

var rows = []row{
	{"Puts over HTTP until three peers hold them, 1 client", perSecond, "Plait/1", []string{"etcd/1", "NATS/1"}, 2},
	{"The same, 64 clients", perSecond, "Plait/64", []string{"etcd/64", "NATS/64"}, 2},
	{"The same, 64 clients that share no connection", perSecond, "Plait/64/apart", []string{"etcd/64/apart", "NATS/64/apart"}, 2},
	{"With `--replicas 1`, 1 client", perSecond, "Plait/confirmed/1", []string{"etcd/1", "NATS/1"}, 1.25},
	{"With `--replicas 1`, 64 clients", perSecond, "Plait/confirmed/64", []string{"etcd/64", "NATS/64"}, 1.25},
	{"From a write to a watcher on another peer, p50", " ms", "Plait/p50", []string{"etcd/p50", "NATS/p50"}, 0.5},
	{"The same, p99", " ms", "Plait/p99", []string{"etcd/p99", "NATS/p99"}, 0.5},
	{"Durable puts from Go, 1 writer", perSecond, "Plait/put/1", []string{"Badger/put/1"}, 0.7},
	{"The same, 64 writers (Badger: 64 a transaction)", perSecond, "Plait/put/64", []string{"Badger/put/64"}, 0.5},
	{"The same, transactions of 1,000", perSecond, "Plait/put/1000", []string{"Badger/put/1000"}, 0.5},
	{"Gets from Go on 100,000 keys", perSecond, "Plait/get", []string{"Badger/get"}, 1},
	{"The same beside a busy writer (Badger: idle)", perSecond, "Plait/get/busy", []string{"Badger/get"}, 1},
	{"A newcomer takes 100,000 single-write commands", " s", "Plait/join/singles", []string{"verifying/singles"}, 1},
	{"Its traffic", " MB", "Plait/join/bytes", nil, 25},
	{"A newcomer takes 100,000 keys written 1,000 at a time", " s", "Plait/join/batches", []string{"Badger/load"}, 2},
	{"State transfer of 100,000 keys to an empty peer", " s", "Plait/join/state", []string{"Badger/load"}, 1.5},
	{"Disk after 100,000 single puts", " MB", "Plait/disk", nil, 52},
	{"Resident memory, idle", " MiB", "Plait/memory/idle", nil, 60},
	{"Peak in a join of 1,000,000 commands, sender", " MiB", "Plait/memory/sender", nil, 400},
	{"The same, receiver", " MiB", "Plait/memory/receiver", nil, 400},
	{"With `--low-memory`, sender", " MiB", "Plait/memory/low/sender", nil, 128},
	{"With `--low-memory`, receiver", " MiB", "Plait/memory/low/receiver", nil, 128},
	{"From a start to the first read, on 1,000,000 commands", " s", "Plait/restart", nil, 1},
	{"Disk after 1,000,000 puts to 100 keys, `--history 8MiB`", " MiB", "Plait/pruned/disk", nil, 64},
	{"A newcomer takes that store", " s", "Plait/pruned/join", nil, 3},
}

// table is Markdown, as in the manual.
func (s samples) table() string {
	var out strings.Builder
	out.WriteString("| Work | Plait | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|\n")
	for _, r := range rows {
		if len(s[r.ours]) > 0 {
			fmt.Fprintf(&out, "| %s |\n", strings.Join(s.cells(r), " | "))
		}
	}
	return out.String()
}

func (s samples) cells(r row) []string {
	ours, best, bound := s.median(r.ours), slices.Min[[]float64], "at most"
	if r.unit == perSecond {
		best, bound = slices.Max, "at least"
	}
	judged, ratio, target := ours, "", r.show(r.target)
	var beside []string
	if len(r.others) > 0 {
		var others []float64
		for _, name := range r.others {
			who, _, _ := strings.Cut(name, "/")
			others, beside = append(others, s.median(name)), append(beside, who+" "+r.show(s.median(name)))
		}
		judged = ours / best(others)
		ratio, target = fmt.Sprintf("%.2f", judged), fmt.Sprint(r.target)
	}
	if own := "unmapped/" + r.ours; len(s[own]) > 0 {
		beside = append(beside, r.show(s.median(own))+" without mapped files")
	}
	met := "yes"
	if best([]float64{judged, r.target}) != judged {
		met = "**no**"
	}
	return []string{r.work, r.show(ours), strings.Join(beside, ", "), ratio, bound + " " + target, met}
}

// show rounds to three figures.
func (r row) show(value float64) string {
	_, _ = fmt.Sscan(fmt.Sprintf("%.3g", value), &value)
	return humanize.Commaf(value) + r.unit
}
