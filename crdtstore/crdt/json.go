package crdt

import (
	"bytes"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"io"
	"math/big"
	"strconv"
	"strings"
	"sync"
)

// The decoders here are strict about names and lenient about scalars: a number
// may stand for its text, and text for its number.

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// eachJSON visits the members of an object, or the elements of an array, as
// open says. What names the whole for messages; the values alias data.
func eachJSON(data []byte, open jsontext.Kind, what string, visit func(name string, raw jsontext.Value) error) error {
	d := decoders.Get().(*jsontext.Decoder)
	d.Reset(bytes.NewBuffer(data)) // From a Buffer it reads without copying.
	defer func() {
		d.Reset(new(bytes.Buffer))
		decoders.Put(d)
	}()
	broken := func(err error) error {
		return invalid("%s is not valid JSON: %s", what, strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	first, err := d.ReadToken()
	if err != nil && !errors.Is(err, io.EOF) {
		return broken(err)
	}
	if first.Kind() != open {
		return invalid("%s must be %s, not %s", what, describeJSON(open), describeJSON(first.Kind()))
	}
	for d.PeekKind() != jsontext.Kind(closing(byte(open))) {
		var name string
		if open == '{' {
			token, err := d.ReadToken()
			if err != nil {
				return broken(err)
			}
			name = token.String()
		}
		raw, err := d.ReadValue()
		if err != nil {
			return broken(err)
		}
		end := int(d.InputOffset())
		if err := visit(name, data[end-len(raw):end:end]); err != nil {
			return err
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return broken(err)
	}
	if len(bytes.TrimSpace(data[d.InputOffset():])) > 0 {
		return invalid("%s is followed by something else", what)
	}
	return nil
}

// closing relies on ASCII, where ] and } each lie two past their opening bracket.
func closing(open byte) byte { return open + 2 }

func describeJSON(k jsontext.Kind) string {
	switch k {
	case '{':
		return "an object"
	case '[':
		return "an array"
	case '"':
		return "a string"
	case '0':
		return "a number"
	case 't', 'f':
		return "a boolean"
	case 'n':
		return "null"
	}
	return "nothing"
}

// scalar returns the text of a string, number or boolean.
func scalar(what string, raw jsontext.Value) ([]byte, error) {
	raw = bytes.TrimSpace(raw)
	switch k := raw.Kind(); k {
	case '"':
		text, err := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw)
		if err != nil {
			return nil, invalid("%q is not a valid JSON string", what)
		}
		return text, nil
	case '0', 't', 'f':
		return bytes.Clone(raw), nil
	default:
		return nil, invalid("%q must be a string or a number, not %s", what, describeJSON(k))
	}
}

func scalarInto[S ~string](dst *S, what string, raw jsontext.Value) error {
	text, err := scalar(what, raw)
	*dst = S(text)
	return err
}

func scalarsInto[S ~string](dst *[]S, what string, raw jsontext.Value) error {
	return eachJSON(raw, '[', strconv.Quote(what), func(_ string, item jsontext.Value) error {
		var s S
		err := scalarInto(&s, what, item)
		*dst = append(*dst, s)
		return err
	})
}

// decoded returns the bytes that text stands for.
func decoded(text []byte, encoding string) ([]byte, error) {
	if encoding == "" {
		return text, nil
	}
	b, err := base64.RawStdEncoding.AppendDecode([]byte{}, bytes.TrimRight(text, "=\r\n"))
	if err != nil {
		return nil, invalid(`"value" is not valid base64: %v`, err)
	}
	return b, nil
}

// parseInteger takes any way of writing a whole number, such as 12.0 or 1e3.
func parseInteger(what, text string) (*big.Int, error) {
	const mostDigits, mostBits = 80, 256
	if text = strings.TrimSpace(text); len(text) <= mostDigits {
		if n, ok := new(big.Int).SetString(text, 10); ok {
			return n, nil
		}
		f, _, err := big.ParseFloat(text, 10, 4*mostBits, big.ToNearestEven)
		if err == nil && f.IsInt() && f.MantExp(nil) <= mostBits {
			n, _ := f.Int(nil)
			return n, nil
		}
	}
	return nil, invalid("%q must be a whole number, not %.40q", what, text)
}

func parseInt64(what, text string) (int64, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	n, err := parseInteger(what, text)
	if err != nil {
		return 0, err
	}
	if !n.IsInt64() {
		return 0, failure(ErrOverflow, "%q is %s, which does not fit in 64 bits", what, n)
	}
	return n.Int64(), nil
}
