package rga

import (
	"iter"
	"math/bits"
)

// mask is a set of offsets in a block.
type mask [BlockSize / 64]uint64

// add puts the offsets from lo up to hi into m.
func (m *mask) add(lo, hi int) {
	for lo < hi {
		n := min(hi-lo, 64-lo&63)
		m[lo>>6] |= ^uint64(0) >> (64 - n) << (lo & 63)
		lo += n
	}
}

func maskOf(first ID, n int) (m mask) {
	m.add(first.offset(), first.offset()+n)
	return m
}

func (m *mask) has(offset int) bool { return m[offset>>6]>>(offset&63)&1 != 0 }

func (m *mask) empty() bool { return m[0]|m[1]|m[2]|m[3] == 0 }

func (m *mask) unite(o *mask) {
	m[0], m[1], m[2], m[3] = m[0]|o[0], m[1]|o[1], m[2]|o[2], m[3]|o[3]
}

func (m *mask) intersect(o *mask) {
	m[0], m[1], m[2], m[3] = m[0]&o[0], m[1]&o[1], m[2]&o[2], m[3]&o[3]
}

func (m *mask) subtract(o *mask) { m.difference(m, o) }

// difference sets m to the offsets of a that are not in b.
func (m *mask) difference(a, b *mask) {
	m[0], m[1], m[2], m[3] = a[0]&^b[0], a[1]&^b[1], a[2]&^b[2], a[3]&^b[3]
}

// rank counts the offsets below offset.
func (m *mask) rank(offset int) (n int) {
	for _, word := range m[:offset>>6] {
		n += bits.OnesCount64(word)
	}
	if offset < BlockSize {
		n += bits.OnesCount64(m[offset>>6] & (1<<(offset&63) - 1))
	}
	return n
}

func (m *mask) count() int { return m.rank(BlockSize) }

// last returns the highest offset, or -1.
func (m *mask) last() int {
	for i := len(m) - 1; i >= 0; i-- {
		if m[i] != 0 {
			return i*64 + bits.Len64(m[i]) - 1
		}
	}
	return -1
}

// ranges yields the start and end of each longest stretch of offsets.
func (m *mask) ranges() iter.Seq2[int, int] {
	return func(yield func(lo, hi int) bool) {
		// An edge is a bit that differs from the one below it. Edges start and end in turn.
		lo, below := -1, uint64(0)
		for i := range len(m) + 1 {
			var word uint64
			if i < len(m) {
				word = m[i]
			}
			for edges := word ^ (word<<1 | below); edges != 0; edges &= edges - 1 {
				if edge := i*64 + bits.TrailingZeros64(edges); lo < 0 {
					lo = edge
				} else if yield(lo, edge) {
					lo = -1
				} else {
					return
				}
			}
			below = word >> 63
		}
	}
}
