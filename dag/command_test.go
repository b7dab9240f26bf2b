package dag_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
	"github.com/plaitdb/plait/internal/limit"
)

// samples has a first command, a plain one, and a merge whose previous
// command is not a parent.
func samples() []*dag.Command {
	h := dagtest.History{Signed: true}
	a := h.Run(1, root, 2)
	h.Write(1, h.Write(2, a), h.Write(3))
	return h.Commands
}

func TestFormatIsPinned(t *testing.T) {
	const (
		encoding = "" +
			"01" + // Format.
			"3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29" + // Author.
			"00000000000000010000000000000000" + // Nonce.
			"0000000000000004" + // Stamp.
			"02" + // Two parents.
			"010e57ce55eedaaa2cb97995f55765a2c6" +
			"d37259d2bceb026ea71052785d1b33d8a2022e3c260fb002cafad269534ffde7" +
			"03c2b20cec03d75369fbbcfcddb9e069d5" +
			"78857a1aae4de002c875ee83b224cef9e294e6379d163d4b2cc7659351db1309" +
			"03" + // Prev is neither.
			"02c24ba327cff60d446b95a267b99c6b32" +
			"98b23aa9c8da8964f52b03cebfb9f7d2cff427a18131bfe251d29721619f12da" +
			"7061796c6f6164" + // Payload.
			"33a31b0b249d9710727458478a33e34f4c8e53cb36ba040705d6b18ca9447e6d" + // Signature.
			"6c250584ed549a4e324cffa930b72cd940db7ed9dedaab19b677828cd1187c0f"
		id      = "236a99376476a7bf4ee73cfe864db917e4807677634335eeb0d9fc242cad1958"
		replica = "c24ba327cff60d446b95a267b99c6b32"
	)
	c := samples()[4]
	if got := hex.EncodeToString(c.Bytes()); got != encoding {
		t.Errorf("bytes are %s", got)
	}
	if a := c.Address(); a.ID.String() != id || a.Replica.String() != replica || a.MaxCut != 4 {
		t.Errorf("ID is %s, replica is %s, max cut is %d", a.ID, a.Replica, a.MaxCut)
	}
	if c.Address().ID != sha256.Sum256(c.Bytes()) {
		t.Error("the ID is not the hash of the bytes")
	}
	ok(t, dag.Verify(dagtest.StoreID, []*dag.Command{c}))
}

func TestDecodeRefusesOtherEncodings(t *testing.T) {
	const countAt = 1 + 32 + 16 + 8
	c := samples()[1]
	b, prevAt := c.Bytes(), countAt+1+1+16+32
	for name, bad := range map[string][]byte{
		"empty":            nil,
		"format zero":      slices.Concat([]byte{0}, b[1:]),
		"cut short":        b[:prevAt+60],
		"padded count":     slices.Concat(b[:countAt], []byte{0x81, 0}, b[countAt+1:]),
		"prev spelled out": slices.Concat(b[:prevAt], []byte{2}, b[countAt+1:prevAt], b[prevAt+1:]),
		"prev out of list": slices.Concat(b[:prevAt], []byte{3}, b[prevAt+1:]),
		"too large":        slices.Concat(b, make([]byte, limit.CommandBytes)),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := dag.Decode(bad)
			wantError(t, err, dag.ErrMalformed)
		})
	}
}

