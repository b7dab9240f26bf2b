package scenario

import (
	"bytes"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/testnet/check"
	"github.com/plaitdb/plait/testnet/process"
	"github.com/plaitdb/plait/testnet/report"
)

// snapshotsPerMeasure is how much rarer than a snapshot a look at resources is.
const snapshotsPerMeasure = 4

// watch judges the peer's values, and records its lag and resources, until it ends.
func (l *life) watch() {
	// A snapshot grows with the network, so a large one is looked at less often.
	tick := time.NewTicker(time.Duration(max(5, l.run.Peers)) * 50 * time.Millisecond)
	defer tick.Stop()
	for i := 0; ; i++ {
		if i%snapshotsPerMeasure == 0 {
			l.readStatus()
			l.measure()
		}
		select {
		case <-tick.C:
			l.observe(false)
		case <-l.ctx.Done():
			return
		}
	}
}

// observe has the ledger judge a snapshot of the whole store, or of its live keys.
func (l *life) observe(whole bool) {
	r := l.run
	l.looking.Lock()
	defer l.looking.Unlock()
	prefix := check.Live
	if whole {
		prefix = ""
	}
	before, taken := r.ledger.Acknowledged(), time.Now()
	state, err := l.snapshot(prefix)
	if l.must("reading", err) && r.must(r.ledger.Observe(l.index, before, state, whole)) {
		lag := r.ledger.Lag(l.index, taken)
		r.edit(func(rep *report.Report) { rep.Peers[l.index].Add(report.Lag, taken.Sub(r.began), lag.Seconds()) })
	}
}

func (l *life) snapshot(prefix string) (check.State, error) {
	ctx, cancel := l.request()
	defer cancel()
	var lines bytes.Buffer
	if err := l.client.Export(ctx, prefix, &lines); err != nil {
		return nil, err
	}
	return check.ParseExport(lines.Bytes())
}

// readStatus also checks that the peer has no neighbour that its topology denies it.
func (l *life) readStatus() node.Status {
	r := l.run
	l.looking.Lock()
	defer l.looking.Unlock()
	ctx, cancel := l.request()
	defer cancel()
	status, err := l.client.Status(ctx)
	if !l.must("asking its status", err) {
		return l.status
	}
	l.status = status
	r.edit(func(rep *report.Report) {
		for _, problem := range status.Problems {
			rep.Peers[l.index].AddProblem(problem)
		}
		for _, neighbour := range status.Peers {
			for _, other := range r.peers {
				if neighbour.Connected && neighbour.Peer == other.id && !r.Topology.Joins(l.index, other.index, r.Peers) {
					r.must(fmt.Errorf("%w: peer %d reached peer %d at %s, though a %s has no such link",
						check.ErrFalseCut, l.index, other.index, neighbour.Addr, r.Topology))
				}
			}
		}
	})
	return status
}

func (l *life) measure() {
	resident := l.measureMemory()
	metrics, err := l.metrics()
	if !l.must("reading its metrics", err) {
		return
	}
	disk, err := process.DiskBytes(l.dir)
	if !l.must("measuring its directory", err) || l.ctx.Err() != nil {
		return
	}
	l.run.edit(func(rep *report.Report) {
		p, now := &rep.Peers[l.index], l.run.now()
		p.Add(report.Resident, now, float64(resident))
		p.Add(report.Disk, now, float64(disk))
		for measure, name := range map[report.Measure]string{
			report.Heap: "go_memstats_heap_inuse_bytes", report.Goroutines: "go_goroutines", report.Files: "process_open_fds",
		} {
			if value, ok := metrics[name]; ok {
				p.Add(measure, now, value)
			}
		}
	})
}

func (l *life) measureMemory() int64 {
	resident, peak, err := l.daemon.Memory(l.ctx)
	if l.must("measuring its memory", err) {
		l.run.edit(func(rep *report.Report) { rep.Peers[l.index].PeakResident = max(rep.Peers[l.index].PeakResident, peak) })
	}
	return resident
}

// metrics returns the daemon's gauges and counters by name.
func (l *life) metrics() (map[string]float64, error) {
	ctx, cancel := l.request()
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, l.endpoint.URL+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+l.endpoint.Token)
	req.Header.Set("Accept-Encoding", "identity") // A compressor would add to the memory being measured.
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %s", resp.Status)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(resp.Body)
	values := map[string]float64{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			values[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	return values, err
}
