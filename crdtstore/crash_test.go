package crdtstore

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"
)

var kills = flag.Int("kills", 6, "how often TestKilledAtAnyPoint kills its store")

// The victim alternates between writing, pruning and taking a state transfer
// that outgrows a Badger transaction. Each transfer gives all of victimKeys one value.
const victimKeys = 15_000

func runVictim(t *testing.T, dir string) {
	s := openAt(t, dir, Options{LowMemory: true, History: 20_000})
	for {
		for range 50 {
			s.write(func(tx *Tx) error { return errors.Join(add("from", -1)(tx), add("to", 1)(tx)) })
			fmt.Println("acknowledged")
		}
		sender := forgetful(t)
		sender.write(putMany(victimKeys, time.Now().String()))
		ok(t, sender.Prune(t.Context()))
		transfer := s.stage(sender)
		fmt.Println("transferring")
		ok(t, transfer.Commit(t.Context()))
		ok(t, s.reclaim(t.Context()))
	}
}

func TestKilledAtAnyPoint(t *testing.T) {
	if dir := os.Getenv("PLAIT_VICTIM"); dir != "" {
		runVictim(t, dir)
	}
	dir, rng, total := t.TempDir(), rand.New(rand.NewPCG(1, 2)), 0
	for kill := range *kills {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKilledAtAnyPoint$")
		victim.Env = append(os.Environ(), "PLAIT_VICTIM="+dir)
		out, err := victim.StdoutPipe()
		ok(t, errors.Join(err, victim.Start()))
		// Two kills in three fall in or just after a transfer.
		after, delay := 51, time.Duration(rng.IntN(120))*time.Millisecond
		if kill%3 == 0 {
			after, delay = 1+rng.IntN(50), 0
		}
		lines, n := bufio.NewScanner(out), 0
		for lines.Scan() {
			if n++; n == after {
				time.AfterFunc(delay, func() { _ = victim.Process.Kill() })
			}
			if line := lines.Bytes(); bytes.Equal(line, []byte("acknowledged")) {
				total++
			} else if !bytes.Equal(line, []byte("transferring")) {
				t.Errorf("kill %d: %s", kill, line)
			}
		}
		if _ = victim.Wait(); n < after {
			t.Fatalf("kill %d: the store stopped by itself", kill)
		}

		s := onDisk(t, dir)
		s.healthy()
		all, _ := s.read()
		to, _ := strconv.Atoi(all["to"])
		if to < total || to > total+1 || all["from"] != "-"+all["to"] {
			t.Fatalf("kill %d: %d writes were acknowledged, but the counters are %s and %s", kill, total, all["from"], all["to"])
		}
		total = to
		delete(all, "from")
		delete(all, "to")
		for key, value := range all {
			if len(all) != victimKeys || value != all["key0000000"] {
				t.Fatalf("kill %d: part of a transfer is visible: %d keys, and %s is %s", kill, len(all), key, value)
			}
		}
		ok(t, s.Close())
	}
}
