package api

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
)

// Problem is an RFC 9457 problem document, and the error that a Client returns
// for it. Compare it to the Err values with errors.Is.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`

	// Op counts from 1 to the operation that made a transaction fail.
	Op int `json:"op,omitzero"`
	// Line is where an import stopped, and Applied how many values came before it.
	Line    int64 `json:"line,omitzero"`
	Applied int64 `json:"applied,omitzero"`
	// Command and Cursor describe a write that is stored but unconfirmed.
	Command string `json:"command,omitzero"`
	Cursor  string `json:"cursor,omitzero"`
}

// The kinds of problem.
var (
	ErrInvalid      = kind("invalid", http.StatusBadRequest, "Invalid request")
	ErrUnauthorized = kind("unauthorized", http.StatusUnauthorized, "Token missing or wrong")
	ErrForbidden    = kind("forbidden", http.StatusForbidden, "Not allowed")
	ErrNotFound     = kind("not-found", http.StatusNotFound, "No such key")
	ErrNoMember     = kind("no-member", http.StatusNotFound, "No such member or invitation")
	ErrNoRoute      = kind("no-route", http.StatusNotFound, "No such endpoint")
	ErrMethod       = kind("method", http.StatusMethodNotAllowed, "Method not allowed")
	ErrSlow         = kind("slow", http.StatusRequestTimeout, "Request came too slowly")
	ErrWrongType    = kind("wrong-type", http.StatusConflict, "Not possible for the key's type")
	ErrStaleCursor  = kind("stale-cursor", http.StatusConflict, "Cursor cannot be used")
	ErrTooLarge     = kind("too-large", http.StatusRequestEntityTooLarge, "Past a limit")
	ErrKeyReused    = kind("idempotency-key-reused", http.StatusUnprocessableEntity, "Idempotency key belongs to another request")
	ErrBusy         = kind("busy", http.StatusTooManyRequests, "Too many watchers")
	ErrInternal     = kind("internal", http.StatusInternalServerError, "The peer failed")
	ErrUnreachable  = kind("unreachable", http.StatusBadGateway, "No other peer could be reached")
	ErrUnavailable  = kind("unavailable", http.StatusServiceUnavailable, "The peer is shutting down")
	ErrUnconfirmed  = kind("unconfirmed", http.StatusGatewayTimeout, "Stored here but not confirmed")
	ErrTimeout      = kind("timeout", http.StatusGatewayTimeout, "Not finished in time")
	ErrDiskFull     = kind("disk-full", http.StatusInsufficientStorage, "The disk is full")
)

func kind(name string, status int, title string) *Problem {
	return &Problem{Type: "urn:plait:problem:" + name, Title: title, Status: status}
}

func problem(kind *Problem, format string, args ...any) *Problem {
	p := *kind
	p.Detail = fmt.Sprintf(format, args...)
	return &p
}

func (p *Problem) Error() string { return cmp.Or(p.Detail, p.Title) }

// Is reports whether target is a problem of the same kind.
func (p *Problem) Is(target error) bool {
	other, ok := target.(*Problem)
	return ok && other.Type == p.Type
}

func (p *Problem) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/problem+json")
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(p.Status)
	// A detail may quote bad input, and a client that has gone needs no answer.
	data, _ := json.Marshal(p, jsontext.AllowInvalidUTF8(true))
	_, _ = w.Write(append(data, '\n'))
}

// inOp marks p as caused by the operation at an index.
func (p *Problem) inOp(index int) *Problem {
	p.Op = index + 1
	return p
}
