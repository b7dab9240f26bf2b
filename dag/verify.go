package dag

import (
	"crypto/rand"
	"crypto/sha512"
	"fmt"
	"slices"

	"filippo.io/edwards25519"
	"github.com/hdevalence/ed25519consensus"
)

// verifyGroup is how many signatures share one equation. A larger group
// spreads the fixed cost no further, and its tables outgrow the CPU's cache.
const verifyGroup = 256

// Verify checks that every command was signed by its author for store, and
// names the first that was not. It runs on the calling goroutine.
//
// The rule is ZIP 215 (https://zips.z.cash/zip-0215), under which a signature
// is valid alone exactly when it is valid in a group. Under crypto/ed25519's
// rule, two peers could disagree on a crafted one.
func Verify(store StoreID, cmds []*Command) error {
	for group := range slices.Chunk(cmds, verifyGroup) {
		if len(group) > 1 && verifyTogether(store, group) {
			continue
		}
		for _, c := range group {
			signature := c.Signature()
			if !ed25519consensus.Verify(c.Author[:], c.appendMessage(nil, store), signature[:]) {
				return fmt.Errorf("dag: command %s by %s: %w", c.address, c.Author, ErrSignature)
			}
		}
	}
	return nil
}

// verifyTogether checks a random combination of the signatures' equations:
//
//	[8]( Σ [z]R + Σ [z·k]A − [Σ z·s]B ) = 0
//
// It differs from ed25519consensus's batch in adding up the terms of each
// author A first. A backlog has few authors, so that leaves one point and one
// 128-bit scalar z per signature, where there were two and 384 bits.
func verifyTogether(store StoreID, cmds []*Command) bool {
	const zBytes = 16
	random := make([]byte, zBytes*len(cmds))
	rand.Read(random)

	var sum edwards25519.Scalar
	scalars := append(make([]*edwards25519.Scalar, 0, len(cmds)+4), &sum)
	points := append(make([]*edwards25519.Point, 0, cap(scalars)), edwards25519.NewGeneratorPoint())
	zs, rs := make([]edwards25519.Scalar, len(cmds)), make([]edwards25519.Point, len(cmds))
	authors := map[PeerKey]*edwards25519.Scalar{}
	input := make([]byte, 0, 64+messageBytes)

	for i, c := range cmds {
		weight := authors[c.Author]
		if weight == nil {
			a, err := new(edwards25519.Point).SetBytes(c.Author[:])
			if err != nil {
				return false
			}
			weight = edwards25519.NewScalar()
			authors[c.Author] = weight
			scalars, points = append(scalars, weight), append(points, a)
		}
		signature := c.Signature()
		challenge := sha512.Sum512(c.appendMessage(append(append(input, signature[:32]...), c.Author[:]...), store))
		var wide [32]byte
		copy(wide[:], random[i*zBytes:][:zBytes])

		var s, k edwards25519.Scalar
		r, errR := rs[i].SetBytes(signature[:32])
		z, errZ := zs[i].SetCanonicalBytes(wide[:])
		_, errS := s.SetCanonicalBytes(signature[32:])
		_, errK := k.SetUniformBytes(challenge[:])
		if errR != nil || errZ != nil || errS != nil || errK != nil {
			return false
		}
		sum.MultiplyAdd(z, &s, &sum)
		weight.MultiplyAdd(z, &k, weight)
		scalars, points = append(scalars, z), append(points, r)
	}
	sum.Negate(&sum)
	total := edwards25519.NewIdentityPoint().VarTimeMultiScalarMult(scalars, points)
	return total.MultByCofactor(total).Equal(edwards25519.NewIdentityPoint()) == 1
}
