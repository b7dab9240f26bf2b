package api

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func (s *server) newMetrics(version string) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { s.collect(out, version) }),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (s *server) serveMetrics(w http.ResponseWriter, r *request) error {
	s.metrics.ServeHTTP(w, r.Request)
	return nil
}

// collect reads the figures that the node keeps anyway, so writes pay nothing for metrics.
func (s *server) collect(out chan<- prometheus.Metric, version string) {
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("plait_"+name, help, nil, labels), kind, value)
	}
	counter := func(name, help string, n int64) { emit(prometheus.CounterValue, name+"_total", help, float64(n), nil) }
	gauge := func(name, help string, n int64) { emit(prometheus.GaugeValue, name, help, float64(n), nil) }
	seconds := func(name, help string, millis float64, labels prometheus.Labels) {
		emit(prometheus.GaugeValue, name+"_seconds", help, millis/1000, labels)
	}
	stats, status := s.store.Stats(), s.node.Status()

	emit(prometheus.GaugeValue, "info", "Always 1; the labels describe this peer.", 1,
		prometheus.Labels{"version": version, "peer": status.Peer, "store": status.Store})
	gauge("problems", "Problems that the status lists.", int64(len(status.Problems)))
	gauge("watchers", "Open watches.", int64(len(s.watchers)))

	counter("commits", "Durable commits, each shared by the writes that were waiting.", stats.Commits)
	counter("transactions", "Local transactions.", stats.Transactions)
	counter("commands_written", "Commands signed here.", stats.CommandsWritten)
	counter("commands_pruned", "Commands dropped from the history.", stats.CommandsPruned)
	counter("deltas_merged", "Deltas saved by coalescing.", stats.DeltasMerged)

	counter("sync_received_bytes", "Bytes received from peers.", status.Sync.BytesIn)
	counter("sync_sent_bytes", "Bytes sent to peers.", status.Sync.BytesOut)
	counter("sync_commands_received", "Commands received from peers.", status.Sync.CommandsReceived)
	counter("sync_commands_duplicate", "Commands received that were already held.", status.Sync.CommandsDuplicate)
	counter("sync_sample_rounds", "Rounds of graph sampling.", status.Sync.SampleRounds)
	counter("sync_riblt_cells", "RIBLT cells exchanged.", status.Sync.RIBLTCells)
	counter("sync_state_transfers", "State transfers.", status.Sync.StateTransfers)
	counter("sync_repairs", "Times that equal heads had different digests.", status.Repairs)

	gauge("keys", "Keys that hold a value.", stats.Keys)
	gauge("heads", "Commands with no child.", int64(len(status.Heads)))
	gauge("live_bytes", "Size of the rows that make up values.", stats.LiveBytes)
	gauge("mark_bytes", "Size of the removal marks and expired rows.", stats.MarkBytes)
	gauge("history_bytes", "Size of the retained commands.", stats.HistoryBytes)
	gauge("history_commands", "Retained commands.", stats.HistoryCommands)
	gauge("disk_bytes", "Disk space in use.", stats.DiskBytes)

	var connected, synced, lag, behind int64
	for _, p := range status.Peers {
		if !p.Connected {
			continue
		}
		connected++
		if p.Synced {
			synced++
		}
		lag, behind = max(lag, p.LagMillis), max(behind, p.BehindMillis)
		peer := prometheus.Labels{"peer": p.Peer}
		seconds("peer_lag", "How long a neighbour has lacked something that this peer holds.", float64(p.LagMillis), peer)
		seconds("peer_behind", "How long this peer has lacked something that a neighbour holds.", float64(p.BehindMillis), peer)
		seconds("peer_rtt", "Round trip to a neighbour.", p.RTTMillis, peer)
		seconds("peer_clock_skew", "A neighbour's clock minus this peer's.", float64(p.SkewMillis), peer)
	}
	gauge("members", "Members of the store, this peer included.", int64(status.Members))
	gauge("peers_connected", "Members connected now.", connected)
	gauge("peers_synced", "Connected members that hold what this peer does.", synced)
	seconds("lag", "The longest that any neighbour has lagged.", float64(lag), nil)
	seconds("behind", "The longest that this peer has been behind any neighbour.", float64(behind), nil)
}
