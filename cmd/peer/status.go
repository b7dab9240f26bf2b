package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
)

func (a *app) statusCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:     "status",
		Short:   "Show whether this peer is in sync, with whom, and what is wrong",
		Example: "peer status\npeer status --json | jq -r .digest",
	}, func(ctx context.Context, c *api.Client, _ []string) error {
		s, err := c.Status(ctx)
		if err != nil {
			return err
		}
		return a.result(s, func() { a.printStatus(s) })
	})
}

func (a *app) printStatus(s node.Status) {
	a.println(verdict(s))
	for _, p := range s.Problems {
		a.println(escape("Problem: "+p.Message+"\n   Next: "+p.Next, "\n"))
	}
	a.println("")
	t := a.alignedTable()
	t.row("Peer", s.Peer+" ("+s.Role.String()+")")
	t.row("Store", s.Store)
	t.row("Data", count(s.Keys, "key")+", digest "+s.Digest[:min(len(s.Digest), 12)])
	t.row("Size", fmt.Sprintf("%s live, %s of removal marks, %s of history (%s); %s on disk",
		size(s.Size.LiveBytes), size(s.Size.MarkBytes), size(s.Size.HistoryBytes), count(s.Size.Commands, "command"), size(s.Size.DiskBytes)))
	t.row("Traffic", size(s.Sync.BytesIn)+" in, "+size(s.Sync.BytesOut)+" out")
	label := "Addrs"
	for _, addr := range s.Addrs {
		t.row(label, addr)
		label = ""
	}
	t.flush()
	if len(s.Peers) == 0 {
		return
	}
	a.println("")
	t = a.alignedTable()
	t.row("MEMBER", "ROLE", "STATE", "RTT", "ADDRESS")
	for _, p := range s.Peers {
		rtt := "-"
		if p.Connected && p.RTTMillis > 0 {
			rtt = humanize.FtoaWithDigits(p.RTTMillis, 1) + " ms"
		}
		addr, _, _ := strings.Cut(p.Addr, "/p2p/")
		t.row(shortID(p.Peer), p.Role.String(), peerState(p), rtt, addr)
	}
	t.flush()
}

// verdict is the status in one line.
func verdict(s node.Status) string {
	var connected, synced int
	var behind int64
	for _, p := range s.Peers {
		if p.Connected {
			connected++
			behind = max(behind, p.BehindMillis)
			if p.Synced {
				synced++
			}
		}
	}
	rest := "."
	if away := len(s.Peers) - connected; away > 0 {
		rest = fmt.Sprintf("; %d more not connected.", away)
	}
	switch {
	case s.Joining:
		return "Joining: no member has let this peer in yet."
	case len(s.Peers) == 0:
		return "Alone: this is the store's only member. `peer invite` adds another."
	case connected == 0:
		return fmt.Sprintf("Offline: connected to none of %s.", count(len(s.Peers), "other member"))
	case synced == connected:
		return "In sync with " + count(synced, "peer") + rest
	case behind > 0:
		return fmt.Sprintf("Catching up: %v behind, in sync with %d of %s%s", millis(behind), synced, count(connected, "peer"), rest)
	}
	return fmt.Sprintf("Syncing: in sync with %d of %s%s", synced, count(connected, "peer"), rest)
}

func peerState(p node.PeerStatus) string {
	var state string
	switch {
	case !p.Connected && p.LastSeen.IsZero():
		state = "never seen"
	case !p.Connected:
		state = "last seen " + humanize.Time(p.LastSeen)
	case p.Synced:
		state = "in sync"
	case p.BehindMillis > 0:
		state = fmt.Sprintf("we are %v behind", millis(p.BehindMillis))
	case p.LagMillis > 0:
		state = fmt.Sprintf("%v behind us", millis(p.LagMillis))
	default:
		state = "syncing"
	}
	if p.Activity != "" && p.Progress > 0 {
		state += " (" + activity(p) + ")"
	}
	if skew := millis(p.SkewMillis); p.Connected && skew.Abs() >= time.Second {
		state += fmt.Sprintf(", clock off by %v", skew)
	}
	return state
}

func activity(p node.PeerStatus) string {
	if p.Activity == "sync" {
		return "sync: " + count(p.Progress, "command")
	}
	return p.Activity + ": " + count(p.Progress, "row")
}

func millis(n int64) time.Duration {
	d := time.Duration(n) * time.Millisecond
	if d.Abs() > 10*time.Second {
		return d.Round(time.Second)
	}
	return d
}

func (a *app) syncCommand() *cobra.Command {
	var timeout api.Duration
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Wait until this peer and its neighbours have each other's writes",
		Long: "Wait until this peer and its reachable neighbours hold all that each held when\n" +
			"the command began. Peers sync by themselves; this is for scripts that must know\n" +
			"when. It fails if there is no neighbour.",
		Example: "peer sync --timeout 10s && peer get stock",
	}
	durationFlag(cmd, &timeout, "timeout", api.DefaultSyncTimeout, "how long to wait")
	return a.remote(cmd, func(ctx context.Context, c *api.Client, _ []string) error {
		bar := a.syncBar()
		stop := a.every(200*time.Millisecond, func() {
			if s, err := c.Status(ctx); err == nil {
				bar.show(s)
			}
		})
		s, err := c.Sync(ctx, time.Duration(timeout))
		stop()
		bar.close()
		if err != nil {
			return err
		}
		return a.result(s, func() { a.notef("%s", verdict(s)) })
	})
}

// every calls redraw at intervals until stop returns, if a terminal is watching.
func (o *output) every(interval time.Duration, redraw func()) (stop func()) {
	if !o.interactive {
		return func() {}
	}
	quit := make(chan struct{})
	go func() {
		for tick := time.Tick(interval); ; {
			select {
			case <-tick:
				redraw()
			case <-quit:
				return
			}
		}
	}()
	return func() { quit <- struct{}{} }
}

// syncBar spins, since nobody knows how much a sync will bring until it ends.
type syncBar struct{ bar *progressbar.ProgressBar }

func (o *output) syncBar() syncBar { return syncBar{o.progress("syncing", -1, false)} }

func (b syncBar) show(s node.Status) {
	var busiest node.PeerStatus
	for _, p := range s.Peers {
		if p.Progress > busiest.Progress {
			busiest = p
		}
	}
	if busiest.Activity == "sync" {
		b.bar.Describe("receiving commands")
	} else if busiest.Activity != "" {
		b.bar.Describe("receiving rows")
	}
	_ = b.bar.Set64(busiest.Progress)
}

func (b syncBar) close() { _ = b.bar.Close() }
