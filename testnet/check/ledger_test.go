package check

import (
	"bytes"
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

var epoch = time.Unix(1e9, 0)

// written returns a ledger of three peers, whose writers have had so many transactions acknowledged, a second apart.
func written(counts ...int) *Ledger {
	l := NewLedger(Workload{Peers: 3, WritersEach: 1, Seed: 7})
	for w, n := range counts {
		for i := range n {
			l.Next(w)
			l.Ack(w, epoch.Add(time.Duration(i)*time.Second))
		}
	}
	return l
}

func (l *Ledger) holding(c ...int64) State { return l.expect(c, Value{}, true) }

func (l *Ledger) see(peer int, s State) error { return l.Observe(peer, l.Acknowledged(), s, true) }

func want(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
}

// store applies operations with the real engine.
type store struct{ *crdt.Memory }

func (s store) apply(t *testing.T, ops []crdt.Op) State {
	t.Helper()
	_, err := s.Update(func(tx *crdt.Tx) (err error) {
		for _, op := range ops {
			err = errors.Join(err, tx.Do(op))
		}
		return err
	})
	want(t, err, nil)
	var export bytes.Buffer
	for v, err := range s.Reader().Export("") {
		want(t, err, nil)
		export.Write(append(v.AppendJSON(nil), '\n'))
	}
	state, err := ParseExport(export.Bytes())
	want(t, err, nil)
	return state
}

// filled returns a store that holds some rounds of every writer's transactions, checked at each step.
func filled(t *testing.T, rounds int) (*Ledger, store) {
	l, s := written(), store{crdt.NewMemory(crdt.Replica{1})}
	for i := range 3 * rounds {
		state := s.apply(t, l.Next(i%3).Ops)
		l.Ack(i%3, epoch)
		want(t, l.see(0, state), nil)
	}
	return l, s
}

func TestEveryOperationLeftOutIsNoticed(t *testing.T) {
	const rounds = names + present // By then every name has been reused.
	for skipped := range written().txn(0, rounds+1).Ops {
		l, s := filled(t, rounds)
		ops := l.Next(0).Ops
		op := ops[skipped]
		err := l.see(0, s.apply(t, append(ops[:skipped], ops[skipped+1:]...)))
		// The contested register may rightly keep another writer's value.
		if !errors.Is(err, ErrPartial) && op.Key != latestKey {
			t.Errorf("without %s %s: got %v", op.Op, op.Key, err)
		}
	}
}

func TestATransactionAppliedTwice(t *testing.T) {
	l, s := filled(t, 2)
	want(t, l.see(0, s.apply(t, l.txn(1, 2).Ops)), ErrPhantom)
}

func TestATransactionLostFromTheMiddle(t *testing.T) {
	l, s := filled(t, 2)
	l.Next(1)
	l.Ack(1, epoch)
	want(t, l.see(0, s.apply(t, l.Next(1).Ops)), ErrPartial)
}

func TestAStaleWinnerOrAStrayKey(t *testing.T) {
	l := written(3, 3, 3)
	for key, text := range map[string]string{latestKey: label(1, 2), "stray": "x"} {
		s := maps.Clone(l.holding(3, 3, 3))
		s[key] = value(crdt.TypeRegister, text)
		want(t, l.see(0, s), ErrPartial)
	}
}

func TestLoss(t *testing.T) {
	l := written(5, 5, 0)
	want(t, l.see(0, l.holding(4, 5, 0)), ErrLost)
	want(t, l.see(2, l.holding(4, 5, 0)), nil) // It is only behind.
	want(t, l.see(2, l.holding(4, 4, 0)), ErrLost)
}

func TestAWriteInDoubtIsSettledByTheRestart(t *testing.T) {
	l := written(1, 1, 0)
	l.Next(0)
	l.Next(1)
	want(t, l.see(0, l.holding(2, 0, 0)), nil)
	want(t, l.see(1, l.holding(0, 1, 0)), nil)
	if repeat := l.Resolve(0, epoch); len(repeat) != 1 || repeat[0].IdempotencyKey == "" {
		t.Fatalf("the stored write is to be repeated under its key, but got %v", repeat)
	}
	if repeat := l.Resolve(1, epoch); len(repeat) != 0 {
		t.Fatalf("the absent write is not to be repeated, but got %v", repeat)
	}
	if n := l.Tally(); n.InDoubt != 2 || n.DoubtsStored != 1 || n.Acknowledged != 3 {
		t.Fatalf("tally %+v", n)
	}
	want(t, l.see(0, l.holding(1, 0, 0)), ErrLost)
	want(t, l.see(2, l.holding(2, 2, 0)), ErrPhantom)
}

func TestAnEffectBeforeItsCause(t *testing.T) {
	l := written(2, 1, 0)
	want(t, l.see(1, l.holding(2, 1, 0)), nil)
	l.Next(1)
	want(t, l.see(2, l.holding(0, 1, 0)), nil)
	want(t, l.see(2, l.holding(1, 2, 0)), ErrCausality)
	want(t, l.see(2, l.holding(2, 2, 0)), nil)
}

func TestCut(t *testing.T) {
	l := written(1, 1, 1)
	l.Cut([]int{2})
	for _, w := range []int{0, 1, 2} {
		if l.WroteApart() == nil {
			t.Fatal("the far side has not written yet")
		}
		l.Next(w)
		l.Ack(w, epoch)
	}
	want(t, l.WroteApart(), nil)
	want(t, l.see(0, l.holding(2, 2, 1)), nil)
	want(t, l.see(0, l.holding(2, 2, 2)), ErrFalseCut)
	want(t, l.see(2, l.holding(2, 1, 2)), ErrFalseCut)
	l.Heal()
	want(t, l.see(2, l.holding(2, 1, 2)), nil)
}

func TestConvergenceAndLag(t *testing.T) {
	l := written(4, 1, 0)
	all := l.holding(4, 1, 0)
	want(t, errors.Join(l.see(0, all), l.see(1, all), l.see(2, l.holding(2, 1, 0))), nil)
	want(t, l.Converged(), ErrDiverged)
	if behind, current := l.Lag(2, epoch.Add(9*time.Second)), l.Lag(0, epoch.Add(9*time.Second)); behind != 7*time.Second || current != 0 {
		t.Fatalf("lags are %v and %v, want 7s and 0s", behind, current)
	}

	other := maps.Clone(all)
	other[latestKey] = value(crdt.TypeRegister, label(0, 4))
	want(t, l.see(2, other), nil)
	want(t, l.Converged(), ErrDiverged)
	want(t, l.see(2, all), nil)
	want(t, l.Converged(), nil)
}

func TestTrend(t *testing.T) {
	for name, c := range map[string]struct {
		at    func(i int) int
		grows bool
	}{
		"flat":              {func(int) int { return 100 }, false},
		"warming up":        {func(i int) int { return min(i, 90) }, false},
		"sawtooth":          {func(i int) int { return 100 + 3*(i%70) }, false},
		"within the slack":  {func(i int) int { return i / 60 }, false},
		"leak":              {func(i int) int { return 100 + i/4 }, true},
		"leak and sawtooth": {func(i int) int { return 100 + i/2 + 3*(i%20) }, true},
	} {
		samples := make([]float64, 300)
		for i := range samples {
			samples[i] = float64(c.at(i))
		}
		if middle, last, grows := Trend(samples, 5); grows != c.grows {
			t.Errorf("%s: from %v to %v, grows is %v", name, middle, last, grows)
		}
	}
}
