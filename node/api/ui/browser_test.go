package ui_test

import (
	"context"
	"errors"
	"html"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func start(t *testing.T, dir, ticket string) *node.Node {
	n := must(node.Open(t.Context(), node.Config{Dir: dir, Join: ticket, NoMDNS: true, LowMemory: true, Listen: []string{"/ip4/127.0.0.1/tcp/0"}}))
	t.Cleanup(func() { _ = n.Close() })
	return n
}

func serve(t *testing.T, dir string, n *node.Node) *api.Client {
	ready, done := make(chan struct{}), make(chan error, 1)
	listener := must(api.Listen(api.Config{Dir: dir}))
	go func() { done <- listener.Serve(t.Context(), n, func() { close(ready) }) }()
	select {
	case <-ready:
	case err := <-done:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return must(api.Dial(dir))
}

// render returns the page as headless Chromium has it after a few seconds of its own time.
func render(t *testing.T, chromium, url string) string {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + profileDir(t), "--window-size=1280,900", "--virtual-time-budget=3500", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	return string(must(exec.CommandContext(ctx, chromium, append(args, url)...).Output()))
}

// profileDir is not t.TempDir, which fails a test if Chromium's helpers are still writing to it.
func profileDir(t *testing.T) string {
	dir := must(os.MkdirTemp("", "chromium"))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func TestDashboardInABrowser(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium on PATH")
	}
	const hostile = `<img src=x onerror=alert(1)><script>alert(2)</script>`
	dir := t.TempDir()
	a := start(t, dir, "")
	b := start(t, t.TempDir(), must(a.Invite(node.InviteOptions{})))
	err = errors.Join(
		a.Store().Update(t.Context(), func(tx *crdtstore.Tx) error { return tx.Counter("huge").Add(1<<62 + 1) }),
		b.Sync(t.Context(), nil),
		b.Store().Update(t.Context(), func(tx *crdtstore.Tx) error {
			return errors.Join(tx.Register(hostile).Set([]byte("key")), tx.Set("tags").Add([]byte(hostile)))
		}),
		a.Sync(t.Context(), nil))
	if err != nil {
		t.Fatal(err)
	}
	link := must(serve(t, dir, a).DashboardURL(t.Context()))

	page := render(t, chromium, link+"&key=tags")
	other := b.ID().String()
	for what, want := range map[string]string{
		"the verdict":         "In sync with 1 peer",
		"the other peer":      `title="` + other + `">…` + other[len(other)-8:],
		"a head in the graph": `class="head"`,
		"the traffic":         `<path class="in" d="M`,
		"an exact counter":    "4611686018427387905",
		"a key, as text":      ">" + html.EscapeString(hostile) + "</a>",
		"the chosen value":    `<pre id="value">[` + "\n  \"" + html.EscapeString(hostile),
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %s: %s", what, want)
		}
	}
	if n := strings.Count(page, "<circle"); n != 2 {
		t.Errorf("the graph has %d commands, want 2", n)
	}
	if strings.Contains(page, "<img src=\"x\"") || strings.Count(page, "<script") != 1 {
		t.Error("stored text became markup")
	}

	if page := render(t, chromium, link); !strings.Contains(page, "this link has been used") || strings.Contains(page, "4611686") {
		t.Errorf("a second use of the link gave:\n%s", page)
	}
}
