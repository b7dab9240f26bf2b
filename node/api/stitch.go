package api

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"maps"
	"slices"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// complete reports whether a page certainly holds all the rest of its value.
// A map's page may hold just the start of a field, which then has a "next".
func complete(page crdt.Value) bool {
	return page.Next == "" && (page.Type != crdt.TypeMap || !bytes.Contains(page.Value, []byte(`"next":`)))
}

// stitcher writes the pages of a large value as one JSON value, a page at a
// time, so that a read with no limit is never silently partial. It leaves
// write errors in out, which keeps them.
type stitcher struct {
	reader *crdt.Reader
	key    string
	out    *bufio.Writer
}

// value writes all that begins with a first page, except the closing brace.
func (s stitcher) value(first crdt.Value, o crdt.ReadOptions) error {
	o.Type = first.Type
	body := s.items
	switch {
	case first.Type == crdt.TypeMap:
		body = s.fields
	case first.Value[0] == '"':
		body = s.text
	default:
		// One item that is not text puts all the others in base64 too.
		err := s.pages(o, func(page crdt.Value) error {
			if page.Encoding != "" {
				o.Encoding, first.Encoding = page.Encoding, page.Encoding
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	const gap = "\x00" // JSON holds no bare NUL, so this marks the value's place.
	opening, closing := first.Value[0], first.Value[len(first.Value)-1]
	first.Value, first.Next = []byte{opening, gap[0], closing}, ""
	before, after, _ := bytes.Cut(appendUnclosed(nil, first), []byte(gap))
	_, _ = s.out.Write(before)
	if err := body(o); err != nil {
		return err
	}
	_, err := s.out.Write(after)
	return err
}

func (s stitcher) pages(o crdt.ReadOptions, visit func(crdt.Value) error) error {
	for {
		page, err := s.reader.Read(s.key, o)
		if err != nil {
			return err
		}
		if err := visit(page); err != nil || page.Next == "" {
			return err
		}
		o.After = page.Next
	}
}

// inside strips a page of its brackets or quotes.
func inside(page crdt.Value) []byte { return page.Value[1 : len(page.Value)-1] }

func (s stitcher) items(o crdt.ReadOptions) error {
	comma := ""
	return s.pages(o, func(page crdt.Value) (err error) {
		if items := inside(page); len(items) > 0 {
			_, _ = s.out.WriteString(comma)
			_, err = s.out.Write(items)
			comma = ","
		}
		return err
	})
}

func (s stitcher) text(o crdt.ReadOptions) error {
	if o.Encoding == "" {
		return s.pages(o, func(page crdt.Value) error {
			_, err := s.out.Write(inside(page))
			return err
		})
	}
	// Each page ends in padding, so they cannot simply be joined.
	encoder := base64.NewEncoder(base64.StdEncoding, s.out)
	defer encoder.Close()
	return s.pages(o, func(page crdt.Value) error {
		_, err := io.Copy(encoder, base64.NewDecoder(base64.StdEncoding, bytes.NewReader(inside(page))))
		return err
	})
}

func (s stitcher) fields(o crdt.ReadOptions) error {
	comma := ""
	return s.pages(o, func(page crdt.Value) error {
		var fields map[string]crdt.Value
		if err := json.Unmarshal(page.Value, &fields); err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			b, err := jsontext.AppendQuote(append(s.out.AvailableBuffer(), comma...), name)
			if err != nil {
				return err
			}
			_, _ = s.out.Write(append(b, ':'))
			comma = ","
			if field := fields[name]; complete(field) {
				_, _ = s.out.Write(appendUnclosed(s.out.AvailableBuffer(), field))
			} else if err := s.value(field, crdt.ReadOptions{Path: append(slices.Clip(o.Path), name), Encoding: o.Encoding}); err != nil {
				return err
			}
			if err := s.out.WriteByte('}'); err != nil {
				return err
			}
		}
		return nil
	})
}
