package api

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json/v2"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node"
)

// shutdownTime is how long requests under way may take to finish at shutdown.
const shutdownTime = 3 * time.Second

// Config says where and how to serve the API.
type Config struct {
	// Dir is the peer's directory.
	Dir string
	// Addr is HOST:PORT. Empty means loopback, on the last port used if it is free.
	Addr string
	// CertFile and KeyFile turn TLS on. An address beyond loopback requires them.
	CertFile, KeyFile string
	// Version is reported in the status and the metrics.
	Version string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Listener is a bound port that is not yet served. Binding comes first so that
// a mistake in the address is found before a store is founded or a ticket spent.
type Listener struct {
	cfg    Config
	tcp    *net.TCPListener
	cert   *tls.Certificate
	bounds bounds
}

// bounds are the limits that tests need to lower in order to reach them.
type bounds struct {
	connections, watchers int
	header, stall         time.Duration
}

// Listen binds the API's port. It changes nothing on disk.
func Listen(cfg Config) (*Listener, error) {
	if held, _ := lockHeld(cfg.Dir); held {
		return nil, fmt.Errorf("a peer is already running in %s: stop it, or give this one its own --dir", cfg.Dir)
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.Default()
	}
	l := &Listener{cfg: cfg, bounds: bounds{limit.Connections, limit.Watchers, limit.HeaderTime, limit.StallTime}}
	if (cfg.CertFile == "") != (cfg.KeyFile == "") {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	if cfg.CertFile != "" {
		cert, err := tls.LoadX509KeyPair(cfg.CertFile, cfg.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot load --tls-cert and --tls-key, which must be a matching pair of PEM files: %w", err)
		}
		l.cert = &cert
	}
	if err := l.bind(); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Listener) bind() (err error) {
	if l.cfg.Addr == "" {
		port, _ := strconv.Atoi(readState(l.cfg.Dir, portFile))
		loopback := net.IPv4(127, 0, 0, 1)
		if l.tcp, err = net.ListenTCP("tcp", &net.TCPAddr{IP: loopback, Port: port}); err != nil {
			l.cfg.Logger.Warn("the API's last port is taken, so it moves to another; --api fixes one", "port", port)
			l.tcp, err = net.ListenTCP("tcp", &net.TCPAddr{IP: loopback})
		}
		return err
	}
	addr, err := net.ResolveTCPAddr("tcp", l.cfg.Addr)
	if err != nil {
		return fmt.Errorf("--api %q is not an address (%w): write HOST:PORT, as in 127.0.0.1:7420", l.cfg.Addr, err)
	}
	if !addr.IP.IsLoopback() && l.cert == nil {
		return fmt.Errorf("--api %s reaches beyond this machine, where the token would travel in clear: add --tls-cert and --tls-key, or use 127.0.0.1:%d", l.cfg.Addr, addr.Port)
	}
	if l.tcp, err = net.ListenTCP("tcp", addr); err != nil {
		return fmt.Errorf("cannot serve the API on %s (%w): choose another with --api", l.cfg.Addr, errors.Unwrap(err))
	}
	return nil
}

// URL is where programs on this machine reach the API.
func (l *Listener) URL() string {
	addr := *l.tcp.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	if l.cert != nil {
		return "https://" + addr.String()
	}
	return "http://" + addr.String()
}

// Close releases the port of a listener that will not be served.
func (l *Listener) Close() error { return l.tcp.Close() }

// Serve writes api.json, calls ready if it is not nil, and answers requests
// for n until ctx ends. It then lets writes under way finish, removes api.json
// and releases the port. The caller closes n afterwards.
func (l *Listener) Serve(ctx context.Context, n *node.Node, ready func()) error {
	defer l.Close()
	endpoint, withdraw, err := l.publish()
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", filepath.Join(l.cfg.Dir, endpointFile), err)
	}
	defer withdraw()

	g := guard{ownerToken: endpoint.Token, viewerToken: rand.Text()}
	var ln net.Listener = newBoundedListener(l.tcp, l.bounds.connections, l.bounds.stall)
	if l.cert != nil {
		g.certificate = l.cert.Leaf
		// HTTP/1.1 only: the bounds count and time connections, not streams.
		ln = tls.NewListener(ln, &tls.Config{Certificates: []tls.Certificate{*l.cert}, MinVersion: tls.VersionTLS12})
	}
	srv := &http.Server{
		Handler:           newServer(ctx, n, g, l.cfg, l.bounds),
		MaxHeaderBytes:    limit.HeaderBytes,
		ReadHeaderTimeout: l.bounds.header,
		ReadTimeout:       l.bounds.stall,
		IdleTimeout:       limit.IdleTime,
		ErrorLog:          slog.NewLogLogger(l.cfg.Logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- srv.Serve(ln) }()
	if ready != nil {
		ready()
	}
	select {
	case err = <-failed:
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTime)
		defer cancel()
		_ = srv.Shutdown(grace) // Close cuts off whoever is left.
	}
	return errors.Join(err, srv.Close())
}

// publish takes the lock that marks the daemon as running and writes api.json.
func (l *Listener) publish() (e Endpoint, withdraw func(), err error) {
	dir := l.cfg.Dir
	unlist := func() error { return os.RemoveAll(filepath.Join(dir, endpointFile)) }
	if err := errors.Join(unlist(), os.MkdirAll(filepath.Join(dir, stateDir), 0o700)); err != nil {
		return e, nil, err
	}
	// The node has locked other daemons out, so this waits at most for a client's glance.
	lock := flock.New(filepath.Join(dir, lockFile))
	if err := lock.Lock(); err != nil {
		return e, nil, err
	}
	withdraw = func() { _, _ = unlist(), lock.Close() }
	if e, err = l.writeEndpoint(); err != nil {
		withdraw()
	}
	return e, withdraw, err
}

func (l *Listener) writeEndpoint() (Endpoint, error) {
	dir := l.cfg.Dir
	e := Endpoint{URL: l.URL(), Token: readState(dir, tokenFile)}
	if e.Token == "" {
		e.Token = rand.Text()
		if err := writeState(dir, tokenFile, []byte(e.Token)); err != nil {
			return e, err
		}
	}
	if port := strconv.Itoa(l.tcp.Addr().(*net.TCPAddr).Port); port != readState(dir, portFile) {
		if err := writeState(dir, portFile, []byte(port)); err != nil {
			return e, err
		}
	}
	if l.cert != nil {
		e.Certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.cert.Certificate[0]}))
	}
	data, err := json.Marshal(e)
	if err != nil {
		return e, err
	}
	return e, writeState(dir, endpointFile, data)
}
