package replicate

import (
	"cmp"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/protocol"
)

// Status describes replication at one moment.
type Status struct {
	Neighbours []Neighbour      `json:"neighbours"` // In order of peer ID.
	Traffic    protocol.Traffic `json:"sync"`
	// Syncs counts the syncs that this peer has begun.
	Syncs int64 `json:"syncs"`
	// Repairs counts the times that a neighbour had the same commands but another state.
	Repairs int64 `json:"repairs"`
}

// Neighbour describes one connected member.
type Neighbour struct {
	Peer    peer.ID     `json:"peer"`
	Replica dag.Replica `json:"-"`
	// Synced says that its last heartbeat had this peer's heads and digest.
	Synced bool `json:"synced"`
	// LagMillis is for how long it has not confirmed something that this peer
	// holds. Confirmations are gathered for a tenth of a second.
	LagMillis int64 `json:"lag_ms"`
	// BehindMillis is for how long this peer has known of something there that it lacks.
	BehindMillis int64   `json:"behind_ms"`
	RTTMillis    float64 `json:"rtt_ms"`
	// SkewMillis is its clock minus this peer's.
	SkewMillis int64 `json:"skew_ms"`
	// Activity is "sync", "transfer" or "repair" while this peer fetches from
	// it. Progress counts the commands of a sync, and the rows of the others.
	Activity string `json:"activity,omitempty"`
	Progress int64  `json:"progress,omitempty"`
	// Problem is why the last attempt to fetch from it failed, while one is still needed.
	Problem string `json:"problem,omitempty"`
	// Stranded says that it is a reader with writes that this peer lacks, and
	// cannot get from it or from any other neighbour.
	Stranded bool `json:"-"`
}

var activities = [...]string{jobSync: "sync", jobTake: "sync", jobTransfer: "transfer", jobRepair: "repair"}

func (c *core) status() Status {
	s := Status{Neighbours: make([]Neighbour, 0, len(c.links)), Syncs: c.syncs, Repairs: c.repairs}
	for _, l := range c.links {
		s.Neighbours = append(s.Neighbours, c.describe(l))
	}
	slices.SortFunc(s.Neighbours, func(a, b Neighbour) int { return cmp.Compare(a.Peer, b.Peer) })
	return s
}

func (c *core) describe(l *link) Neighbour {
	n := Neighbour{
		Peer: l.peer, Replica: l.pulse.theirs.Replica, Synced: c.synced(l), Stranded: c.stranded(l),
		RTTMillis: float64(l.pulse.rtt.Microseconds()) / 1000, SkewMillis: l.pulse.skew.Milliseconds(),
	}
	c.measureLag(l)
	lag, behind := l.lag.since, earliest(c.oldestOffer(l), l.inbox.stuckSince)
	if len(l.marks.sent) > 0 && !c.holdsAllOurs(l) {
		lag = earliest(lag, l.marks.sent[0].at)
	}
	if len(l.marks.open) > 0 {
		behind = earliest(behind, l.marks.open[0].at)
	}
	n.LagMillis, n.BehindMillis = c.millisSince(lag), c.millisSince(behind)
	if j := l.pulls.job; j != nil {
		n.Activity, n.Progress = activities[j.kind], j.progress
	}
	if err := l.pulls.problem; err != nil {
		n.Problem = err.Error()
	} else if c.sameHeads(l) && !n.Synced && l.repair.retry.wait > repairFirst {
		n.Problem = "it holds the same commands but another state, and a repair has not helped; run `peer verify` on both peers"
	}
	return n
}

func (c *core) millisSince(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return c.since(t).Milliseconds()
}
