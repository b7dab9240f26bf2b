package api

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json/v2"
	"net/http"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
)

// DefaultReplicasTimeout applies to a write that asks for replicas and names no timeout.
const DefaultReplicasTimeout = 10 * time.Second

// Txn is operations that apply together or not at all. Later ones see earlier ones.
type Txn struct {
	Ops []crdt.Op `json:"ops"`
	// At is a read's cursor. Positions in lists and texts then mean what they meant at that read.
	At string `json:"at,omitzero"`
	Confirm
	// IdempotencyKey makes a repeat of the transaction, sent to the same peer
	// within a day, return the first receipt and change nothing.
	IdempotencyKey string `json:"-"`
}

// Confirm makes a write wait until other peers hold it too.
type Confirm struct {
	// Replicas is how many other writers or admins must have it on disk.
	Replicas int `json:"replicas,omitzero"`
	// Timeout is when to give up with ErrUnconfirmed. The write stands even so.
	Timeout Duration `json:"timeout,omitzero"`
}

func (c Confirm) timeout() Duration { return cmp.Or(c.Timeout, Duration(DefaultReplicasTimeout)) }

// Receipt says that a write is on disk.
type Receipt struct {
	Command string `json:"command"`
	Cursor  string `json:"cursor"`
	// Replayed is set if the idempotency key had been used, so nothing new was written.
	Replayed bool `json:"replayed,omitzero"`
}

func (s *server) txn(w http.ResponseWriter, r *request) error {
	var t Txn
	if err := s.readJSON(w, r, limit.RequestBytes, &t); err != nil {
		return err
	}
	t.IdempotencyKey = r.Header.Get("Idempotency-Key")
	options, err := t.options()
	if err != nil {
		return err
	}
	receipt, err := s.commit(r.Context(), options, t.Ops)
	if err != nil {
		return err
	}
	if err := s.confirm(r, receipt, t.Confirm); err != nil {
		return err
	}
	return send(w, append(appendReceipt(make([]byte, 0, 160), receipt), '\n'))
}

// appendReceipt works by hand, as this is the hottest path and nothing in it needs escaping.
func appendReceipt(b []byte, receipt crdtstore.Receipt) []byte {
	b = hex.AppendEncode(append(b, `{"command":"`...), receipt.Command.ID[:])
	b = append(append(append(b, `","cursor":"`...), receipt.Cursor.String()...), '"')
	if receipt.Replayed {
		b = append(b, `,"replayed":true`...)
	}
	return append(b, '}')
}

func (t *Txn) options() (o crdtstore.WriteOptions, err error) {
	if len(t.Ops) == 0 {
		return o, problem(ErrInvalid, `"ops" is missing or empty: send {"ops": [OPERATION, ...]}`)
	}
	if t.Replicas < 0 {
		return o, problem(ErrInvalid, `"replicas" is %d, and must be 0 or more`, t.Replicas)
	}
	if o.At, err = parseCursor("at", t.At); err != nil {
		return o, err
	}
	if o.IdempotencyKey = t.IdempotencyKey; o.IdempotencyKey != "" {
		// The operations alone, re-encoded: a retry may be spelt differently or wait longer.
		o.Fingerprint, err = json.Marshal(t.Ops)
	}
	return o, err
}

func (s *server) commit(ctx context.Context, o crdtstore.WriteOptions, ops []crdt.Op) (crdtstore.Receipt, error) {
	if op := &ops[0]; len(ops) == 1 && op.Op == crdt.OpDelete && op.Type == "" {
		// A delete that stands alone may be of any size.
		return s.store.Delete(ctx, o, op.Key, op.Path...)
	}
	return s.store.Commit(ctx, o, s.perform(ops))
}

func (s *server) perform(ops []crdt.Op) func(*crdtstore.Tx) error {
	return func(tx *crdtstore.Tx) error {
		for i := range ops {
			if err := tx.Do(ops[i]); err != nil {
				return s.classify(s.store.Notice(err)).inOp(i)
			}
		}
		return nil
	}
}

func (s *server) confirm(r *request, receipt crdtstore.Receipt, c Confirm) error {
	if c.Replicas == 0 {
		return nil
	}
	timeout := c.timeout()
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(timeout))
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	confirmed, err := s.node.AwaitReplicas(ctx, receipt.Command, c.Replicas)
	if err == nil {
		return nil
	}
	when := "within " + timeout.String()
	if s.running.Err() != nil {
		when = "before this peer shut down"
	}
	p := problem(ErrUnconfirmed, "%d of %d replicas confirmed %s; the write is stored on this peer and will still spread, so do not repeat it without an idempotency key",
		confirmed, c.Replicas, when)
	p.Command, p.Cursor = hex.EncodeToString(receipt.Command.ID[:]), receipt.Cursor.String()
	return p
}

// Txn applies a transaction, and returns once it is on the peer's disk.
// Concurrent calls share requests, and each still succeeds or fails by itself.
func (c *Client) Txn(ctx context.Context, t Txn) (Receipt, error) {
	if t.shares() {
		return c.pool.txn(ctx, t)
	}
	return c.txnAlone(ctx, t)
}

func (c *Client) txnAlone(ctx context.Context, t Txn) (Receipt, error) {
	return c.post[Receipt](ctx, "/v1/txn", &t, t.IdempotencyKey)
}

// Put sets a register.
func (c *Client) Put(ctx context.Context, key string, value []byte) (Receipt, error) {
	op := crdt.Op{Key: key, Type: crdt.TypeRegister, Op: "set", Args: map[string]string{"value": string(value)}}
	return c.Txn(ctx, Txn{Ops: []crdt.Op{op}})
}
