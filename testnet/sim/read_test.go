package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// Besides its operations, each transaction adds its number to a set and one to
// a counter. So any state names the transactions that it must be the result of.
const (
	ledgerKey = "ledger"
	tallyKey  = "tally"
)

// txnSet is a set of transactions, by number.
type txnSet [16]uint64

func (s txnSet) with(n int) txnSet {
	s[n/64] |= 1 << (n % 64)
	return s
}

func (s txnSet) plus(o txnSet) txnSet {
	for i := range s {
		s[i] |= o[i]
	}
	return s
}

func (s txnSet) minus(o txnSet) txnSet {
	for i := range s {
		s[i] &^= o[i]
	}
	return s
}

func (s txnSet) empty() bool { return s == txnSet{} }

func (s txnSet) numbers() (numbers []int) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			numbers = append(numbers, i*64+bits.TrailingZeros64(word))
		}
	}
	return numbers
}

func (s txnSet) String() string { return fmt.Sprint(s.numbers()) }

// readLedger returns the transactions that r shows, and checks the tally against them.
func readLedger(r *crdt.Reader) (held txnSet, _ error) {
	count := int64(0)
	for element, err := range r.GSet(ledgerKey).All() {
		if err != nil {
			return held, err
		}
		held = held.with(must(strconv.Atoi(string(element))))
		count++
	}
	tally, err := r.GCounter(tallyKey).Value()
	if err == nil && tally != count {
		err = fmt.Errorf("not atomic: %d transactions are in the ledger and %d in the tally", count, tally)
	}
	return held, err
}

func read(r *crdt.Reader, at slot) (crdt.Value, error) {
	names := strings.Split(at.place, "/")
	return r.Read(names[0], crdt.ReadOptions{Path: names[1:], Type: at.typ})
}

// elements returns a list or text in order, or nothing if there is none. The
// items of a list are one character each.
func elements(r *crdt.Reader, at slot) ([]rune, error) {
	v, err := read(r, at)
	if errors.Is(err, crdt.ErrNotFound) || errors.Is(err, crdt.ErrWrongType) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return elementsOf(v)
}

func elementsOf(v crdt.Value) ([]rune, error) {
	items := make([]string, 1)
	var err error
	if v.Type == "text" {
		err = json.Unmarshal(v.Value, &items[0])
	} else {
		err = json.Unmarshal(v.Value, &items)
	}
	return []rune(strings.Join(items, "")), err
}

// reading is all that one state shows, by the calls that a user has.
type reading struct {
	*crdt.Reader
	contents contents
	order    order
}

func readContents(r *crdt.Reader, o order) (contents, error) {
	all := reading{r, contents{}, o}
	for v, err := range r.Values("", "", crdt.ReadOptions{}) {
		if err == nil {
			err = all.place(v.Key, v)
		}
		if err != nil {
			return nil, err
		}
	}
	return all.contents, nil
}

func (r reading) place(place string, winner crdt.Value) error {
	held := []crdt.Type{winner.Type}
	err := r.value(slot{place, winner.Type}, winner)
	for _, t := range slices.Backward(winner.Conflicts) {
		held = append(held, t)
		loser, failed := read(r.Reader, slot{place, t})
		if failed != nil {
			return failed
		}
		err = errors.Join(err, r.value(slot{place, t}, loser))
	}
	r.contents[slot{place, ""}] = fmt.Sprint(held)
	return err
}

func (r reading) value(at slot, v crdt.Value) error {
	switch {
	case at.typ == "map":
		var fields map[string]crdt.Value
		err := json.Unmarshal(v.Value, &fields)
		for name, field := range fields {
			err = errors.Join(err, r.place(path.Join(at.place, name), field))
		}
		return err
	case at.typ == "list" || at.typ == "text":
		inOrder, err := elementsOf(v)
		r.contents[at] = string(slices.Sorted(slices.Values(inOrder)))
		return errors.Join(err, r.order.learn(at, inOrder))
	case !v.Expires.IsZero():
		r.contents[at] = fmt.Sprintf("%s until %d", v.Value, v.Expires.UnixMicro())
	default:
		r.contents[at] = string(v.Value)
	}
	return nil
}
