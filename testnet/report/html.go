package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

// Charts are drawn in units of this many across and 100 up, and stretched to fit.
const chartWidth = 1000

//go:embed report.html
var pageSource string

var page = template.Must(template.New("report").Parse(pageSource))

type chart struct {
	Name  string
	Top   string // The value at the top edge.
	Note  string
	Bands []band
	Lines []line
}

type band struct {
	Kind     FaultKind
	Faint    bool
	X, Width float64
	Label    string
}

type line struct {
	Path  string
	Label string
	Hue   int
}

type tick struct {
	Percent float64
	Label   string
}

// WriteHTML writes the report as one page that needs no other file and no script.
func (r *Report) WriteHTML(w io.Writer) error {
	return page.Execute(w, struct {
		*Report
		Lag, Resources []chart
		Ticks          []tick
		Tables         []table
		Legend         []line
	}{r, r.lagCharts(), r.resourceCharts(), r.ticks(), r.tables(len(r.Peers)), r.lines(Resident, 1)})
}

// top returns the highest value of a measure, with headroom. All peers share it, so that they compare.
func (r *Report) top(m Measure) float64 {
	top := 0.001
	for _, p := range r.Peers {
		top = max(top, p.highest(m))
	}
	return top * 1.25
}

func (r *Report) lagCharts() []chart {
	top := r.top(Lag)
	var charts []chart
	for i, l := range r.lines(Lag, top) {
		charts = append(charts, chart{l.Label, Lag.Format(top), "worst " + Lag.Format(r.Peers[i].highest(Lag)), r.bands(i), []line{l}})
	}
	return charts
}

func (r *Report) resourceCharts() []chart {
	var charts []chart
	for _, m := range Resources {
		top := r.top(m)
		charts = append(charts, chart{Name: string(m), Top: m.Format(top), Lines: r.lines(m, top)})
	}
	return charts
}

func (r *Report) x(at time.Duration) float64 {
	return math.Round(10*chartWidth*float64(at)/float64(max(r.Length, 1))) / 10
}

func (r *Report) bands(peer int) []band {
	var bands []band
	for _, f := range r.Faults {
		if f.To == 0 {
			f.To = r.Length
		}
		// A cut shows on both of its sides.
		if struck := len(f.Peers) == 0 || slices.Contains(f.Peers, peer); struck || f.Kind == Cut {
			label := fmt.Sprintf("%s: %s, at %s for %s", f.Kind, Name(f.Peers), short(f.From), short(f.To-f.From))
			bands = append(bands, band{f.Kind, !struck, r.x(f.From), max(1, r.x(f.To-f.From)), label})
		}
	}
	return bands
}

func (r *Report) lines(m Measure, top float64) []line {
	lines := make([]line, len(r.Peers))
	for i := range r.Peers {
		// The golden angle keeps any number of neighbours apart in colour.
		lines[i] = line{r.path(i, m, top), Name([]int{i}), (215 + 137*i) % 360}
	}
	return lines
}

// path keeps the highest sample at each unit across, so that a long run makes a
// small page and loses no spike. It breaks where the peer was down.
func (r *Report) path(peer int, m Measure, top float64) string {
	var downs []time.Duration
	for _, f := range r.Faults {
		if (f.Kind == Killed || f.Kind == Stopped) && slices.Contains(f.Peers, peer) {
			downs = append(downs, f.From)
		}
	}
	var path strings.Builder
	pen, samples := "M", r.Peers[peer].Samples[m]
	for len(samples) > 0 {
		s := samples[0]
		for column := int(r.x(s.At)); len(samples) > 0 && int(r.x(samples[0].At)) == column; samples = samples[1:] {
			s.Value = max(s.Value, samples[0].Value)
		}
		for ; len(downs) > 0 && downs[0] < s.At; downs = downs[1:] {
			pen = "M"
		}
		fmt.Fprintf(&path, "%s%g %.1f", pen, r.x(s.At), 100-100*s.Value/top)
		if pen == "M" {
			path.WriteString("h0") // A lone sample still shows, as a dot.
		}
		pen = "L"
	}
	return path.String()
}

func (r *Report) ticks() []tick {
	const most = 12
	step := time.Hour * (1 + r.Length/time.Hour/most)
	for _, seconds := range []time.Duration{1800, 600, 300, 120, 60, 30, 10, 5, 2, 1} {
		if r.Length <= most*seconds*time.Second {
			step = seconds * time.Second
		}
	}
	var ticks []tick
	for at := time.Duration(0); at < r.Length; at += step {
		ticks = append(ticks, tick{r.x(at) * 100 / chartWidth, fmt.Sprintf("%d:%02d", at/time.Minute, at%time.Minute/time.Second)})
	}
	return ticks
}
