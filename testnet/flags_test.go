package main

import (
	"io"
	"strings"
	"testing"
	"time"
)

func TestDefaultsFollowTheScenario(t *testing.T) {
	o, err := parse(strings.Fields("--peers 3 soak --low-memory --netns"), io.Discard)
	if err != nil || o.Peers != 3 || o.Duration != 20*time.Minute || o.History == "" || o.MaxResident == 0 || o.Loss == 0 {
		t.Fatalf("got %+v, %v", o, err)
	}
	o, err = parse(strings.Fields("soak --duration 2m --history all --seed 0 --netns --loss 0"), io.Discard)
	if err != nil || o.Duration != 2*time.Minute || o.History != "all" || o.Seed != 0 || o.Loss != 0 {
		t.Fatalf("got %+v, %v", o, err)
	}
}

func TestWrongUsageNamesTheCause(t *testing.T) {
	for args, cause := range map[string]string{
		"partiton":                   "long-absence",
		"churn soak":                 "one scenario",
		"--peers 1":                  "at least 2",
		"--topology tree":            "ring",
		"--sync fast":                "riblt",
		"--loss 5":                   "below 1",
		"--transport tcp --loss 0.1": "cannot drop",
		"soak --duration 5s":         "at least 1m",
		"--rate 0":                   "above 0",
	} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want a mention of %q", args, err, cause)
		}
	}
}
