package protocol

import (
	"cmp"
	"errors"
	"slices"

	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/internal/limit"
)

// Rosters is a peer's roster as it changes.
type Rosters interface {
	Roster() *member.Roster
	// Merge is Roster.With, made durable.
	Merge(records [][]byte) error
}

// rosterFrame is part of a list of records. A conversation is up to three
// lists: an offer, the records that the offerer lacks, and those that the other
// side turned out to lack. A list that ends with Have asks for the next.
type rosterFrame struct {
	Records [][]byte `cbor:"1,keyasint,omitempty"`
	More    bool     `cbor:"2,keyasint,omitempty"`
	Have    []byte   `cbor:"3,keyasint,omitempty"` // The start of each record's ID.
}

const (
	haveBytes        = 16
	rosterFrameBytes = 256 << 10 // A frame ends with the record that passes this.
)

// OfferRecords gives the other side new records, with any that they rest on.
func OfferRecords(c *Conn, r Rosters, records [][]byte) error {
	return startRoster(c, r, records, nil)
}

// ExchangeRosters leaves each side with the records of both.
func ExchangeRosters(c *Conn, r Rosters) error {
	return startRoster(c, r, nil, haveList(r.Roster()))
}

func startRoster(c *Conn, r Rosters, offer [][]byte, have []byte) error {
	if err := sendRecords(c, offer, have); err != nil {
		return err
	}
	theirs, err := receiveRecords(c, r.Merge)
	if theirs == nil {
		return err
	}
	if err := sendRecords(c, recordsBeyond(r.Roster(), theirs), nil); err != nil {
		return err
	}
	return cmp.Or(unexpectedEOF(c.Receive(new(rosterFrame), limit.HelloBytes)), err)
}

// ServeRoster answers OfferRecords and ExchangeRosters.
func ServeRoster(c *Conn, r Rosters) error {
	theirs, err := receiveRecords(c, r.Merge)
	lacking := errors.Is(err, member.ErrMissing)
	if err != nil && !lacking {
		return err
	}
	roster := r.Roster()
	var extra [][]byte
	if theirs != nil {
		extra = recordsBeyond(roster, theirs)
		lacking = len(theirs)/haveBytes > roster.Len()-len(extra)
	}
	if !lacking {
		return sendRecords(c, extra, nil)
	}
	if err := sendRecords(c, extra, haveList(roster)); err != nil {
		return err
	}
	if _, err := receiveRecords(c, r.Merge); err != nil {
		return err
	}
	return c.Send(rosterFrame{})
}

func haveList(r *member.Roster) []byte {
	have := make([]byte, 0, r.Len()*haveBytes)
	for _, id := range r.IDs() {
		have = append(have, id[:haveBytes]...)
	}
	return have
}

func recordsBeyond(r *member.Roster, have []byte) (extra [][]byte) {
	held := make(map[string]bool, len(have)/haveBytes)
	for id := range slices.Chunk(have, haveBytes) {
		held[string(id)] = true
	}
	records := r.Records(0)
	for i, id := range r.IDs() {
		if !held[string(id[:haveBytes])] {
			extra = append(extra, records[i])
		}
	}
	return extra
}

func sendRecords(c *Conn, records [][]byte, have []byte) error {
	for {
		n := 0
		for size := 0; n < len(records) && size < rosterFrameBytes; n++ {
			size += len(records[n])
		}
		if n == len(records) {
			return c.Send(rosterFrame{Records: records, Have: have})
		}
		if err := c.Send(rosterFrame{Records: records[:n], More: true}); err != nil {
			return err
		}
		records = records[n:]
	}
}

// receiveRecords reads a whole list even if some records cannot be placed, so
// that a full roster does not keep out a revocation behind them.
func receiveRecords(c *Conn, merge func([][]byte) error) (have []byte, unplaced error) {
	// An honest list is at most one roster, so this many frames is generous.
	for range 8 * limit.RosterBytes / rosterFrameBytes {
		var f rosterFrame
		if err := c.Receive(&f, limit.FrameBytes); err != nil {
			return nil, unexpectedEOF(err)
		}
		switch err := merge(f.Records); {
		case errors.Is(err, member.ErrInvalid):
			return nil, misbehaved("%w", err)
		case errors.Is(err, member.ErrMissing), errors.Is(err, member.ErrFull):
			unplaced = cmp.Or(unplaced, err)
		case err != nil:
			return nil, err
		}
		if !f.More {
			return f.Have, unplaced
		}
	}
	return nil, misbehaved("a list of membership records that does not end")
}
