package main

import (
	"strings"
	"testing"
	"time"
)

func TestTableMarksWhatGrowsTooFast(t *testing.T) {
	var results table
	for _, took := range []time.Duration{1234 * time.Microsecond, 12340 * time.Microsecond} {
		results.add("scan", 20_000, linear, viaGo, took)
		results.add("get", 20_000, flat, viaCLI, took)
	}
	want := "| scan | 20,000 | ×10 | 12ms ×10.0 |  |  |\n| get | 20,000 | ×1 |  |  | 12ms **×10.0** |\n"
	if got := results.String(); !strings.HasSuffix(got, want) {
		t.Errorf("got\n%s\nwant it to end with\n%s", got, want)
	}
}
