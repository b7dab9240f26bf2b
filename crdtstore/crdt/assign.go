package crdt

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"time"

	"github.com/plaitdb/plait/internal/limit"
)

// ParseValue decodes a Value, which aliases data, and names the field at fault
// if it cannot. A field that is null counts as left out. It ignores the cursor
// that a read over HTTP comes with, so that one can be imported as it is.
func ParseValue(data []byte) (Value, error) {
	v, err := parseValue(data, "a value")
	if err == nil && v.Key == "" {
		err = invalid(`"key" is missing or empty`)
	}
	return v, err
}

func parseValue(data []byte, what string) (v Value, err error) {
	err = eachJSON(data, '{', what, func(name string, raw jsontext.Value) error {
		if raw.Kind() == 'n' {
			return nil
		}
		switch name {
		case "key":
			return scalarInto(&v.Key, name, raw)
		case "path":
			return scalarsInto(&v.Path, name, raw)
		case "type":
			return scalarInto(&v.Type, name, raw)
		case "value":
			v.Value = []byte(raw)
		case "encoding":
			return scalarInto(&v.Encoding, name, raw)
		case "expires":
			text, err := scalar(name, raw)
			// RFC 3339 allows a space for the T, and databases write one.
			if err != nil || v.Expires.UnmarshalText(bytes.Replace(text, []byte(" "), []byte("T"), 1)) != nil {
				return invalid(`"expires" must be a time such as "2030-01-02T15:04:05Z", not %.40s`, []byte(raw))
			}
		case "after":
			return scalarInto(&v.After, name, raw)
		case "next":
			return scalarInto(&v.Next, name, raw)
		case "conflicts":
			return scalarsInto(&v.Conflicts, name, raw)
		case "cursor":
		default:
			return invalid("unknown field %.40q: %s has key, path, type, value, encoding, expires, after and next", name, what)
		}
		return nil
	})
	if err == nil {
		_, err = v.kind()
	}
	return v, err
}

// kind returns v's kind, if v's other fields suit it.
func (v Value) kind() (*kind, error) {
	k, err := kindOf(v.Type)
	switch {
	case err != nil:
		return nil, err
	case len(v.Value) == 0:
		return nil, invalid(`"value" is missing`)
	case !v.Expires.IsZero() && k.expires == nil:
		return nil, invalid(`"expires" is for a register; type %s cannot expire`, k.Type)
	case !k.Collection && (v.After != "" || v.Next != ""):
		return nil, invalid(`"after" and "next" are for a collection; type %s has no pages`, k.Type)
	}
	return k, checkEncoding(v.Encoding)
}

// text returns the text of a value that is a string, number or boolean.
func (v Value) text() (string, error) {
	text, err := scalar("value", v.Value)
	return string(text), err
}

// bytes returns what a value that is one string stands for.
func (v Value) bytes() ([]byte, error) { return v.decode(v.Value) }

func (v Value) decode(raw jsontext.Value) ([]byte, error) {
	text, err := scalar("value", raw)
	if err != nil {
		return nil, err
	}
	return decoded(text, v.Encoding)
}

// items returns what a value that is an array of strings stands for.
func (v Value) items() (items [][]byte, err error) {
	err = v.each('[', func(_ string, raw jsontext.Value) error {
		item, err := v.decode(raw)
		items = append(items, item)
		return err
	})
	return items, err
}

func (v Value) each(open jsontext.Kind, visit func(name string, raw jsontext.Value) error) error {
	return eachJSON(v.Value, open, `the "value" of type `+string(v.Type), visit)
}

// covers reports whether a name lies in a page whose cursors are names.
func (v Value) covers(name string) bool { return name > v.After && (v.Next == "" || name <= v.Next) }

func (v Value) expiresMicros() int64 {
	if v.Expires.IsZero() {
		return 0
	}
	return expiryMicros(v.Expires)
}

// expiryMicros brings t into the range of times at which a row can expire.
func expiryMicros(t time.Time) int64 {
	if t.After(expiryTime(lastExpiry)) {
		return lastExpiry
	}
	return max(t.UnixMicro(), 1)
}

// Assign makes a key, or the page of it that v covers, read as v does, and
// writes nothing if it already does. It replaces a value of another type, and
// fails with ErrGrowOnly where a type cannot get there by growing.
func (tx *Tx) Assign(v Value) error { return tx.child(v.Key, v.Path...).assign(v) }

// AssignSome does one step of an Assign that may be too large for a
// transaction. Until it is done, call it again in a new one. Each step reads v
// from its start, so Split a value of any size first.
func (tx *Tx) AssignSome(v Value) (done bool, err error) {
	return tx.step(func() error { return tx.Assign(v) })
}

// Split cuts a large value into pages that, assigned in order, have its effect.
// A small one is its own only page.
func (v Value) Split() ([]Value, error) {
	k, err := v.kind()
	if err = cmp.Or(err, scope{}.child(v.Key, v.Path...).err); err != nil {
		return nil, err
	}
	if k.split == nil || len(v.Value) <= limit.ValuePageBytes {
		return []Value{v}, nil
	}
	return k.split(v)
}

// splitItems returns the pages of an array of strings, which are in v's
// encoding. Cursor returns the cursor that follows the first n items.
func (v Value) splitItems(items [][]byte, cursor func(n int) string) []Value {
	members := make([][]byte, len(items))
	for i, item := range items {
		members[i] = appendQuoted(nil, item, v.Encoding == Base64)
	}
	return v.paginate('[', members, cursor)
}

// paginate deals the members of an array or object, as open says, into pages.
func (v Value) paginate(open byte, members [][]byte, cursor func(n int) string) (pages []Value) {
	page := v
	for n := 0; n < len(members) || pages == nil; page.After = page.Next {
		first := n
		for size := 0; n < min(len(members), first+limit.ValuePageItems) && size < limit.ValuePageBytes; n++ {
			size += len(members[n])
		}
		page.Value = slices.Concat([]byte{open}, bytes.Join(members[first:n], []byte{','}), []byte{closing(open)})
		if page.Next = v.Next; n < len(members) {
			page.Next = cursor(n)
		}
		pages = append(pages, page)
	}
	return pages
}

func (h handle) assign(in Value) error {
	return h.attempt(func(tx *Tx) error {
		k, err := in.kind()
		rec, failed := h.record()
		if err = cmp.Or(failed, err); err != nil {
			return err
		}
		// Of a conflict that includes k, only what would hide k has to go.
		keeps := rec.value(k).visible(tx.now)
		err = tx.clearAll(rec, func(v *value) bool { return v.kind.code > k.code || !keeps && v.kind != k })
		if err != nil {
			return err
		}
		return h.write(k.Type, func(v *value) error { return k.assign(v, in) })
	})
}
