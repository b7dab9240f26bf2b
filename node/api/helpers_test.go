package api

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node"
)

// testPeer is a real node behind a real server, on loopback.
type testPeer struct {
	*Client
	t        testing.TB
	dir      string
	endpoint Endpoint
	node     *node.Node
	stop     func()
}

type peerOptions struct {
	api    Config
	join   string
	now    func() time.Time
	bounds func(*bounds)

	fullMemory bool
}

func startPeer(t testing.TB, o peerOptions) *testPeer {
	t.Helper()
	dir, logger := cmp.Or(o.api.Dir, t.TempDir()), slog.New(slog.DiscardHandler)
	o.api.Dir, o.api.Logger = dir, logger
	l := must(Listen(o.api))
	if o.bounds != nil {
		o.bounds(&l.bounds)
	}
	n := must(node.Open(t.Context(), node.Config{
		Dir: dir, Join: o.join, Listen: []string{"/ip4/127.0.0.1/tcp/0"}, NoMDNS: true, LowMemory: !o.fullMemory, Now: o.now, Logger: logger,
	}))
	ctx, cancel := context.WithCancel(context.Background())
	ready, served := make(chan struct{}), make(chan error, 1)
	go func() { served <- l.Serve(ctx, n, func() { close(ready) }) }()
	select {
	case <-ready:
	case err := <-served:
		t.Fatal(err)
	}
	e := must(ReadEndpoint(dir))
	p := &testPeer{Client: NewClient(e), t: t, dir: dir, endpoint: e, node: n}
	p.stop = sync.OnceFunc(func() {
		p.Close()
		cancel()
		if err := errors.Join(<-served, n.Close()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(p.stop)
	return p
}

func (p *testPeer) restart() *testPeer {
	p.stop()
	return startPeer(p.t, peerOptions{api: Config{Dir: p.dir}})
}

func (p *testPeer) invite(role node.Role) *testPeer {
	return startPeer(p.t, peerOptions{join: must(p.Invite(p.t.Context(), InviteRequest{Role: role})).Ticket})
}

// raw sends "METHOD /path" with the token and the given header names and values.
func (p *testPeer) raw(line, body string, header ...string) (*http.Response, string) {
	resp := must(p.transport.RoundTrip(p.newRaw(line, body, header...)))
	defer resp.Body.Close()
	return resp, string(must(io.ReadAll(resp.Body)))
}

func (p *testPeer) newRaw(line, body string, header ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	req := must(p.request(p.t.Context(), method, path, nil, strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return req
}

// refuses expects a problem of a kind, whose detail includes the given words.
func (p *testPeer) refuses(kind *Problem, words, line, body string, header ...string) Problem {
	p.t.Helper()
	resp, text := p.raw(line, body, header...) //nolint:bodyclose // raw does.
	var got Problem
	if err := json.Unmarshal([]byte(text), &got); err != nil || !errors.Is(&got, kind) || !strings.Contains(got.Detail, words) ||
		resp.StatusCode != kind.Status || resp.Header.Get("Content-Type") != "application/problem+json" {
		p.t.Errorf("%s %.200s\n got %d %.300s\nwant %s with %q", line, body, resp.StatusCode, text, kind.Type, words)
	}
	return got
}

// ok expects success, and returns the body.
func (p *testPeer) ok(line, body string, header ...string) string {
	p.t.Helper()
	resp, text := p.raw(line, body, header...) //nolint:bodyclose // raw does.
	if resp.StatusCode != http.StatusOK {
		p.t.Fatalf("%s %.200s: %d %s", line, body, resp.StatusCode, text)
	}
	return text
}

// write applies operations given as JSON.
func (p *testPeer) write(ops ...string) (r Receipt) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.ok("POST /v1/txn", txnBody(ops...))), &r); err != nil {
		p.t.Fatal(err)
	}
	return r
}

func txnBody(ops ...string) string { return `{"ops":[` + strings.Join(ops, ",") + `]}` }

func (p *testPeer) reads(key, want string) {
	p.t.Helper()
	r, err := p.Get(p.t.Context(), key, crdt.ReadOptions{})
	if err != nil || string(r.Value.Value) != want {
		p.t.Errorf("%s reads as %.200s, %v; want %.200s", key, r.Value.Value, err, want)
	}
}

func (p *testPeer) exported() string { return p.ok("GET /v1/export", "") }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

const (
	putColour = `{"key":"colour","type":"register","op":"set","value":"teal"}`
	addOne    = `{"key":"n","type":"counter","op":"add","value":1}`
)

// everyType gives a value of each type, some of them not text.
var everyType = []string{
	putColour,
	`{"key":"empty","type":"register","op":"set","value":""}`,
	`{"key":"binary","type":"register","op":"set","value":"/wAB","encoding":"base64","ttl":"1000h"}`,
	`{"key":"mv","type":"mvregister","op":"set","value":"one"}`,
	`{"key":"max","type":"max","op":"set","order":1.5,"value":"ann"}`,
	`{"key":"min","type":"min","op":"set","order":-2}`,
	`{"key":"counter","type":"counter","op":"add","value":-9007199254740993}`,
	`{"key":"gcounter","type":"gcounter","op":"add","value":4}`,
	`{"key":"set","type":"set","op":"add","value":"red"}`,
	`{"key":"set","type":"set","op":"add","value":"/w==","encoding":"base64"}`,
	`{"key":"rwset","type":"rwset","op":"add","value":"a\nb"}`,
	`{"key":"gset","type":"gset","op":"add","value":"x"}`,
	`{"key":"flag","type":"flag","op":"enable"}`,
	`{"key":"rwflag","type":"rwflag","op":"disable"}`,
	`{"key":"vector","type":"vector","op":"tick"}`,
	`{"key":"list","type":"list","op":"insert","index":0,"value":"first"}`,
	`{"key":"text","type":"text","op":"splice","index":0,"count":0,"value":"héllo 🌍"}`,
	`{"key":"map","path":["a","b"],"type":"counter","op":"add","value":2}`,
}
