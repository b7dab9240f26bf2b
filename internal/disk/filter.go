package disk

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
)

// filter is a Bloom filter of every key in any version. A write of a new key
// first reads it, and Badger must search each level to find that it is absent.
// Past a key for each byte, the filter fills up and stops helping.
type filter struct {
	seed  maphash.Seed
	words []atomic.Uint64
	// complete is set once the keys from before Open have been added.
	complete atomic.Bool
}

func newFilter(bytes int64) *filter {
	return &filter{seed: maphash.MakeSeed(), words: make([]atomic.Uint64, bytes/8)}
}

// A key's bits share a word, so that it costs one cache miss.
func (f *filter) locate(key []byte) (word *atomic.Uint64, bits uint64) {
	h := maphash.Bytes(f.seed, key)
	return &f.words[(h>>32)*uint64(len(f.words))>>32], 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63)
}

func (f *filter) add(key []byte) {
	word, bits := f.locate(key)
	word.Or(bits)
}

func (f *filter) lacks(key []byte) bool {
	word, bits := f.locate(key)
	return f.complete.Load() && word.Load()&bits != bits
}

// Survey reads every key once, after which reads of absent keys are quick. Any
// goroutine may call it.
func (s *Snapshot) Survey() (err error) {
	db, f := s.db, s.db.files
	if f == nil || f.filter.complete.Load() {
		return nil
	}
	if err := db.enter(); err != nil {
		return err
	}
	defer db.leave()
	defer catchDamage(&err)
	// A key that an older snapshot holds and this one lacks was deleted since Open, which added it.
	it := f.viewAt(s.version).txn.NewIterator(badger.IteratorOptions{})
	defer it.Close()
	for it.Rewind(); it.Valid(); it.Next() {
		if db.closed.Load() {
			return ErrClosed
		}
		f.trimmer.stir()
		f.filter.add(it.Item().Key())
	}
	f.filter.complete.Store(true)
	return nil
}
