// Package riblt finds the difference between two sets with a rateless
// invertible Bloom lookup table (Yang, Gilad and Alizadeh, "Practical Rateless
// Set Reconciliation", SIGCOMM 2024).
//
// An [Encoder] turns one set into an open-ended stream of cells. A [Decoder]
// that holds the other set reads the stream until it knows what each side
// lacks. That takes about 1.36 cells for each differing symbol when there are
// many, whatever the size of the sets, and nobody estimates the difference
// beforehand.
//
// There are three ways to hold a set:
//
//   - [NewEncoder] keeps the symbols in memory and refuses duplicates.
//   - [NewScanEncoder] keeps none, and reads them again as the stream grows.
//   - [Prefix] keeps the first cells up to date while the set changes.
//
// Each can also be the local side of a decoder: see [NewDecoderFrom]. A
// [Sketch] serves protocols that fix the number of cells in advance.
//
// The package opens no streams and starts no goroutines. The caller
// authenticates its peer, compares [Codec.CompatibilityID] with it, delivers
// cells in order, bounds bytes and time, and tells the sender when to stop.
// Codecs may be shared between goroutines; the other types need a lock.
package riblt

// ProtocolVersion names the mapping, the meaning of a cell, its binary form and
// the hashes of the built-in codecs. It is part of their compatibility IDs.
const ProtocolVersion = "plait-riblt/1"
