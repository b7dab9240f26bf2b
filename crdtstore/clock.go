package crdtstore

import "github.com/plaitdb/plait/internal/limit"

// clock is a hybrid logical clock, in microseconds. It need not survive a
// restart, because a register's stamp is also set above the one it replaces.
type clock struct{ last int64 }

const maxLeadMicros = int64(limit.ClockLead / 1000)

// tick returns a stamp above all that it has given or followed, unless those
// are far ahead of now: a wall clock that is put right takes the stamps with it.
func (c *clock) tick(now int64) int64 {
	if c.last > now+2*maxLeadMicros {
		c.last = now
	} else {
		c.last = max(c.last+1, now)
	}
	return c.last
}

// follow moves up to another peer's stamp, unless it is from far in the future.
func (c *clock) follow(stamp, now int64) {
	if stamp <= now+maxLeadMicros {
		c.last = max(c.last, stamp)
	}
}
