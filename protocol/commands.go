package protocol

import (
	"errors"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// commandFrame is one frame of a command stream: any number that carry
// commands, parents first, and then one that carries the end.
type commandFrame struct {
	Commands []byte       `cbor:"1,keyasint,omitempty"` // See dag.AppendBatch.
	End      *commandsEnd `cbor:"2,keyasint,omitempty"`
}

type commandsEnd struct {
	// Heads are heads of the sender, which the receiver should now hold.
	Heads addressList `cbor:"1,keyasint,omitempty"`
	// Full says that a sampling reply stopped at its limit, and Sample then
	// lists some of the commands still to come.
	Full   bool        `cbor:"2,keyasint,omitempty"`
	Sample addressList `cbor:"3,keyasint,omitempty"`
	// Pruned says that the sender no longer has the commands that were wanted.
	Pruned bool `cbor:"4,keyasint,omitempty"`
}

// addressList travels as one byte string of fixed-width addresses.
type addressList []dag.Address

func (l addressList) MarshalBinary() ([]byte, error) {
	b := make([]byte, 0, len(l)*dag.AddressSize)
	for _, a := range l {
		encoded := a.Bytes()
		b = append(b, encoded[:]...)
	}
	return b, nil
}

func (l *addressList) UnmarshalCBOR(item []byte) error {
	var packed cbor.ByteString // Unlike a slice, it cannot come from an array.
	if err := decoding.Unmarshal(item, &packed); err != nil {
		return err
	}
	b := packed.Bytes()
	if len(b)%dag.AddressSize != 0 {
		return errors.New("list of addresses ends inside one")
	}
	*l = make(addressList, 0, len(b)/dag.AddressSize)
	for encoded := range slices.Chunk(b, dag.AddressSize) {
		*l = append(*l, dag.AddressFromBytes([dag.AddressSize]byte(encoded)))
	}
	return nil
}

// someHeads returns the tallest of heads that fit in a frame. The receiver then
// checks less than it could, and its next heartbeat shows whether that mattered.
func someHeads(heads []dag.Address) addressList {
	return heads[max(0, len(heads)-limit.Addresses):]
}

// sendCommands sends what next yields, which has the form of dag.Plan.Next, and
// returns how many that was. The caller follows with endCommands. Another
// goroutine should be receiving, to hear that the other side is busy.
func sendCommands(c *Conn, next func(maxCommands, maxBytes int) ([]*dag.Command, error)) (sent int, _ error) {
	var batch []byte
	for {
		cmds, err := next(limit.BatchCommands, limit.BatchBytes)
		if err != nil || len(cmds) == 0 {
			return sent, err
		}
		batch = dag.AppendBatch(batch[:0], cmds)
		if err := c.Send(commandFrame{Commands: batch}); err != nil {
			return sent, err
		}
		sent += len(cmds)
	}
}

func endCommands(c *Conn, end commandsEnd) error { return c.Send(commandFrame{End: &end}) }

// receiveCommands passes each frame of a command stream to take, unverified,
// and returns the stream's end.
func receiveCommands(c *Conn, take func([]*dag.Command) error) (commandsEnd, error) {
	for {
		var frame commandFrame
		if err := c.Receive(&frame, limit.FrameBytes); err != nil {
			return commandsEnd{}, unexpectedEOF(err)
		}
		if frame.End != nil {
			if len(frame.Commands) > 0 {
				return commandsEnd{}, misbehaved("commands in the frame that ends them")
			}
			return *frame.End, nil
		}
		cmds, err := parseCommands(frame.Commands)
		if err == nil {
			err = take(cmds)
		}
		if err != nil {
			return commandsEnd{}, err
		}
	}
}

func parseCommands(batch []byte) ([]*dag.Command, error) {
	cmds, err := dag.ParseBatch(batch)
	switch {
	case errors.Is(err, dag.ErrNewerFormat):
		return nil, err
	case err != nil:
		return nil, misbehaved("%w", err)
	case len(cmds) == 0 || len(cmds) > limit.BatchCommands:
		return nil, misbehaved("frame of %d commands, want 1 to %d", len(cmds), limit.BatchCommands)
	}
	return cmds, nil
}
