package api

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node"
)

// route is one endpoint. openapi.json must describe each, and a test checks that it does.
type route struct {
	method string
	access access
	params []string // the query parameters that it takes
	handle func(*server, http.ResponseWriter, *request) error
}

var routes = map[string]route{
	"/v1/txn":    {http.MethodPost, owner, nil, (*server).txn},
	"/v1/batch":  {http.MethodPost, owner, nil, (*server).batch},
	"/v1/value":  {http.MethodGet, viewer, []string{"key", "type", "path", "after", "limit", "encoding"}, (*server).value},
	"/v1/has":    {http.MethodGet, viewer, []string{"key", "path", "value"}, (*server).has},
	"/v1/keys":   {http.MethodGet, viewer, []string{"prefix", "after", "limit", "value_limit"}, (*server).keys},
	"/v1/watch":  {http.MethodGet, viewer, []string{"prefix", "after"}, (*server).watch},
	"/v1/log":    {http.MethodGet, viewer, []string{"key", "limit", "changes"}, (*server).log},
	"/v1/export": {http.MethodGet, viewer, []string{"prefix"}, (*server).export},
	"/v1/import": {http.MethodPost, owner, []string{"replicas", "timeout"}, (*server).importLines},
	"/v1/types":  {http.MethodGet, viewer, nil, (*server).types},

	"/v1/status":      {http.MethodGet, viewer, nil, (*server).status},
	"/v1/sync":        {http.MethodPost, owner, nil, (*server).sync},
	"/v1/members":     {http.MethodGet, viewer, nil, (*server).members},
	"/v1/invitations": {http.MethodPost, owner, nil, (*server).invite},
	"/v1/revocations": {http.MethodPost, owner, nil, (*server).revoke},
	"/v1/connections": {http.MethodPost, owner, nil, (*server).connect},
	"/v1/backup":      {http.MethodGet, owner, nil, (*server).backup},
	"/v1/verify":      {http.MethodPost, owner, nil, (*server).verify},

	"/v1/logins":       {http.MethodPost, owner, nil, (*server).login},
	"/v1/sessions":     {http.MethodPost, public, nil, (*server).session},
	"/v1/openapi.json": {http.MethodGet, public, nil, (*server).openAPI},
	"/metrics":         {http.MethodGet, viewer, nil, (*server).serveMetrics},
	"/healthz":         {http.MethodGet, public, nil, (*server).healthz},
}

type server struct {
	node    *node.Node
	store   *crdtstore.Store
	guard   guard
	bounds  bounds
	logger  *slog.Logger
	running context.Context // ends when shutdown begins

	logins   logins
	bodies   *semaphore.Weighted
	watchers chan struct{}
	imports  chan struct{}
	metrics  http.Handler
}

func newServer(running context.Context, n *node.Node, g guard, cfg Config, b bounds) *server {
	s := &server{
		node: n, store: n.Store(), guard: g, bounds: b, logger: cfg.Logger, running: running,
		bodies:   semaphore.NewWeighted(limit.RequestBytesInFlight),
		watchers: make(chan struct{}, b.watchers),
		imports:  make(chan struct{}, limit.Imports),
	}
	s.metrics = s.newMetrics(cfg.Version)
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := s.dispatch(w, r)
	if err == nil {
		return
	}
	p := s.classify(err)
	if p.Status == http.StatusInternalServerError {
		s.logger.Error("request failed", "path", r.URL.Path, "error", err)
	}
	if errors.As(err, new(cutShort)) {
		// The status has gone out. Only a broken stream can now tell the client.
		panic(http.ErrAbortHandler)
	}
	p.write(w)
}

// cutShort is an error met after part of the answer was sent.
type cutShort struct{ error }

func (c cutShort) Unwrap() error { return c.error }

func (s *server) dispatch(w http.ResponseWriter, r *http.Request) error {
	if p := s.guard.checkSource(r); p != nil {
		return p
	}
	rt, ok := routes[r.URL.Path]
	switch {
	case !ok && (r.URL.Path == "/" || r.URL.Path == "/ui"):
		http.Redirect(w, r, dashboardPath, http.StatusFound)
		return nil
	case !ok && strings.HasPrefix(r.URL.Path, dashboardPath):
		return serveDashboard(w, r)
	case !ok:
		return problem(ErrNoRoute, "there is no %.100q: /v1/openapi.json lists the endpoints", r.URL.Path)
	}
	if p := s.guard.checkToken(r, rt.access); p != nil {
		return p
	}
	if r.Method != rt.method && (r.Method != http.MethodHead || rt.access != public || rt.method != http.MethodGet) {
		w.Header().Set("Allow", rt.method)
		return problem(ErrMethod, "%s takes %s, not %.20s", r.URL.Path, rt.method, r.Method)
	}
	req, err := newRequest(r, rt.params)
	if err != nil {
		return err
	}
	return rt.handle(s, w, req)
}

// untilShutdown is for requests that wait, so that they do not hold up a shutdown.
func (s *server) untilShutdown(r *request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(s.running, cancel)
	return ctx, func() { stop(); cancel() }
}

// causes gives the kind of problem for each error of the layers below.
var causes = []struct {
	err  error
	kind *Problem
}{
	{crdt.ErrNotFound, ErrNotFound},
	{crdt.ErrTooLarge, ErrTooLarge},
	{crdt.ErrWrongType, ErrWrongType},
	{crdt.ErrGrowOnly, ErrWrongType},
	{crdt.ErrStalePosition, ErrStaleCursor},
	{crdt.ErrOverflow, ErrInvalid},
	{crdt.ErrRange, ErrInvalid},
	{crdt.ErrInvalid, ErrInvalid},
	{crdtstore.ErrStaleCursor, ErrStaleCursor},
	{crdtstore.ErrIdempotencyMismatch, ErrKeyReused},
	{crdtstore.ErrReadOnly, ErrForbidden},
	{crdtstore.ErrDiskFull, ErrDiskFull},
	{crdtstore.ErrClosed, ErrUnavailable},
	{node.ErrNotAllowed, ErrForbidden},
	{node.ErrJoining, ErrForbidden},
	{node.ErrNotFound, ErrNoMember},
	{node.ErrInvalid, ErrInvalid},
	{node.ErrBadAddress, ErrInvalid},
	{node.ErrUnreachable, ErrUnreachable},
	{node.ErrRefused, ErrUnreachable},
	{node.ErrNoNeighbour, ErrUnreachable},
	{context.DeadlineExceeded, ErrTimeout},
}

// classify returns a new Problem for err, or the one that err already is.
func (s *server) classify(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	for _, c := range causes {
		if errors.Is(err, c.err) {
			return problem(c.kind, "%v", err)
		}
	}
	// If the client has gone instead, nobody reads this.
	if _, gone := errors.AsType[*net.OpError](err); gone || errors.Is(err, context.Canceled) {
		return problem(ErrUnavailable, "the peer is shutting down: try again once it is back")
	}
	return problem(ErrInternal, "%v", err)
}
