package dag

import (
	"bytes"
	"fmt"
)

// Entry is a command in the log, which keeps the order of arrival.
type Entry struct {
	Seq     uint64
	Command *Command
	// Note is what the caller gave to [Builder.Add].
	Note []byte
}

const (
	// An entry begins with this much of its command's ID, so that every read
	// can check the hash without a second read from the index.
	entryCheckBytes = 4

	// indexBytes is about what an entry's keys and its node add to it.
	indexBytes = 64

	// scanEntries is the shortest run for which a scan is cheaper than gets.
	scanEntries = 8
)

func encodeEntry(c *Command, note []byte) []byte {
	b := make([]byte, 0, entryCheckBytes+4+len(note)+c.Size())
	return append(appendSized(append(b, c.address.ID[:entryCheckBytes]...), note), c.encoded...)
}

// size is the entry's share of [Frontier.Bytes].
func (e Entry) size() int64 { return int64(e.Command.Size() + len(e.Note) + indexBytes) }

func parseEntry(seq uint64, value []byte) (Entry, error) {
	p := parser{rest: value}
	check, note := p.take(entryCheckBytes), p.sized()
	c, err := Decode(p.rest)
	if err != nil {
		// Not wrapped: the fault is this peer's disk, not a sender's.
		return Entry{}, fmt.Errorf("dag: log entry %d is unreadable (%s): %w", seq, err.Error(), ErrDamaged)
	}
	if !bytes.HasPrefix(c.address.ID[:], check) {
		return Entry{}, fmt.Errorf("dag: log entry %d does not match its hash: %w", seq, ErrDamaged)
	}
	return Entry{Seq: seq, Command: c, Note: append([]byte(nil), note...)}, nil
}

func missingEntry(seq uint64) error {
	return fmt.Errorf("dag: log entry %d is missing: %w", seq, ErrDamaged)
}

// Entry returns the log's entry at seq, or ErrPruned if it has been folded.
func (g *Graph) Entry(seq uint64) (Entry, error) {
	if seq == 0 || seq > g.lastSeq {
		return Entry{}, fmt.Errorf("dag: no log entry %d, the last is %d", seq, g.lastSeq)
	}
	if seq <= g.folded {
		return Entry{}, fmt.Errorf("dag: log entry %d is older than the first, %d: %w", seq, g.FirstSeq(), ErrPruned)
	}
	value, err := g.table.Get(logKey(seq))
	if err != nil {
		return Entry{}, err
	} else if value == nil {
		return Entry{}, missingEntry(seq)
	}
	return parseEntry(seq, value)
}

// Log visits the retained entries after afterSeq, oldest first, until visit
// returns false. The caller may keep them.
func (g *Graph) Log(afterSeq uint64, visit func(Entry) bool) error {
	if afterSeq >= g.lastSeq {
		return nil
	}
	return g.entries(max(afterSeq, g.folded)+1, g.lastSeq, visit)
}

// entries visits the entries from seq to last, which must all be retained.
func (g *Graph) entries(seq, last uint64, visit func(Entry) bool) error {
	if seq+scanEntries > last+1 {
		for ; seq <= last; seq++ {
			if e, err := g.Entry(seq); err != nil || !visit(e) {
				return err
			}
		}
		return nil
	}
	var damage error
	finished := false
	err := g.table.Scan([]byte{logPrefix}, logKey(seq), func(key, value []byte) bool {
		if !bytes.Equal(key, logKey(seq)) {
			return false
		}
		var e Entry
		if e, damage = parseEntry(seq, value); damage != nil {
			return false
		}
		finished = !visit(e) || seq == last
		seq++
		return !finished
	})
	switch {
	case err != nil:
		return err
	case damage != nil || finished:
		return damage
	}
	return missingEntry(seq)
}
