package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// cost is by how much a time should grow with ten times the size.
type cost int

const (
	flat   cost = 1
	linear cost = growth
)

// table holds the measurements, in the order that they were first taken.
type table struct{ rows []*row }

type row struct {
	work  string
	size  int
	cost  cost
	times [len(wayNames)][]time.Duration // At the smaller size, then the larger.
}

func (t *table) add(work string, size int, c cost, w way, took time.Duration) {
	i := slices.IndexFunc(t.rows, func(r *row) bool { return r.work == work })
	if i < 0 {
		i, t.rows = len(t.rows), append(t.rows, &row{work: work, size: size, cost: c})
	}
	t.rows[i].times[w] = append(t.rows[i].times[w], took)
}

// String is Markdown, as in the manual.
func (t *table) String() string {
	var out strings.Builder
	out.WriteString("Each cell has the time at size n, and its ratio to the time at n/10: bold if over twice the ideal.\n\n")
	fmt.Fprintf(&out, "| Work | n | Ideal | %s |\n|---|---|---|---|---|---|\n", strings.Join(wayNames[:], " | "))
	for _, r := range t.rows {
		fmt.Fprintf(&out, "| %s | %s | ×%d |", r.work, humanize.Comma(int64(r.size)), r.cost)
		for _, times := range r.times {
			fmt.Fprintf(&out, " %s |", r.cell(times))
		}
		out.WriteByte('\n')
	}
	return out.String()
}

func (r *row) cell(times []time.Duration) string {
	if len(times) < 2 {
		return ""
	}
	if times[0] == 0 { // CPU time comes in ticks.
		return brief(times[1])
	}
	ratio := float64(times[1]) / float64(times[0])
	if ratio > 2*float64(r.cost) {
		return fmt.Sprintf("%s **×%.1f**", brief(times[1]), ratio)
	}
	return fmt.Sprintf("%s ×%.1f", brief(times[1]), ratio)
}

// brief rounds to two figures.
func brief(d time.Duration) string {
	unit := time.Duration(1)
	for d >= 100*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}
