// Package lines reads text files as people save them: with a byte-order mark,
// in UTF-16, with CRLF, CR or blank lines, or with no final newline.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLong reports a line past the caller's limit.
var ErrTooLong = errors.New("the line is too long")

// Decode drops a byte-order mark, and turns what it marks as UTF-16 into UTF-8.
// Other bytes pass unchanged, so that damage is found and not papered over.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Line is one line of JSON Lines.
type Line struct {
	Number int64 // from 1, blank lines counted
	Text   []byte
}

// Objects yields the lines that are not blank, each of which should hold a JSON
// object. An error comes last, with the number of the line that it concerns.
func Objects(r io.Reader, maxLineBytes int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner := bufio.NewScanner(Decode(bufio.NewReaderSize(r, 64<<10)))
		scanner.Buffer(nil, maxLineBytes)
		scanner.Split(splitter())
		number := int64(1)
		// After a failed read the scanner offers what it has, which may be half a line.
		for ; scanner.Scan() && scanner.Err() == nil; number++ {
			// Files joined by cat have a mark at each seam.
			text := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff")))
			switch {
			case len(text) == 0:
			case text[0] != '{' || text[len(text)-1] != '}':
				yield(Line{Number: number}, fmt.Errorf("%.40q is not one whole JSON object, as each line must be (jq -c puts each on a line)", text))
				return
			case !yield(Line{number, bytes.Clone(text)}, nil):
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Line{Number: number}, fmt.Errorf("%w: the limit is %d bytes", ErrTooLong, maxLineBytes))
		} else if err != nil {
			yield(Line{Number: number}, err)
		}
	}
}

// splitter ends lines at LF, CRLF or CR. Unlike bufio.ScanLines it does not search
// from the start after every read, which takes quadratic time on a long line.
func splitter() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data)
		for _, c := range []byte{'\n', '\r'} {
			if i := bytes.IndexByte(data[searched:end], c); i >= 0 {
				end = searched + i
			}
		}
		rest := data[end:]
		if len(data) == 0 || !atEOF && (len(rest) == 0 || string(rest) == "\r") {
			searched = end
			return 0, nil, nil
		}
		searched = 0
		if bytes.HasPrefix(rest, []byte("\r\n")) {
			return end + 2, data[:end], nil
		}
		return min(end+1, len(data)), data[:end], nil
	}
}
