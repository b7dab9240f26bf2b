package rga

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Text is one replica of a text, in memory. Positions count Unicode code points.
// It is not safe for concurrent use.
type Text struct {
	next   ID
	index  *Index
	blocks map[BlockID]*Block[rune]
	recent *Block[rune]
}

// A Text is never pinned, so all its changes share one time, and their spans merge.
const textTime = 1

// NewText returns an empty text. No other Text that shares its edits may use the
// same replica, so a random one is best.
func NewText(replica [16]byte) *Text {
	return &Text{next: ID{1, ReplicaOf(replica)}, index: NewIndex(), blocks: map[BlockID]*Block[rune]{}}
}

// Splice replaces count code points at index with text. It returns the delta for
// the other replicas to merge.
func (t *Text) Splice(index, count int, text string) (Delta[rune], error) {
	if !utf8.ValidString(text) {
		return Delta[rune]{}, fmt.Errorf("text is not UTF-8: %w", ErrMalformed)
	}
	d, _, err := Splice(t.index, index, count, []rune(text), t.next)
	t.Merge(d)
	return d, err
}

// Merge applies a delta, and keeps no part of it.
func (t *Text) Merge(d Delta[rune]) {
	relinked := false
	for i := range d.blocks {
		from := &d.blocks[i]
		b := t.block(from.id)
		c := b.Join(from)
		if relinked = relinked || c.Relinked; !relinked {
			must(t.index.Update(&b.Shape, &c, textTime))
		}
		t.next.Counter = max(t.next.Counter, from.LastCounter()+1)
	}
	if relinked {
		shapes := make([]*Shape, 0, len(t.blocks))
		for _, b := range t.blocks {
			shapes = append(shapes, &b.Shape)
		}
		must(t.index.Rebuild(shapes, textTime))
	}
}

func (t *Text) block(id BlockID) *Block[rune] {
	if t.recent == nil || t.recent.id != id {
		if t.recent = t.blocks[id]; t.recent == nil {
			t.recent = new(NewBlock[rune](id))
			t.blocks[id] = t.recent
		}
	}
	return t.recent
}

// Len returns the length in code points.
func (t *Text) Len() int { return t.index.Len() }

// String returns the text.
func (t *Text) String() string {
	var s strings.Builder
	s.Grow(t.Len())
	must(t.index.Walk(0, func(first ID, n int) bool {
		values, _ := t.block(first.Block()).Values(first, n)
		for _, r := range values {
			s.WriteRune(r)
		}
		return true
	}))
	return s.String()
}

// State returns one delta that has the effect of every edit made or merged so far.
func (t *Text) State() Delta[rune] {
	var all Delta[rune]
	for _, b := range t.blocks {
		all.blocks = append(all.blocks, *b)
	}
	return Combine(all)
}

// must is for an index in memory, which has no table to fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
