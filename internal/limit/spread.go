package limit

import "time"

// These bounds hold for the live spread of commands. Reaching one loses
// nothing: a sync fetches whatever was left out.
const (
	// Heartbeat is the time between heartbeats.
	Heartbeat = 2 * time.Second

	// Silence is how long a neighbour may say nothing before it counts as dead.
	// It lets a loaded machine be late with three heartbeats.
	Silence = 8 * time.Second

	// RecentBytes bounds the newest commands that are kept in memory for
	// neighbours to ask for, and also those queued for any one neighbour.
	// A low-memory peer allows a quarter.
	RecentBytes = 8 << 20

	// InboxBytes bounds the commands from one neighbour that wait for their
	// parents or for the disk. A low-memory peer allows a quarter.
	InboxBytes = 4 << 20

	// LiveReplicas bounds the replicas that one link keeps track of. A guess,
	// far above the writers that are active within ten minutes.
	LiveReplicas = 4096

	// PushNotes bounds the offers, requests and acknowledgements that one frame
	// carries, and so those that may wait for a neighbour that does not read.
	PushNotes = 4 * LiveReplicas

	// Conversations bounds the syncs and state transfers served to one neighbour
	// at a time. It needs one, and more only while those before are winding down.
	Conversations = 4

	// MarkHeads bounds the heads that a peer lists to say what it holds.
	MarkHeads = 256

	// Polls bounds the questions about who holds a write that one peer relays at a time.
	Polls = 4096

	// PollHolders bounds the answers to one such question.
	PollHolders = 1024
)
