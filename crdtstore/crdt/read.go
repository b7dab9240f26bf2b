package crdt

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"iter"
	"time"
	"unicode/utf8"

	"github.com/plaitdb/plait/internal/limit"
)

// Base64 is the encoding of a Value whose strings stand for any bytes.
const Base64 = "base64"

// Value is a value of any type, or one page of it, as JSON.
type Value struct {
	Key   string         `json:"key,omitempty"`
	Path  []string       `json:"path,omitempty"`
	Type  Type           `json:"type"`
	Value jsontext.Value `json:"value"`

	// Encoding is empty, or Base64. Each field of a map states its own.
	Encoding string    `json:"encoding,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`

	// After and Next are the cursors between which this page lies. They are
	// empty at the start and at the end of the value.
	After string `json:"after,omitempty"`
	Next  string `json:"next,omitempty"`

	// Conflicts lists the other types that concurrent writers gave the key.
	Conflicts []Type `json:"conflicts,omitempty"`
}

// ReadOptions choose what Read returns. The zero value asks for the first page.
type ReadOptions struct {
	Type     Type     // Insist on this type, or pick it from a conflict.
	Path     []string // Read this field of a map.
	After    string   // An earlier page's Next.
	Limit    int      // The most items in the page, which may end sooner in any case.
	Encoding string   // Base64 for always; by default only for bytes that are not UTF-8.
}

func checkEncoding(encoding string) error {
	if encoding != "" && encoding != Base64 {
		return invalid(`unknown encoding %.40q: leave it out for text, or use "base64"`, encoding)
	}
	return nil
}

func (o ReadOptions) check() error {
	if o.Limit < 0 {
		return invalid("limit %d is negative", o.Limit)
	}
	return checkEncoding(o.Encoding)
}

// Read returns a page of any key, or ErrNotFound.
func (r *Reader) Read(key string, o ReadOptions) (Value, error) {
	if err := o.check(); err != nil {
		return Value{}, err
	}
	v, err := r.child(key, o.Path...).find(o.Type)
	if err != nil {
		return Value{}, err
	}
	return v.render(o, newBudget())
}

// Entry is a key, or a field of a map, with the type that a read returns.
type Entry struct {
	Key  string
	Type Type
}

// visible visits in order what reads return for the children of parent.
func (r *Reader) visible(parent *record, prefix, after string, visit func(*value) error) error {
	if r.tx != nil && r.tx.failed != nil {
		return r.tx.failed
	}
	return r.children(parent, prefix, after, r.now, func(rec *record) error {
		if v := rec.winner(r.now); v != nil {
			return visit(v)
		}
		return nil
	})
}

func (v *value) entry() Entry {
	_, name := v.rec.addr.split()
	return Entry{name, v.kind.Type}
}

// Keys yields in order the keys that begin with prefix and follow after. It may
// leave out one that its transaction writes during the loop, ahead of the loop.
func (r *Reader) Keys(prefix, after string) iter.Seq2[Entry, error] {
	return iterate(func(visit func(Entry) error) error {
		return r.visible(nil, prefix, after, func(v *value) error { return visit(v.entry()) })
	})
}

// Values is Keys with the first page of each, as o's Limit and Encoding ask.
func (r *Reader) Values(prefix, after string, o ReadOptions) iter.Seq2[Value, error] {
	return iterate(func(visit func(Value) error) error {
		if err := o.check(); err != nil {
			return err
		}
		return r.visible(nil, prefix, after, func(v *value) error {
			shown, err := v.render(ReadOptions{Limit: o.Limit, Encoding: o.Encoding}, newBudget())
			if err != nil {
				return err
			}
			return visit(shown)
		})
	})
}

// Export yields all of every key that begins with prefix, as pages that Assign
// takes in the same order. Of a conflict it has the value that a read returns.
func (r *Reader) Export(prefix string) iter.Seq2[Value, error] {
	return iterate(func(visit func(Value) error) error {
		return r.visible(nil, prefix, "", func(v *value) error { return v.export("", visit) })
	})
}

func (v *value) export(after string, visit func(Value) error) error {
	for {
		b := newBudget()
		shown, err := v.render(ReadOptions{After: after}, b)
		if err != nil {
			return err
		}
		if err := visit(shown); err != nil {
			return err
		}
		for _, field := range b.unfinished {
			if err := field.v.export(field.next, visit); err != nil {
				return err
			}
		}
		if after = shown.Next; after == "" {
			return nil
		}
	}
}

// budget is what is left of a page. The fields of a map share its budget.
type budget struct {
	items, bytes int
	unfinished   []unfinished
}

