package disk

import (
	"bufio"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
)

var kills = flag.Int("kills", 15, "how many times TestKills kills its writer")

const writerDirVariable = "PLAIT_TEST_WRITER_DIR"

func countOf(t *testing.T, db *DB) int {
	t.Helper()
	n, _ := strconv.Atoi(contents(t, db.Latest())["k count"])
	return n
}

// With generations this small, most kills land in a checkpoint or a spill.
func TestKills(t *testing.T) {
	if dir := os.Getenv(writerDirVariable); dir != "" {
		writeUntilKilled(t, dir)
	}
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	acknowledged := 0
	for kill := range *kills {
		writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKills$")
		writer.Env = append(os.Environ(), writerDirVariable+"="+dir)
		out, err := writer.StdoutPipe()
		must(t, err)
		must(t, writer.Start())
		left := 1 + random.IntN(150)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			n, err := strconv.Atoi(lines.Text())
			if err != nil || n <= acknowledged {
				t.Fatalf("kill %d: after commit %d, the writer said: %s", kill, acknowledged, lines.Text())
			}
			acknowledged = n
			if left--; left == 0 {
				must(t, writer.Process.Kill())
			}
		}
		_ = writer.Wait() // It was killed.
		if kill%3 != 2 && kill != *kills-1 {
			continue // The next writer recovers, and is killed in turn.
		}
		db := open(t, dir, small)
		n := countOf(t, db)
		if got := contents(t, db.Latest()); n < acknowledged || !maps.Equal(got, afterNumbered(n)) {
			t.Fatalf("kill %d: commit %d was acknowledged, and the table is %v", kill, acknowledged, got)
		}
		must(t, db.Close())
	}
}

func writeUntilKilled(t *testing.T, dir string) {
	db := open(t, dir, small)
	n := countOf(t, db)
	if got := contents(t, db.Latest()); n > 0 && !maps.Equal(got, afterNumbered(n)) {
		t.Fatalf("the table was recovered as %v", got)
	}
	for {
		commit(t, db, func(b *Batch) {
			if n++; n%47 == 0 {
				numbered(b, n)
				must(t, b.Spill())
				n++
			}
			numbered(b, n)
		})
		fmt.Println(n)
	}
}
