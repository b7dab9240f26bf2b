package api

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/plaitdb/plait/crdtstore"
)

// smallBodyBytes bounds the bodies that hold no user data. A body up to this
// size is also read at once, without waiting for room.
const smallBodyBytes = 64 << 10

// request is an HTTP request whose query has been checked.
type request struct {
	*http.Request
	query url.Values
}

// newRequest refuses parameters that the route does not take, since a misspelt
// one would silently widen a read.
func newRequest(r *http.Request, params []string) (*request, error) {
	if r.URL.RawQuery == "" {
		return &request{Request: r}, nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, problem(ErrInvalid, "the query is not percent-encoded: %v", err)
	}
	for name, values := range query {
		switch {
		case len(params) == 0:
			return nil, problem(ErrInvalid, "unknown parameter %.40q: %s takes none", name, r.URL.Path)
		case !slices.Contains(params, name):
			return nil, problem(ErrInvalid, "unknown parameter %.40q: %s takes %s", name, r.URL.Path, strings.Join(params, ", "))
		case len(values) > 1 && name != "path":
			return nil, problem(ErrInvalid, "parameter %q is given more than once", name)
		}
	}
	return &request{r, query}, nil
}

func (r *request) required(name string) (string, error) {
	if !r.query.Has(name) {
		return "", problem(ErrInvalid, "parameter %q is missing", name)
	}
	return r.query.Get(name), nil
}

// number returns a parameter that counts something, or absent if it is left out or empty.
func (r *request) number(name string, absent int) (int, error) {
	text := r.query.Get(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, problem(ErrInvalid, "%s is %.40q, and must be a whole number, 0 or more", name, text)
	}
	return n, nil
}

// parseCursor reads a cursor that may be left out.
func parseCursor(name, text string) (c crdtstore.Cursor, err error) {
	if text != "" {
		if c, err = crdtstore.ParseCursor(text); err != nil {
			return c, problem(ErrInvalid, "%s: %v", name, err)
		}
	}
	return c, nil
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func getBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func putBuffer(b *bytes.Buffer) {
	if b.Cap() <= 4*smallBodyBytes {
		b.Reset()
		buffers.Put(b)
	}
}

// readJSON decodes a body of at most maxBytes into v. An empty body leaves v as it is.
func (s *server) readJSON(w http.ResponseWriter, r *request, maxBytes int64, v any) error {
	tooLarge := func() error {
		return problem(ErrTooLarge, "the request is over the limit of %d bytes", maxBytes)
	}
	if r.ContentLength > maxBytes {
		return tooLarge()
	}
	body := r.Body
	if r.ContentLength < 0 {
		body = http.MaxBytesReader(w, body, maxBytes)
	}
	buf := getBuffer()
	defer putBuffer(buf)
	buf.Grow(int(min(max(r.ContentLength, 0), smallBodyBytes)) + bytes.MinRead)
	_, err := io.CopyN(buf, body, smallBodyBytes+1)
	if err == nil {
		room := maxBytes
		if r.ContentLength > 0 {
			room = r.ContentLength
		}
		if err := s.bodies.Acquire(r.Context(), room); err != nil {
			return err
		}
		defer s.bodies.Release(room)
		buf.Grow(int(max(r.ContentLength, 0)))
		_, err = buf.ReadFrom(body)
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge()
	} else if err != nil && !errors.Is(err, io.EOF) {
		return unread(err)
	}
	if buf.Len() == 0 {
		return nil
	}
	return decode(bytes.TrimPrefix(buf.Bytes(), []byte("\ufeff")), v)
}

// unread explains a body that could not be read.
func unread(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return problem(ErrSlow, "the request's body took too long to arrive")
	}
	return problem(ErrInvalid, "the request's body broke off: %v", err)
}

// Shared, to spare each answer an allocation. Nothing appends to it.
var jsonType = []string{"application/json"}

func reply(w http.ResponseWriter, v any) error {
	buf := getBuffer()
	defer putBuffer(buf)
	if err := json.NewEncoder(buf).Encode(v); err != nil {
		return err
	}
	return send(w, buf.Bytes())
}

func send(w http.ResponseWriter, body []byte) error {
	w.Header()["Content-Type"] = jsonType
	_, _ = w.Write(body) // A client that has gone needs no answer.
	return nil
}

// streamBufferBytes is how much of a long answer is sent at a time.
const streamBufferBytes = 64 << 10

// stream is an answer of unknown length. Until its first byte, a failure can
// still be answered with a problem.
type stream struct {
	w           http.ResponseWriter
	contentType string
	begun       bool
}

func (s *stream) Write(p []byte) (int, error) {
	if !s.begun {
		s.begun = true
		s.w.Header().Set("Content-Type", s.contentType)
	}
	return s.w.Write(p)
}

// pour answers with whatever fill writes.
func pour(w http.ResponseWriter, contentType string, fill func(*bufio.Writer) error) error {
	out := stream{w: w, contentType: contentType}
	buffered := bufio.NewWriterSize(&out, streamBufferBytes)
	err := fill(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	return out.end(err)
}

// push sends p at once.
func (s *stream) push(p []byte) error {
	if _, err := s.Write(p); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}

// end returns what the handler should, given how its work ended.
func (s *stream) end(err error) error {
	if err == nil {
		_, err = s.Write(nil)
	}
	if err != nil && s.begun {
		return cutShort{err}
	}
	return err
}
