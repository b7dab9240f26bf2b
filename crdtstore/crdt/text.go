package crdt

import (
	"cmp"
	"strconv"
	"unicode/utf8"

	"github.com/plaitdb/plait/crdtstore/crdt/rga"
	"github.com/plaitdb/plait/internal/limit"
)

// TypeText is a string that several peers can edit at once.
const TypeText Type = "text"

func textKind() *kind {
	k := sequenceKind[rune](TypeInfo{Type: TypeText, Help: "A string; concurrent edits are all kept", Ops: []OpInfo{{
		Name: "splice", Help: "Replace count characters at index with value", Example: "note 0 0 hi",
		Args: []ArgInfo{
			{Name: "index", Kind: ArgInteger, Help: "Where to edit, in Unicode code points from 0"},
			{Name: "count", Kind: ArgInteger, Help: "How many code points to remove"},
			{Name: "value", Kind: ArgBytes, Help: "The text to insert", Optional: true},
		},
		do: func(h handle, a args) error {
			return Text{h}.Splice(a.position("index"), a.position("count"), string(a.bytes("value")))
		},
	}, {
		Name: "append", Help: "Add text at the end", Example: "note ' and bye'",
		Args: []ArgInfo{{Name: "value", Kind: ArgBytes, Help: "The text to add"}},
		do:   func(h handle, a args) error { return Text{h}.Append(string(a.bytes("value"))) },
	}}})
	k.read, k.assign, k.split = readText, assignText, splitText
	return k
}

func readText(v *value, p *page) error {
	var text []byte
	room := p.room()
	err := pageSequence(v, p, func(n int, r rune) bool {
		if n > 0 && (n == p.limit || len(text) >= room) {
			return false
		}
		text = utf8.AppendRune(text, r)
		return true
	})
	p.bytes(text)
	return err
}

func assignText(v *value, in Value) error {
	text, err := in.bytes()
	if err != nil {
		return err
	}
	runes, err := codePoints(string(text))
	if err != nil {
		return err
	}
	return assignSequence(v, in, runes)
}

func splitText(in Value) (pages []Value, err error) {
	c, badAfter := parseSequenceCursor(in.After)
	text, err := in.bytes()
	if err = cmp.Or(badAfter, err); err != nil {
		return nil, err
	}
	if !utf8.Valid(text) {
		return nil, errNotText
	}
	for page := in; len(text) > 0 || pages == nil; page.After = page.Next {
		n := min(len(text), limit.ValuePageBytes)
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n++
		}
		page.Value = appendQuoted(nil, text[:n], in.Encoding == Base64)
		c.passed, text = c.passed+utf8.RuneCount(text[:n]), text[n:]
		if page.Next = in.Next; len(text) > 0 {
			page.Next = strconv.Itoa(c.passed)
		}
		pages = append(pages, page)
	}
	return pages, nil
}

var errNotText = invalid("text must be UTF-8; a register or a list can hold any bytes")

func codePoints(text string) ([]rune, error) {
	if !utf8.ValidString(text) {
		return nil, errNotText
	}
	return []rune(text), nil
}

// Text is a handle on a value of TypeText. Positions count Unicode code points, and
// finding one takes logarithmic time.
type Text struct{ handle }

// Text returns a handle on the named text.
func (s scope) Text(name string) Text { return Text{s.child(name)} }

// Splice replaces count code points at index with text, or fails with ErrRange.
// In a transaction with TxOptions.At, index and count refer to the text as it was
// then, with this transaction's earlier edits.
func (t Text) Splice(index, count int, text string) error {
	return t.insert(text, func(v *value, runes []rune) error { return spliceSequence(v, asRead, index, count, runes) })
}

// Append adds text after all that this peer has seen.
func (t Text) Append(text string) error {
	return t.insert(text, func(v *value, runes []rune) error { return spliceSequence(v, present, int(v.size), 0, runes) })
}

func (t Text) insert(text string, splice func(*value, []rune) error) error {
	if err := checkValue([]byte(text)); err != nil {
		return err
	}
	runes, err := codePoints(text)
	if err != nil {
		return err
	}
	return t.write(TypeText, func(v *value) error { return splice(v, runes) })
}

// Len returns the length in code points.
func (t Text) Len() (int, error) { return t.length(TypeText) }

// Get returns the whole text.
func (t Text) Get() (string, error) {
	v, err := t.read(TypeText)
	if err != nil || v.size == 0 {
		return "", err
	}
	text := make([]byte, 0, v.size)
	err = walkSequence(v, 0, func(_ rga.ID, runes []rune) bool {
		for _, r := range runes {
			text = utf8.AppendRune(text, r)
		}
		return true
	})
	return string(text), err
}

// Slice returns count code points from index on, or fails with ErrRange.
func (t Text) Slice(index, count int) (string, error) {
	v, err := t.read(TypeText)
	if err != nil {
		return "", err
	}
	runes, err := sliceSequence[rune](v, index, count)
	return string(runes), err
}