func TestAssembleRefusesImpossibleLinks(t *testing.T) {
	own := dag.ReplicaOf(dag.PeerKey{}, dag.Nonce{})
	low, high := dag.Address{MaxCut: 1, Replica: own}, dag.Address{MaxCut: 2, Replica: own}
	var crowd []dag.Address
	for i := range uint64(limit.Parents + 1) {
		crowd = append(crowd, dag.Address{MaxCut: i + 1})
	}
	for name, fields := range map[string]dag.Command{
		"unsorted parents": {Parents: []dag.Address{high, low}},
		"repeated parent":  {Parents: []dag.Address{low, low}},
		"root as a parent": {Parents: []dag.Address{root}},
		"too many parents": {Parents: crowd},
		"too high":         {Parents: []dag.Address{{MaxCut: limit.MaxCut}}},
		"foreign prev":     {Parents: []dag.Address{high}, Prev: dag.Address{MaxCut: 1}},
		"prev not lower":   {Parents: []dag.Address{low}, Prev: high},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := dag.Assemble(fields, dag.Signature{})
			wantError(t, err, dag.ErrMalformed)
		})
	}
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	_, errCommand := dag.Decode([]byte{2})
	_, errBatch := dag.ParseBatch([]byte{2})
	for _, err := range []error{errCommand, errBatch} {
		wantError(t, err, dag.ErrNewerFormat)
		if !strings.Contains(err.Error(), "format 2") {
			t.Error(err)
		}
	}
}

func TestEncodingsRoundTrip(t *testing.T) {
	eachSeed(t, 20, func(t *testing.T, rng *rand.Rand) {
		var h dagtest.History
		h.Tangle(rng, 100, true)
		cmds := h.Commands[rng.IntN(101):]
		wantSame(t, "batch", addresses(must(dag.ParseBatch(dag.AppendBatch(nil, cmds)))), addresses(cmds))
		for _, c := range cmds {
			if a := c.Address(); must(dag.Decode(c.Bytes())).Address() != a || dag.AddressFromBytes(a.Bytes()) != a {
				t.Fatalf("command %s changed", a)
			}
		}
	})
}

func TestBatchIsCompact(t *testing.T) {
	cmds := puts(1000)
	if each := len(dag.AppendBatch(nil, cmds)) / len(cmds); each > 215 {
		t.Errorf("a command with a 140-byte payload takes %d bytes", each)
	}
}

func TestBatchCannotUnpackWithoutBound(t *testing.T) {
	var h dagtest.History
	for i := range limit.Parents {
		h.Write(i)
	}
	parents := addresses(h.Commands)
	h.Write(-1, parents...)
	cmds := append(h.Commands, slices.Repeat(h.Commands[limit.Parents:], 3000)...)
	_, err := dag.ParseBatch(dag.AppendBatch(nil, cmds))
	wantError(t, err, dag.ErrMalformed)
}

// puts returns a line of signed commands like those of single writes.
func puts(n int) (cmds []*dag.Command) {
	signer, random := dag.NewSigner(dagtest.StoreID, dagtest.Key), rand.NewChaCha8([32]byte{})
	payload := make([]byte, 140)
	var parents []dag.Address
	var prev dag.Address
	for i := range int64(n) {
		_, _ = random.Read(payload)
		c := must(signer.Sign(parents, prev, 1_800_000_000_000_000+157*i, payload))
		cmds, prev, parents = append(cmds, c), c.Address(), []dag.Address{c.Address()}
	}
	return cmds
}

func FuzzDecode(f *testing.F) {
	for _, c := range samples() {
		f.Add(c.Bytes())
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		c, err := dag.Decode(b)
		if err == nil && (!bytes.Equal(c.Bytes(), b) || c.Address().ID != sha256.Sum256(b)) {
			t.Fatal("a command has a second encoding")
		}
	})
}

func FuzzParseBatch(f *testing.F) {
	f.Add(dag.AppendBatch(nil, samples()))
	f.Add(dag.AppendBatch(nil, samples()[3:]))
	f.Fuzz(func(t *testing.T, b []byte) {
		cmds, err := dag.ParseBatch(b)
		if err != nil {
			return
		}
		for _, c := range cmds {
			if !reflect.DeepEqual(must(dag.Decode(c.Bytes())), c) {
				t.Fatalf("command %s reads differently alone", c.Address())
			}
		}
		wantSame(t, "batch", addresses(must(dag.ParseBatch(dag.AppendBatch(nil, cmds)))), addresses(cmds))
	})
}
