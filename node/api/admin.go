package api

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/node"
)

// DefaultSyncTimeout applies to a sync that names no timeout.
const DefaultSyncTimeout = time.Minute

type syncRequest struct {
	Timeout Duration `json:"timeout,omitzero"`
}

// InviteRequest asks for a ticket. The zero value admits one writer within a day.
type InviteRequest struct {
	Role    node.Role `json:"role,omitzero"`
	Expires Duration  `json:"expires,omitzero"`
	Uses    int       `json:"uses,omitzero"`
	NoAddrs bool      `json:"no_addrs,omitzero"`
}

// Invitation holds a new ticket.
type Invitation struct {
	Ticket string `json:"ticket"`
}

type revokeRequest struct {
	ID string `json:"id"`
}

// Revocation says what was revoked: a "member" or an "invitation".
type Revocation struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
}

// Connection names a member's multiaddr.
type Connection struct {
	Addr string `json:"addr"`
}

func (*server) healthz(w http.ResponseWriter, _ *request) error {
	return send(w, []byte(`{"status":"ok"}`+"\n"))
}

func (s *server) status(w http.ResponseWriter, _ *request) error { return reply(w, s.node.Status()) }

func (s *server) members(w http.ResponseWriter, _ *request) error { return reply(w, s.node.Members()) }

func (s *server) sync(w http.ResponseWriter, r *request) error {
	var req syncRequest
	if err := s.readJSON(w, r, smallBodyBytes, &req); err != nil {
		return err
	}
	ctx, stop := s.untilShutdown(r)
	defer stop()
	req.Timeout = cmp.Or(req.Timeout, Duration(DefaultSyncTimeout))
	ctx, cancel := context.WithTimeout(ctx, time.Duration(req.Timeout))
	defer cancel()
	err := s.node.Sync(ctx, nil)
	if errors.Is(err, context.DeadlineExceeded) {
		return problem(ErrTimeout, "not in sync after %v: the peer keeps trying, and `peer status` shows how far it is", req.Timeout)
	} else if err != nil {
		return err
	}
	return reply(w, s.node.Status())
}

func (s *server) invite(w http.ResponseWriter, r *request) error {
	req := InviteRequest{Role: node.Writer, Uses: 1}
	if err := s.readJSON(w, r, smallBodyBytes, &req); err != nil {
		return err
	}
	// The node would take these zeros for its defaults, which grant more than was asked.
	if req.Role == 0 || req.Uses < 1 {
		return problem(ErrInvalid, `"role" must be reader, writer or admin, and "uses" at least 1`)
	}
	ticket, err := s.node.Invite(node.InviteOptions{Role: req.Role, Expires: time.Duration(req.Expires), Uses: req.Uses, NoAddrs: req.NoAddrs})
	if err != nil {
		return err
	}
	return reply(w, Invitation{ticket})
}

func (s *server) revoke(w http.ResponseWriter, r *request) error {
	var req revokeRequest
	if err := s.readJSON(w, r, smallBodyBytes, &req); err != nil {
		return err
	}
	revoked, err := s.node.Revoke(req.ID)
	if err != nil {
		return err
	}
	return reply(w, Revocation{revoked.Kind, revoked.ID})
}

func (s *server) connect(w http.ResponseWriter, r *request) error {
	var req Connection
	if err := s.readJSON(w, r, smallBodyBytes, &req); err != nil {
		return err
	}
	ctx, stop := s.untilShutdown(r)
	defer stop()
	if err := s.node.Connect(ctx, req.Addr); err != nil {
		return err
	}
	return reply(w, req)
}

func (s *server) backup(w http.ResponseWriter, _ *request) error {
	return pour(w, "application/octet-stream", func(out *bufio.Writer) error { return s.node.Backup(out) })
}

// verifyLine is progress, or in the last line the report.
type verifyLine struct {
	Done   int64             `json:"done,omitzero"`
	Total  int64             `json:"total,omitzero"`
	Report *crdtstore.Report `json:"report,omitzero"`
}

func (s *server) verify(w http.ResponseWriter, r *request) error {
	ctx, stop := s.untilShutdown(r)
	defer stop()
	out := stream{w: w, contentType: jsonLinesType}
	push := func(line verifyLine) error {
		data, err := json.Marshal(line)
		return errors.Join(err, out.push(append(data, '\n')))
	}
	pace := rate.Sometimes{Interval: 100 * time.Millisecond}
	report, err := s.node.Verify(ctx, func(done, total int64) {
		pace.Do(func() { _ = push(verifyLine{Done: done, Total: total}) }) // If the client has gone, ctx ends.
	})
	if err == nil {
		err = push(verifyLine{Report: &report})
	}
	return out.end(err)
}
