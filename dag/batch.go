package dag

import (
	"encoding/binary"
	"fmt"

	"github.com/plaitdb/plait/internal/limit"
)

// A batch is the format byte, a count, and then for each command:
//
//	replica    its number in the batch; a new one is followed by author and nonce
//	stamp      the difference from the command before
//	parents    a count, and a link for each
//	prev       a link
//	payload    a length and the bytes
//	signature
//
// A link is the distance back to a command of the batch, or 0 and an address.

// AppendBatch appends the compact form of cmds to dst. Their sizes must add up
// to no more than limit.UnpackedBatchBytes.
func AppendBatch(dst []byte, cmds []*Command) []byte {
	replicas := map[Replica]int{}
	carried := make(map[ID]int, len(cmds))
	link := func(from int, a Address) {
		if i, ok := carried[a.ID]; ok && cmds[i].address == a {
			dst = binary.AppendUvarint(dst, uint64(from-i))
		} else {
			dst = appendAddress(append(dst, 0), a)
		}
	}
	dst = binary.AppendUvarint(append(dst, Format), uint64(len(cmds)))
	var stamp int64
	for i, c := range cmds {
		number, known := replicas[c.address.Replica]
		if !known {
			number = len(replicas)
			replicas[c.address.Replica] = number
		}
		dst = binary.AppendUvarint(dst, uint64(number))
		if !known {
			dst = append(append(dst, c.Author[:]...), c.Nonce[:]...)
		}
		dst = binary.AppendVarint(dst, c.Stamp-stamp)
		stamp = c.Stamp
		dst = binary.AppendUvarint(dst, uint64(len(c.Parents)))
		for _, p := range c.Parents {
			link(i, p)
		}
		link(i, c.Prev)
		signature := c.Signature()
		dst = append(appendSized(dst, c.Payload), signature[:]...)
		carried[c.address.ID] = i
	}
	return dst
}

// ParseBatch is the inverse of AppendBatch, and keeps no reference to b. It
// does not verify signatures.
func ParseBatch(b []byte) ([]*Command, error) {
	p := parser{rest: b}
	if err := p.format(); err != nil {
		return nil, err
	}
	count := p.upTo(len(b) / len(Signature{}))
	cmds := make([]*Command, 0, count)
	var firsts []*Command // Of each replica.
	link := func() Address {
		if back := p.upTo(len(cmds)); back > 0 {
			return cmds[len(cmds)-back].address
		}
		return p.address()
	}
	var stamp int64
	for size := 0; len(cmds) < count; {
		var c Command
		var signature Signature
		number := p.upTo(len(firsts))
		if number < len(firsts) {
			c.Author, c.Nonce = firsts[number].Author, firsts[number].Nonce
		} else {
			p.fill(c.Author[:])
			p.fill(c.Nonce[:])
		}
		stamp += p.varint()
		c.Stamp = stamp
		c.Parents = p.parents(link)
		c.Prev = link()
		c.Payload = p.sized()
		p.fill(signature[:])
		if p.failed {
			break
		}
		cmd, err := Assemble(c, signature)
		if err != nil {
			return nil, err
		}
		if size += cmd.Size(); size > limit.UnpackedBatchBytes {
			return nil, fmt.Errorf("dag: batch holds over %d bytes of commands: %w", limit.UnpackedBatchBytes, ErrMalformed)
		}
		if number == len(firsts) {
			firsts = append(firsts, cmd)
		}
		cmds = append(cmds, cmd)
	}
	if !p.done() {
		return nil, fmt.Errorf("dag: batch of %d bytes is unreadable after %d commands: %w", len(b), len(cmds), ErrMalformed)
	}
	return cmds, nil
}
