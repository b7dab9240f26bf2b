package api

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/internal/lines"
)

const jsonLinesType = "application/jsonl"

// An import's transactions stay small enough that other writers hardly wait.
const (
	importBatchLines = 2048
	importBatchBytes = 512 << 10
	// importAheadBytes bounds the lines that are parsed but not yet committed.
	importAheadBytes = 4 * importBatchBytes
)

// Imported counts the lines of an import, all of which were applied.
type Imported struct {
	Applied int64 `json:"applied"`
}

func (s *server) export(w http.ResponseWriter, r *request) error {
	return pour(w, jsonLinesType, func(out *bufio.Writer) error {
		return s.store.View(func(view *crdtstore.View) error {
			var b []byte
			for v, err := range view.Export(r.query.Get("prefix")) {
				if err != nil {
					return err
				}
				b = append(v.AppendJSON(b[:0]), '\n')
				if _, err := out.Write(b); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func (s *server) importLines(w http.ResponseWriter, r *request) (err error) {
	var confirm Confirm
	if confirm.Replicas, err = r.number("replicas", 0); err != nil {
		return err
	}
	if timeout := r.query.Get("timeout"); timeout != "" {
		if err := confirm.Timeout.UnmarshalText([]byte(timeout)); err != nil {
			return problem(ErrInvalid, "timeout: %v", err)
		}
	}
	ctx, stop := s.untilShutdown(r)
	defer stop()
	select {
	case s.imports <- struct{}{}:
		defer func() { <-s.imports }()
	case <-ctx.Done():
		return ctx.Err()
	}
	im := importer{store: s.store, parsed: make(chan importLine, 2*importBatchLines), ahead: semaphore.NewWeighted(importAheadBytes)}
	body := patientBody{ctx, r.Body, http.NewResponseController(w)}
	go im.parse(ctx, body)
	if line, err := im.run(ctx); err != nil {
		stop()
		_ = body.control.SetReadDeadline(time.Now())
		for range im.parsed { // The parser must let go of the body before the handler does.
		}
		w.Header().Set("Connection", "close")
		return im.failure(s.classify(err), line)
	}
	if im.applied > 0 {
		// Each command descends from the one before, so the last stands for all.
		if err := s.confirm(r, im.last, confirm); err != nil {
			return err
		}
	}
	return reply(w, Imported{im.applied})
}

// patientBody times each read, where other requests are timed as a whole.
type patientBody struct {
	ctx     context.Context
	body    io.Reader
	control *http.ResponseController
}

func (b patientBody) Read(p []byte) (int, error) {
	// In this order, a cancellation cannot slip between the two and be extended.
	if err := errors.Join(b.control.SetReadDeadline(time.Now().Add(limit.ImportStallTime)), b.ctx.Err()); err != nil {
		return 0, err
	}
	return b.body.Read(p)
}

// importer parses on one goroutine and commits on another. It applies lines in
// order and stops at the first bad one, so what was applied is always a prefix.
type importer struct {
	store  *crdtstore.Store
	parsed chan importLine
	ahead  *semaphore.Weighted

	applied int64
	partial bool // the line that failed had taken effect in part
	last    crdtstore.Receipt
}

type importLine struct {
	number int64
	bytes  int64
	value  crdt.Value
	err    error
}

func (im *importer) parse(ctx context.Context, body io.Reader) {
	defer close(im.parsed)
	for line, err := range lines.Objects(body, limit.ImportLineBytes) {
		l := importLine{number: line.Number, bytes: min(int64(len(line.Text)), importAheadBytes)}
		if _, broken := errors.AsType[*net.OpError](err); broken || errors.Is(err, io.ErrUnexpectedEOF) {
			l.err = unread(err)
		} else if errors.Is(err, lines.ErrTooLong) {
			l.err = problem(ErrTooLarge, "%v", err)
		} else if err != nil {
			l.err = problem(ErrInvalid, "%v", err)
		} else if l.err = im.ahead.Acquire(ctx, l.bytes); l.err == nil {
			l.value, l.err = crdt.ParseValue(line.Text)
		}
		if im.parsed <- l; l.err != nil {
			return
		}
	}
}

// run commits whatever lines are waiting, until the input ends or a line fails.
func (im *importer) run(ctx context.Context) (failed int64, err error) {
	var batch []importLine
	var bytes, number int64
	flush := func() (int64, error) {
		failed, err := im.apply(ctx, batch)
		im.ahead.Release(bytes)
		clear(batch)
		batch, bytes = batch[:0], 0
		return failed, err
	}
	for {
		var l importLine
		var open bool
		select {
		case l, open = <-im.parsed:
		case <-ctx.Done():
			l, open = importLine{number: number + 1, err: ctx.Err()}, true
		}
		if open && l.err == nil {
			if l.bytes > importBatchBytes && len(batch) > 0 {
				// A long line goes alone, and so in steps from the start.
				if failed, err := flush(); err != nil {
					return failed, err
				}
			}
			batch, bytes, number = append(batch, l), bytes+l.bytes, l.number
			if len(im.parsed) > 0 && len(batch) < importBatchLines && bytes < importBatchBytes {
				continue
			}
		}
		if failed, err := flush(); err != nil {
			return failed, err
		}
		if !open || l.err != nil {
			return l.number, l.err
		}
	}
}

// apply halves a batch that fails, until one line proves bad or only large.
func (im *importer) apply(ctx context.Context, batch []importLine) (failed int64, err error) {
	switch len(batch) {
	case 0:
		return 0, nil
	case 1:
		return batch[0].number, im.applyInSteps(ctx, batch[0].value)
	}
	err = im.commit(ctx, func(tx *crdtstore.Tx) error {
		for i := range batch {
			if err := tx.Assign(batch[i].value); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		im.applied += int64(len(batch))
		return 0, nil
	}
	if failed, err := im.apply(ctx, batch[:len(batch)/2]); err != nil {
		return failed, err
	}
	return im.apply(ctx, batch[len(batch)/2:])
}

func (im *importer) applyInSteps(ctx context.Context, v crdt.Value) error {
	pages, err := v.Split()
	if err != nil {
		return err
	}
	for _, page := range pages {
		for done := false; !done; im.partial = true {
			err := im.commit(ctx, func(tx *crdtstore.Tx) (err error) {
				done, err = tx.AssignSome(page)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	im.applied, im.partial = im.applied+1, false
	return nil
}

func (im *importer) commit(ctx context.Context, write func(*crdtstore.Tx) error) error {
	receipt, err := im.store.Commit(ctx, crdtstore.WriteOptions{}, write)
	if err == nil {
		im.last = receipt
	}
	return err
}

func (im *importer) failure(p *Problem, line int64) *Problem {
	outcome := fmt.Sprintf("the lines before it were applied (%d), and none from it on", im.applied)
	switch {
	case im.partial:
		outcome = fmt.Sprintf("the lines before it were applied (%d), this one in part, and none after it", im.applied)
	case im.applied == 0:
		outcome = "nothing was applied"
	}
	p.Line, p.Applied = line, im.applied
	p.Detail = fmt.Sprintf("line %d: %s; %s", line, p.Detail, outcome)
	return p
}

// Export writes the keys with a prefix to w as JSON Lines, from one snapshot.
func (c *Client) Export(ctx context.Context, prefix string, w io.Writer) error {
	return c.download(ctx, "/v1/export", query("prefix", prefix), w)
}

// Import makes each key in r, which is JSON Lines of any length, read as given.
// At a bad line it stops with a Problem whose Line and Applied say how far it got.
func (c *Client) Import(ctx context.Context, r io.Reader, confirm Confirm) (Imported, error) {
	q := query("replicas", number(confirm.Replicas))
	if confirm.Timeout != 0 {
		q.Set("timeout", confirm.Timeout.String())
	}
	return answer[Imported](c.open(ctx, http.MethodPost, "/v1/import", q, io.NopCloser(r))) //nolint:bodyclose // answer does.
}
