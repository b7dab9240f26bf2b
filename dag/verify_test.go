package dag_test

import (
	"crypto/ed25519"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"filippo.io/edwards25519"
	"github.com/hdevalence/ed25519consensus"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
)

// agree checks c alone and among good commands against the reference.
func agree(t *testing.T, c *dag.Command, good []*dag.Command) (valid bool) {
	t.Helper()
	signature := c.Signature()
	valid = ed25519consensus.Verify(c.Author[:], dagtest.Message(c), signature[:])
	alone := dag.Verify(dagtest.StoreID, []*dag.Command{c}) == nil
	together := dag.VerifyTogether(dagtest.StoreID, append(slices.Clip(good), c))
	if alone != valid || together != valid {
		t.Fatalf("signature %x by %s: reference %t, alone %t, together %t", signature, c.Author, valid, alone, together)
	}
	return valid
}

func TestVerifyNamesTheBadCommand(t *testing.T) {
	cmds := puts(600)
	ok(t, dag.Verify(dagtest.StoreID, cmds))
	ok(t, dag.Verify(dagtest.StoreID, nil))
	wantError(t, dag.Verify(dag.StoreID{2}, cmds), dag.ErrSignature)

	changed := *cmds[300]
	changed.Stamp++
	cmds[300] = must(dag.Assemble(changed, cmds[300].Signature()))
	err := dag.Verify(dagtest.StoreID, cmds)
	wantError(t, err, dag.ErrSignature)
	if !strings.Contains(err.Error(), cmds[300].Address().String()) {
		t.Error(err)
	}
}

func TestGroupOfSeveralAuthors(t *testing.T) {
	var cmds []*dag.Command
	for i := range 12 {
		key := ed25519.NewKeyFromSeed(slices.Repeat([]byte{byte(i % 5)}, ed25519.SeedSize))
		cmds = append(cmds, must(dag.NewSigner(dagtest.StoreID, key).Sign(nil, root, 0, nil)))
	}
	if !agree(t, cmds[0], cmds[1:]) {
		t.Fatal("a good signature was refused")
	}
	for bit := 0; bit < 512; bit += 7 {
		signature := cmds[0].Signature()
		signature[bit/8] ^= 1 << (bit % 8)
		if agree(t, must(dag.Assemble(*cmds[0], signature)), cmds[1:3]) {
			t.Fatalf("bit %d of the signature does not matter", bit)
		}
	}
}

// Two errors that cancel would pass if the terms were not weighted at random.
func TestErrorsDoNotCancel(t *testing.T) {
	one := must(edwards25519.NewScalar().SetCanonicalBytes(append([]byte{1}, make([]byte, 31)...)))
	cmds := puts(2)
	for i, by := range []*edwards25519.Scalar{one, edwards25519.NewScalar().Negate(one)} {
		signature := cmds[i].Signature()
		s := must(edwards25519.NewScalar().SetCanonicalBytes(signature[32:]))
		copy(signature[32:], s.Add(s, by).Bytes())
		cmds[i] = must(dag.Assemble(*cmds[i], signature))
	}
	wantError(t, dag.Verify(dagtest.StoreID, cmds), dag.ErrSignature)
}

// Points of small order, and their other spellings, are where rules differ.
func TestSmallOrderPointsHaveOneVerdict(t *testing.T) {
	points := []string{
		"0100000000000000000000000000000000000000000000000000000000000000",
		"0100000000000000000000000000000000000000000000000000000000000080",
		"0000000000000000000000000000000000000000000000000000000000000000",
		"ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
		"eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
		"c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
	}
	good := puts(2)
	for _, a := range points {
		for _, r := range points {
			var signature dag.Signature
			copy(signature[:], must(hex.DecodeString(r)))
			c := must(dag.Assemble(dag.Command{Author: dag.PeerKey(must(hex.DecodeString(a)))}, signature))
			if !agree(t, c, good) {
				t.Errorf("ZIP 215 accepts key %s with R %s", a, r)
			}
		}
	}
}
