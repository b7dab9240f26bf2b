package protocol

import (
	"encoding/binary"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// pushFrame is a Push on the wire. Lists are packed into byte strings, which
// cost no more memory to decode than they have bytes.
type pushFrame struct {
	Commands []byte    `cbor:"1,keyasint,omitempty"`
	Offers   []byte    `cbor:"2,keyasint,omitempty"`
	Wants    []byte    `cbor:"3,keyasint,omitempty"`
	Acks     []byte    `cbor:"4,keyasint,omitempty"`
	Beat     *Beat     `cbor:"5,keyasint,omitempty"`
	State    []byte    `cbor:"6,keyasint,omitempty"`
	Mark     *pushMark `cbor:"7,keyasint,omitempty"`
	Verdict  *Verdict  `cbor:"8,keyasint,omitempty"`
	Repair   bool      `cbor:"9,keyasint,omitempty"`
	Polls    []byte    `cbor:"10,keyasint,omitempty"`
	Holders  []byte    `cbor:"11,keyasint,omitempty"`
}

type pushMark struct {
	_                 struct{} `cbor:",toarray"`
	Number, Answers   uint64
	Partial, Gap, Ask bool
	Heads             []byte
}

// pushAloneBytes is the size above which commands get a frame to themselves,
// since the largest command leaves no room for anything else.
const pushAloneBytes = 1 << 20

// PushConn carries the push conversation. One goroutine may send while one receives.
type PushConn struct {
	conn *Conn

	batch     []byte
	sentNames map[dag.Replica]uint64
	sentState *State

	names []dag.Replica
	state *State
}

// NewPushConn starts the push conversation on c. The caller still ends c.
func NewPushConn(c *Conn) *PushConn {
	return &PushConn{conn: c, sentNames: make(map[dag.Replica]uint64)}
}

// Send writes p.
func (c *PushConn) Send(p *Push) error {
	f := pushFrame{Beat: p.Beat, Verdict: p.Verdict, Repair: p.Repair, Acks: pushAddresses(p.Acks)}
	if len(p.Commands) > 0 {
		f.Commands = dag.AppendBatch(c.batch[:0], p.Commands)
		if len(f.Commands) <= pushAloneBytes {
			c.batch = f.Commands
		} else if err := c.conn.Send(&pushFrame{Commands: f.Commands}); err != nil {
			return err
		} else {
			f.Commands = nil
		}
	}
	for _, o := range p.Offers {
		f.Offers = binary.AppendUvarint(c.appendName(f.Offers, o.Replica), o.MaxCut)
	}
	for _, w := range p.Wants {
		f.Wants = binary.AppendUvarint(c.appendName(append(f.Wants, byte(w.Kind)), w.Replica), w.After)
	}
	for _, poll := range p.Polls {
		command := poll.Command.Bytes()
		f.Polls = append(binary.AppendUvarint(f.Polls, poll.ID), command[:]...)
	}
	for _, h := range p.Holders {
		f.Holders = append(append(binary.AppendUvarint(f.Holders, h.Poll), byte(len(h.Peer))), h.Peer...)
	}
	if p.State != nil {
		f.State = c.packState(*p.State)
	}
	if m := p.Mark; m != nil {
		f.Mark = &pushMark{Number: m.Number, Answers: m.Answers, Partial: m.Partial, Gap: m.Gap, Ask: m.Ask, Heads: pushAddresses(m.Heads)}
	}
	return c.conn.Send(&f)
}

// appendName writes a replica as 0 and its bytes the first time, and after
// that as its place among those, from 1. Both sides start over at the limit.
func (c *PushConn) appendName(b []byte, r dag.Replica) []byte {
	if n, ok := c.sentNames[r]; ok {
		return binary.AppendUvarint(b, n)
	}
	if len(c.sentNames) == limit.LiveReplicas {
		clear(c.sentNames)
	}
	c.sentNames[r] = uint64(len(c.sentNames) + 1)
	return append(append(b, 0), r[:]...)
}

func (c *PushConn) readName(r *pushReader) dag.Replica {
	n := r.uvarint()
	if n > uint64(len(c.names)) {
		r.fail()
		return dag.Replica{}
	}
	if n > 0 {
		return c.names[n-1]
	}
	if len(c.names) == limit.LiveReplicas {
		c.names = c.names[:0]
	}
	name := dag.Replica(r.take(len(dag.Replica{})))
	c.names = append(c.names, name)
	return name
}

// packState leaves out the replica and the roster while they stay the same.
func (c *PushConn) packState(s State) []byte {
	b := append(append(make([]byte, 0, 112), s.Heads[:]...), s.Digest[:]...)
	if old := c.sentState; old == nil || old.Replica != s.Replica || old.Roster != s.Roster {
		b = append(append(b, s.Replica[:]...), s.Roster[:]...)
	}
	c.sentState = &s
	return b
}

func (c *PushConn) readState(r *pushReader) *State {
	s := &State{Heads: [32]byte(r.take(32)), Digest: [32]byte(r.take(32))}
	if len(r.rest) == 0 && c.state != nil {
		s.Replica, s.Roster = c.state.Replica, c.state.Roster
	} else {
		s.Replica, s.Roster = dag.Replica(r.take(len(s.Replica))), [32]byte(r.take(32))
	}
	if len(r.rest) > 0 {
		r.fail()
	}
	c.state = s
	return s
}

// Receive reads the next Push. Its commands are well formed, but not verified.
func (c *PushConn) Receive() (*Push, error) {
	var f pushFrame
	if err := c.conn.Receive(&f, limit.FrameBytes); err != nil {
		return nil, err
	}
	p := &Push{Beat: f.Beat, Verdict: f.Verdict, Repair: f.Repair}
	if len(f.Commands) > 0 {
		var err error
		if p.Commands, err = parseCommands(f.Commands); err != nil {
			return nil, err
		}
	}
	r := pushReader{room: limit.PushNotes}
	for r.rest = f.Offers; r.more(); {
		p.Offers = append(p.Offers, Offer{Replica: c.readName(&r), MaxCut: r.uvarint()})
	}
	for r.rest = f.Wants; r.more(); {
		kind := WantKind(r.take(1)[0])
		if kind > WantAcks {
			r.fail()
		}
		p.Wants = append(p.Wants, Want{Kind: kind, Replica: c.readName(&r), After: r.uvarint()})
	}
	for r.rest = f.Acks; r.more(); {
		p.Acks = append(p.Acks, r.address())
	}
	for r.rest = f.Polls; r.more(); {
		p.Polls = append(p.Polls, Poll{ID: r.uvarint(), Command: r.address()})
	}
	for r.rest = f.Holders; r.more(); {
		p.Holders = append(p.Holders, Holder{Poll: r.uvarint(), Peer: string(r.take(int(r.take(1)[0])))})
	}
	if r.rest = f.State; len(r.rest) > 0 {
		p.State = c.readState(&r)
	}
	if m := f.Mark; m != nil {
		p.Mark = &Mark{Number: m.Number, Answers: m.Answers, Partial: m.Partial, Gap: m.Gap, Ask: m.Ask}
		for r.rest, r.room = m.Heads, limit.MarkHeads; r.more(); {
			p.Mark.Heads = append(p.Mark.Heads, r.address())
		}
		if c.state == nil {
			return nil, misbehaved("a mark came before any state")
		}
	}
	if r.failed {
		return nil, misbehaved("a push frame is malformed, or has more than %d notes or %d heads", limit.PushNotes, limit.MarkHeads)
	}
	return p, nil
}

func pushAddresses(addrs []dag.Address) (b []byte) {
	for _, a := range addrs {
		packed := a.Bytes()
		b = append(b, packed[:]...)
	}
	return b
}

// pushReader unpacks lists. After a failure it yields zeros.
type pushReader struct {
	rest   []byte
	room   int // Entries that may still come.
	failed bool
}

func (r *pushReader) fail() { r.rest, r.failed = nil, true }

// more reports whether the list has another entry.
func (r *pushReader) more() bool {
	if len(r.rest) == 0 {
		return false
	}
	if r.room--; r.room < 0 {
		r.fail()
	}
	return !r.failed
}

func (r *pushReader) take(n int) []byte {
	if len(r.rest) < n {
		r.fail()
		return make([]byte, n)
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

func (r *pushReader) uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *pushReader) address() dag.Address {
	return dag.AddressFromBytes([dag.AddressSize]byte(r.take(dag.AddressSize)))
}
