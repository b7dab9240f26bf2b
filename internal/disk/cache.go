package disk

import (
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// cache holds small values that were recently read, for snapshots of any
// version. A hit takes no lock and costs a tenth of a search of Badger's levels.
//
// Invariant: an item holds its key's value in every version from item.since to
// the latest. A write updates the item before any snapshot of it exists.
type cache struct {
	seed    maphash.Seed
	buckets []bucket
	budget  int64
	bytes   atomic.Int64
}

const (
	ways          = 5 // Makes a bucket one cache line.
	maxItemBytes  = 2 << 10
	itemOverhead  = 48
	bytesInBucket = 512 // What a bucket is expected to hold, for sizing.
)

type bucket struct {
	mu      sync.Mutex // For changes.
	written uint64     // The last version that wrote any key of this bucket.
	// tags holds a byte of each item's hash, which spares following most pointers.
	tags  atomic.Uint64
	items [ways]atomic.Pointer[item]
}

type item struct {
	since    uint64
	keyBytes int
	data     []byte // The key, then the value.
}

func newCache(budget int64) *cache {
	return &cache{seed: maphash.MakeSeed(), buckets: make([]bucket, budget/bytesInBucket), budget: budget}
}

func (c *cache) locate(key []byte) (b *bucket, tag byte) {
	hash := maphash.Bytes(c.seed, key)
	return &c.buckets[(hash>>32)*uint64(len(c.buckets))>>32], byte(hash) | 1
}

func (b *bucket) find(key []byte, tag byte) (way int, _ *item) {
	for tags := b.tags.Load(); tags != 0; tags, way = tags>>8, way+1 {
		if byte(tags) != tag {
			continue
		}
		if it := b.items[way].Load(); it != nil && string(it.data[:it.keyBytes]) == string(key) {
			return way, it
		}
	}
	return 0, nil
}

// get returns nil if the cache cannot say what key held in a version.
func (c *cache) get(key []byte, version uint64) []byte {
	b, tag := c.locate(key)
	if _, it := b.find(key, tag); it != nil && it.since <= version {
		return it.data[it.keyBytes:]
	}
	return nil
}

// learn notes what key held in a version.
func (c *cache) learn(key, value []byte, version uint64) {
	if len(key)+len(value) > maxItemBytes {
		return
	}
	b, tag := c.locate(key)
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, it := b.find(key, tag); it != nil || b.written > version {
		return // In the second case, the value may have been replaced since.
	}
	if c.bytes.Load() > c.budget {
		for way := range ways {
			c.set(b, way, 0, nil)
		}
		return
	}
	way := 0
	for way < ways && b.items[way].Load() != nil {
		way++
	}
	if way == ways {
		way = rand.IntN(ways)
	}
	c.set(b, way, tag, newItem(key, value, b.written))
}

// write notes that a version gives key a value, or nil.
func (c *cache) write(key, value []byte, version uint64) {
	b, tag := c.locate(key)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.written = version
	way, old := b.find(key, tag)
	switch {
	case old == nil:
	case value == nil || len(key)+len(value) > maxItemBytes || c.bytes.Load() > c.budget:
		c.set(b, way, 0, nil)
	default:
		c.set(b, way, tag, newItem(key, value, version))
	}
}

func newItem(key, value []byte, since uint64) *item {
	data := make([]byte, len(key)+len(value))
	copy(data[copy(data, key):], value)
	return &item{since, len(key), data}
}

func (c *cache) set(b *bucket, way int, tag byte, it *item) {
	c.bytes.Add(it.size() - b.items[way].Swap(it).size())
	shift := 8 * way
	b.tags.Store(b.tags.Load()&^(0xff<<shift) | uint64(tag)<<shift)
}

func (it *item) size() int64 {
	if it == nil {
		return 0
	}
	return int64(len(it.data)) + itemOverhead
}
