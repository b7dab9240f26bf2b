package api

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json/v2"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/plaitdb/plait/internal/limit"
)

func TestGuards(t *testing.T) {
	p := startPeer(t, peerOptions{})

	t.Run("token", func(*testing.T) {
		for path, rt := range routes {
			if rt.access != public {
				p.refuses(ErrUnauthorized, "api.json", rt.method+" "+path, "", "Authorization", "")
				p.refuses(ErrUnauthorized, "not this peer's", rt.method+" "+path, "", "Authorization", "Bearer "+p.endpoint.Token[1:])
			}
		}
		p.ok("GET /healthz", "", "Authorization", "")
		p.ok("HEAD /healthz", "", "Authorization", "")
	})
	t.Run("host", func(*testing.T) {
		for _, host := range []string{"other.example", "localhost.other.example:80", "127.0.0.1.other.example", "192.0.2.1"} {
			p.refuses(ErrForbidden, "Host", "GET /v1/status", "", "Host", host)
			p.refuses(ErrForbidden, "Host", "GET /ui/", "", "Host", host)
		}
		for _, host := range []string{"localhost:9000", "[::1]:9000", "127.0.0.1"} {
			p.ok("GET /v1/status", "", "Host", host)
		}
	})
	t.Run("origin", func(t *testing.T) {
		for _, origin := range []string{"https://other.example", "null", "http://127.0.0.1:1"} {
			p.refuses(ErrForbidden, "pages from", "POST /v1/txn", txnBody(addOne), "Origin", origin)
		}
		p.ok("POST /v1/txn", txnBody(addOne), "Origin", p.endpoint.URL)
		p.reads("n", "1")
	})
	t.Run("route", func(*testing.T) {
		p.refuses(ErrNoRoute, "openapi.json", "GET /v1/values", "")
		p.refuses(ErrMethod, "takes POST", "GET /v1/txn", "")
		p.refuses(ErrInvalid, `"prefx"`, "GET /v1/keys?prefx=a", "")
		p.refuses(ErrInvalid, "more than once", "GET /v1/value?key=a&key=b", "")
		p.refuses(ErrInvalid, "whole number", "GET /v1/keys?limit=-1", "")
	})
	t.Run("body", func(t *testing.T) {
		// Refused on its declared length, before any of it is sent.
		c := p.connect(fmt.Sprintf("POST /v1/txn HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n", p.headers(), limit.RequestBytes+1))
		if got := status(c); got != http.StatusRequestEntityTooLarge {
			t.Errorf("a declared length past the limit got %d", got)
		}
		unsized := io.MultiReader(strings.NewReader(strings.Repeat(" ", limit.RequestBytes+1)))
		if _, err := answer[Receipt](p.open(t.Context(), "POST", "/v1/txn", nil, unsized)); !errors.Is(err, ErrTooLarge) { //nolint:bodyclose // answer does.
			t.Errorf("a chunked body past the limit got %v", err)
		}
		p.refuses(ErrTooLarge, "limit", "POST /v1/sessions", strings.Repeat(" ", smallBodyBytes+1))
	})
	t.Run("dashboard", func(t *testing.T) {
		_, code, _ := strings.Cut(must(p.DashboardURL(t.Context())), "/ui/#code=")
		p.refuses(ErrUnauthorized, "token", "GET /v1/status", "", "Authorization", "Bearer "+code)
		var s session
		if err := json.Unmarshal([]byte(p.ok("POST /v1/sessions", `{"code":"`+code+`"}`, "Authorization", "")), &s); err != nil {
			t.Fatal(err)
		}
		p.refuses(ErrUnauthorized, "has been used", "POST /v1/sessions", `{"code":"`+code+`"}`)
		p.ok("GET /v1/keys", "", "Authorization", "Bearer "+s.Token)
		for _, line := range []string{"POST /v1/txn", "POST /v1/import", "GET /v1/backup", "POST /v1/invitations", "POST /v1/revocations", "POST /v1/logins"} {
			p.refuses(ErrForbidden, "only read", line, "", "Authorization", "Bearer "+s.Token)
		}
	})
}

func TestLoginsExpireAndAreBounded(t *testing.T) {
	var l logins
	now := time.Now()
	if l.redeem(l.issue(now).Code, now.Add(limit.LoginTime)) || l.redeem("", now) {
		t.Error("an expired or empty code was accepted")
	}
	oldest := l.issue(now)
	for range limit.Logins {
		l.issue(now)
	}
	if len(l.waiting) != limit.Logins || l.redeem(oldest.Code, now) {
		t.Errorf("%d codes wait, or the oldest still works", len(l.waiting))
	}
}

func (p *testPeer) headers() string {
	return "Host: localhost\r\nAuthorization: Bearer " + p.endpoint.Token + "\r\n"
}

// connect sends text on a new connection to the peer, and leaves it open.
func (p *testPeer) connect(text string) net.Conn {
	c := must(new(net.Dialer).DialContext(p.t.Context(), "tcp", strings.TrimPrefix(p.endpoint.URL, "http://")))
	p.t.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(30 * time.Second))
	must(io.WriteString(c, text))
	return c
}

func status(c net.Conn) int {
	return must(http.ReadResponse(bufio.NewReader(c), nil)).StatusCode //nolint:bodyclose // The connection is closed.
}

