package api

import (
	"context"
	"encoding/json/jsontext"
	"iter"
	"net/http"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
)

// NoValues is the ValueLimit that lists keys and types alone.
const NoValues = -1

// KeysQuery chooses a page of keys.
type KeysQuery struct {
	Prefix string
	After  string // an earlier page's Next
	Limit  int    // keys in the page; zero for the default
	// ValueLimit bounds the items shown of each collection. Zero shows its first page.
	ValueLimit int
}

// KeysPage is keys in order. Next is empty on the last page.
type KeysPage struct {
	Items  []crdt.Value `json:"items"`
	Next   string       `json:"next"`
	Cursor string       `json:"cursor"`
}

// pageLimit reads the parameter "limit". A page may always be shorter than was asked.
func (r *request) pageLimit() (int, error) {
	n, err := r.number("limit", 0)
	if n == 0 {
		n = limit.DefaultPageItems
	}
	return min(n, limit.PageItems), err
}

func (s *server) keys(w http.ResponseWriter, r *request) error {
	most, err := r.pageLimit()
	if err != nil {
		return err
	}
	valueLimit, err := r.number("value_limit", limit.ValuePageItems)
	if err != nil {
		return err
	}
	b := []byte(`{"items":[`)
	err = s.store.View(func(view *crdtstore.View) error {
		n, last, next := 0, "", ""
		for v, err := range listing(view, r.query.Get("prefix"), r.query.Get("after"), valueLimit) {
			if err != nil {
				return err
			}
			if n == most || len(b) >= limit.PageBytes {
				next = last
				break
			}
			if n++; n > 1 {
				b = append(b, ',')
			}
			b, last = v.AppendJSON(b), v.Key
		}
		b = appendString(append(b, `],"next":`...), next)
		b = append(b, `,"cursor":"`+view.Cursor().String()+"\"}\n"...)
		return nil
	})
	if err != nil {
		return err
	}
	return send(w, b)
}

func listing(view *crdtstore.View, prefix, after string, valueLimit int) iter.Seq2[crdt.Value, error] {
	if valueLimit > 0 {
		return view.Values(prefix, after, crdt.ReadOptions{Limit: valueLimit})
	}
	return func(yield func(crdt.Value, error) bool) {
		for e, err := range view.Keys(prefix, after) {
			if !yield(crdt.Value{Key: e.Key, Type: e.Type}, err) {
				return
			}
		}
	}
}

// appendString appends a key or a name as JSON.
func appendString[S ~string](b []byte, s S) []byte {
	b, _ = jsontext.AppendQuote(b, string(s)) // It fails only on what is not UTF-8, as no key is.
	return b
}

// Keys reads one page. Watching from the first page's cursor misses no change to any page.
func (c *Client) Keys(ctx context.Context, k KeysQuery) (KeysPage, error) {
	q := query("prefix", k.Prefix, "after", k.After, "limit", number(k.Limit), "value_limit", number(k.ValueLimit))
	if k.ValueLimit == NoValues {
		q.Set("value_limit", "0")
	}
	return c.get[KeysPage](ctx, "/v1/keys", q)
}

// Pages yields the page that k asks for and all that follow.
func (c *Client) Pages(ctx context.Context, k KeysQuery) iter.Seq2[KeysPage, error] {
	return func(yield func(KeysPage, error) bool) {
		for k := k; ; {
			page, err := c.Keys(ctx, k)
			if !yield(page, err) || err != nil || page.Next == "" {
				return
			}
			k.After = page.Next
		}
	}
}
