// Package rga is a replicated sequence: the Replicated Growable Array of Roh,
// Jeon, Kim and Lee (2011). It does no I/O and reads no clock.
//
// Every element has an [ID] and a parent, the element that it was typed after.
// The sequence is that tree in preorder, with siblings in descending ID order.
// A removed element loses its value and keeps its place.
//
// The replicated state is a set of [Block] values, each covering 256 consecutive
// IDs of one replica, and a [Delta] is a few of them. The order is not stored in
// them. An [Index] derives it, in memory or in the entries of a table, and gives
// the same answer in whatever order the blocks arrive. [Text] puts the two
// together in memory.
package rga

import "errors"

var (
	// ErrRange means that a position or a count does not fit the sequence.
	ErrRange = errors.New("position out of range")

	// ErrMalformed means that an element, a block or an index entry is not valid.
	ErrMalformed = errors.New("malformed sequence data")

	// ErrStale means that an index cannot tell what the sequence was at that time.
	ErrStale = errors.New("the sequence was reordered since")
)