// unfinished is a field of which a map's page holds only the start.
type unfinished struct {
	v    *value
	next string
}

func newBudget() *budget { return &budget{items: limit.ValuePageItems, bytes: limit.ValuePageBytes} }

// page is one page of a value while a kind renders it.
type page struct {
	after  string
	limit  int    // Zero for none.
	next   string // Set by the kind if more remains.
	budget *budget

	out    []byte
	base64 bool
	binary bool // It met bytes that are not text, and must start again in base64.
}

// room returns how many more bytes the page should take, which is at least one.
func (p *page) room() int { return max(p.budget.bytes, 1) }

// more reports whether an item may follow the n already in the page, and counts it.
func (p *page) more(n int) bool {
	if n > 0 && (n == p.limit || p.budget.items <= 0 || p.budget.bytes <= 0) {
		return false
	}
	p.budget.items--
	return true
}

func (p *page) raw(text string) { p.out = append(p.out, text...) }

// comma separates an item from the n before it.
func (p *page) comma(n int) {
	if n > 0 {
		p.out = append(p.out, ',')
	}
}

// bytes adds b as a JSON string.
func (p *page) bytes(b []byte) {
	p.budget.bytes -= len(b)
	if p.binary = p.binary || !p.base64 && !utf8.Valid(b); !p.binary {
		p.out = appendQuoted(p.out, b, p.base64)
	}
}

// appendQuoted appends b, which is UTF-8 unless inBase64, as a JSON string.
func appendQuoted(out, b []byte, inBase64 bool) []byte {
	if inBase64 {
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), b), '"')
	}
	out, _ = jsontext.AppendQuote(out, b) // It fails only on what is not UTF-8.
	return out
}

// quote returns b as a JSON string, and the encoding that this took.
func quote(b []byte) (quoted []byte, encoding string) {
	if !utf8.Valid(b) {
		return appendQuoted(make([]byte, 0, 2+base64.StdEncoding.EncodedLen(len(b))), b, true), Base64
	}
	return appendQuoted(make([]byte, 0, 2+len(b)), b, false), ""
}

func (v *value) render(o ReadOptions, b *budget) (Value, error) {
	start := *b
	p := page{after: o.After, limit: o.Limit, budget: b, base64: o.Encoding == Base64}
	p.out = make([]byte, 0, 16+len(v.only)*4/3)
	err := v.kind.read(v, &p)
	if err == nil && p.binary {
		*b = start
		p.out, p.next, p.base64, p.binary = p.out[:0], "", true, false
		err = v.kind.read(v, &p)
	}
	if err != nil {
		return Value{}, err
	}
	addr := v.rec.addr
	shown := Value{Key: addr.key(), Path: addr.path(), Type: v.kind.Type, Value: p.out, Expires: expiryTime(v.expires()), Next: p.next}
	if v.kind.Collection {
		shown.After = o.After
	}
	if p.base64 {
		shown.Encoding = Base64
	}
	for _, other := range v.rec.values {
		if other != v && other.visible(v.rec.r.now) {
			shown.Conflicts = append(shown.Conflicts, other.kind.Type)
		}
	}
	return shown, nil
}

// AppendJSON appends v as json.Marshal would, but for leaving HTML unescaped.
func (v Value) AppendJSON(b []byte) []byte {
	member := func(name, text string) {
		if text != "" {
			b = appendQuoted(append(b, name...), []byte(text), false)
		}
	}
	b = append(b, '{')
	if member(`"key":`, v.Key); v.Key != "" {
		b = append(b, ',')
	}
	if len(v.Path) > 0 {
		b = append(appendStrings(append(b, `"path":`...), v.Path), ',')
	}
	b = appendQuoted(append(b, `"type":`...), []byte(v.Type), false)
	if b = append(append(b, `,"value":`...), v.Value...); len(v.Value) == 0 {
		b = append(b, "null"...)
	}
	member(`,"encoding":`, v.Encoding)
	if !v.Expires.IsZero() {
		member(`,"expires":`, v.Expires.Format(time.RFC3339Nano))
	}
	member(`,"after":`, v.After)
	member(`,"next":`, v.Next)
	if len(v.Conflicts) > 0 {
		b = appendStrings(append(b, `,"conflicts":`...), v.Conflicts)
	}
	return append(b, '}')
}

func appendStrings[S ~string](b []byte, list []S) []byte {
	b = append(b, '[')
	for i, s := range list {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendQuoted(b, []byte(s), false)
	}
	return append(b, ']')
}
