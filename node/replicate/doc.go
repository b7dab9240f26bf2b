// Package replicate keeps a store in step with its neighbours: it spreads new
// commands, sends heartbeats, and decides when and how to sync.
//
// It chooses no neighbours and checks no membership. The caller connects to a
// bounded set of members, hands each to Add on both sides, and closes the
// connection when told to by Config.Drop.
//
// All decisions are made by the core, which opens no streams, starts no
// goroutines and reads no clock: events and ticks go in, and frames and effects
// come out. The Replicator holds the core under one lock and does what it says.
// docs/spread.md describes the protocol.
package replicate
