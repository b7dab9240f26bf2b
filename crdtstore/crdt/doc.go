// Package crdt holds Plait's data types, and the engine that runs them on an
// ordered table. It does no I/O and reads no clock; only [Memory], which makes
// the package usable with no store, does the latter.
//
// A value is a set of rows, each a small lattice: a register, one replica's
// share of a counter, one element of a set. A write is a few rows, and each
// type has one join, which serves to apply a command, to coalesce waiting
// writes, to repair a peer and to merge the typed deltas such as [ORSetDelta].
//
// Programs read and write through typed handles ([Counter], [Set] and so on),
// which a [Reader] or [Tx] gives out by key. Front ends use [Op], [Value] and
// [Types], and so need not know any type by name.
//
// A store has three duties. It passes what peers send through [Parse] or
// [CheckRow] before [Apply] or [JoinRows]. It runs local transactions one at a
// time in a [Draft], and rolls back the table and the [Totals] if one fails.
// And it keeps the Totals with the table that they describe.
package crdt
