package table

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"
)

// Overlay holds writes in memory on top of a Reader. The zero value is an
// empty in-memory table. It is not safe for concurrent use.
type Overlay struct {
	under   Reader
	slots   map[string]int // Position in entries.
	entries []entry        // In order of first write.
	sorted  *btree.Map[string, int]
	bytes   int

	saving bool
	saved  int    // len(entries) at Save.
	undo   []undo // Overwrites, since Save, of entries below saved.
}

type entry struct {
	key   string
	value []byte // Nil hides the key underneath.
}

type undo struct {
	slot  int
	value []byte
}

// Reset drops all writes and lays o over under, which may be nil.
func (o *Overlay) Reset(under Reader) {
	// Clearing a map costs its largest size ever, so a large one is not reused.
	const reuseEntries = 4096
	if len(o.entries) > reuseEntries || len(o.entries) < cap(o.entries)/16 {
		*o = Overlay{under: under}
		return
	}
	clear(o.slots)
	clear(o.entries)
	*o = Overlay{under: under, slots: o.slots, entries: o.entries[:0]}
}

// Rebase lays o over another reader, and keeps its writes.
func (o *Overlay) Rebase(under Reader) { o.under = under }

// Get implements Reader.
func (o *Overlay) Get(key []byte) ([]byte, error) {
	if slot, ok := o.slots[string(key)]; ok {
		return o.entries[slot].value, nil
	}
	if o.under == nil {
		return nil, nil
	}
	return o.under.Get(key)
}

// Set implements Writer.
func (o *Overlay) Set(key, value []byte) {
	if value == nil {
		value = []byte{}
	}
	o.put(key, value)
}

// Delete implements Writer.
func (o *Overlay) Delete(key []byte) { o.put(key, nil) }

func (o *Overlay) put(key, value []byte) {
	if slot, ok := o.slots[string(key)]; ok {
		if o.saving && slot < o.saved {
			o.undo = append(o.undo, undo{slot, o.entries[slot].value})
		}
		o.replace(slot, value)
		return
	}
	if o.slots == nil {
		o.slots = map[string]int{}
	}
	e := entry{string(key), value}
	o.slots[e.key] = len(o.entries)
	if o.sorted != nil {
		o.sorted.Set(e.key, len(o.entries))
	}
	o.entries = append(o.entries, e)
	o.bytes += len(key) + len(value)
}

func (o *Overlay) replace(slot int, value []byte) {
	o.bytes += len(value) - len(o.entries[slot].value)
	o.entries[slot].value = value
}

// Save marks the state that Rollback returns to.
func (o *Overlay) Save() {
	clear(o.undo)
	o.saving, o.saved, o.undo = true, len(o.entries), o.undo[:0]
}

// Release keeps the writes since Save, and stops recording how to undo them.
func (o *Overlay) Release() { o.saving = false }

// Rollback undoes the writes since Save.
func (o *Overlay) Rollback() {
	for _, u := range slices.Backward(o.undo) {
		o.replace(u.slot, u.value)
	}
	for _, e := range o.entries[o.saved:] {
		delete(o.slots, e.key)
		if o.sorted != nil {
			o.sorted.Delete(e.key)
		}
		o.bytes -= len(e.key) + len(e.value)
	}
	clear(o.entries[o.saved:])
	o.entries, o.saving = o.entries[:o.saved], false
}

// Len returns the number of keys written.
func (o *Overlay) Len() int { return len(o.entries) }

// Bytes returns the size of the keys and values written.
func (o *Overlay) Bytes() int { return o.bytes }

// Writes yields each key written and its last value, nil for a delete.
func (o *Overlay) Writes() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, e := range o.entries {
			if !yield(e.key, e.value) {
				return
			}
		}
	}
}

// Scan implements Reader.
func (o *Overlay) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	// Most commits never scan, so only the first scan pays for an order.
	if o.sorted == nil {
		o.sorted = new(btree.Map[string, int])
		for slot, e := range o.entries {
			o.sorted.Set(e.key, slot)
		}
	}
	it := o.sorted.Iter()
	more := it.Seek(string(Start(prefix, from)))
	key := make([]byte, 0, 64)
	return ScanOver(o.under, func() (_, value []byte) {
		if !more {
			return nil, nil
		}
		key, value = append(key[:0], it.Key()...), o.entries[it.Value()].value
		more = it.Next()
		return key, value
	}, prefix, from, visit)
}
