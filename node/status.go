package node

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/node/mesh"
	"github.com/plaitdb/plait/node/replicate"
	"github.com/plaitdb/plait/protocol"
)

// Status says whether a peer is in sync, with whom, and what is wrong.
type Status struct {
	Peer    string   `json:"peer"`
	Store   string   `json:"store"`
	Role    Role     `json:"role"`
	Joining bool     `json:"joining"`
	Addrs   []string `json:"addrs"`

	Heads  []string `json:"heads"`
	Keys   int64    `json:"keys"`
	Digest string   `json:"digest"`
	Size   Size     `json:"size"`

	Members int `json:"members"`
	// Peers has every other member, neighbours first, and twice one that has a live copy.
	Peers []PeerStatus `json:"peers"`

	Sync     protocol.Traffic `json:"sync"`
	SyncMode string           `json:"sync_mode"`
	// Repairs counts the times that equal heads had different digests.
	Repairs int64 `json:"repairs"`

	Problems []Problem `json:"problems"`
}

// Size is what a store holds.
type Size struct {
	Rows         int64 `json:"rows"`
	Commands     int64 `json:"commands"`
	LiveBytes    int64 `json:"live_bytes"`
	MarkBytes    int64 `json:"mark_bytes"`
	HistoryBytes int64 `json:"history_bytes"`
	DiskBytes    int64 `json:"disk_bytes"`
}

// PeerStatus is how things stand with another member. In a large store most
// are not Connected, and their writes come by way of those that are.
type PeerStatus struct {
	Peer      string `json:"peer"`
	Addr      string `json:"addr"`
	Role      Role   `json:"role"`
	Connected bool   `json:"connected"`
	Synced    bool   `json:"synced"`

	// LagMillis is how long it has lacked something that this peer holds, and
	// BehindMillis the reverse. SkewMillis is its clock less this peer's.
	LagMillis    int64   `json:"lag_ms"`
	BehindMillis int64   `json:"behind_ms"`
	SkewMillis   int64   `json:"skew_ms"`
	RTTMillis    float64 `json:"rtt_ms"`

	// Activity is "sync", "transfer" or "repair" while one runs, and Progress
	// its commands or rows so far.
	Activity string `json:"activity,omitempty"`
	Progress int64  `json:"progress,omitempty"`

	LastSeen time.Time `json:"last_seen,omitzero"`
	Error    string    `json:"error,omitempty"`
}

// Problem is something that an operator should know, and what to do about it.
type Problem = mesh.Problem

// Status never waits for the network. None of its slices is nil.
func (n *Node) Status() Status {
	head, stats, replication := n.store.Head(), n.store.Stats(), n.replication()
	s := Status{
		Peer: n.ID().String(), Store: n.StoreID().String(), Role: n.Role(), Joining: n.Joining(), Addrs: n.Addrs(),
		Heads: []string{}, Keys: stats.Keys, Digest: hex.EncodeToString(head.Digest[:]),
		Size: Size{
			Rows: stats.Rows, Commands: stats.HistoryCommands, LiveBytes: stats.LiveBytes,
			MarkBytes: stats.MarkBytes, HistoryBytes: stats.HistoryBytes, DiskBytes: stats.DiskBytes,
		},
		Sync: n.meter.Read(), SyncMode: n.cfg.Sync.String(), Repairs: replication.Repairs,
		Problems: append([]Problem{}, n.problems(stats, replication)...),
	}
	for _, h := range head.Frontier.Heads() {
		s.Heads = append(s.Heads, h.ID.String())
	}
	s.Peers, s.Members = n.peers(replication)
	return s
}

func (n *Node) replication() replicate.Status {
	if r := n.replicator.Load(); r != nil {
		return r.Status()
	}
	return replicate.Status{}
}

