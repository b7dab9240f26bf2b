package disk

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/plaitdb/plait/internal/table"
)

// A generation is a run of commits that are in one journal file and not yet in
// Badger. It holds that file's bytes, and an index of them that one goroutine
// adds to while any number read. Nothing in it moves, and nothing is a pointer.
type generation struct {
	log     []byte
	entries []entry // In order of commit.
	// slots is a hash table of each key's newest entry: some bits of the hash, then the entry's number.
	slots []atomic.Uint32

	// The writer's.
	logBytes   int
	entryCount uint32

	// Most generations are never scanned, so scans pay for the order.
	ordering sync.Mutex
	ordered  uint32
	order    *btree.BTreeG[[]byte] // The keys of the first ordered entries.
	shared   *btree.BTreeG[[]byte] // A copy that never changes.
}

// entry places a change in the log. Entries are numbered from one.
type entry struct {
	at, keyBytes uint32
	valueBytes   int32  // Negative for a delete.
	older        uint32 // The key's entry before this one, or zero.
}

const (
	logBytesForEntry = 64 // A generation of smaller changes runs out of entries first.
	entryBits        = 20
	entryMask        = 1<<entryBits - 1
)

var slotSeed = maphash.MakeSeed()

func newGeneration(logBytes int) *generation {
	entries := uint(logBytes / logBytesForEntry)
	return &generation{
		log:     make([]byte, logBytes),
		entries: make([]entry, 1+entries),
		slots:   make([]atomic.Uint32, 2<<bits.Len(entries-1)),
	}
}

// recordFits reports whether o surely fits in the given bytes and entries.
func recordFits(o *table.Overlay, logBytes, entries int) bool {
	return o.Len() <= entries && maxRecordBytes(o) <= logBytes
}

func (g *generation) hasRoomFor(o *table.Overlay) bool {
	return recordFits(o, len(g.log)-g.logBytes, len(g.entries)-1-int(g.entryCount))
}

// free returns the unused log, for the next record to be appended to.
func (g *generation) free() []byte { return g.log[g.logBytes:g.logBytes] }

// add indexes the record that has been appended to free. A key's capacity runs to the end of the log, which places it.
func (g *generation) add(record []byte) {
	g.logBytes += len(record)
	for c := range changesIn(record[headerBytes:]) {
		e := entry{at: uint32(len(g.log) - cap(c.key)), keyBytes: uint32(len(c.key)), valueBytes: int32(len(c.value))}
		if c.value == nil {
			e.valueBytes = -1
		}
		slot, tag, older := g.find(c.key)
		e.older = older
		g.entryCount++
		g.entries[g.entryCount] = e
		slot.Store(tag | g.entryCount)
	}
}

// find returns key's slot and its newest entry, which is zero if the slot is free.
func (g *generation) find(key []byte) (slot *atomic.Uint32, tag, newest uint32) {
	hash := maphash.Bytes(slotSeed, key)
	tag = uint32(hash>>32) &^ entryMask
	for i := hash; ; i++ {
		slot = &g.slots[i&uint64(len(g.slots)-1)]
		held := slot.Load()
		if held == 0 || held&^entryMask == tag && bytes.Equal(g.key(held&entryMask), key) {
			return slot, tag, held & entryMask
		}
	}
}

func (g *generation) key(n uint32) []byte {
	e := g.entries[n]
	return g.log[e.at : e.at+e.keyBytes : e.at+e.keyBytes]
}

func (g *generation) value(n uint32) []byte {
	e := g.entries[n]
	if e.valueBytes < 0 {
		return nil
	}
	return g.log[e.at+e.keyBytes:][:e.valueBytes:e.valueBytes]
}

// newest returns the last change to each key, once nothing more will be added.
func (g *generation) newest() []change {
	replaced := make([]bool, 1+g.entryCount)
	for _, e := range g.entries[:1+g.entryCount] {
		replaced[e.older] = true
	}
	changes := make([]change, 0, g.entryCount)
	for n := uint32(1); n <= g.entryCount; n++ {
		if !replaced[n] {
			changes = append(changes, change{g.key(n), g.value(n)})
		}
	}
	return changes
}

// keysThrough returns the keys of at least the first count entries.
func (g *generation) keysThrough(count uint32) *btree.BTreeG[[]byte] {
	g.ordering.Lock()
	defer g.ordering.Unlock()
	if g.order == nil {
		less := func(a, b []byte) bool { return bytes.Compare(a, b) < 0 }
		g.order = btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
	}
	if g.ordered < count {
		for ; g.ordered < count; g.ordered++ {
			if g.entries[g.ordered+1].older == 0 {
				g.order.Set(g.key(g.ordered + 1))
			}
		}
		g.shared = g.order.Copy()
	}
	return g.shared
}

// over returns the commits so far, laid over under. G may be nil.
func (g *generation) over(under table.Reader) table.Reader {
	if g == nil || g.entryCount == 0 {
		return under
	}
	return &generationView{g, g.entryCount, under}
}

// generationView reads a generation as it was when it had count entries.
type generationView struct {
	*generation
	count uint32
	under table.Reader
}

func (v *generationView) lookUp(key []byte) (n uint32) {
	for _, _, n = v.find(key); n > v.count; {
		n = v.entries[n].older
	}
	return n
}

func (v *generationView) Get(key []byte) ([]byte, error) {
	if n := v.lookUp(key); n != 0 {
		return bytes.Clone(v.value(n)), nil // Or a kept value would keep the whole log.
	}
	return v.under.Get(key)
}

func (v *generationView) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	it := v.keysThrough(v.count).Iter()
	defer it.Release()
	more := it.Seek(table.Start(prefix, from))
	return table.ScanOver(v.under, func() (key, value []byte) {
		for more && bytes.HasPrefix(it.Item(), prefix) {
			key = it.Item()
			more = it.Next()
			if n := v.lookUp(key); n != 0 {
				return key, v.value(n)
			}
		}
		return nil, nil
	}, prefix, from, visit)
}
