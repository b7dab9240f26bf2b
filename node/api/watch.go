package api

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
)

const (
	// cursorHeader tells a watcher where its watch began, so that it can resume before any event.
	cursorHeader = "Plait-Cursor"
	// keepAliveTime spaces the comments that keep proxies from closing a quiet watch.
	keepAliveTime = 15 * time.Second
)

// Event is what one command or one expiry changed.
type Event struct {
	// Cursor continues the watch after this event.
	Cursor  string        `json:"cursor"`
	Changes []crdt.Change `json:"changes"`
	// Reload says that changes were missed, so the watcher must read again. The watch goes on.
	Reload bool `json:"reload,omitzero"`
}

func (s *server) watch(w http.ResponseWriter, r *request) error {
	// A browser that reconnects repeats the URL, and puts its later cursor in the header.
	after, err := parseCursor("after", cmp.Or(r.Header.Get("Last-Event-Id"), r.query.Get("after")))
	if err != nil {
		return err
	}
	select {
	case s.watchers <- struct{}{}:
		defer func() { <-s.watchers }()
	default:
		return problem(ErrBusy, "this peer has %d watchers, which is its limit: close one, or watch a common prefix", cap(s.watchers))
	}
	if after.IsZero() {
		if err := s.store.View(func(v *crdtstore.View) error { after = v.Cursor(); return nil }); err != nil {
			return err
		}
	}
	ctx, stop := s.untilShutdown(r)
	defer stop()
	w.Header().Set(cursorHeader, after.String())
	w.Header().Set("Cache-Control", "no-store")
	out := &eventStream{w: w, contentType: "text/event-stream"}
	defer out.keepAlive()()

	var b []byte
	for event, err := range s.store.Watch(ctx, r.query.Get("prefix"), after) {
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return cutShort{err}
		}
		if b = appendEvent(b, event); event.More && len(b) < streamBufferBytes {
			continue
		}
		if err := out.send(b); err != nil {
			return cutShort{err}
		}
		if b = b[:0]; cap(b) > 2*streamBufferBytes {
			b = nil
		}
	}
	return nil
}

// eventStream is shared by the handler and its keep-alive timer.
type eventStream struct {
	mu sync.Mutex
	stream
	timer *time.Timer // nil once the handler has returned
}

func (e *eventStream) send(p []byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.push(p)
}

// keepAlive sends a comment now, which also sends the headers, and then at intervals.
func (e *eventStream) keepAlive() (stop func()) {
	beat := func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.timer != nil && e.push([]byte(": watching\n\n")) == nil {
			e.timer.Reset(keepAliveTime)
		}
	}
	e.mu.Lock()
	e.timer = time.AfterFunc(keepAliveTime, beat)
	e.mu.Unlock()
	beat()
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.timer.Stop()
		e.timer = nil
	}
}

// appendEvent encodes by hand, since each watcher does it for each write.
func appendEvent(b []byte, e crdtstore.Event) []byte {
	cursor := e.Cursor.String()
	if e.Reload {
		b = append(b, "event: reload\n"...)
	}
	b = append(append(b, "id: "...), cursor...)
	b = append(append(append(b, "\ndata: {\"cursor\":\""...), cursor...), `","changes":[`...)
	for i := range e.Changes {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendChange(b, &e.Changes[i])
	}
	if e.Reload {
		return append(b, "],\"reload\":true}\n\n"...)
	}
	return append(b, "]}\n\n"...)
}

func appendChange(b []byte, c *crdt.Change) []byte {
	b = appendString(append(b, `{"key":`...), c.Key)
	b = appendString(append(b, `,"type":`...), c.Type)
	b = appendString(append(b, `,"kind":`...), c.Kind)
	if len(c.Value) > 0 {
		b = append(append(b, `,"value":`...), c.Value...)
	}
	if c.Encoding != "" {
		b = appendString(append(b, `,"encoding":`...), c.Encoding)
	}
	if !c.Expires.IsZero() {
		b = append(c.Expires.AppendFormat(append(b, `,"expires":"`...), time.RFC3339Nano), '"')
	}
	return append(b, '}')
}

// ErrWatchEnded means that a watch's connection has gone. A new watch from the
// Watcher's Cursor misses nothing.
var ErrWatchEnded = errors.New("the watch ended")

// Watcher is an open watch.
type Watcher struct {
	ctx    context.Context
	body   io.Closer
	lines  *bufio.Reader
	cursor string
}

// Watch opens a watch on the keys with a prefix, after a cursor or else from
// now on. Every write made after it returns will be seen.
func (c *Client) Watch(ctx context.Context, prefix, after string) (*Watcher, error) {
	resp, err := c.open(ctx, http.MethodGet, "/v1/watch", query("prefix", prefix, "after", after), nil) //nolint:bodyclose // Close does.
	if err != nil {
		return nil, err
	}
	return &Watcher{ctx, resp.Body, bufio.NewReader(resp.Body), resp.Header.Get(cursorHeader)}, nil
}

// Next waits for an event. It fails with the context's error or ErrWatchEnded.
func (w *Watcher) Next() (Event, error) {
	for {
		line, err := w.lines.ReadBytes('\n')
		if err != nil {
			return Event{}, cmp.Or(w.ctx.Err(), ErrWatchEnded)
		}
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			var e Event
			if err := json.Unmarshal(data, &e); err != nil {
				return Event{}, brokeOff(err)
			}
			w.cursor = e.Cursor
			return e, nil
		}
	}
}

// Cursor is just past the last event that Next returned.
func (w *Watcher) Cursor() string { return w.cursor }

// Close ends the watch.
func (w *Watcher) Close() { _ = w.body.Close() }