func TestSlowClientsAreDropped(t *testing.T) {
	p := startPeer(t, peerOptions{bounds: func(b *bounds) { b.header, b.stall = 500*time.Millisecond, 500*time.Millisecond }})
	patient := must(p.Watch(t.Context(), "colour", ""))
	defer patient.Close()
	inHeaders := p.connect("GET /v1/status HTTP/1.1\r\n")
	inBody := p.connect("POST /v1/txn HTTP/1.1\r\n" + p.headers() + "Content-Length: 100\r\n\r\n{")
	unread := p.connect("GET /v1/watch HTTP/1.1\r\n" + p.headers() + "\r\n")
	if got := status(unread); got != http.StatusOK {
		t.Fatalf("the watch got %d", got)
	}

	if _, err := io.ReadAll(inHeaders); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("unfinished headers kept their connection")
	}
	if got := status(inBody); got != http.StatusRequestTimeout {
		t.Errorf("an unfinished body got %d", got)
	}
	// Writes go on while the watcher's buffers fill, until it is dropped.
	filler := []byte(strings.Repeat("x", 256<<10))
	eventually(t, "the watcher that reads nothing is dropped", func() bool {
		if _, err := p.Put(t.Context(), "filler", filler); err != nil && !errors.Is(err, ErrSlow) {
			t.Fatal(err)
		}
		return strings.Contains(p.ok("GET /metrics", ""), "\nplait_watchers 1\n")
	})
	p.write(putColour)
	if e, err := patient.Next(); err != nil || e.Changes[0].Key != "colour" {
		t.Errorf("a watch that was only quiet got %v, %v", e, err)
	}
}

func TestWatchersAndConnectionsAreBounded(t *testing.T) {
	p := startPeer(t, peerOptions{bounds: func(b *bounds) { b.connections, b.watchers = 2, 1 }})
	first := must(p.Watch(t.Context(), "", ""))
	p.refuses(ErrBusy, "1 watchers", "GET /v1/watch", "")

	// The watch and the client's idle connection fill both places.
	third := p.connect("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
	_ = third.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	if _, err := third.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a connection past the limit was served: %v", err)
	}
	first.Close()
	_ = third.SetReadDeadline(time.Now().Add(30 * time.Second))
	if got := status(third); got != http.StatusOK {
		t.Errorf("once there was room it got %d", got)
	}
	must(p.Watch(t.Context(), "", "")).Close()
}

func TestListenNamesTheCauseAndTheNextStep(t *testing.T) {
	p := startPeer(t, peerOptions{})
	for _, c := range []struct {
		cfg  Config
		want string
	}{
		{Config{Dir: p.dir}, "already running"},
		{Config{Addr: strings.TrimPrefix(p.endpoint.URL, "http://")}, "choose another with --api"},
		{Config{Addr: "7420"}, "write HOST:PORT"},
		{Config{Addr: ":0"}, "add --tls-cert"},
		{Config{Addr: "0.0.0.0:0"}, "add --tls-cert"},
		{Config{Addr: "[::]:0"}, "add --tls-cert"},
		{Config{CertFile: "cert.pem"}, "both"},
		{Config{CertFile: "missing.pem", KeyFile: "missing.pem"}, "missing.pem"},
	} {
		if _, err := Listen(c.cfg); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.cfg, err, c.want)
		}
	}
}

func selfSigned(t *testing.T) Config {
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{"plait.example"}, NotAfter: time.Now().Add(time.Hour)}
	cert := must(x509.CreateCertificate(rand.Reader, template, template, public, key))
	file := filepath.Join(t.TempDir(), "pair.pem")
	pair := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})...)
	if err := os.WriteFile(file, pair, 0o600); err != nil {
		t.Fatal(err)
	}
	return Config{CertFile: file, KeyFile: file}
}

func TestTLSIsPinnedAndTakesTheCertificatesNames(t *testing.T) {
	p := startPeer(t, peerOptions{api: selfSigned(t)})
	if !strings.HasPrefix(p.endpoint.URL, "https://") || strings.Contains(p.endpoint.Certificate, "PRIVATE") {
		t.Fatalf("api.json holds %+v", p.endpoint)
	}
	p.ok("GET /v1/status", "", "Host", "plait.example", "Origin", "https://plait.example")
	p.refuses(ErrForbidden, "Host", "GET /v1/status", "", "Host", "other.example")

	other := p.endpoint
	other.Certificate = string(must(os.ReadFile(selfSigned(t).CertFile)))
	if _, err := NewClient(other).Status(t.Context()); err == nil || !strings.Contains(err.Error(), "not the one in api.json") {
		t.Errorf("with another certificate: %v", err)
	}
}

func TestEndpointIsPrivateStableAndNeverStale(t *testing.T) {
	p := startPeer(t, peerOptions{})
	for _, name := range []string{endpointFile, tokenFile} {
		if mode := must(os.Stat(filepath.Join(p.dir, name))).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", name, mode)
		}
	}
	published := must(os.ReadFile(filepath.Join(p.dir, endpointFile)))
	p.stop()
	if _, err := Dial(p.dir); !errors.Is(err, ErrNotRunning) {
		t.Errorf("after a shutdown: %v", err)
	}
	if err := writeState(p.dir, endpointFile, published); err != nil {
		t.Fatal(err)
	}
	if _, err := Dial(p.dir); !errors.Is(err, ErrNotRunning) {
		t.Errorf("with the api.json that a crash leaves: %v", err)
	}

	// The remembered port is tried first, and given up if it is taken.
	free := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	_, port, _ := net.SplitHostPort(free.Addr().String())
	if err := writeState(p.dir, portFile, []byte(port)); err != nil {
		t.Fatal(err)
	}
	moved := must(Listen(Config{Dir: p.dir}))
	if err := errors.Join(moved.Close(), free.Close()); err != nil || strings.HasSuffix(moved.URL(), ":"+port) {
		t.Fatalf("with its port taken it chose %s: %v", moved.URL(), err)
	}
	if again := p.restart().endpoint; again.Token != p.endpoint.Token || !strings.HasSuffix(again.URL, ":"+port) {
		t.Errorf("after a restart the endpoint is %+v; want port %s and the same token", again, port)
	}
}
