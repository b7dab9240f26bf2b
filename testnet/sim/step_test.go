package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node"
)

// step is one line of a schedule. Peers are given by their order of joining.
type step struct {
	text string
	run  func(*world)
}

func on(who int, text string, run func(*peer)) step {
	return step{name(who) + ": " + text, func(w *world) { run(w.peers[who]) }}
}

var typeInfos = crdt.Types()

// parseOp reads an operation as the command line has it, with a path after
// slashes: "set add doc/tags red", "delete doc" or "set delete doc/tags". The
// value "red*100" is that word so many times.
func parseOp(text string) crdt.Op {
	words := strings.Fields(text)
	if words[0] == crdt.OpDelete {
		words = slices.Insert(words, 0, "")
	}
	names := strings.Split(words[2], "/")
	op := crdt.Op{Type: crdt.Type(words[0]), Op: words[1], Key: names[0], Path: names[1:], Args: map[string]string{}}
	for _, t := range typeInfos {
		for _, info := range t.Ops {
			if t.Type == op.Type && info.Name == op.Op {
				for i, value := range words[3:] {
					if word, times, long := strings.Cut(value, "*"); long {
						value = strings.Repeat(word, must(strconv.Atoi(times)))
					}
					op.Args[info.Args[i].Name] = value
				}
			}
		}
	}
	return op
}

// A transaction is its operations between semicolons. It may end with this word.
const rollBack = "rollback"

var errRollBack = errors.New("rolled back")

// write runs one transaction, which calls hold while no other write can go on.
func (p *peer) write(r *run, text string, hold func()) {
	w := p.w
	text, doomed := strings.CutSuffix(text, "; "+rollBack)
	var ops []crdt.Op
	for op := range strings.SplitSeq(text, ";") {
		ops = append(ops, parseOp(op))
	}
	var acked txnSet
	err := r.Store().Update(context.Background(), func(tx *crdtstore.Tx) (err error) {
		by := writer{r.Store().Head().Replica.String(), p.now()}
		acked, err = w.transact(tx.Tx, by, ops, !doomed)
		if hold(); err == nil && doomed {
			return errRollBack
		}
		return err
	})
	switch {
	case r.over.Load() || errors.Is(err, errRollBack):
	case err == nil && p.role < node.Writer:
		w.failf("wrong access: a reader's write was accepted (on %s)", p)
	case err == nil:
		w.locked(func() { p.held, w.acked = p.held.plus(acked), w.acked.plus(acked) })
		p.glance(r)
	case acked.empty() && (r.Joining() || r.Role() < node.Writer):
		w.count("writes refused", 1)
	default:
		w.failf("%v (on %s)", err, p)
	}
}

// together queues transactions so that they share a commit, and calls last
// when all have run and that commit is yet to be made.
func (p *peer) together(txns []string, last func()) {
	queued, released := make(chan struct{}), make(chan struct{})
	var writing sync.WaitGroup
	defer writing.Wait()
	defer close(released)
	r := p.run
	for i, text := range txns {
		writing.Go(func() {
			p.write(r, text, func() {
				if <-queued; i == len(txns)-1 {
					<-released
				}
			})
		})
		synctest.Wait()
	}
	close(queued)
	synctest.Wait()
	last()
}

// write runs transactions one after another, in no time.
func write(who int, txns ...string) step {
	return on(who, strings.Join(txns, " | "), func(p *peer) {
		for _, text := range txns {
			p.write(p.run, text, func() {})
		}
	})
}

func writeTogether(who int, txns ...string) step {
	return on(who, "in one commit: "+strings.Join(txns, " | "), func(p *peer) { p.together(txns, func() {}) })
}

// crash kills a peer, while the given transactions wait for their commit.
func crash(who int, txns ...string) step {
	return on(who, "crash "+strings.Join(txns, " | "), func(p *peer) {
		p.together(txns, p.kill)
		p.stop()
		time.Sleep(5 * time.Millisecond) // Its last packets must leave its link, and be dropped.
		p.w.locked(func() { delete(p.w.links.dead, p.index) })
		p.w.count("crashes", 1)
	})
}

func stop(who int) step { return on(who, "stop", (*peer).stop) }

func start(who int, s settings) step {
	return on(who, "start "+s.String(), func(p *peer) { p.start(s) })
}

// move gives a peer that is down a new address.
func move(who int) step { return on(who, "move", func(p *peer) { p.place += placesApart }) }

func found(s settings) step {
	return step{"a: found " + s.String(), func(w *world) { w.newPeer(node.Admin).start(s) }}
}

// join starts a new peer with a ticket from the founder, which must be up.
func join(who int, role node.Role, s settings) step {
	return step{fmt.Sprintf("%s: join as %v, %v", name(who), role, s), func(w *world) {
		const anySkew = 100 * 365 * 24 * time.Hour
		ticket, err := w.peers[0].run.Invite(node.InviteOptions{Role: role, Expires: anySkew})
		w.require(err)
		p := w.newPeer(role)
		p.ticket, p.doubtful = ticket, slices.ContainsFunc(w.peers, func(p *peer) bool { return p.revoked })
		p.start(s)
	}}
}

