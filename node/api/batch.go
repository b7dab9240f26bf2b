package api

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
)

// batchRequest is transactions that share a request and nothing else.
type batchRequest struct {
	Txns []batchTxn `json:"txns"`
	Confirm
}

type batchTxn struct {
	Ops []crdt.Op `json:"ops"`
	At  string    `json:"at,omitzero"`
}

type batchAnswer struct {
	Results []batchResult `json:"results"`
}

type batchResult struct {
	Receipt
	Problem *Problem `json:"problem"`
}

func (s *server) batch(w http.ResponseWriter, r *request) error {
	var req batchRequest
	if err := s.readJSON(w, r, limit.RequestBytes, &req); err != nil {
		return err
	}
	switch {
	case len(req.Txns) > limit.BatchTxns:
		return problem(ErrTooLarge, "the batch has %d transactions, and the limit is %d", len(req.Txns), limit.BatchTxns)
	case r.Header.Get("Idempotency-Key") != "":
		return problem(ErrInvalid, "a batch takes no Idempotency-Key: send that transaction to /v1/txn")
	}
	writes := make([]crdtstore.Write, len(req.Txns))
	for i, t := range req.Txns {
		options, err := (&Txn{Ops: t.Ops, At: t.At, Confirm: req.Confirm}).options()
		if err != nil {
			return problem(ErrInvalid, "transaction %d: %v", i+1, err)
		}
		writes[i] = crdtstore.Write{Options: options, Run: s.perform(t.Ops)}
	}
	s.store.CommitEach(r.Context(), writes)
	s.confirmEach(r, writes, req.Confirm)

	b := append(make([]byte, 0, 16+160*len(writes)), `{"results":[`...)
	for i, write := range writes {
		if i > 0 {
			b = append(b, ',')
		}
		if write.Err == nil {
			b = appendReceipt(b, write.Receipt)
			continue
		}
		p, err := json.Marshal(s.classify(write.Err), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		b = append(append(append(b, `{"problem":`...), p...), '}')
	}
	return send(w, append(b, "]}\n"...))
}

// confirmEach waits once for each command, under one time-out.
func (s *server) confirmEach(r *request, writes []crdtstore.Write, c Confirm) {
	if c.Replicas == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Duration(c.timeout()))
	defer cancel()
	timed := &request{Request: r.WithContext(ctx)}
	outcomes := map[crdtstore.Receipt]error{}
	for i := range writes {
		w := &writes[i]
		if w.Err != nil {
			continue
		}
		err, known := outcomes[w.Receipt]
		if !known {
			err = s.confirm(timed, w.Receipt, c)
			outcomes[w.Receipt] = err
		}
		w.Err = err
	}
}
