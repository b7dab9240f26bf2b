package api

import (
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node"
)

func TestBadTransactionsNameTheirCauseAndChangeNothing(t *testing.T) {
	p := startPeer(t, peerOptions{})
	p.write(putColour, `{"key":"g","type":"gcounter","op":"add","value":1}`)
	before := p.exported()
	for _, c := range []struct {
		kind        *Problem
		op          int
		body, words string
	}{
		{ErrInvalid, 0, ``, `"ops" is missing`},
		{ErrInvalid, 0, `{"ops":[`, "not valid JSON"},
		{ErrInvalid, 0, `[]`, "must be a JSON object"},
		{ErrInvalid, 0, txnBody(addOne) + txnBody(addOne), "not valid JSON"},
		{ErrInvalid, 0, `{"ops":` + addOne + `}`, `"ops" must be an array`},
		{ErrInvalid, 0, `{"ops":[` + addOne + `],"replica":1}`, `unknown field "replica": this request takes ops, at, replicas, timeout`},
		{ErrInvalid, 0, `{"ops":[` + addOne + `],"replicas":"one"}`, `"replicas" must be a whole number`},
		{ErrInvalid, 0, `{"ops":[` + addOne + `],"replicas":-1}`, "0 or more"},
		{ErrInvalid, 0, `{"ops":[` + addOne + `],"timeout":5}`, `"timeout" must be a string`},
		{ErrInvalid, 0, `{"ops":[` + addOne + `],"timeout":"5"}`, "such as 30s"},
		{ErrInvalid, 0, `{"ops":[` + addOne + `],"at":"yesterday"}`, "not a cursor"},
		{ErrInvalid, 0, txnBody("{\"key\":\"\xff\"}"), "UTF-8"},
		{ErrInvalid, 2, txnBody(addOne, `null`), "an object"},
		{ErrInvalid, 2, txnBody(addOne, `{"key":"k","type":"register","op":"set","vaule":"v"}`), `"vaule"`},
		{ErrInvalid, 2, txnBody(addOne, `{"key":"t","type":"text","op":"splice","index":5,"count":0,"value":"x"}`), "5"},
		{ErrWrongType, 2, txnBody(addOne, `{"key":"colour","type":"counter","op":"add","value":1}`), "register"},
		{ErrWrongType, 0, txnBody(`{"key":"g","op":"delete"}`), "grow"},
		{ErrTooLarge, 1, txnBody(`{"key":"` + strings.Repeat("k", limit.KeyBytes+1) + `","op":"delete"}`), "1024"},
	} {
		if got := p.refuses(c.kind, c.words, "POST /v1/txn", c.body); got.Op != c.op {
			t.Errorf("%.100s blames operation %d, want %d", c.body, got.Op, c.op)
		}
	}
	if after := p.exported(); after != before {
		t.Errorf("the store changed to %s", after)
	}
}

func TestLargestValueFitsHoweverItIsEscaped(t *testing.T) {
	p := startPeer(t, peerOptions{})
	must(p.Put(t.Context(), "k", make([]byte, limit.ValueBytes)))
	p.reads("k", `"`+strings.Repeat(`\u0000`, limit.ValueBytes)+`"`)
}

func TestIdempotencyKeyHoldsAcrossARestart(t *testing.T) {
	p := startPeer(t, peerOptions{})
	first := p.refuses(ErrUnconfirmed, "stored on this peer", "POST /v1/txn", `{"ops":[`+addOne+`],"replicas":1,"timeout":"1ms"}`, "Idempotency-Key", "sale-1")
	p = p.restart()
	p.invite(node.Writer)

	// The retry is spelt differently and waits longer, and is still the same write.
	op := crdt.Op{Key: "n", Type: crdt.TypeCounter, Op: "add", Args: map[string]string{"value": "1"}}
	retry := must(p.Txn(t.Context(), Txn{Ops: []crdt.Op{op}, IdempotencyKey: "sale-1", Confirm: Confirm{1, Duration(30 * time.Second)}}))
	if want := (Receipt{first.Command, first.Cursor, true}); retry != want {
		t.Errorf("the retry got %+v, want %+v", retry, want)
	}
	p.refuses(ErrKeyReused, "sale-1", "POST /v1/txn", txnBody(addOne, addOne), "Idempotency-Key", "sale-1")
	p.reads("n", "1")
}

func TestRolesAndAbsentNeighbours(t *testing.T) {
	admin := startPeer(t, peerOptions{})
	admin.refuses(ErrUnreachable, "", "POST /v1/sync", "")
	admin.refuses(ErrInvalid, "", "POST /v1/connections", `{"addr":"nonsense"}`)
	admin.refuses(ErrNoMember, "", "POST /v1/revocations", `{"id":"nobody-at-all"}`)
	admin.refuses(ErrInvalid, "owner", "POST /v1/invitations", `{"role":"owner"}`)
	admin.refuses(ErrInvalid, "role", "POST /v1/invitations", `{"role":"none"}`)
	admin.refuses(ErrInvalid, "uses", "POST /v1/invitations", `{"uses":0}`)
	reader := admin.invite(node.Reader)
	reader.refuses(ErrForbidden, "reader", "POST /v1/txn", txnBody(addOne))
	reader.refuses(ErrForbidden, "reader", "POST /v1/import", `{"key":"n","type":"counter","value":1}`)
	reader.refuses(ErrForbidden, "admin", "POST /v1/invitations", "")
}

