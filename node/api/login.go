package api

import (
	"crypto/rand"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/plaitdb/plait/internal/limit"
)

// logins holds the codes in dashboard links. A link may end up in a browser's
// history or a terminal's log, so it carries no token: only a code that buys
// the viewer's token, once, within minutes.
type logins struct {
	mu      sync.Mutex
	waiting []Login // oldest first
}

func (l *logins) issue(now time.Time) Login {
	login := Login{Code: rand.Text(), Expires: now.Add(limit.LoginTime)}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == limit.Logins {
		l.waiting = slices.Delete(l.waiting, 0, 1)
	}
	l.waiting = append(l.waiting, login)
	return login
}

func (l *logins) redeem(code string, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.waiting, func(w Login) bool { return sameSecret(w.Code, code) && now.Before(w.Expires) })
	if i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	return i >= 0
}

// Login is a code that opens the dashboard once, at /ui/#code=CODE.
type Login struct {
	Code    string    `json:"code"`
	Expires time.Time `json:"expires"`
}

type sessionRequest struct {
	Code string `json:"code"`
}

type session struct {
	Token string `json:"token"`
}

func (s *server) login(w http.ResponseWriter, _ *request) error {
	return reply(w, s.logins.issue(time.Now()))
}

func (s *server) session(w http.ResponseWriter, r *request) error {
	var req sessionRequest
	if err := s.readJSON(w, r, smallBodyBytes, &req); err != nil {
		return err
	}
	if !s.logins.redeem(req.Code, time.Now()) {
		return problem(ErrUnauthorized, "this link has been used or has expired: run `peer ui` for a new one")
	}
	return reply(w, session{s.guard.viewerToken})
}
