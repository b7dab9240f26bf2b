package main

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node"
)

func onTerminal(t *testing.T, show func(*app)) string {
	t.Helper()
	var screen strings.Builder
	a := &app{stdout: bufio.NewWriter(&screen), stderr: &screen, terminal: true}
	show(a)
	if err := a.stdout.Flush(); err != nil {
		t.Fatal(err)
	}
	return screen.String()
}

func TestNothingStoredCanSteerATerminal(t *testing.T) {
	const stored = "é\x1b[2J\a\r\x7f\u009b\u202e"
	quoted, _ := json.Marshal(stored)
	value := func(t crdt.Type, shape string) func(*app) {
		return func(a *app) {
			a.printValue(crdt.Value{Type: t, Value: []byte(strings.ReplaceAll(shape, "$", string(quoted)))}, true)
		}
	}
	for name, show := range map[string]func(*app){
		"register": value(crdt.TypeRegister, `$`),
		"set":      value(crdt.TypeSet, `[$]`),
		"max":      value(crdt.TypeMax, `{"order":1,"value":$}`),
		"map":      value(crdt.TypeMap, `{$:{"type":"set","value":[$]}}`),
		"note":     func(a *app) { a.notef("%s", stored) },
		"status":   func(a *app) { a.printStatus(node.Status{Problems: []node.Problem{{Message: stored}}}) },
		"json":     func(a *app) { a.json = true; _ = a.result(stored, nil) },
		"export": func(a *app) {
			_, _ = io.Copy(a.jsonOut(), iotest.OneByteReader(strings.NewReader(string(quoted)+"\n")))
		},
	} {
		screen := onTerminal(t, show)
		if strings.ContainsAny(screen, "\x1b\a\r\x7f\u009b\u202e") || !strings.Contains(screen, `é\`) {
			t.Errorf("%s shows %q", name, screen)
		}
		var back string
		if (name == "json" || name == "export") && (json.Unmarshal([]byte(screen), &back) != nil || back != stored) {
			t.Errorf("%s no longer means the same: %s", name, screen)
		}
	}
	if got := escape("a\x9bb", ""); got != `a\x9bb` {
		t.Errorf("a byte that is not UTF-8 shows as %q", got)
	}
}

func TestTablesAlignOnATerminal(t *testing.T) {
	got := onTerminal(t, func(a *app) {
		table := a.table("KEY", "TYPE")
		table.row("a\tb", "set")
		table.row("colour", "register")
		table.flush()
	})
	if want := "KEY     TYPE\na\\tb    set\ncolour  register\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestVerdict(t *testing.T) {
	synced, behind, away := node.PeerStatus{Connected: true, Synced: true}, node.PeerStatus{Connected: true, BehindMillis: 1500}, node.PeerStatus{}
	for want, peers := range map[string][]node.PeerStatus{
		"In sync with 2 peers.":                                {synced, synced},
		"In sync with 1 peer; 1 more not connected.":           {synced, away},
		"Catching up: 1.5s behind, in sync with 1 of 2 peers.": {synced, behind},
		"Offline: connected to none of 2 other members.":       {away, away},
	} {
		if got := verdict(node.Status{Peers: peers}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
