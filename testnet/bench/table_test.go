package main

import (
	"strings"
	"testing"
)

func TestTableJudgesMediansAgainstTheBestRival(t *testing.T) {
	table := samples{
		"Plait/1": {9000, 2900, 100}, "etcd/1": {1400}, "NATS/1": {1500},
		"Plait/p50": {0.5}, "etcd/p50": {1.2}, "NATS/p50": {1},
		"Plait/disk": {52.4},
	}.table()
	for _, want := range []string{
		"| 2,900/s | etcd 1,400/s, NATS 1,500/s | 1.93 | at least 2 | **no** |",
		"| 0.5 ms | etcd 1.2 ms, NATS 1 ms | 0.50 | at most 0.5 | yes |",
		"| 52.4 MB |  |  | at most 52 MB | **no** |",
	} {
		if !strings.Contains(table, want) {
			t.Errorf("the table lacks %q:\n%s", want, table)
		}
	}
}
