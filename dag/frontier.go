package dag

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/plaitdb/plait/internal/table"
)

// Frontier is the edge of one state of the graph: its heads, tips and base.
// It is immutable, lives in memory and is safe for concurrent use.
type Frontier struct {
	summary
	headsHash [32]byte
	chains    *btree.BTreeG[chainItem] // Shares its nodes with other frontiers.

	// recent passes from one Builder to the next. A Builder takes it away, so
	// the nodes of a commit that was abandoned are never seen again.
	recent atomic.Pointer[nodeCache]
}

// summary is the part of a Frontier that is stored as one value.
type summary struct {
	// Invariant: ascending; each is stored or in the base, and has no stored child.
	heads []Address
	// lca is the highest command on every path from a head to the root.
	lca slot
	// Invariant: the log holds exactly the sequence numbers in (folded, lastSeq].
	folded, lastSeq uint64
	lowestCut       uint64 // Of the commands in the log; 0 if there are none.
	bytes           int64
	bases           int // Replicas with an entry in the base.
}

// chain is what is known of one replica.
type chain struct {
	// Invariant: base.MaxCut <= tip.MaxCut, and tip is stored or in the base.
	tip, base Address
	// Unless forked, each stored command above the base is the next one's Prev.
	forked bool
}

type chainItem struct {
	replica Replica
	*chain
}

// Load reads the frontier of the graph in r. An empty table is an empty graph.
func Load(r table.Reader) (*Frontier, error) {
	less := func(a, b chainItem) bool { return a.replica.Compare(b.replica) < 0 }
	f := &Frontier{chains: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true, Degree: 16})}
	value, err := r.Get([]byte{frontierPrefix})
	if err != nil {
		return nil, err
	}
	if value != nil && !f.parse(value) {
		return nil, fmt.Errorf("dag: the heads are unreadable: %w", ErrDamaged)
	}
	var damage error
	err = r.Scan([]byte{chainPrefix}, nil, func(key, value []byte) bool {
		p := parser{rest: value}
		c := &chain{tip: p.address(), base: p.address(), forked: p.upTo(1) == 1}
		if !p.done() || string(key[1:]) != string(c.tip.Replica[:]) {
			damage = fmt.Errorf("dag: the tip of replica %x is unreadable: %w", key[1:], ErrDamaged)
			return false
		}
		f.chains.Load(chainItem{c.tip.Replica, c})
		return true
	})
	if err != nil {
		return nil, err
	} else if damage != nil {
		return nil, damage
	}
	f.hashHeads()
	return f, nil
}

func (c *chain) encode() []byte {
	b := appendAddress(appendAddress(make([]byte, 0, 2*AddressSize), c.tip), c.base)
	if c.forked {
		return append(b, 1)
	}
	return append(b, 0)
}

func (s *summary) encode() []byte {
	b := make([]byte, 0, (len(s.heads)+2)*AddressSize)
	for _, n := range [...]uint64{s.folded, s.lastSeq, s.lowestCut, uint64(s.bytes), uint64(s.bases)} {
		b = binary.AppendUvarint(b, n)
	}
	b = appendAddress(b, Address(s.lca))
	for _, h := range s.heads {
		b = appendAddress(b, h)
	}
	return b
}

func (s *summary) parse(b []byte) bool {
	p := parser{rest: b}
	s.folded, s.lastSeq, s.lowestCut = p.uvarint(), p.uvarint(), p.uvarint()
	s.bytes, s.bases = int64(p.uvarint()), int(p.uvarint())
	s.lca = slot(p.address())
	for len(p.rest) > 0 {
		s.heads = append(s.heads, p.address())
	}
	return p.done() && s.folded <= s.lastSeq
}

func (f *Frontier) hashHeads() {
	h := sha256.New()
	for _, head := range f.heads {
		b := head.Bytes()
		h.Write(b[:])
	}
	h.Sum(f.headsHash[:0])
}

var noChain chain

// chain returns what is known of r, which the caller must not change.
func (f *Frontier) chain(r Replica) *chain {
	if item, ok := f.chains.Get(chainItem{replica: r}); ok {
		return item.chain
	}
	return &noChain
}

// Heads returns the commands with no child, in ascending order. The caller
// must not change the slice.
func (f *Frontier) Heads() []Address { return slices.Clip(f.heads) }

// HeadsHash is equal on two peers exactly when their heads are.
func (f *Frontier) HeadsHash() [32]byte { return f.headsHash }

// IsHead reports whether a is a head.
func (f *Frontier) IsHead(a Address) bool {
	_, found := slices.BinarySearchFunc(f.heads, a, Address.Compare)
	return found
}

// MaxCut returns the tallest head's max cut, or 0 for an empty graph.
func (f *Frontier) MaxCut() uint64 {
	if len(f.heads) == 0 {
		return 0
	}
	return f.heads[len(f.heads)-1].MaxCut
}

// LowestCut returns the lowest max cut in the log, or 0 if the log is empty.
func (f *Frontier) LowestCut() uint64 { return f.lowestCut }

// Tip returns r's highest command, or the root if it has none.
func (f *Frontier) Tip(r Replica) Address { return f.chain(r).tip }

// Base returns r's highest command in the base, or the root if it has none.
func (f *Frontier) Base(r Replica) Address { return f.chain(r).base }

// IsForked reports whether two of r's commands were seen to follow the same one.
func (f *Frontier) IsForked(r Replica) bool { return f.chain(r).forked }

// NumTips returns the number of replicas that have written.
func (f *Frontier) NumTips() int { return f.chains.Len() }

// NumBases returns the number of replicas with commands in the base.
func (f *Frontier) NumBases() int { return f.bases }

// Tips yields each replica's tip, in order of replica.
func (f *Frontier) Tips() iter.Seq[Address] {
	return func(yield func(Address) bool) {
		f.chains.Scan(func(c chainItem) bool { return yield(c.tip) })
	}
}

// Bases yields the entries of the base, in order of replica.
func (f *Frontier) Bases() iter.Seq[Address] {
	return func(yield func(Address) bool) {
		f.chains.Scan(func(c chainItem) bool { return c.base.IsRoot() || yield(c.base) })
	}
}

// FirstSeq returns the position of the oldest command in the log, or
// LastSeq()+1 if the log is empty.
func (f *Frontier) FirstSeq() uint64 { return f.folded + 1 }

// LastSeq returns the position of the last command added, counting from 1.
func (f *Frontier) LastSeq() uint64 { return f.lastSeq }

// Bytes returns the size of the retained history, with its index.
func (f *Frontier) Bytes() int64 { return f.bytes }

// Covers reports whether the tips say that a is held. Only a fork can make
// that wrong; [Graph.Has] is exact.
func (f *Frontier) Covers(a Address) bool { return covers(f.Tip(a.Replica), a) }

func covers(tip, a Address) bool { return tip.MaxCut > a.MaxCut || tip == a }

// InBase reports whether a is the root or lies in the base.
func (f *Frontier) InBase(a Address) bool {
	return a.MaxCut == 0 || f.bases > 0 && a.MaxCut <= f.Base(a.Replica).MaxCut
}
