package main

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

// Values are shown by the shape of their JSON, so a new type needs nothing here.
// That JSON has been parsed once already, so parsing it again cannot fail.

// previewRunes is how much of a value a table shows.
const previewRunes = 60

// printValue prints all of a value.
func (o *output) printValue(v crdt.Value, raw bool) {
	t := o.table()
	defer t.flush()
	switch data := v.Value; {
	case v.Type == crdt.TypeMap:
		o.printFields(t, "", v)
	case data.Kind() == '[':
		for _, item := range parse[[]jsontext.Value](data) {
			t.row(text(item, v.Encoding))
		}
	case data.Kind() == '{':
		members := parse[map[string]jsontext.Value](data)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			t.row(name, text(members[name], v.Encoding))
		}
	case raw && !o.terminal:
		_, _ = o.stdout.WriteString(text(data, v.Encoding))
	default:
		o.println(text(data, v.Encoding))
	}
}

// printFields prints a line for each field, and for those of the maps within.
func (o *output) printFields(t *table, parent string, m crdt.Value) {
	fields := parse[map[string]crdt.Value](m.Value)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if field := fields[name]; field.Type == crdt.TypeMap && string(field.Value) != "{}" {
			o.printFields(t, parent+name+".", field)
		} else {
			t.row(parent+name, string(field.Type), oneLine(field))
		}
	}
}

// preview is a value as one cell, which a terminal shows cut short and with its expiry.
func (o *output) preview(v crdt.Value) string {
	line := oneLine(v)
	if !o.terminal {
		return line
	}
	n := 0
	for i := range line {
		if n++; n > previewRunes {
			line = line[:i] + "..."
			break
		}
	}
	if !v.Expires.IsZero() {
		line += " (expires " + humanize.RelTime(v.Expires, time.Now(), "ago", "from now") + ")"
	}
	return line
}

func (o *output) previewChange(c crdt.Change) string {
	if len(c.Value) == 0 {
		return ""
	}
	return o.preview(crdt.Value{Type: c.Type, Value: c.Value, Encoding: c.Encoding, Expires: c.Expires})
}

func oneLine(v crdt.Value) string {
	var parts []string
	more := ""
	if v.Next != "" {
		more = "..."
	}
	switch data := v.Value; data.Kind() {
	case '[':
		for _, item := range parse[[]jsontext.Value](data) {
			parts = append(parts, text(item, v.Encoding))
		}
		return "[" + strings.Join(parts, ", ") + more + "]"
	case '{':
		members := parse[map[string]jsontext.Value](data)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if v.Type == crdt.TypeMap {
				parts = append(parts, name+": "+oneLine(parse[crdt.Value](members[name])))
			} else {
				parts = append(parts, name+": "+text(members[name], v.Encoding))
			}
		}
		return "{" + strings.Join(parts, ", ") + more + "}"
	default:
		return text(data, v.Encoding) + more
	}
}

// text returns the bytes that a JSON string stands for, and other JSON as it is.
func text(data jsontext.Value, encoding string) string {
	if data.Kind() != '"' {
		return string(data)
	}
	b, _ := jsontext.AppendUnquote(nil, data)
	if encoding == crdt.Base64 {
		b, _ = base64.StdEncoding.AppendDecode(nil, b)
	}
	return string(b)
}

func parse[T any](data jsontext.Value) (v T) {
	_ = json.Unmarshal(data, &v)
	return v
}

// shellQuote makes s safe to paste into a command.
func shellQuote(s string) string {
	if plainKey.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
