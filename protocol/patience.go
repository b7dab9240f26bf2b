package protocol

import (
	"sync"
	"time"

	"github.com/plaitdb/plait/internal/limit"
)

// patience catches a peer that dodges time-outs with busy frames or a trickle of
// tiny ones. Time spent waiting for a frame is a debt, and data pays it off.
type patience struct {
	mu        sync.Mutex
	debt      time.Duration
	confirmed int64 // Bytes that the other side has read.
	byRate    bool  // Messages pay by their size. Otherwise any message pays in full.
}

func (p *patience) demandRate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.byRate = true
}

func (p *patience) waited(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.debt += min(d, limit.Stall) // A longer wait was allowed by SetTimeout.
}

// overdue reports whether the other side owed a busy frame within a wait that
// timed out. A connection that dies of its own time-out ends the wait sooner.
func (p *patience) overdue(wait time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byRate && wait >= limit.Stall
}

// moved records a message received.
func (p *patience) moved(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byRate {
		p.pay(bytes)
	} else {
		p.debt = 0
	}
}

// delivered records how many of the bytes written the other side says it has
// read. On a slow link they can take long to leave the buffers.
func (p *patience) delivered(read, written int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if read = min(read, written); read > p.confirmed {
		p.pay(read - p.confirmed)
		p.confirmed = read
	}
}

func (p *patience) pay(bytes int64) {
	p.debt = max(0, p.debt-time.Duration(bytes)*(limit.Stall/limit.ProgressBytes))
}

func (p *patience) spent() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.debt >= limit.Busy
}
