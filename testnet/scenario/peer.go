package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/process"
	"github.com/plaitdb/plait/testnet/report"
)

// peer is one directory, and the daemons that run on it in turn. One goroutine
// at a time may start and end them.
type peer struct {
	run   *run
	index int
	dir   string
	id    string // Known after its first start.
	addr  string // With the ID; known after its first start.
	life  *life  // Nil while it is down.
	back  func() // Ends the report's note that it is down.
}

// life is one daemon, with the writers and the watcher that use it.
type life struct {
	*peer
	daemon   *process.Daemon
	endpoint api.Endpoint
	client   *api.Client

	ctx     context.Context // Ends just before the daemon does; later errors are expected.
	cancel  context.CancelFunc
	writers sync.WaitGroup
	watcher sync.WaitGroup

	acknowledged atomic.Int64
	rush         chan struct{} // Once closed, the writers go flat out.

	looking sync.Mutex  // Keeps its snapshots in order, and guards status.
	status  node.Status // The last one seen.
}

func newPeer(r *run, index int) *peer {
	return &peer{run: r, index: index, dir: filepath.Join(r.Dir, "peer"+strconv.Itoa(index)), back: func() {}}
}

func (p *peer) blame(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("peer %d, %s: %w", p.index, doing, err)
}

// spawn launches a daemon. Only the first is told how to join: the later ones
// must find the others from what they remember.
func (p *peer) spawn() *process.Daemon {
	r := p.run
	if !r.ok() {
		return nil
	}
	wrapper, flags := r.network.Command(p.index)
	flags = append(flags, "--sync", r.Sync.String(), "--low-memory="+strconv.FormatBool(r.LowMemory))
	if r.History != "" {
		flags = append(flags, "--history", r.History)
	}
	if p.index > 0 && p.id == "" {
		flags = append(flags, "--join", r.ticket)
		if !r.Netns {
			flags = append(flags, "--bootstrap", r.peers[r.Topology.Sponsor(p.index)].addr)
		}
	}
	daemon, err := process.Start(process.Config{Binary: r.Binary, Dir: p.dir, Flags: flags, Wrapper: wrapper})
	if err != nil {
		r.must(p.blame("starting", err))
		return nil
	}
	r.network.Started(p.index, daemon.PID())
	return daemon
}

// start brings the peer up, checks what it holds, and puts it under load.
func (p *peer) start() {
	r, began := p.run, time.Now()
	daemon := p.spawn()
	if daemon == nil {
		return
	}
	l := &life{peer: p, daemon: daemon, rush: make(chan struct{})}
	l.ctx, l.cancel = context.WithCancel(r.ctx)
	if !r.must(p.blame("starting", l.connect())) {
		l.cancel()
		daemon.Kill()
		return
	}
	p.life = l
	p.back()
	r.edit(func(rep *report.Report) { rep.SlowestStart = max(rep.SlowestStart, time.Since(began)) })
	l.watcher.Go(func() {
		select {
		case <-daemon.Exited():
			l.must("running", daemon.Exit())
		case <-l.ctx.Done():
		}
	})
	l.awaitMembership()
	l.observe(false)
	for _, txn := range r.ledger.Resolve(p.index, time.Now()) {
		l.must("repeating a write", l.send(txn))
	}
	l.watcher.Go(l.watch)
	for w := range r.Writers {
		l.writers.Go(func() { l.write(p.index*r.Writers + w) })
	}
}

func (l *life) connect() (err error) {
	ctx, cancel := context.WithTimeout(l.ctx, l.run.Patience)
	defer cancel()
	if l.endpoint, err = l.daemon.Ready(ctx); err != nil {
		return err
	}
	l.endpoint.URL, err = l.run.network.Reach(l.index, l.endpoint.URL)
	l.client = api.NewClient(l.endpoint)
	return err
}

func (l *life) awaitMembership() {
	l.run.await(func() error {
		status := l.readStatus()
		if status.Joining || len(status.Addrs) == 0 {
			return fmt.Errorf("peer %d has not joined: %v", l.index, status.Problems)
		}
		if l.id == "" {
			l.run.edit(func(*report.Report) { l.id, l.addr = status.Peer, status.Addrs[0] })
		}
		return nil
	})
}

// must fails the run, unless the daemon is being ended. It reports whether err was nil.
func (l *life) must(doing string, err error) bool {
	if err == nil {
		return true
	}
	// If the daemon has crashed, its last words say more than a broken connection.
	select {
	case <-l.daemon.Exited():
		err = l.daemon.Exit()
	case <-l.ctx.Done():
	case <-time.After(100 * time.Millisecond):
	}
	if l.ctx.Err() == nil {
		l.run.must(l.blame(doing, err))
	}
	return false
}

// request bounds one call of the API. It outlasts the life, so that an answer
// sent just before a kill is still received.
func (l *life) request() (context.Context, context.CancelFunc) {
	return context.WithTimeout(l.run.ctx, l.run.Patience)
}

// kill sends SIGKILL while the peer is writing as fast as it can.
func (p *peer) kill(after time.Duration) {
	r, l := p.run, p.life
	if !r.ok() {
		return
	}
	l.readStatus()
	before := l.acknowledged.Load()
	close(l.rush)
	r.await(func() error {
		if l.acknowledged.Load() == before {
			return fmt.Errorf("peer %d acknowledges no write", p.index)
		}
		return nil
	})
	if sleep(r.ctx, after) {
		p.end(false)
		p.back = r.fault(report.Killed, p.index)
		r.edit(func(rep *report.Report) { rep.Kills++ })
	}
}

// abortStart kills a daemon that may still be opening its directory.
func (p *peer) abortStart(after time.Duration) {
	daemon := p.spawn()
	if daemon == nil {
		return
	}
	select {
	case <-daemon.Exited():
		p.run.must(p.blame("starting", daemon.Exit()))
	case <-time.After(after):
		daemon.Kill()
		p.run.edit(func(rep *report.Report) { rep.KillsStarting++ })
	}
}

// stop shuts the peer down in good order, under load.
func (p *peer) stop() {
	if p.run.ok() {
		p.life.readStatus()
		p.end(true)
		p.back = p.run.fault(report.Stopped, p.index)
	}
}

func (p *peer) end(gently bool) {
	r, l := p.run, p.life
	l.measureMemory()
	l.cancel()
	if gently {
		ctx, cancel := l.request()
		defer cancel()
		r.must(p.blame("stopping", l.daemon.Stop(ctx)))
	} else {
		l.daemon.Kill()
	}
	l.writers.Wait()
	l.watcher.Wait()
	l.client.Close()
	p.life = nil
	if !r.ok() {
		l.saveStatus()
	}
	r.edit(func(rep *report.Report) { rep.Peers[p.index].AddTraffic(l.status.Sync) })
}

// saveStatus leaves the last status seen beside the log. It says what the peer
// was waiting for, which the log does not.
func (l *life) saveStatus() {
	if text, err := json.MarshalIndent(l.status, "", "\t"); err == nil {
		_ = os.WriteFile(l.dir+".status.json", text, 0o600) // The run has a failure to report already.
	}
}