func TestStatusOfAPeerThatIsStillJoining(t *testing.T) {
	founder := startPeer(t, peerOptions{})
	joiner := startPeer(t, peerOptions{join: must(founder.Invite(t.Context(), InviteRequest{NoAddrs: true})).Ticket})
	if s, err := joiner.Status(t.Context()); err != nil || !s.Joining || len(s.Problems) == 0 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestPositionsMeanWhatTheyMeantAtTheRead(t *testing.T) {
	p, other := startPeer(t, peerOptions{}), startPeer(t, peerOptions{})
	splice := func(index, count int, text string) string {
		return fmt.Sprintf(`{"key":"note","type":"text","op":"splice","index":%d,"count":%d,"value":%q}`, index, count, text)
	}
	p.write(splice(0, 0, "buy milk"))
	read := must(p.Get(t.Context(), "note", crdt.ReadOptions{}))
	p.write(splice(0, 0, "TODAY: "))
	p.ok("POST /v1/txn", `{"ops":[`+splice(4, 4, "tea")+`],"at":"`+read.Cursor+`"}`)
	p.reads("note", `"TODAY: buy tea"`)
	p.refuses(ErrStaleCursor, "", "POST /v1/txn", `{"ops":[`+splice(0, 1, "")+`],"at":"`+other.write(addOne).Cursor+`"}`)
}

func TestKeysComeInPages(t *testing.T) {
	p := startPeer(t, peerOptions{})
	p.write(everyType...)
	var keys []string
	for page, err := range p.Pages(t.Context(), KeysQuery{Prefix: "m", Limit: 2}) {
		if err != nil || len(page.Items) != 2 {
			t.Fatalf("got %+v, %v", page, err)
		}
		keys = append(keys, page.Items[0].Key, page.Items[1].Key)
	}
	if want := []string{"map", "max", "min", "mv"}; !slices.Equal(keys, want) {
		t.Errorf("got %q, want %q", keys, want)
	}
}

func TestReadWithNoLimitIsWhole(t *testing.T) {
	p := startPeer(t, peerOptions{})
	var elements, encoded []string
	for i := range limit.ValuePageItems + 5 {
		elements = append(elements, fmt.Sprintf("e%05d", i))
		encoded = append(encoded, base64.StdEncoding.EncodeToString([]byte(elements[i])))
	}
	set := string(must(json.Marshal(elements)))
	text := "x" + strings.Repeat("é", limit.ValuePageBytes*3/4)
	nested := `{"a":{"type":"map","value":{"big":{"type":"set","value":` + set + `}}},"z":{"type":"counter","value":1}}`
	p.ok("POST /v1/import", `{"key":"set","type":"set","value":`+set+"}\n"+
		`{"key":"text","type":"text","value":"`+text+"\"}\n"+
		`{"key":"map","type":"map","value":`+nested+"}\n")
	p.reads("set", set)
	p.reads("text", `"`+text+`"`)
	p.reads("map", nested)

	if r := must(p.Get(t.Context(), "text", crdt.ReadOptions{Encoding: crdt.Base64})); string(r.Value.Value) != `"`+base64.StdEncoding.EncodeToString([]byte(text))+`"` {
		t.Error("a text of several pages is wrong in base64")
	}
	// Only the last page holds bytes that are not text.
	p.write(`{"key":"set","type":"set","op":"add","value":"/w==","encoding":"base64"}`)
	p.reads("set", string(must(json.Marshal(append(encoded, "/w==")))))

	page := must(p.Get(t.Context(), "set", crdt.ReadOptions{Limit: 2}))
	page = must(p.Get(t.Context(), "set", crdt.ReadOptions{Limit: 1, After: page.Next}))
	if string(page.Value.Value) != `["e00002"]` {
		t.Errorf("the second page is %s", page.Value.Value)
	}
	if _, err := p.Get(t.Context(), "map", crdt.ReadOptions{Path: []string{"b"}}); !errors.Is(err, ErrNotFound) {
		t.Errorf("a missing field: %v", err)
	}
}

func TestLogAndMetricsFollowWrites(t *testing.T) {
	p := startPeer(t, peerOptions{})
	first, second := p.write(putColour), p.write(addOne)
	page := must(p.Log(t.Context(), "", 1))
	if e := page.Items[0]; !page.More || e.Command != second.Command || !slices.Equal(e.Parents, []string{first.Command}) ||
		e.Author != p.node.ID().String() || time.Since(e.Time()).Abs() > time.Hour {
		t.Errorf("the log is %+v", page)
	}
	if page = must(p.Log(t.Context(), "colour", 0)); page.More || len(page.Items) != 1 || string(page.Items[0].Changes[0].Value) != `"teal"` {
		t.Errorf("the log of one key is %+v", page)
	}
	metrics := p.ok("GET /metrics", "")
	for _, want := range []string{"plait_transactions_total 2\n", "plait_keys 2\n", "plait_lag_seconds 0\n", "plait_disk_bytes ", "plait_sync_sent_bytes_total ", "go_goroutines "} {
		if !strings.Contains(metrics, "\n"+want) {
			t.Errorf("the metrics lack %q", want)
		}
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{"30s": "30s", "90m": "1h30m", "7d": "168h", "1.5d": "36h", "10m": "10m", "1h0m5s": "1h5s", "1h0m0.5s": "1h0.5s",
		"0s": "", "-1s": "", "5": "", "d": "", "999999d": ""} {
		var d Duration
		if err := d.UnmarshalText([]byte(text)); (err != nil) != (want == "") || err == nil && d.String() != want {
			t.Errorf("%q gives %v, %v; want %q", text, d, err, want)
		}
	}
}
