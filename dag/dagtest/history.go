// Package dagtest builds command graphs of a chosen shape for tests.
package dagtest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/plaitdb/plait/dag"
)

// StoreID is the store that signed histories belong to.
var StoreID = dag.StoreID{1}

// Key is the author of every command.
var Key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// History invents commands, the same ones on every run. Replicas are numbers.
// The zero value is ready for use.
type History struct {
	// Signed gives commands real signatures, which is far slower.
	Signed bool
	// Commands lists all that were written, parents first.
	Commands []*dag.Command

	last map[int]dag.Address
}

// Write adds a command to the end of a replica's chain. Root parents are left out.
func (h *History) Write(replica int, parents ...dag.Address) dag.Address {
	return h.WriteAfter(replica, h.last[replica], parents...)
}

// WriteAfter is Write with a chosen previous command, and so can fork a replica.
func (h *History) WriteAfter(replica int, prev dag.Address, parents ...dag.Address) dag.Address {
	parents = slices.DeleteFunc(slices.Clone(parents), dag.Address.IsRoot)
	slices.SortFunc(parents, dag.Address.Compare)
	fields := dag.Command{
		Author: dag.PeerKey(Key[ed25519.SeedSize:]), Parents: slices.Compact(parents),
		Prev: prev, Stamp: int64(len(h.Commands)), Payload: []byte("payload"),
	}
	binary.BigEndian.PutUint64(fields.Nonce[:], uint64(replica))
	c := must(dag.Assemble(fields, dag.Signature{}))
	if h.Signed {
		c = must(dag.Assemble(fields, dag.Signature(ed25519.Sign(Key, Message(c)))))
	}
	if h.last == nil {
		h.last = map[int]dag.Address{}
	}
	h.last[replica] = c.Address()
	h.Commands = append(h.Commands, c)
	return c.Address()
}

// Message returns what the author of c signs for StoreID. It is spelled out
// apart from package dag, so that tests notice a change there.
func Message(c *dag.Command) []byte {
	digest := sha256.Sum256(c.Bytes()[:c.Size()-ed25519.SignatureSize])
	return slices.Concat([]byte("plait command\x00"), StoreID[:], digest[:])
}

// Run adds n commands in a line above from, and returns the last.
func (h *History) Run(replica int, from dag.Address, n int) dag.Address {
	for range n {
		from = h.Write(replica, from)
	}
	return from
}

// Ladder adds n levels at which two replicas each merge both commands of the
// level below, so that no command dominates another. It returns the top level.
func (h *History) Ladder(left, right int, from []dag.Address, n int) []dag.Address {
	for range n {
		from = []dag.Address{h.Write(left, from...), h.Write(right, from...)}
	}
	return from
}

// Tangle adds n commands by a few writers who branch and merge at random, and
// sometimes restart. With forks, they are sometimes cloned too.
func (h *History) Tangle(rng *rand.Rand, n int, forks bool) {
	type writer struct {
		replica  int
		prev, at dag.Address
	}
	writers := make([]writer, 1+rng.IntN(6))
	for i := range writers {
		writers[i].replica = rng.Int()
	}
	mergeOneIn := 1 + rng.IntN(20)
	for range n {
		w, other := &writers[rng.IntN(len(writers))], writers[rng.IntN(len(writers))]
		switch roll := rng.IntN(40); {
		case roll == 0:
			*w = writer{replica: rng.Int(), at: other.at}
		case roll == 1 && forks:
			*w = other
		}
		parents := []dag.Address{w.at}
		for len(parents) < 4 && rng.IntN(mergeOneIn) == 0 {
			parents = append(parents, writers[rng.IntN(len(writers))].at)
		}
		w.at = h.WriteAfter(w.replica, w.prev, parents...)
		w.prev = w.at
	}
}

// Below returns the given commands and their ancestors, parents first.
func (h *History) Below(tops ...dag.Address) []*dag.Command {
	wanted := map[dag.Address]bool{}
	for _, a := range tops {
		wanted[a] = true
	}
	var cmds []*dag.Command
	for _, c := range slices.Backward(h.Commands) {
		if wanted[c.Address()] {
			cmds = append(cmds, c)
			for _, p := range c.Parents {
				wanted[p] = true
			}
		}
	}
	slices.Reverse(cmds)
	return cmds
}

// Pick returns the addresses of n random commands, which may repeat.
func Pick(rng *rand.Rand, cmds []*dag.Command, n int) (picked []dag.Address) {
	for len(picked) < n && len(cmds) > 0 {
		picked = append(picked, cmds[rng.IntN(len(cmds))].Address())
	}
	return picked
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
