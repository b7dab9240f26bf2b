package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node"
)

const (
	maxPeers       = 5
	scheduleMoves  = 60
	year           = 365 * 24 * time.Hour
	skewTo1970     = -946_684_799 * time.Second // The simulated clock starts in 2000.
	firstCharacter = '一'
)

// generator makes a schedule from a seed alone. Each schedule draws its own few
// types and its own mix of faults, so that what it does, it does often enough to collide.
type generator struct {
	*rand.Rand
	steps   []step
	up      []bool // For each peer.
	readers []int

	types     []crdt.Type
	modes     []node.SyncMode
	histories []int64
	character rune // The last one used: every element of a list or text is unique.
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

// some returns between one and most of the given.
func some[T any](g *generator, most int, from ...T) []T {
	from = slices.Clone(from)
	g.Shuffle(len(from), func(i, j int) { from[i], from[j] = from[j], from[i] })
	return from[:1+g.IntN(min(most, len(from)))]
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) add(steps ...step) { g.steps = append(g.steps, steps...) }

func generate(seed uint64) []step {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), character: firstCharacter}
	g.types = slices.DeleteFunc(append(some(g, 6, types...), "register"), func(t crdt.Type) bool { return t == "map" })
	g.modes = some(g, pick(g, 1, 3), node.SyncAuto, node.SyncSample, node.SyncRIBLT)
	g.histories = some[int64](g, 3, crdtstore.KeepAll, 0, 1, 1500, 6000)

	g.up = []bool{true}
	g.add(found(g.settings()))
	joiners := 1 + g.IntN(3)
	if g.oneIn(100) {
		joiners = limit.FullMesh + 1 // Not everyone links to everyone.
	}
	for range joiners {
		g.join()
	}
	g.add(wait(pick(g, 0, 600*time.Millisecond)))

	moves := []func(){g.write, g.write, g.write, g.write, g.race, g.race, g.wait, g.wait, g.wait, g.inspect, g.inspect, g.revive}
	moves = append(moves, some(g, 6,
		g.cut, g.cut, g.cut, g.weather, g.restart, g.crash, g.restore, g.skew, g.membership, g.flood, g.ballast)...)
	for range scheduleMoves {
		pick(g, moves...)()
	}
	g.add(settle)
	// The network must still work, too.
	g.add(write(0, g.txn()), settle, verify)
	return g.steps
}

func (g *generator) settings() settings {
	return settings{sync: pick(g, g.modes...), history: pick(g, g.histories...), lowMemory: !g.oneIn(6)}
}

func (g *generator) peers(up bool) (group []int) {
	for who, isUp := range g.up {
		if isUp == up {
			group = append(group, who)
		}
	}
	return group
}

// anyUp returns a peer that is up, and starts one if none is.
func (g *generator) anyUp() int {
	if len(g.peers(true)) == 0 {
		g.revive()
	}
	return pick(g, g.peers(true)...)
}

// anyWriter is anyUp, but seldom a reader, whose writes are only refused.
func (g *generator) anyWriter() int {
	who := g.anyUp()
	for slices.Contains(g.readers, who) && !g.oneIn(8) {
		who = g.anyUp()
	}
	return who
}

func (g *generator) start(who int) {
	if !g.up[who] {
		// The founder stays put, so that there is always one address that everyone knows.
		if who > 0 && g.oneIn(6) {
			g.add(move(who))
		}
		g.add(start(who, g.settings()))
		g.up[who] = true
	}
}

func (g *generator) revive() {
	if down := g.peers(false); len(down) > 0 {
		g.start(pick(g, down...))
	}
}

// down takes a peer down, and half the time brings it straight back.
func (g *generator) down(who int, how ...step) {
	g.add(how...)
	if g.up[who] = false; g.oneIn(2) {
		g.start(who)
	}
}

func (g *generator) restart() {
	who := g.anyUp()
	g.down(who, stop(who))
}

func (g *generator) crash() {
	who := g.anyUp()
	g.down(who, write(who, g.txn()), crash(who, g.txns(g.IntN(4))...))
}

func (g *generator) restore() {
	who := g.anyUp()
	saved := slices.ContainsFunc(g.steps, func(s step) bool { return s.text == backUp(who).text || s.text == copyDir(who).text })
	switch {
	case saved && !g.oneIn(4):
		g.down(who, stop(who), restore(who))
	case g.oneIn(4):
		g.down(who, stop(who), copyDir(who))
	default:
		g.add(pick(g, backUp(who), copyDir(who)))
	}
}

func (g *generator) join() {
	role := pick(g, node.Writer, node.Writer, node.Writer, node.Reader)
	g.add(join(len(g.up), role, g.settings()))
	if role == node.Reader {
		g.readers = append(g.readers, len(g.up))
	}
	g.up = append(g.up, true)
}

