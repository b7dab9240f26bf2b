package crdtstore

import (
	"crypto/ed25519"
	"fmt"
	"testing"
	"time"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

func TestApplyKeepsWhatPrecedesAGap(t *testing.T) {
	a, b := inMemory(t), inMemory(t)
	for range 3 {
		a.write(add("n", 1))
	}
	cmds := a.history()
	applied, err := b.take([]*dag.Command{cmds[0], cmds[0], cmds[2]})
	fails(t, err, dag.ErrMissingParent)
	if applied != (Applied{New: 1, Duplicate: 1}) {
		t.Errorf("applied %+v", applied)
	}
	b.holds(values{"n": "1"})
	b.pull(a)
	agree(t, values{"n": "3"}, a, b)
}

func TestVerifyRefusals(t *testing.T) {
	a := inMemory(t)
	a.write(put("k", "v"))
	genuine := a.history()[0]

	_, err := openAt(t, "", Options{InMemory: true, Store: dag.StoreID{1}}).take(a.history())
	fails(t, err, ErrInvalid)

	known := false
	b := openAt(t, "", Options{InMemory: true, MayWrite: func(dag.PeerKey) bool { return known }})
	_, err = b.take(a.history())
	fails(t, err, ErrUnknownAuthor)
	known = true

	forged, err := dag.Assemble(*genuine, dag.Signature{1})
	ok(t, err)
	garbled, err := dag.NewSigner(dag.StoreID{}, ed25519.NewKeyFromSeed(make([]byte, 32))).Sign(nil, dag.Address{}, 1, []byte("not deltas"))
	ok(t, err)
	for _, cmd := range []*dag.Command{forged, garbled} {
		_, err = b.take([]*dag.Command{cmd})
		fails(t, err, ErrInvalid)
	}
	b.pull(a)
	agree(t, values{"k": `"v"`}, a, b)
}

func TestAWriteDescendsFromMoreHeadsThanItMayList(t *testing.T) {
	s, other := inMemory(t), inMemory(t)
	const writers = 2*limit.Parents + 5
	for range writers {
		w := inMemory(t)
		w.write(add("n", 1))
		s.pull(w)
	}
	receipt := s.write(include("s", "x"))
	if heads := s.Head().Frontier.Heads(); len(heads) != 1 || heads[0] != receipt.Command {
		t.Fatalf("heads %v, want only %v", heads, receipt.Command)
	}
	other.pull(s)
	agree(t, values{"n": fmt.Sprint(writers), "s": `["x"]`}, s, other)
}

func TestALaterWriteWinsWhateverTheClocks(t *testing.T) {
	at := func(when time.Time) copyOf {
		return openAt(t, "", Options{InMemory: true, Now: clockAt(when).now})
	}
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	future, present, past := at(now.AddDate(1, 0, 0)), at(now), at(time.Unix(0, 0))
	future.write(put("k", "future"))
	present.pull(future)
	present.write(put("k", "present"))
	past.pull(present)
	past.holds(values{"k": `"present"`})
	past.write(put("k", "past"))
	future.pull(past)
	present.pull(past)
	agree(t, values{"k": `"past"`}, future, present, past)
	if stamp := present.history()[1].Stamp; stamp > now.Add(limit.ClockLead).UnixMicro() {
		t.Errorf("the clock followed a stamp to %v", time.UnixMicro(stamp))
	}
}

func TestAClonedProcessTakesANewReplica(t *testing.T) {
	o := Options{InMemory: true, Key: ed25519.NewKeyFromSeed(make([]byte, 32))}
	a, clone := openAt(t, "", o), openAt(t, "", o)
	a.write(include("s", "before"))
	clone.pull(a)
	clone.writer.signer = a.writer.signer
	a.write(put("a", "1"))
	clone.write(put("clone", "1"))

	a.pull(clone)
	clone.pull(a)
	a.write(add("n", 1))
	clone.write(add("n", 2))
	a.pull(clone)
	clone.pull(a)
	agree(t, values{"s": `["before"]`, "a": `"1"`, "clone": `"1"`, "n": "3"}, a, clone)
	if stats := a.Stats(); stats.Forks != 1 || !stats.Twin {
		t.Errorf("stats %+v, want the fork reported", stats)
	}
}
