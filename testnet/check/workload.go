package check

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// Live is the prefix of the keys that are rewritten over and over. They are
// few, so a peer can be asked for all of them several times a second.
const Live = "live/"

const (
	countPrefix   = Live + "count/" // A counter for each writer: how many of its transactions are here.
	totalKey      = Live + "total"  // A counter that all add to.
	sharesKey     = Live + "shares" // A map with a counter for each writer.
	recentKey     = Live + "recent" // A set of each writer's last few transactions.
	latestKey     = Live + "latest" // A register that all fight over.
	archivePrefix = "archive/"      // A register for each transaction, never rewritten.
)

// A writer's notes and set elements reuse this many names, of which the newest
// few exist. So the state stays one size however long the run.
const (
	names   = 8
	present = 3
)

// Txn is a transaction to send.
type Txn struct {
	Ops            []crdt.Op
	IdempotencyKey string // "" if it has none.
}

// Workload fixes what every transaction does. Transaction n of a writer,
// counted from 1, depends on nothing else, and so the state of a correct peer
// follows from how many of each writer's transactions it holds.
type Workload struct {
	Peers       int
	WritersEach int // Writer w sends to peer w / WritersEach.
	Seed        uint64
	// Bounded leaves out what must grow with the run: archive keys, and the
	// receipts that a peer keeps for idempotency keys.
	Bounded bool
}

func (k Workload) writers() int   { return k.Peers * k.WritersEach }
func (k Workload) home(w int) int { return w / k.WritersEach }

func label(w int, n int64) string { return fmt.Sprintf("%d/%d", w, n) }

func noteKey(w int, n int64) string { return Live + "note/" + label(w, n%names) }

func (k Workload) note(w int, n int64) string {
	r := rand.New(rand.NewPCG(k.Seed, uint64(w)<<40|uint64(n)))
	text := make([]byte, 20+r.IntN(160))
	for i := range text {
		text[i] = 'a' + byte(r.IntN(26))
	}
	return string(text)
}

func (k Workload) txn(w int, n int64) Txn {
	op := func(key string, t crdt.Type, name, value string, path ...string) crdt.Op {
		return crdt.Op{Key: key, Path: path, Type: t, Op: name, Args: map[string]string{"value": value}}
	}
	writer, amount := strconv.Itoa(w), strconv.FormatInt(n, 10)
	t := Txn{Ops: []crdt.Op{
		op(countPrefix+writer, crdt.TypeCounter, "add", "1"),
		op(totalKey, crdt.TypeCounter, "add", amount),
		op(sharesKey, crdt.TypeCounter, "add", "-"+amount, writer),
		op(recentKey, crdt.TypeSet, "add", label(w, n%names)),
		op(noteKey(w, n), crdt.TypeRegister, "set", k.note(w, n)),
		op(latestKey, crdt.TypeRegister, "set", label(w, n)),
	}}
	if old := n - present; old > 0 {
		t.Ops = append(t.Ops, op(recentKey, crdt.TypeSet, "remove", label(w, old%names)), crdt.Op{Key: noteKey(w, old), Op: "delete"})
	}
	if !k.Bounded {
		t.Ops = append(t.Ops, op(archivePrefix+label(w, n), crdt.TypeRegister, "set", amount))
		if n%2 == 0 {
			t.IdempotencyKey = label(w, n)
		}
	}
	return t
}

// counts reads how many of each writer's transactions a state claims to hold.
func (k Workload) counts(s State) Counts {
	c := make(Counts, k.writers())
	for w := range c {
		// A count that is missing is zero, and compare reports one that is garbled.
		c[w], _ = strconv.ParseInt(s[countPrefix+strconv.Itoa(w)].JSON, 10, 64)
	}
	return c
}

// expect returns the state that holds exactly c. It is worked out by
// arithmetic, sharing nothing with the store. Any writer's last write may have
// won the contested register, so the peer's winner stands if it is one of those.
func (k Workload) expect(c Counts, winner Value, whole bool) State {
	type field struct {
		Type  crdt.Type `json:"type"`
		Value int64     `json:"value"`
	}
	var total int64
	var recent []string
	s, shares := State{}, map[string]field{}
	for w, count := range c {
		if count <= 0 {
			continue
		}
		writer, sum := strconv.Itoa(w), count*(count+1)/2
		total += sum
		shares[writer] = field{crdt.TypeCounter, -sum}
		s[countPrefix+writer] = value(crdt.TypeCounter, count)
		for n := max(1, count-present+1); n <= count; n++ {
			recent = append(recent, label(w, n%names))
			s[noteKey(w, n)] = value(crdt.TypeRegister, k.note(w, n))
		}
		if s[latestKey].Type == "" || s[latestKey] != winner {
			s[latestKey] = value(crdt.TypeRegister, label(w, count))
		}
		for n := int64(1); whole && !k.Bounded && n <= count; n++ {
			s[archivePrefix+label(w, n)] = value(crdt.TypeRegister, strconv.FormatInt(n, 10))
		}
	}
	if total > 0 {
		slices.Sort(recent)
		s[totalKey] = value(crdt.TypeCounter, total)
		s[sharesKey] = value(crdt.TypeMap, shares)
		s[recentKey] = value(crdt.TypeSet, recent)
	}
	return s
}
