package dag

import (
	"fmt"
	"math/bits"

	"github.com/plaitdb/plait/internal/limit"
)

// Plan is a set of commands to send. It yields them in the order of the log,
// so parents come first, and each only once. It takes one bit for each position
// back to the oldest of them. It is for one goroutine, and reads its Graph for
// as long as it is used.
type Plan struct {
	graph *Graph
	// Bit i stands for the log's entry at LastSeq - i.
	// Invariant: the last word is not zero.
	words []uint64
	count int
}

// Len returns how many commands are left.
func (p *Plan) Len() int { return p.count }

func (p *Plan) bit(seq uint64) (word, mask uint64) {
	i := p.graph.lastSeq - seq
	return i / 64, 1 << (i % 64)
}

func (p *Plan) has(seq uint64) bool {
	word, mask := p.bit(seq)
	return word < uint64(len(p.words)) && p.words[word]&mask != 0
}

func (p *Plan) add(seq uint64) error {
	if seq <= p.graph.folded || seq > p.graph.lastSeq {
		return fmt.Errorf("dag: the index points to entry %d, outside the log: %w", seq, ErrDamaged)
	}
	word, mask := p.bit(seq)
	for word >= uint64(len(p.words)) {
		p.words = append(p.words, 0)
	}
	if p.words[word]&mask == 0 {
		p.words[word] |= mask
		p.count++
	}
	return nil
}

// remove reports whether seq was in the plan.
func (p *Plan) remove(seq uint64) bool {
	if !p.has(seq) {
		return false
	}
	word, mask := p.bit(seq)
	p.words[word] &^= mask
	p.count--
	for n := len(p.words); n > 0 && p.words[n-1] == 0; n-- {
		p.words = p.words[:n-1]
	}
	return true
}

// oldest returns the first position in a plan that is not empty.
func (p *Plan) oldest() uint64 {
	last := len(p.words) - 1
	return p.graph.lastSeq - uint64(last*64+bits.Len64(p.words[last])-1)
}

// wholeLog plans every retained command, without reading any.
func (g *Graph) wholeLog() (*Plan, error) {
	p := &Plan{graph: g}
	for seq := g.lastSeq; seq > g.folded; seq-- {
		if err := p.add(seq); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Next removes and returns the next commands: at most maxCommands, whose sizes
// add up to at most maxBytes unless there is only one. They fit one batch. It
// returns none once the plan is empty.
func (p *Plan) Next(maxCommands, maxBytes int) ([]*Command, error) {
	var cmds []*Command
	room, full := min(maxBytes, limit.UnpackedBatchBytes), false
	for p.count > 0 && len(cmds) < maxCommands && !full {
		first := p.oldest()
		// No command is smaller than its signature, which bounds the search.
		most := min(maxCommands-len(cmds), room/len(Signature{})+1)
		run := 1
		for run < most && p.has(first+uint64(run)) {
			run++
		}
		err := p.graph.entries(first, first+uint64(run)-1, func(e Entry) bool {
			if full = len(cmds) > 0 && e.Command.Size() > room; full {
				return false
			}
			p.remove(e.Seq)
			cmds = append(cmds, e.Command)
			room -= e.Command.Size()
			full = room <= 0
			return !full
		})
		if err != nil {
			return nil, err
		}
	}
	return cmds, nil
}

// Contains reports whether a is still to be sent.
func (p *Plan) Contains(a Address) (bool, error) {
	n, err := p.graph.find(a)
	return n != nil && p.has(n.seq), err
}

// Cover removes a and its ancestors, on news that the receiver holds a. All
// the calls on one plan together cost no more than its size and their number.
func (p *Plan) Cover(a Address) error {
	n, err := p.graph.find(a)
	if n == nil {
		return err
	}
	w := newWalk(p.graph)
	for w.push(n.slot); w.more(); {
		if n, err = w.visit(); err != nil {
			return err
		}
		// The ancestors of a command that is not in the plan are not in it either.
		if p.remove(n.seq) {
			w.push(n.parents...)
		}
	}
	return nil
}
