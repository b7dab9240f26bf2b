// Package protocol holds the conversations that peers have over libp2p
// streams: their IDs, their frames and the limits on both.
//
// It dials nobody and decides nothing about when to talk. The caller opens a
// stream to an authenticated peer, checks that the peer may have the
// conversation, and wraps the stream in a Conn. When a conversation ends in
// ErrMisbehaved, the caller disconnects that peer.
package protocol

import (
	"context"

	libp2p "github.com/libp2p/go-libp2p/core/protocol"
)

// ID names a conversation and the version of its frames.
type ID = libp2p.ID

// Each conversation has a stream of its own.
const (
	HelloID  ID = "/plait/hello/1"  // Members prove membership and compare versions.
	JoinID   ID = "/plait/join/1"   // A newcomer redeems a ticket.
	RosterID ID = "/plait/roster/1" // Members exchange membership records.
	SampleID ID = "/plait/sample/1" // A peer pulls commands by graph sampling.
	RIBLTID  ID = "/plait/riblt/1"  // Peers exchange commands by a RIBLT over their tips.
	PushID   ID = "/plait/push/1"   // New commands and heartbeats.
	StateID  ID = "/plait/state/1"  // A peer pulls rows that no history can give it.
)

// Opener starts a conversation with one peer.
type Opener func(ctx context.Context, id ID) (*Conn, error)
