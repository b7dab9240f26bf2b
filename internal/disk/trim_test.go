package disk

import (
	"testing"
	"time"
)

func TestTrimmingGivesWayToPointReadsUnlessStrict(t *testing.T) {
	start, easy, strict := time.Now(), trimPlan{budget: 10}, trimPlan{budget: 10, strict: true}
	for i, c := range []struct {
		after         time.Duration
		mapped, reads int64
		easy, strict  bool
	}{
		{0, 10, 0, false, false},
		{0, 11, manyReads - 1, true, true},
		{0, 11, manyReads, false, true},
		{readCalm / 2, 99, 0, false, true},
		{readCalm, 99, 0, true, true},
	} {
		now := start.Add(c.after)
		if e, s := easy.due(now, c.mapped, c.reads), strict.due(now, c.mapped, c.reads); e != c.easy || s != c.strict {
			t.Errorf("look %d: due is %t, and %t if strict; want %t and %t", i, e, s, c.easy, c.strict)
		}
	}
}
