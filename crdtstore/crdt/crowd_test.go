package crdt_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
)

// dottedWrites each leave a dot of their replica in one row of the place %s.
var dottedWrites = map[crdt.Type]string{
	crdt.TypeSet: "set add %s p", crdt.TypeRWSet: "rwset remove %s p", crdt.TypeMVRegister: "mvregister set %s p",
	crdt.TypeFlag: "flag enable %s", crdt.TypeRWFlag: "rwflag disable %s",
}

// crowd brings a row near to being crowded, or past that, on the first site.
func (n *network) crowd() {
	if n.crowding == "" {
		return
	}
	first := n.sites[0]
	for i := range rapid.IntRange(limit.RowDots-2, limit.RowDots+3).Draw(n.t, "crowd") {
		s := &modelled{site: newSite(n.t, byte(10+i))}
		s.replica[0] = 0x9e + byte(i%5) // Shards are shared, also with the three sites.
		if rapid.IntRange(0, 5).Draw(n.t, "informed") == 5 {
			n.deliver(s, first, len(first.log))
		}
		s.history = must(s.history.do(parseOp(n.crowding), s.replica, s.now.UnixMicro()))
		n.pasts[s.do(n.crowding)] = s.history
		n.deliver(first, s, len(s.log))
	}
	n.compare(first)
	n.deliver(n.sites[1], first, len(first.log))
	n.deliver(n.sites[2], first, rapid.IntRange(0, len(first.log)).Draw(n.t, "part of the crowd"))
}

func TestCrowdedRowsMatchTheModel(t *testing.T) {
	for typ, write := range dottedWrites {
		t.Run(string(typ), rapid.MakeCheck(func(t *rapid.T) {
			place := rapid.SampledFrom([]string{"a", "a/x"}).Draw(t, "place")
			(&network{t: t, types: []crdt.Type{typ}, places: []string{place}, crowding: fmt.Sprintf(write, place)}).run()
		}))
	}
}

func TestAWriteDoesNotPayForEveryReplica(t *testing.T) {
	const replicas = 2000
	for typ, write := range dottedWrites {
		for _, script := range []string{fmt.Sprintf(write, "k"), "delete k;" + fmt.Sprintf(write, "k/x")} {
			s := newSite(t, 1)
			for i := range replicas {
				s.replica = crdt.Replica{byte(i), byte(i >> 8), 15: 1}
				s.do(script)
			}
			s.replica = crdt.Replica{7, 15: 2}
			if got := s.metered(func() { s.do(script) }).bytes; got > replicas*len(s.replica)/8 {
				t.Errorf("%q read and wrote %d bytes after %d restarts", script, got, replicas)
			}
			if typ == crdt.TypeMVRegister && s.changes[0].Type == typ {
				wantEqual(t, "the value for watchers", string(s.changes[0].Value), `["p"]`)
			}
			s.exercise()
		}
	}
}

// Each shard is stored under the row's whole key, which a payload spells once.
func TestTheKeysOfShardsCountTowardsTheLimit(t *testing.T) {
	const set, shards = 12, 256
	var removals []byte
	for i := range shards {
		removals = append(removals, cborItems(crdt.Replica{byte(i)}, -1)...)
	}
	payload := func(elements int) []byte {
		var rows []any
		for i := range elements {
			rows = append(rows, bytes.Repeat([]byte{byte(i)}, limit.ElementBytes), removals)
		}
		return cborItems([]any{strings.Repeat("k", limit.KeyBytes), set, rows})
	}
	s := newSite(t, 1)
	for elements := 1; ; elements++ {
		c := &command{s.replica, 1, payload(elements)}
		if _, err := crdt.Parse(c.payload, c.author, c.maxCut); err != nil {
			wantError(t, err, crdt.ErrMalformed, "with their keys")
			break
		}
		s.apply(c)
		if most := int64(limit.TxStoredBytes + limit.DraftStoredBytes); s.totals.MarkBytes > most {
			t.Fatalf("a command of %d bytes writes %d, and the limit is %d", len(c.payload), s.totals.MarkBytes, most)
		}
	}
	if s.totals.Rows == 0 {
		t.Fatal("even one crowded row is refused")
	}
}
