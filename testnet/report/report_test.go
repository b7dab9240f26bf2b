package report

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func TestPage(t *testing.T) {
	r := &Report{
		Title: "soak", Failure: errors.New("<script>alert(1)</script>"), Length: 1000 * time.Second, Peers: make([]Peer, 2),
		Faults: []Fault{{Killed, []int{1}, 500 * time.Second, 600 * time.Second}},
	}
	for at := time.Duration(0); at < r.Length; at += 10 * time.Millisecond {
		r.Peers[0].Add(Lag, at, 0)
	}
	r.Peers[0].Samples[Lag][25_050].Value = 2
	r.Peers[1].Add(Lag, 499*time.Second, 0)
	r.Peers[1].Add(Lag, 600*time.Second, 1)
	r.Peers[1].Add(Lag, 601*time.Second, 0)

	var b strings.Builder
	if err := r.WriteHTML(&b); err != nil {
		t.Fatal(err)
	}
	page := b.String()
	for what, text := range map[string]string{
		"the one spike among 100,000 samples": "L250 20.0",
		"the gap while peer 1 was down":       `"M499 100.0h0M600 60.0h0L601 100.0"`,
		"the kill, on peer 1 alone":           `<rect class="killed" x="500" width="100"`,
	} {
		if n := strings.Count(page, text); n != 1 {
			t.Errorf("the page shows %s %d times", what, n)
		}
	}
	if strings.Contains(page, "<script") || strings.Contains(page, "http") || len(page) > 32<<10 {
		t.Errorf("the page must be small and inert, and load nothing:\n%.6000s", page)
	}
}

func TestEmptyReport(t *testing.T) {
	var b strings.Builder
	if err := errors.Join(new(Report).WriteHTML(&b), new(Report).WriteText(&b)); err != nil {
		t.Fatal(err)
	}
}
