package protocol

import (
	"sync"
	"time"

	"github.com/plaitdb/plait/internal/limit"
)

// patience catches a peer that dodges time-outs with busy frames or a trickle of
// tiny ones. Time spent waiting for a frame is a debt, and messages pay it off.
type patience struct {
	mu     sync.Mutex
	debt   time.Duration
	byRate bool // Messages pay by their size. Otherwise any message pays in full.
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

// moved records a message, sent or received.
func (p *patience) moved(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byRate {
		p.debt = max(0, p.debt-time.Duration(bytes)*(limit.Stall/limit.ProgressBytes))
	} else {
		p.debt = 0
	}
}

func (p *patience) spent() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.debt >= limit.Busy
}
