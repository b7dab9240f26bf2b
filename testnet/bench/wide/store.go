package main

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/bench/internal/fail"
)

// What the dashboard asks for.
const (
	dashboardKeys, dashboardItems = 50, 60
	dashboardCommands             = 100
)

// text is the ith of a series of random values.
func text(i, size int) string {
	var seed [32]byte
	copy(seed[:], name(i))
	b := make([]byte, size*3/4)
	must(rand.NewChaCha8(seed).Read(b))
	return base64.StdEncoding.EncodeToString(b)
}

// lineSum is a checksum of lines that does not depend on their order.
type lineSum struct{ sum, line uint32 }

func (s *lineSum) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		if s.line = crc32.Update(s.line, crc32.IEEETable, []byte(line)); strings.HasSuffix(line, "\n") {
			s.sum, s.line = s.sum+s.line, 0
		}
	}
	return len(p), nil
}

func (t *trial) create(file string, fill func(io.Writer)) {
	f := must(os.Create(t.path(file)))
	defer f.Close()
	w := bufio.NewWriterSize(f, 1<<20)
	fill(w)
	fail.On(w.Flush())
}

func (t *trial) open(file string, use func(io.Reader)) {
	f := must(os.Open(t.path(file)))
	defer f.Close()
	use(f)
}

// wholeStore times what deals with a store as a whole, on n registers.
func wholeStore(valueBytes int) func(*trial) {
	return func(t *trial) {
		var given lineSum
		t.create("lines", func(w io.Writer) {
			w = io.MultiWriter(w, &given)
			for i := range t.n {
				must(fmt.Fprintf(w, `{"key":"%s","type":"register","value":"%s"}`+"\n", name(i), text(i, valueBytes)))
			}
		})
		load := func() { t.open("lines", func(r io.Reader) { expect("lines", t.importLines(r), t.n) }) }
		export := func() {
			var got lineSum
			t.export(&got)
			expect("the export's checksum", got, given)
		}
		t.start()
		t.once("import", linear, load)
		t.once("import again", linear, load)
		t.once("export", linear, export)
		t.readKeys(valueBytes)
		t.once("verify", linear, func() { expect("problems", strings.Join(t.verify().Problems, "; "), "") })
		t.once("backup", linear, func() { t.create("backup", t.backup) })
		t.stop()
		if t.way != viaHTTP { // Which has no restore.
			fail.On(os.RemoveAll(t.dir()))
			t.once("restore", linear, func() { t.open("backup", t.restore) })
		}
		t.once("start", flat, t.start)
		export()
	}
}

func (t *trial) readKeys(valueBytes int) {
	middle, value := name(t.n/2), text(t.n/2, valueBytes)
	var pages []crdt.Value
	t.often("get", flat, func() { pages = t.read(middle, 0) })
	expect(middle, decode[string](pages[0]), value)
	t.often("put", flat, func() { t.write(put(middle, value)) })
	t.once("list", linear, func() { expect("keys", t.list(api.KeysQuery{}, ignore), t.n) })
	t.once("list without values", linear, func() { expect("keys", t.list(api.KeysQuery{ValueLimit: api.NoValues}, ignore), t.n) })
	if t.n > 10*dashboardKeys {
		page := api.KeysQuery{After: "8", Limit: dashboardKeys, ValueLimit: dashboardItems}
		t.often("the dashboard's page", flat, func() { expect("keys", t.list(page, ignore), dashboardKeys) })
	}
	t.often("log of an unwritten key", linear, func() { expect("commands", t.log("unwritten", 50), 0) })
	t.often("status", flat, func() { expect("keys", t.keys(), t.n) })
}

func (t *trial) restore(backup io.Reader) {
	if t.way == viaCLI {
		cliDoor{t}.run(backup, io.Discard, "restore", "-")
		return
	}
	fail.On(node.Restore(t.dir(), backup))
}

// history times what reads the log, on n commands of one write each.
func history(t *trial) {
	t.embed(0)
	cursor := t.write(put("first", ""))
	for i := range t.n {
		t.write(put(name(i), strconv.Itoa(i)))
	}
	t.start()
	t.often("the dashboard's log", flat, func() { expect("commands", t.log("", dashboardCommands), dashboardCommands) })
	t.often("log of the oldest key", linear, func() { expect("commands", t.log("first", 50), 1) })
	t.often("watch from the start", linear, func() { expect("last key", must(t.watch(cursor)(t.n)), name(t.n-1)) })
	t.once("verify", linear, func() { expect("commands", t.verify().Commands, int64(t.n+1)) })
	if t.way != viaGo { // A daemon prunes unasked, by the same code.
		return
	}
	const kept = 4 << 10
	t.stop()
	t.once("start and prune", linear, func() {
		t.embed(kept)
		fail.On(t.node.Store().Prune(t.ctx))
	})
	expect("whether the history fits", t.node.Store().Stats().HistoryBytes <= kept, true)
	expect("keys", t.keys(), t.n+1)
}
