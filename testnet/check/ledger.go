// Package check decides whether the peers of a testnet kept their promises. It
// makes the transactions, is told which were acknowledged, and judges each
// snapshot of a peer by its values. It does no I/O and reads no clock.
package check

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"
	"time"
)

// The ways in which a run can fail.
var (
	ErrLost      = errors.New("a write was lost")
	ErrPhantom   = errors.New("a write was applied twice, or never made")
	ErrPartial   = errors.New("the values are not those of whole transactions")
	ErrCausality = errors.New("an effect came before its cause")
	ErrDiverged  = errors.New("peers differ")
	ErrFalseCut  = errors.New("the cut was not real")
	ErrGrowth    = errors.New("a resource keeps growing")
)

// Counts says how many of each writer's transactions something holds.
type Counts []int64

// lacking returns a writer of which c holds less than other does, or -1.
func (c Counts) lacking(other Counts) int {
	for w, n := range other {
		if c[w] < n {
			return w
		}
	}
	return -1
}

// cause says that a writer's transactions from first on were written at a peer
// that already held some counts.
type cause struct {
	first int64
	held  Counts
}

// Tally sums up the transactions of a run.
type Tally struct {
	Acknowledged int64 // Includes those in doubt that proved to be stored.
	InDoubt      int64 // Sent to a peer that ended before it answered.
	DoubtsStored int64 // In doubt, and found whole after the restart.
	Snapshots    int64 // Snapshots judged.
}

// Ledger is the record of a run. It is safe for concurrent use, provided that
// each writer has one transaction out at a time and each peer one Observe.
type Ledger struct {
	Workload

	mu      sync.Mutex
	sent    Counts        // Invariant: acked or one more.
	acked   Counts        // What the writers were promised.
	ackedAt [][]time.Time // By writer and transaction.
	causes  [][]cause     // By writer, in order.
	held    []Counts      // By peer, at its last snapshot. Replaced, never changed.
	winners []Value       // By peer: the contested register at its last snapshot.
	cut     *cut
	tally   Tally
}

// NewLedger starts the record of a run.
func NewLedger(k Workload) *Ledger {
	n := k.writers()
	return &Ledger{
		Workload: k, sent: make(Counts, n), acked: make(Counts, n),
		ackedAt: make([][]time.Time, n), causes: make([][]cause, n),
		held: slices.Repeat([]Counts{make(Counts, n)}, k.Peers), winners: make([]Value, k.Peers),
	}
}

// Next returns a writer's next transaction, which counts as sent.
func (l *Ledger) Next(w int) Txn {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent[w] = l.acked[w] + 1
	held, causes := l.held[l.home(w)], l.causes[w]
	if len(causes) == 0 || !slices.Equal(causes[len(causes)-1].held, held) {
		l.causes[w] = append(causes, cause{l.sent[w], held})
	}
	return l.txn(w, l.sent[w])
}

// Ack records that a writer's transaction was acknowledged.
func (l *Ledger) Ack(w int, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ack(w, now)
}

func (l *Ledger) ack(w int, now time.Time) {
	l.acked[w]++
	l.ackedAt[w] = append(l.ackedAt[w], now)
	l.tally.Acknowledged++
}

// Resolve settles the transactions that a peer left unanswered, by the snapshot
// just observed after its restart. One that is there must stay, and one that is
// not must never appear. It returns those that are there and have an
// idempotency key: sending them again must change nothing.
func (l *Ledger) Resolve(peer int, now time.Time) (repeat []Txn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w, n := range l.sent {
		if l.home(w) != peer || n == l.acked[w] {
			continue
		}
		l.tally.InDoubt++
		if l.held[peer][w] < n {
			l.sent[w]--
			continue
		}
		l.tally.DoubtsStored++
		l.ack(w, now)
		if t := l.txn(w, n); t.IdempotencyKey != "" {
			repeat = append(repeat, t)
		}
	}
	return repeat
}

// Acknowledged returns what has been acknowledged so far.
func (l *Ledger) Acknowledged() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.acked)
}

// Tally returns the totals so far.
func (l *Ledger) Tally() Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tally
}

// Observe judges one snapshot of a peer: of the whole store, or only of the
// keys under Live. before is what Acknowledged returned before it was taken.
func (l *Ledger) Observe(peer int, before Counts, s State, whole bool) error {
	held := l.counts(s)
	if err := l.record(peer, before, held, s[latestKey]); err != nil {
		return err
	}
	if difference, equal := compare(s, l.expect(held, s[latestKey], whole)); !equal {
		return fmt.Errorf("%w: on peer %d, %s", ErrPartial, peer, difference)
	}
	return nil
}

func (l *Ledger) record(peer int, before, held Counts, winner Value) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w, n := range held {
		wrong := func(kind error, but string, bound int64) error {
			return fmt.Errorf("%w: peer %d holds %d transactions of writer %d, but "+but, kind, peer, n, w, bound)
		}
		switch {
		case l.home(w) == peer && n < before[w]:
			return wrong(ErrLost, "it acknowledged %d", before[w])
		case n < l.held[peer][w]:
			return wrong(ErrLost, "it held %d before", l.held[peer][w])
		case n > l.sent[w]:
			return wrong(ErrPhantom, "%d were sent", l.sent[w])
		case l.cut != nil && l.cut.side(peer) != l.cut.side(l.home(w)) && n > l.cut.sent[w]:
			return wrong(ErrFalseCut, "only %d were sent before the two were parted", l.cut.sent[w])
		}
	}
	for w, n := range held {
		causes := l.causes[w]
		if i := sort.Search(len(causes), func(i int) bool { return causes[i].first > n }); i > 0 {
			if v := held.lacking(causes[i-1].held); v >= 0 {
				return fmt.Errorf("%w: peer %d holds transaction %s without %s, which its writer had seen",
					ErrCausality, peer, label(w, n), label(v, causes[i-1].held[v]))
			}
		}
	}
	l.held[peer], l.winners[peer] = held, winner
	l.tally.Snapshots++
	return nil
}

// Lacks returns nil if a peer's last snapshot held all of want, or else what it lacked.
func (l *Ledger) Lacks(peer int, want Counts) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w := l.held[peer].lacking(want); w >= 0 {
		return fmt.Errorf("%w: peer %d holds %d of the %d transactions that peer %d acknowledged to writer %d",
			ErrDiverged, peer, l.held[peer][w], want[w], l.home(w), w)
	}
	return nil
}

// Lag returns the age, at the time of a peer's last snapshot, of the oldest
// acknowledged transaction that the snapshot lacked.
func (l *Ledger) Lag(peer int, taken time.Time) (lag time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for w, n := range l.held[peer] {
		if n < l.acked[w] {
			lag = max(lag, taken.Sub(l.ackedAt[w][n]))
		}
	}
	return lag
}

// Converged checks that every peer's last snapshot held every acknowledged
// transaction, and that all agree on the one value that those leave open.
func (l *Ledger) Converged() error {
	acked := l.Acknowledged()
	for peer := range l.Peers {
		if err := l.Lacks(peer, acked); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for peer, winner := range l.winners {
		if winner != l.winners[0] {
			return fmt.Errorf("%w: %q is %v on peer 0 and %v on peer %d", ErrDiverged, latestKey, l.winners[0], winner, peer)
		}
	}
	return nil
}
