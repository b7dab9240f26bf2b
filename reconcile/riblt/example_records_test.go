package riblt_test

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/plaitdb/plait/reconcile/riblt"
)

// Account has only fields of fixed width, so any mixture of accounts is valid.
type Account struct {
	ID, Revision uint64
	Currency     [3]byte
}

// accountCodec combines accounts field by field, and borrows its hashes.
type accountCodec struct{ bytes riblt.BytesCodec }

func (accountCodec) Zero() Account           { return Account{} }
func (accountCodec) IsZero(a Account) bool   { return a == Account{} }
func (accountCodec) Clone(a Account) Account { return a }
func (accountCodec) Equal(a, b Account) bool { return a == b }
func (accountCodec) Validate(Account) error  { return nil }

func (accountCodec) XOR(a, b Account) Account {
	sum := Account{ID: a.ID ^ b.ID, Revision: a.Revision ^ b.Revision}
	subtle.XORBytes(sum.Currency[:], a.Currency[:], b.Currency[:])
	return sum
}

func (c accountCodec) Hash(a Account) (mapping, checksum uint64) {
	buf := binary.BigEndian.AppendUint64(make([]byte, 0, 19), a.ID)
	buf = binary.BigEndian.AppendUint64(buf, a.Revision)
	return c.bytes.Hash(append(buf, a.Currency[:]...))
}

// CompatibilityID adds the layout, to differ from other symbols of 19 bytes.
func (c accountCodec) CompatibilityID() [32]byte {
	id := c.bytes.CompatibilityID()
	return sha256.Sum256(append(id[:], "account/1"...))
}

// With a codec of its own, a whole record is a symbol. A changed record appears
// on both sides of the difference, and its ID pairs the two up.
func Example_records() {
	bytes, err := riblt.NewBytesCodec(19, key)
	check(err)
	eur, jpy := [3]byte([]byte("EUR")), [3]byte([]byte("JPY"))

	add, remove := difference(accountCodec{bytes},
		[]Account{{1, 1, eur}, {2, 5, jpy}, {3, 1, eur}},
		[]Account{{1, 1, eur}, {2, 4, eur}})

	slices.SortFunc(add, func(a, b Account) int { return cmp.Compare(a.ID, b.ID) })
	for _, a := range add {
		fmt.Printf("add account %d, revision %d, in %s\n", a.ID, a.Revision, a.Currency)
	}
	for _, a := range remove {
		fmt.Printf("remove account %d, revision %d, in %s\n", a.ID, a.Revision, a.Currency)
	}
	// Output:
	// add account 2, revision 5, in JPY
	// add account 3, revision 1, in EUR
	// remove account 2, revision 4, in EUR
}
