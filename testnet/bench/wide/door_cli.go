package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/bench/internal/fail"
)

// cliDoor is a daemon, reached by running a command for each request.
type cliDoor struct{ t *trial }

// stream runs a command while read takes its output. It kills one that read says is endless.
func (d cliDoor) stream(in io.Reader, read func(io.Reader) (endless bool), args ...string) {
	cmd := exec.CommandContext(d.t.ctx, d.t.binary, args...)
	var complaint bytes.Buffer
	cmd.Env = []string{"PEER_JSON=true", "PEER_DIR=" + d.t.dir()}
	cmd.Stdin, cmd.Stderr = in, &complaint
	out := must(cmd.StdoutPipe())
	fail.On(cmd.Start())
	endless := read(out)
	if endless {
		fail.On(cmd.Process.Kill())
	}
	if err := cmd.Wait(); err != nil && !endless {
		fail.On(fmt.Errorf("peer %v: %w: %s", args, err, &complaint))
	}
	d.t.endedCPU += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func (d cliDoor) run(in io.Reader, out io.Writer, args ...string) {
	d.stream(in, func(r io.Reader) bool { must(io.Copy(out, r)); return false }, args...)
}

// each visits the objects that a command prints, and counts them.
func (d cliDoor) each[T any](in io.Reader, visit func(T), args ...string) (n int) {
	d.stream(in, func(r io.Reader) bool {
		for decoder := json.NewDecoder(r); decoder.More(); n++ {
			var v T
			fail.On(decoder.Decode(&v))
			visit(v)
		}
		return false
	}, args...)
	return n
}

func (d cliDoor) one[T any](in io.Reader, args ...string) (only T) {
	expect("results of peer "+args[0], d.each(in, func(v T) { only = v }, args...), 1)
	return only
}

func limited(limit int, args ...string) []string {
	if limit == 0 {
		return args
	}
	return append(args, "--limit", strconv.Itoa(limit))
}

func (d cliDoor) write(ops ...crdt.Op) string {
	var lines bytes.Buffer
	for _, op := range ops {
		lines.Write(append(must(op.MarshalJSON()), '\n'))
	}
	return d.one[api.Receipt](&lines, "txn").Cursor
}

func (d cliDoor) read(key string, limit int) []crdt.Value {
	return []crdt.Value{d.one[crdt.Value](nil, limited(limit, "get", key)...)}
}

func (d cliDoor) has(key, element string) bool {
	return d.one[api.Membership](nil, "set", "has", key, element).Has
}

func (d cliDoor) list(q api.KeysQuery, visit func(crdt.Value)) int {
	keysOnly := strconv.FormatBool(q.ValueLimit == api.NoValues)
	return d.each(nil, visit, limited(q.Limit, "ls", q.Prefix, "--after="+q.After, "--keys="+keysOnly)...)
}

func (d cliDoor) log(key string, limit int) int {
	return d.each(nil, func(api.LogEntry) {}, limited(limit, "log", key)...)
}

func (d cliDoor) watch(after string) func(int) (string, error) {
	return func(changes int) (lastKey string, err error) {
		d.stream(nil, func(r io.Reader) bool {
			decoder := json.NewDecoder(r)
			lastKey, err = awaitChanges(changes, func() ([]crdt.Change, error) {
				var event api.Event
				err := decoder.Decode(&event)
				return event.Changes, err
			})
			return !errors.Is(err, io.EOF)
		}, "watch", "--after", after)
		return lastKey, err
	}
}

func (d cliDoor) importLines(r io.Reader) int { return int(d.one[api.Imported](r, "import").Applied) }

func (d cliDoor) export(w io.Writer) { d.run(nil, w, "export") }

func (d cliDoor) backup(w io.Writer) { d.run(nil, w, "backup", "-") }

func (d cliDoor) verify() crdtstore.Report { return d.one[crdtstore.Report](nil, "verify") }

func (d cliDoor) keys() int { return int(d.one[node.Status](nil, "status").Keys) }