func (g *generator) membership() {
	if g.start(0); g.oneIn(4) {
		g.add(revoke(1 + g.IntN(len(g.up)-1)))
	} else if len(g.up) < maxPeers && g.oneIn(4) {
		g.add(clone(1+g.IntN(len(g.up)-1), len(g.up), g.settings()))
		g.up = append(g.up, true)
	} else if len(g.up) < maxPeers {
		g.join()
	}
}

func (g *generator) cut() {
	// The next peer to join is cut off too.
	all := g.Perm(len(g.up) + 1)
	n := 1 + g.IntN(len(all)-1)
	g.add(pick(g, heal, heal, partition(all[:n], all[n:]), partition(all[:n], all[n:]), mute(all[:n], all[n:]), partition(all[:1], all[1:2])))
}

func (g *generator) weather() {
	const ms = time.Millisecond
	g.add(weather(pick(g, ms, 20*ms, 150*ms, 600*ms), pick(g, 0, 10*ms, 200*ms), pick(g, 0, 0.02, 0.1, 0.4)))
}

func (g *generator) skew() {
	g.add(setClock(g.IntN(len(g.up)), pick(g, 0, time.Millisecond, -2*time.Second, 30*time.Second, -90*time.Second, year, skewTo1970)))
}

// wait is mostly short, so that the next fault falls in the middle of a sync.
func (g *generator) wait() {
	const ms = time.Millisecond
	most := pick(g, 10*ms, 30*ms, 30*ms, 100*ms, 100*ms, 500*ms, 500*ms, 2*time.Second, 3*time.Second, 15*time.Second)
	g.add(wait(time.Duration(1+g.Int64N(int64(most/ms))) * ms))
}

func (g *generator) inspect() { g.add(inspect(g.anyUp())) }

func (g *generator) write() {
	if who := g.anyWriter(); g.oneIn(5) {
		g.add(writeTogether(who, g.txns(2+g.IntN(3))...))
	} else {
		g.add(write(who, g.txn()))
	}
}

func (g *generator) flood() { g.add(write(g.anyWriter(), g.txns(3+g.IntN(10))...)) }

// ballast writes a value that takes many packets, and so a while, to pass on.
func (g *generator) ballast() {
	g.add(write(g.anyWriter(), fmt.Sprintf("register set ballast %s*%d", pick(g, "red", "teal"), pick(g, 500, 2000, 10_000))))
}

// race has peers write to one place at the same instant, so that their stamps tie.
func (g *generator) race() {
	g.anyUp()
	t := pick(g, g.types...)
	place := g.place(t)
	for _, who := range some(g, 3, g.peers(true)...) {
		g.add(write(who, g.op(t, place)))
	}
}

func (g *generator) txns(n int) (txns []string) {
	for range n {
		txns = append(txns, g.txn())
	}
	return txns
}

func (g *generator) txn() string {
	var ops []string
	for range 1 + g.IntN(3) {
		t := pick(g, g.types...)
		ops = append(ops, g.op(t, g.place(t)))
	}
	if g.oneIn(15) {
		ops = append(ops, rollBack)
	}
	return strings.Join(ops, "; ")
}

// place is mostly one that only t uses, and otherwise one that types fight over.
func (g *generator) place(t crdt.Type) string {
	own := string(t)
	return pick(g, own, own, own, own, "doc/"+own, "doc/"+own, "doc/part/"+own, "any", "any/any", "doc/any")
}

func (g *generator) characters(n int) (text string) {
	for range n {
		g.character++
		text += string(g.character)
	}
	return text
}

func (g *generator) op(t crdt.Type, place string) string {
	if g.oneIn(7) {
		whole, _, _ := strings.Cut(place, "/")
		return pick(g, "delete "+place, "delete "+place, "delete "+whole, fmt.Sprint(t, " delete ", place))
	}
	op := func(verb string, args ...any) string {
		return strings.TrimSpace(fmt.Sprintln(append([]any{t, verb, place}, args...)...))
	}
	value, index := pick(g, "red", "teal", "plum"), g.IntN(20)
	switch t {
	case "register":
		if g.oneIn(3) {
			return op("set", value, pick(g, "20ms", "1s", "10s"))
		}
		return op("set", value)
	case "mvregister":
		return op("set", value)
	case "max", "min":
		return op("set", g.IntN(20)-10, value)
	case "counter":
		return op("add", pick(g, -7, -1, 1, 2, 50))
	case "gcounter":
		return op("add", 1+g.IntN(9))
	case "set", "rwset":
		return op(pick(g, "add", "add", "remove"), value)
	case "gset":
		return op("add", value)
	case "flag", "rwflag":
		return op(pick(g, "enable", "disable"))
	case "vector":
		return op("tick")
	case "list":
		item := g.characters(1)
		return pick(g, op("insert", index, item), op("append", item), op("remove", index, 1+g.IntN(2)))
	}
	text := g.characters(1 + g.IntN(3))
	return pick(g, op("splice", index, g.IntN(3), text), op("append", text), op("splice", index, 1+g.IntN(4)))
}
