package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// A request costs several times what its transaction does. So while some are
// under way, a Client gathers further transactions, and sends them as a batch
// when one ends. A call with no company goes at once.
const (
	poolRequests = 1
	poolTxns     = 256
	// poolPatience bounds the wait behind requests that are slow.
	poolPatience = 10 * time.Millisecond
	// poolTxnBytes keeps out transactions that would hold up the others.
	poolTxnBytes = 16 << 10
)

// shares reports whether t means the same in a batch, and is small.
func (t *Txn) shares() bool {
	bytes := 0
	for _, op := range t.Ops {
		bytes += 64 + len(op.Key) + len(op.Args["value"])
	}
	lone := len(t.Ops) == 1 && t.Ops[0].Op == crdt.OpDelete // May be of any size.
	return t.IdempotencyKey == "" && !lone && bytes <= poolTxnBytes
}

type txnPool struct {
	client *Client

	mu       sync.Mutex
	requests int
	queues   []*txnQueue // Oldest first.
}

// txnQueue becomes one batch.
type txnQueue struct {
	confirm Confirm
	calls   []*txnCall
	overdue *time.Timer

	ctx     context.Context // Ends when no caller is left.
	cancel  context.CancelFunc
	callers int // Guarded by the pool's mu.
	done    chan struct{}
}

type txnCall struct {
	ctx context.Context
	txn batchTxn

	receipt Receipt
	err     error
}

// errSendAlone is the outcome of a batch that was refused unread.
var errSendAlone = errors.New("send it alone")

func (p *txnPool) txn(ctx context.Context, t Txn) (Receipt, error) {
	call := &txnCall{ctx: ctx, txn: batchTxn{t.Ops, t.At}}
	q := p.enqueue(call, t.Confirm)
	if q == nil {
		defer p.finish()
		return p.client.txnAlone(ctx, t)
	}
	select {
	case <-q.done:
	case <-ctx.Done():
		p.abandon(q)
		return Receipt{}, fmt.Errorf("no answer from the peer at %s: %w", p.client.url, context.Cause(ctx))
	}
	if errors.Is(call.err, errSendAlone) {
		return p.client.txnAlone(ctx, t)
	}
	return call.receipt, call.err
}

// enqueue returns nil if the caller should send a request itself, and then call finish.
func (p *txnPool) enqueue(call *txnCall, c Confirm) *txnQueue {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requests < poolRequests {
		p.requests++
		return nil
	}
	i := slices.IndexFunc(p.queues, func(q *txnQueue) bool { return q.confirm == c })
	if i < 0 {
		q := &txnQueue{confirm: c, done: make(chan struct{})}
		q.ctx, q.cancel = context.WithCancel(context.Background())
		q.overdue = time.AfterFunc(poolPatience, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.dispatch(q)
		})
		i, p.queues = len(p.queues), append(p.queues, q)
	}
	q := p.queues[i]
	// The caller may give up, and reuse its operations, before they are sent.
	call.txn.Ops = cloneOps(call.txn.Ops)
	q.callers++
	if q.calls = append(q.calls, call); len(q.calls) == poolTxns {
		p.dispatch(q)
	}
	return q
}

// abandon cancels q's request once its last caller has gone. A queue that has
// not been sent may yet get another.
func (p *txnPool) abandon(q *txnQueue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if q.callers--; q.callers == 0 && !slices.Contains(p.queues, q) {
		q.cancel()
	}
}

func (p *txnPool) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requests--; p.requests < poolRequests && len(p.queues) > 0 {
		p.dispatch(p.queues[0])
	}
}

// dispatch sends q, unless it has gone already. It is called with p.mu held.
func (p *txnPool) dispatch(q *txnQueue) {
	i := slices.Index(p.queues, q)
	if i < 0 {
		return
	}
	p.queues = slices.Delete(p.queues, i, i+1)
	p.requests++
	q.overdue.Stop()
	go func() {
		p.send(q)
		q.cancel()
		close(q.done)
		runtime.Gosched() // The callers just woken may have more for the next batch.
		p.finish()
	}()
}

func (p *txnPool) send(q *txnQueue) {
	calls := slices.DeleteFunc(q.calls, func(c *txnCall) bool { c.err = c.ctx.Err(); return c.err != nil })
	if len(calls) == 0 {
		return
	}
	req := batchRequest{Confirm: q.confirm}
	for _, c := range calls {
		req.Txns = append(req.Txns, c.txn)
	}
	answer, err := p.client.post[batchAnswer](q.ctx, "/v1/batch", &req, "")
	if errors.Is(err, ErrInvalid) || errors.Is(err, ErrTooLarge) {
		err = errSendAlone // One is malformed, and none was applied.
	} else if err == nil && len(answer.Results) != len(calls) {
		err = brokeOff(fmt.Errorf("%d results for %d transactions", len(answer.Results), len(calls)))
	}
	for i, c := range calls {
		if c.err = err; err != nil {
			continue
		}
		if result := answer.Results[i]; result.Problem != nil {
			c.err = result.Problem
		} else {
			c.receipt = result.Receipt
		}
	}
}

func cloneOps(ops []crdt.Op) []crdt.Op {
	ops = slices.Clone(ops)
	for i := range ops {
		ops[i].Path, ops[i].Args = slices.Clone(ops[i].Path), maps.Clone(ops[i].Args)
	}
	return ops
}