// listed returns what p's roster says of another peer.
func (p *peer) listed(other *peer) (m node.Member, ok bool) {
	members, id := p.run.Members().Members, other.id()
	if i := slices.IndexFunc(members, func(m node.Member) bool { return m.Peer == id }); i >= 0 {
		return members[i], true
	}
	return m, false
}

// revoke has the founder, which must be up, put out a peer that it knows of.
func revoke(who int) step {
	return on(0, "revoke "+name(who), func(founder *peer) {
		w := founder.w
		target := w.peers[who]
		if m, known := founder.listed(target); !known || m.Revoked {
			return
		}
		for _, p := range w.peers {
			_, known := founder.listed(p)
			p.doubtful = p.doubtful || !known
		}
		_, err := founder.run.Revoke(target.id())
		w.require(err)
		for _, p := range w.peers {
			p.revoked = p.revoked || p.key == target.key
		}
		w.count("revocations", 1)
	})
}

// backUp takes a backup of a peer that is up.
func backUp(who int) step {
	return on(who, "back up", func(p *peer) {
		if !p.run.Joining() {
			var backup bytes.Buffer
			p.w.require(p.run.Backup(&backup))
			p.saved = &saved{backup: backup.Bytes(), held: p.holding()}
		}
	})
}

// copyDir copies the directory of a peer: as cp -r does if it is down, and as
// a snapshot of the file system if it is up.
func copyDir(who int) step {
	return on(who, "copy the directory", func(p *peer) { p.saved = &saved{dir: p.w.copyOf(p.dir), held: p.holding()} })
}

// clone starts a second peer on a copy of the directory of the first, and so with its identity.
func clone(who, twin int, s settings) step {
	return on(who, fmt.Sprintf("clone as %s, %v", name(twin), s), func(p *peer) {
		t := p.w.newPeer(p.role)
		t.key, t.ticket, t.revoked, t.doubtful = p.key, p.ticket, p.revoked, p.doubtful
		t.dir, t.held = p.w.copyOf(p.dir), p.holding()
		t.start(s)
		p.w.count("clones", 1)
	})
}

// restore takes a peer that is down back to its latest backup or copy.
func restore(who int) step {
	return on(who, "restore", func(p *peer) {
		w := p.w
		switch {
		case p.saved == nil:
			return
		case p.saved.backup != nil:
			p.dir = w.newDir()
			w.require(node.Restore(p.dir, bytes.NewReader(p.saved.backup)))
		default:
			p.dir = w.copyOf(p.saved.dir)
		}
		w.forfeit, w.cursorsMayLapse = w.forfeit.plus(p.holding().minus(p.saved.held)), true
		w.locked(func() { p.held = p.saved.held })
		w.count("restores", 1)
	})
}

// setClock skews a peer's clock. Its watcher starts afresh, since no event tells
// of a value that has come back from expiry.
func setClock(who int, skew time.Duration) step {
	return on(who, fmt.Sprint("set the clock off by ", skew), func(p *peer) {
		p.watcher.pause()
		p.skew.Store(int64(skew))
		p.w.clockWasSet()
		if p.watcher.cursor = (crdtstore.Cursor{}); p.run != nil {
			p.watcher.resume(p)
		}
	})
}

func names(group []int) (text string) {
	for _, who := range group {
		text += name(who)
	}
	return text
}

// mute drops all packets from one group to another.
func mute(from, to []int) step {
	return step{fmt.Sprintf("cut %s -> %s", names(from), names(to)), func(w *world) {
		w.locked(func() {
			for _, a := range from {
				for _, b := range to {
					w.links.cut[[2]int{a, b}] = true
				}
			}
		})
	}}
}

func partition(left, right []int) step {
	return step{fmt.Sprintf("cut %s | %s", names(left), names(right)), func(w *world) {
		mute(left, right).run(w)
		mute(right, left).run(w)
	}}
}

var heal = step{"heal", func(w *world) { w.locked(func() { clear(w.links.cut) }) }}

// weather sets the quality of every link. Jitter reorders packets.
func weather(delay, jitter time.Duration, loss float64) step {
	return step{fmt.Sprintf("delay %v, jitter %v, loss %.0f%%", delay, jitter, 100*loss), func(w *world) {
		w.locked(func() { w.links.delay, w.links.jitter, w.links.loss = delay, jitter, loss })
	}}
}

func wait(d time.Duration) step {
	return step{fmt.Sprint("wait ", d), func(*world) { time.Sleep(d) }}
}

func inspect(who int) step { return on(who, "read everything", (*peer).inspect) }
