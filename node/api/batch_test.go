package api

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node"
)

func addTo(key, amount string) Txn {
	return Txn{Ops: []crdt.Op{{Key: key, Type: crdt.TypeCounter, Op: "add", Args: map[string]string{"value": amount}}}}
}

// occupy stands in for a request that is under way.
func occupy(c *Client) {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.pool.requests++
}

// together makes concurrent calls that must go as a batch.
func together(ctx context.Context, c *Client, txns ...Txn) (receipts []Receipt, errs []error) {
	receipts, errs = make([]Receipt, len(txns)), make([]error, len(txns))
	occupy(c)
	defer c.pool.finish()
	var calls sync.WaitGroup
	for i, t := range txns {
		calls.Go(func() { receipts[i], errs[i] = c.Txn(ctx, t) })
	}
	calls.Wait()
	return receipts, errs
}

func wantCount(t *testing.T, c *Client, want string) {
	t.Helper()
	if got := must(c.Get(t.Context(), "n", crdt.ReadOptions{})); string(got.Value.Value) != want {
		t.Errorf("the counter is %s, want %s", got.Value.Value, want)
	}
}

func TestBatchedTransactionsFailAlone(t *testing.T) {
	a := startPeer(t, peerOptions{})
	must(a.Put(t.Context(), "colour", []byte("teal")))
	receipts, errs := together(t.Context(), a.Client, addTo("n", "1"), addTo("colour", "1"), addTo("n", "10"))
	if errs[0] != nil || !errors.Is(errs[1], ErrWrongType) || errs[2] != nil || receipts[0].Cursor == "" {
		t.Errorf("receipts %v, errors %v", receipts, errs)
	}
	// These make the peer refuse the whole request.
	_, errs = together(t.Context(), a.Client, addTo("n", "100"), addTo("n", "many"), Txn{}, Txn{Ops: addTo("n", "5").Ops, At: "?"})
	for i, err := range errs {
		if (i == 0) != (err == nil) || err != nil && !errors.Is(err, ErrInvalid) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	wantCount(t, a.Client, "111")
}

func TestBatchedTransactionsKeepTheirOwnReplicas(t *testing.T) {
	a := startPeer(t, peerOptions{})
	a.invite(node.Writer)
	one, two := addTo("n", "1"), addTo("n", "10")
	one.Confirm, two.Confirm = Confirm{Replicas: 1}, Confirm{Replicas: 2, Timeout: Duration(time.Millisecond)}
	_, errs := together(t.Context(), a.Client, one, two, one, two)
	for i, err := range errs {
		if i%2 == 0 && err != nil || i%2 == 1 && !errors.Is(err, ErrUnconfirmed) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	wantCount(t, a.Client, "22")
}

func TestACallCancelledInTheQueueIsNotSent(t *testing.T) {
	a := startPeer(t, peerOptions{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	occupy(a.Client)
	if _, err := a.Txn(ctx, addTo("n", "100")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
	must(a.Txn(t.Context(), addTo("n", "1")))
	wantCount(t, a.Client, "1")
}

func TestConcurrentCallsApplyOnceEach(t *testing.T) {
	a := startPeer(t, peerOptions{})
	const callers, each = 2 * poolTxns, 4
	var calls sync.WaitGroup
	for range callers {
		calls.Go(func() {
			for range each {
				if _, err := a.Txn(t.Context(), addTo("n", "1")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	calls.Wait()
	wantCount(t, a.Client, fmt.Sprint(callers*each))
}

func TestBatchLimit(t *testing.T) {
	a := startPeer(t, peerOptions{})
	resp, text := a.raw("POST /v1/batch", `{"txns":[`+strings.Repeat(txnBody(addOne)+",", limit.BatchTxns)+txnBody(addOne)+`]}`) //nolint:bodyclose // raw does.
	if resp.StatusCode != ErrTooLarge.Status || !strings.Contains(text, fmt.Sprint(limit.BatchTxns)) || a.node.Status().Keys != 0 {
		t.Errorf("%d %s", resp.StatusCode, text)
	}
}
