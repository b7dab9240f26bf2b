package limit

import "time"

// These bounds keep a store's membership small enough to hold in memory.
const (
	// RosterBytes bounds the membership records, which is about 10,000 members.
	// Revocations may use as much again, and the founder's records are never
	// refused, so a member that fills the roster can still be put out.
	RosterBytes = 4 << 20

	// RecordBytes bounds one record: a revocation that lists a full roster.
	RecordBytes = 1 << 20

	// TicketUses bounds the peers that one ticket admits. A guess.
	TicketUses = 10_000

	// TicketBytes bounds the text of a ticket, with whatever was pasted around it.
	TicketBytes = 16 << 10

	// HelloBytes bounds a frame from a peer that has not proved membership. It
	// holds a chain of several hundred admissions.
	HelloBytes = 256 << 10
)

// These bounds keep a peer's connections few, however large the store.
const (
	// FullMesh is the size up to which every member links to every other.
	FullMesh = 10

	// Rings is how many links a member of a larger store makes. It takes about
	// as many again from others.
	Rings = 4

	// Crowd is the number of links from which a bootstrap peer keeps only those
	// that have nowhere else to go.
	Crowd = 16

	// Links bounds the links of a peer that is the only one others can reach.
	Links = 256

	// PeerConnections bounds all connections, strangers' included. Half of them may
	// come from one IP address.
	PeerConnections = 1024

	// Streams bounds the streams that one peer has open to this one.
	Streams = 64

	// StreamMemory bounds the receive windows of all streams together.
	StreamMemory = 1 << 30

	// Knocks bounds the hellos and joins under way from peers that are not known
	// to be members. Each may hold HelloBytes for a few seconds.
	Knocks = 64

	// Dials bounds the members being dialled at one time.
	Dials = FullMesh

	// PeerAddrs bounds the addresses kept for one peer from each kind of source.
	PeerAddrs = 16

	// AddrBytes bounds one encoded address: a full DNS name and a port.
	AddrBytes = 300

	// Leads bounds the peers found by mDNS that are not known to be members.
	Leads = 32

	// Copies bounds the live copies of one identity that a peer links to.
	Copies = 4

	// FirstBan is how long a member that broke the protocol is kept out. It
	// doubles with each offence, up to LongestBan.
	FirstBan   = 30 * time.Second
	LongestBan = 15 * time.Minute
)
