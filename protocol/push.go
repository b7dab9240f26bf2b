package protocol

import "github.com/plaitdb/plait/dag"

// Push is one frame of the stream that two neighbours keep open. Either side
// sends one whenever it has something to say, and every part is optional.
// Whatever a Push says that its sender holds is on the sender's disk.
type Push struct {
	Commands []*dag.Command
	Offers   []Offer
	Wants    []Want
	// Acks are the sender's tips of the replicas named by WantAcks.
	Acks []dag.Address

	Beat    *Beat
	State   *State // Sent when it has changed, and always before the first Mark.
	Mark    *Mark
	Verdict *Verdict
	// Repair says that the two sides hold the same commands but differ in state.
	Repair bool

	Polls   []Poll
	Holders []Holder
}

// Notes counts the entries of p that limit.PushNotes bounds.
func (p *Push) Notes() int {
	return len(p.Offers) + len(p.Wants) + len(p.Acks) + len(p.Polls) + len(p.Holders)
}

// Offer says that the sender holds a replica's commands up to a max cut.
type Offer struct {
	Replica dag.Replica
	MaxCut  uint64
}

// Want asks for something about one replica's commands.
type Want struct {
	Kind    WantKind
	Replica dag.Replica
	After   uint64 // The max cut up to which the sender holds them.
}

// WantKind is what a Want asks for.
type WantKind uint8

// A neighbour sends its own writes unasked, until it is told to stop.
const (
	WantAll  WantKind = iota // Those above After, and new ones as they come.
	WantOnce                 // Those above After.
	WantNone                 // Only offers from now on.
	WantAcks                 // The tip, now and after each commit for the next few seconds.
)

// Beat is a heartbeat. All times are in microseconds.
type Beat struct {
	_ struct{} `cbor:",toarray"`
	// Wall is the sender's clock, since the Unix epoch.
	Wall int64
	// Stamp is the age of the link at the sender, counted from 1.
	Stamp int64
	// Echo is the last Stamp received plus the time since, or 0 if there was
	// none. It falls short of the receiver's stamp by one round trip.
	Echo int64
}

// State sums up what the sender holds.
type State struct {
	Replica               dag.Replica
	Heads, Digest, Roster [32]byte // Hashes.
}

// Mark asks the receiver to fetch all that the sender now holds, and to say when it has.
type Mark struct {
	// Number rises with each Mark of a stream, from 1.
	Number uint64
	Heads  []dag.Address
	// Partial says that there are more heads than a Mark may list.
	Partial bool
	// Gap says that some commands will be neither pushed nor offered.
	Gap bool
	// Ask requests a Mark in return, and Answers is the latest Number that did.
	Ask     bool
	Answers uint64
}

// Verdict answers Marks.
type Verdict struct {
	_ struct{} `cbor:",toarray"`
	// Seen is the latest Mark received, and Held the latest whose commands the sender holds.
	Seen, Held uint64
}

// Poll asks every writer that it reaches to say when it holds a command.
type Poll struct {
	ID      uint64
	Command dag.Address
}

// Holder answers a Poll, and travels back along its path.
type Holder struct {
	Poll uint64
	Peer string // A libp2p peer ID, in binary.
}
