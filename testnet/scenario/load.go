package scenario

import (
	"math/rand/v2"
	"time"

	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/check"
)

// write sends one writer's transactions until the daemon or the load ends. One
// that gets no answer stays in doubt until the peer's next start.
func (l *life) write(w int) {
	r := l.run
	mean := float64(time.Second) * float64(r.Peers*r.Writers) / r.Rate
	for due := time.Now(); ; {
		select {
		case <-time.After(time.Until(due)):
		case <-l.rush:
		case <-l.ctx.Done():
		case <-r.load.Done():
		}
		if l.ctx.Err() != nil || r.load.Err() != nil {
			return
		}
		// Random gaps let writers collide, as independent ones would.
		due = time.Now().Add(time.Duration(2 * mean * rand.Float64()))
		if !l.must("writing", l.send(r.ledger.Next(w))) {
			return
		}
		r.ledger.Ack(w, time.Now())
		l.acknowledged.Add(1)
	}
}

func (l *life) send(txn check.Txn) error {
	ctx, cancel := l.request()
	defer cancel()
	_, err := l.client.Txn(ctx, api.Txn{Ops: txn.Ops, IdempotencyKey: txn.IdempotencyKey})
	return err
}
