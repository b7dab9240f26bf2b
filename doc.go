// Package plait is the root of a peer-to-peer store of typed values, and holds no code.
//
// To embed a peer, start at [github.com/plaitdb/plait/node]. For a store with no
// network, see [github.com/plaitdb/plait/crdtstore]. The command is cmd/peer.
package plait