func (n *Node) peers(replication replicate.Status) (_ []PeerStatus, members int) {
	neighbours := map[peer.ID]replicate.Neighbour{}
	for _, nb := range replication.Neighbours {
		neighbours[nb.Peer] = nb
	}
	known := n.mesh.Peers()
	linked, others := []PeerStatus{}, []PeerStatus{}
	for _, who := range n.dir.Roster().Members() {
		if who.Out {
			continue
		}
		members++
		id := PeerID(who.Key)
		state := known[id]
		p := PeerStatus{Peer: id.String(), Role: who.Role, LastSeen: state.LastSeen}
		if state.Addr != nil {
			p.Addr = state.Addr.String()
		}
		if state.Problem != nil {
			p.Error = state.Problem.Message
		}
		for _, name := range state.Links {
			nb := neighbours[name]
			p.Connected, p.Synced, p.Error = true, nb.Synced, nb.Problem
			p.LagMillis, p.BehindMillis, p.SkewMillis, p.RTTMillis = nb.LagMillis, nb.BehindMillis, nb.SkewMillis, nb.RTTMillis
			p.Activity, p.Progress = nb.Activity, nb.Progress
			linked = append(linked, p)
		}
		if !p.Connected && id != n.ID() {
			others = append(others, p)
		}
	}
	return append(linked, others...), members
}

// skewProblem is the difference between two clocks at which expiry misleads.
const skewProblem = time.Minute

func (n *Node) problems(stats crdtstore.Stats, replication replicate.Status) (problems []Problem) {
	if err := stats.Problem; err != nil && !errors.Is(err, crdtstore.ErrClosed) {
		problems = append(problems, storeProblem(err))
	}
	problems = append(problems, n.networkProblems()...)
	copied := mesh.Duplicate(n.ID())
	if (stats.Twin || stats.Forks > 0 || n.copyOnLAN()) && !slices.Contains(problems, copied) {
		problems = append(problems, copied)
	}
	for _, nb := range replication.Neighbours {
		id := PeerID(mesh.KeyOf(nb.Peer)).String()
		if nb.Stranded {
			problems = append(problems, Problem{
				Code: "stranded-reader", Peer: id,
				Message: fmt.Sprintf("peer %s has writes that this peer lacks, and cannot pass them on: it is a reader, and has pruned their commands", id),
				Next:    "start a writer that has them; if none has, `peer export` there, `peer import` what is missing at a writer, and have the reader join again in an empty directory",
			})
		}
		if skew := time.Duration(nb.SkewMillis) * time.Millisecond; skew.Abs() > skewProblem {
			problems = append(problems, Problem{
				Code: "clock-skew", Peer: id, Next: "set both clocks, for keys with a TTL expire by each peer's own",
				Message: fmt.Sprintf("the clock of peer %s differs from this one by %v", id, skew.Abs().Round(time.Second)),
			})
		}
	}
	return problems
}

func storeProblem(err error) Problem {
	p := Problem{Code: "disk-failed", Next: "check the disk, and restart the peer"}
	if errors.Is(err, crdtstore.ErrDiskFull) {
		p = Problem{Code: "disk-full", Next: "free some space; writes resume by themselves"}
	} else if errors.Is(err, crdtstore.ErrDamaged) {
		p = Problem{Code: "damaged", Next: "stop the peer and run `peer verify --repair`"}
	}
	p.Message, _, _ = strings.Cut(err.Error(), "; ")
	return p
}

// networkProblems leaves out what follows from this peer not being a member.
func (n *Node) networkProblems() (problems []Problem) {
	if p := n.joiner.problem.Load(); p != nil {
		waiting := *p
		if !errors.Is(p, ErrRefused) {
			waiting.Message = "waiting to redeem the ticket: " + p.Message
		}
		problems = append(problems, waiting)
	}
	if n.Role() != member.None {
		return append(problems, n.mesh.Problems()...)
	} else if !n.Joining() {
		return append(problems, n.dir.outsider())
	}
	return problems
}
