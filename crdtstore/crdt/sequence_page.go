package crdt

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

	"github.com/plaitdb/plait/crdtstore/crdt/rga"
)

// walkSequence visits the elements from a position on, a few at a time, until
// visit returns false. Visit must not write, nor change values.
func walkSequence[E rga.Element](v *value, from int, visit func(first rga.ID, values []E) bool) error {
	// Edits interleave blocks, so one that was just read is often needed again.
	const keptBlocks, keptRowBytes = 256, 64 << 10
	kept := map[rga.BlockID]*rga.Block[E]{}
	load := func(id rga.BlockID) (*rga.Block[E], error) {
		if b := kept[id]; b != nil {
			return b, nil
		}
		name := blockName(id)
		row, err := v.liveRow(name)
		if err != nil {
			return nil, err
		}
		b, err := parseBlock[E](name, row)
		if len(kept) == keptBlocks {
			clear(kept)
		}
		if len(row) <= keptRowBytes {
			kept[id] = &b
		}
		return &b, err
	}
	o, err := v.order()
	if err != nil {
		return err
	}
	failed := o.Walk(from, func(first rga.ID, n int) bool {
		var b *rga.Block[E]
		if b, err = load(first.Block()); err != nil {
			return false
		}
		values, ok := b.Values(first, n)
		if !ok {
			err = failure(ErrDamaged, "%s is damaged: its index lists an element that its rows lack", v.rec.addr)
		}
		return ok && visit(first, values)
	})
	return v.sequenceError(errors.Join(err, failed))
}

// sliceSequence returns count elements from index on.
func sliceSequence[E rga.Element](v *value, index, count int) ([]E, error) {
	if index < 0 || count < 0 || int64(count) > v.size-int64(index) {
		return nil, failure(ErrRange, "%s: cannot read %d at index %d when length is %d: %v", v.rec.addr, count, index, v.size, ErrRange)
	}
	if count == 0 {
		return nil, nil
	}
	out := make([]E, 0, count)
	err := walkSequence(v, index, func(_ rga.ID, values []E) bool {
		out = append(out, values[:min(len(values), count-len(out))]...)
		return len(out) < count
	})
	return out, err
}

// sequenceCursor is where a page begins. As text it is the number of elements
// before it, and after a colon the last of them. That element keeps pages seamless
// while others edit; the number is what Assign needs, and what people can type.
type sequenceCursor struct {
	passed int
	last   rga.ID
}

func (c sequenceCursor) String() string {
	return strconv.Itoa(c.passed) + ":" + base64.RawURLEncoding.EncodeToString(c.last.AppendKey(nil))
}

func parseSequenceCursor(text string) (c sequenceCursor, err error) {
	if text == "" {
		return c, nil
	}
	number, element, exact := strings.Cut(text, ":")
	if c.passed, err = strconv.Atoi(number); err == nil && exact {
		key, _ := base64.RawURLEncoding.DecodeString(element) // A fault leaves it too short.
		c.last, err = rga.ParseID(key)
	}
	if err != nil || c.passed < 0 {
		return c, invalid(`%.60q is not a place in a list or text: give a page's "next", or the number of elements to skip`, text)
	}
	return c, nil
}

// position returns where c is in v now.
func (c sequenceCursor) position(v *value) (int, error) {
	if c.last == (rga.ID{}) {
		return c.passed, nil
	}
	o, err := v.order()
	if err != nil {
		return 0, err
	}
	position, err := o.After(c.last)
	if errors.Is(err, rga.ErrRange) {
		return 0, failure(ErrStalePosition, "%s has never held the element that this page should follow: read it from the start", v.rec.addr)
	}
	return position, v.sequenceError(err)
}

// pageSequence offers take each element of the page with its number, until take refuses one.
func pageSequence[E rga.Element](v *value, p *page, take func(n int, element E) bool) error {
	c, err := parseSequenceCursor(p.after)
	if err != nil {
		return err
	}
	from, err := c.position(v)
	if err != nil {
		return err
	}
	n := 0
	return walkSequence(v, from, func(first rga.ID, values []E) bool {
		for i, element := range values {
			if !take(n, element) {
				p.next = sequenceCursor{c.passed + n, c.last}.String()
				return false
			}
			n, c.last = n+1, first.Plus(i)
		}
		return true
	})
}

// assignSequence replaces what lies between the common start and the common end of
// the page as it is and as it is wanted. A page that is not the last stands for as
// many elements as it has.
func assignSequence[E rga.Element](v *value, in Value, wanted []E) error {
	c, err := parseSequenceCursor(in.After)
	if err != nil {
		return err
	}
	start, end := c.passed, int(v.size)
	if start > end {
		return failure(ErrRange, "%s has length %d, and this page begins at %d: an earlier page is missing", v.rec.addr, end, start)
	}
	if in.Next != "" {
		end = min(end, start+len(wanted))
	}
	head := min(end-start, len(wanted))
	if err := eachMismatch(v, start, wanted[:head], func(i int) bool { head = i; return false }); err != nil {
		return err
	}
	start, wanted = start+head, wanted[head:]
	both := min(end-start, len(wanted))
	tail := both
	if err := eachMismatch(v, end-both, wanted[len(wanted)-both:], func(i int) bool { tail = both - 1 - i; return true }); err != nil {
		return err
	}
	return spliceSequence(v, present, start, end-start-tail, wanted[:len(wanted)-tail])
}

// eachMismatch compares v from a position on with wanted, and visits the indexes
// of wanted that differ, until visit returns false.
func eachMismatch[E rga.Element](v *value, from int, wanted []E, visit func(i int) bool) error {
	if len(wanted) == 0 {
		return nil
	}
	i := 0
	return walkSequence(v, from, func(_ rga.ID, values []E) bool {
		for _, element := range values[:min(len(values), len(wanted)-i)] {
			if element != wanted[i] && !visit(i) {
				return false
			}
			i++
		}
		return i < len(wanted)
	})
}
