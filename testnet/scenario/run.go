// Package scenario runs real peer processes under load while a script breaks
// their links and kills them. Package check judges what they hold.
package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/check"
	"github.com/plaitdb/plait/testnet/link"
	"github.com/plaitdb/plait/testnet/netns"
	"github.com/plaitdb/plait/testnet/proxy"
	"github.com/plaitdb/plait/testnet/report"
)

// network is what the peers are connected by: a proxy.Proxy or a netns.Network.
type network interface {
	Command(peer int) (wrapper, flags []string)
	Started(peer, pid int)
	Reach(peer int, url string) (string, error)
	Shape(link.Plan) error
	Close() error
}

// run is one scenario under way.
//
// The first failure, wherever it is found, ends ctx. From then on every step
// returns at once, so that a script reads as a story, without error checks.
type run struct {
	Config
	scenario Scenario
	ctx      context.Context
	cancel   context.CancelCauseFunc
	random   *rand.Rand // The script's alone, so that a seed gives the same faults.

	network network
	base    link.Plan // The links when nothing is cut, before the topology is applied.
	ledger  *check.Ledger
	peers   []*peer
	ticket  string

	load     context.Context // Ends when the writers should.
	stopLoad context.CancelFunc

	began  time.Time
	mu     sync.Mutex // Guards report and Progress.
	report *report.Report
}

// Run plays s and checks the outcome. The report is nil only if no peer was started.
func (s Scenario) Run(ctx context.Context, cfg Config) (*report.Report, error) {
	if err := s.Check(cfg); err != nil {
		return nil, err
	}
	network, err := openNetwork(cfg)
	if err != nil {
		return nil, err
	}
	r := newRun(ctx, s, cfg, network)
	r.play()
	if r.Keep != nil && ctx.Err() == nil {
		r.keep()
	}
	return r.report, r.close()
}

func openNetwork(cfg Config) (network, error) {
	if cfg.Netns {
		return netns.New(cfg.Peers)
	}
	return proxy.New(cfg.Peers, cfg.Transport)
}

func newRun(ctx context.Context, s Scenario, cfg Config, network network) *run {
	r := &run{
		Config: cfg, scenario: s, network: network, began: time.Now(),
		random: rand.New(rand.NewPCG(cfg.Seed, 0)),
		base:   func(_, _ int) link.State { return link.State{Loss: cfg.Loss} },
		ledger: check.NewLedger(check.Workload{Peers: cfg.Peers, WritersEach: cfg.Writers, Seed: cfg.Seed, Bounded: s.bounded}),
		report: &report.Report{Title: title(s, cfg), Peers: make([]report.Peer, cfg.Peers)},
	}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.load, r.stopLoad = context.WithCancel(r.ctx)
	for i := range cfg.Peers {
		r.peers = append(r.peers, newPeer(r, i))
	}
	return r
}

func title(s Scenario, c Config) string {
	links := string(c.Transport) + " through the proxy"
	if c.Netns {
		links = "network namespaces"
	}
	if c.Loss > 0 {
		links += fmt.Sprintf(", %.3g%% loss", c.Loss*100)
	}
	if c.LowMemory {
		links += ", low memory"
	}
	return fmt.Sprintf("%s: %d peers in a %s, sync %s, %s, seed %d", s.Name, c.Peers, c.Topology, c.Sync, links, c.Seed)
}

func (r *run) play() {
	r.say("%s", r.report.Title)
	r.shape(nil)
	r.peers[0].start()
	r.invite()
	r.scenario.script(r)
	r.finish()
}

// invite makes the ticket. It has no address, so that a newcomer must use its
// sponsor's, or mDNS.
func (r *run) invite() {
	if r.ok() {
		invitation, err := r.peers[0].life.client.Invite(r.ctx, api.InviteRequest{Uses: r.Peers, NoAddrs: true})
		r.ticket = invitation.Ticket
		r.must(err)
	}
}

func (r *run) keep() {
	r.stopLoad()
	r.must(r.network.Shape(link.Perfect))
	var running []Access
	for _, p := range r.running() {
		wrapper, _ := r.network.Command(p.index)
		running = append(running, Access{p.dir, wrapper})
	}
	if err := context.Cause(r.ctx); err != nil {
		r.say("failed: %v", err)
	}
	// What the user does from here is not for the ledger to judge.
	r.cancel(errFinished)
	r.Keep(running)
}

// close ends every peer, and returns the run's failure.
func (r *run) close() error {
	r.stopLoad()
	each(r.running(), func(p *peer) { p.end(r.ok()) })
	r.checkMemory()
	r.cancel(errFinished)
	err := context.Cause(r.ctx)
	if errors.Is(err, errFinished) {
		err = nil
	}
	err = cmp.Or(err, r.network.Close()) // Both are evaluated.
	r.report.Length, r.report.Tally, r.report.Failure = r.now(), r.ledger.Tally(), err
	return err
}

// must fails the run if err is not nil, and reports whether the run goes on.
func (r *run) must(err error) bool {
	if err != nil {
		r.cancel(err)
	}
	return r.ok()
}

func (r *run) ok() bool           { return r.ctx.Err() == nil }
func (r *run) now() time.Duration { return time.Since(r.began) }

func (r *run) say(format string, args ...any) {
	if r.ok() {
		r.edit(func(*report.Report) {
			_, _ = fmt.Fprintf(r.Progress, "%7.1fs  %s\n", r.now().Seconds(), fmt.Sprintf(format, args...))
		})
	}
}

func (r *run) edit(change func(*report.Report)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.report)
}

// fault puts a fault on the report until the returned function is called.
func (r *run) fault(kind report.FaultKind, peers ...int) (end func()) {
	var i int
	r.edit(func(rep *report.Report) {
		i = len(rep.Faults)
		rep.Faults = append(rep.Faults, report.Fault{Kind: kind, Peers: peers, From: r.now()})
	})
	return func() { r.edit(func(rep *report.Report) { rep.Faults[i].To = r.now() }) }
}

// sleep lets the load run, and reports whether ctx outlasted it.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// pass lets a share of the run's duration go by.
func (r *run) pass(share float64) { sleep(r.ctx, time.Duration(share*float64(r.Duration))) }

// await polls until unmet returns nil, and fails the run with its last error if patience ends first.
func (r *run) await(unmet func() error) bool {
	began := time.Now()
	for r.ok() {
		err := unmet()
		if err == nil {
			break
		}
		waited := time.Since(began)
		if waited > r.Patience {
			return r.must(fmt.Errorf("after %v: %w", r.Patience, err))
		}
		// Backing off keeps a measured wait within a tenth of the truth, at little load.
		sleep(r.ctx, min(5*time.Millisecond+waited/10, time.Second))
	}
	return r.ok()
}

func (r *run) running() (peers []*peer) {
	for _, p := range r.peers {
		if p.life != nil {
			peers = append(peers, p)
		}
	}
	return peers
}

func each(peers []*peer, do func(*peer)) {
	var all sync.WaitGroup
	for _, p := range peers {
		all.Go(func() { do(p) })
	}
	all.Wait()
}
