package api

import (
	"bufio"
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
)

// Reading is a value, and the point in the peer's changes at which it was read.
type Reading struct {
	crdt.Value
	Cursor string `json:"cursor"`
}

// Membership says whether a set holds an element.
type Membership struct {
	Has    bool   `json:"has"`
	Cursor string `json:"cursor"`
}

func (s *server) value(w http.ResponseWriter, r *request) error {
	key, err := r.required("key")
	if err != nil {
		return err
	}
	o := crdt.ReadOptions{Type: crdt.Type(r.query.Get("type")), Path: r.query["path"], After: r.query.Get("after"), Encoding: r.query.Get("encoding")}
	if o.Limit, err = r.number("limit", 0); err != nil {
		return err
	}
	buf := getBuffer()
	defer putBuffer(buf)
	err = s.store.View(func(view *crdtstore.View) error {
		first, err := view.Read(key, o)
		if err != nil {
			return err
		}
		end := `,"cursor":"` + view.Cursor().String() + "\"}\n"
		if o.Limit > 0 || complete(first) {
			buf.Write(append(appendUnclosed(buf.AvailableBuffer(), first), end...))
			return nil
		}
		return pour(w, jsonType[0], func(out *bufio.Writer) error {
			if err := (stitcher{view.Reader, key, out}).value(first, o); err != nil {
				return err
			}
			_, err := out.WriteString(end)
			return err
		})
	})
	if err != nil || buf.Len() == 0 {
		return err
	}
	return send(w, buf.Bytes())
}

// appendUnclosed appends v without its closing brace.
func appendUnclosed(b []byte, v crdt.Value) []byte {
	b = v.AppendJSON(b)
	return b[:len(b)-1]
}

func (s *server) has(w http.ResponseWriter, r *request) error {
	key, err := r.required("key")
	if err != nil {
		return err
	}
	element, err := r.required("value")
	if err != nil {
		return err
	}
	var m Membership
	err = s.store.View(func(view *crdtstore.View) (err error) {
		m.Cursor = view.Cursor().String()
		m.Has, err = view.Has(key, r.query["path"], []byte(element))
		return err
	})
	if err != nil {
		return err
	}
	return reply(w, m)
}

func (*server) types(w http.ResponseWriter, _ *request) error {
	return reply(w, struct {
		Types []crdt.TypeInfo `json:"types"`
	}{crdt.Types()})
}

// Get reads a key, or returns ErrNotFound. With no Limit it reads all of a collection.
func (c *Client) Get(ctx context.Context, key string, o crdt.ReadOptions) (Reading, error) {
	q := query("type", string(o.Type), "after", o.After, "limit", number(o.Limit), "encoding", o.Encoding)
	q["key"], q["path"] = []string{key}, o.Path
	return c.get[Reading](ctx, "/v1/value", q)
}

// Has tests one element of a set without reading the rest.
func (c *Client) Has(ctx context.Context, key string, path []string, element []byte) (Membership, error) {
	return c.get[Membership](ctx, "/v1/has", url.Values{"key": {key}, "path": path, "value": {string(element)}})
}

// query takes names and values in turn, and leaves the empty ones out.
func query(pairs ...string) url.Values {
	q := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			q.Set(pairs[i], pairs[i+1])
		}
	}
	return q
}

func number(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}
