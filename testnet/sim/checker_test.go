package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
)

// txn is a transaction that some peer has begun.
type txn struct {
	effect
	seen     txnSet
	finished bool // It was not rolled back.
}

// checker runs every transaction on the model too, and judges what peers read.
// It is safe for concurrent use.
type checker struct {
	mu    sync.Mutex
	txns  []txn
	order order
	// clocks numbers the vector that readClock uses.
	clocks int
}

// causal returns the transactions that r shows, which must include all that they had seen.
func (c *checker) causal(r *crdt.Reader) (txnSet, error) {
	held, err := readLedger(r)
	if err != nil {
		return held, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range held.numbers() {
		if !c.txns[n].finished {
			return held, fmt.Errorf("not atomic: transaction %d shows, though it was rolled back", n)
		}
		if missing := c.txns[n].seen.minus(held); !missing.empty() {
			return held, fmt.Errorf("not causal: transaction %d shows without %v, which it had seen", n, missing)
		}
	}
	return held, nil
}

func (c *checker) stateAfter(held txnSet) state {
	s := state{}
	for _, n := range held.numbers() {
		s.apply(c.txns[n].effect)
	}
	return s
}

// values checks every value in r, which shows the transactions in held.
func (c *checker) values(r *crdt.Reader, held txnSet, now time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	got, err := readContents(r, c.order)
	if err != nil {
		return fmt.Errorf("wrong value: %w", err)
	}
	if d := got.difference(c.stateAfter(held).contents(now.UnixMicro())); d != "" {
		return fmt.Errorf("wrong value: after %v, %s", held, d)
	}
	return nil
}

// writer is who runs a transaction, and when.
type writer struct {
	replica string
	now     time.Time
}

// transact runs ops in tx and on the model, and returns the transaction with
// all that it has seen. Unless keep is set, the caller rolls it back.
func (c *checker) transact(tx *crdt.Tx, by writer, ops []crdt.Op, keep bool) (txnSet, error) {
	seen, err := c.causal(tx.Reader)
	if err != nil {
		return seen, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	n := len(c.txns)
	c.txns = append(c.txns, txn{seen: seen})
	e := &edit{state: c.stateAfter(seen), replica: by.replica, now: by.now.UnixMicro()}
	if err := c.readClock(tx, e); err != nil {
		return seen, err
	}
	ops = append(slices.Clip(ops), parseOp(fmt.Sprint("gset add ", ledgerKey, " ", n)), parseOp("gcounter add "+tallyKey+" 1"))
	for _, op := range ops {
		if err := c.both(tx, e, op); err != nil {
			return seen, fmt.Errorf("wrong value: transaction %d, %s %s %s: %w", n, op.Type, op.Op, slotOf(op).place, err)
		}
	}
	c.txns[n].effect, c.txns[n].finished = e.effect, keep
	return seen.with(n), nil
}

// readClock learns the hybrid clock, which the model cannot know, by ticking a
// vector. An entry never falls, so it takes a new vector whenever that clock may.
func (c *checker) readClock(tx *crdt.Tx, e *edit) error {
	key := fmt.Sprint("clock", c.clocks)
	tick := parseOp("vector tick " + key)
	if err := tx.Do(tick); err != nil {
		return err
	}
	entries, err := tx.Vector(key).Entries()
	if err != nil {
		return err
	}
	for replica, stamp := range entries {
		if replica.String() == e.replica {
			e.stamp = stamp
		}
	}
	const longestLead = 2 * limit.ClockLead
	if lead := time.Duration(e.stamp-e.now) * time.Microsecond; lead < 0 || lead > longestLead+time.Microsecond {
		return fmt.Errorf("wrong value: the hybrid clock is %v ahead of the wall clock", lead)
	} else if lead > longestLead {
		c.clocks++
	}
	return e.do(tick, nil)
}

func (c *checker) clockWasSet() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clocks++
}

// both runs one operation in tx and on the model, which must agree on whether it is refused.
func (c *checker) both(tx *crdt.Tx, e *edit, op crdt.Op) error {
	at := slotOf(op)
	var removed, spliced []rune
	if (at.typ == "list" || at.typ == "text") && op.Op != "delete" {
		old, err := elements(tx.Reader, at)
		if err != nil {
			return err
		}
		var from, to int
		op, from, to = fit(op, len(old))
		removed, spliced = old[from:to], slices.Concat(old[:from], []rune(op.Args["value"]), old[to:])
	}
	got, want := tx.Do(op), e.do(op, removed)
	if !errors.Is(got, want) {
		return errors.New(fmt.Sprint("the result is ", got, ", and the model has ", want))
	}
	if got != nil {
		return nil
	}
	return c.order.learn(at, spliced)
}

// fit brings the positions of op within a length, and returns the span that it replaces.
func fit(op crdt.Op, length int) (_ crdt.Op, from, to int) {
	if op.Op == "append" {
		return op, length, length
	}
	from = int(number(op, "index")) % (length + 1)
	to = min(from+int(number(op, "count")), length)
	op.Args = maps.Clone(op.Args)
	op.Args["index"] = strconv.Itoa(from)
	if op.Op != "insert" {
		op.Args["count"] = strconv.Itoa(to - from)
	}
	return op, from, to
}
