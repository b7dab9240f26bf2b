package lines

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func read(r io.Reader) (got string, err error) {
	for line, err := range Objects(r, 64) {
		if got += fmt.Sprintf("%d%s", line.Number, line.Text); err != nil {
			return got, err
		}
	}
	return got, nil
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "{\"é\":1}\n\n{}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "mark": "\ufeff" + clean, "UTF-16": utf16,
		"CR": strings.ReplaceAll(clean, "\n", "\r"), "no final newline": strings.TrimSpace(clean), "joined": "\ufeff{\"é\":1}\n \t\n\ufeff {} \n\n",
	} {
		if got, err := read(iotest.OneByteReader(strings.NewReader(text))); got != `1{"é":1}3{}` || err != nil {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
	if got, _ := read(strings.NewReader("\ufeff{\xe9}")); got != "1{\xe9}" {
		t.Errorf("bytes that are not UTF-8 became %q", got)
	}
}

func TestErrorsComeWithTheirLine(t *testing.T) {
	if got, err := read(strings.NewReader("{}\n[{}]\n{}")); got != "1{}2" || err == nil {
		t.Errorf("an array: got %s, %v", got, err)
	}
	if got, err := read(strings.NewReader("{}\n{" + strings.Repeat(" ", 64) + "}")); got != "1{}2" || !errors.Is(err, ErrTooLong) {
		t.Errorf("a long line: got %s, %v", got, err)
	}
	broken := io.MultiReader(strings.NewReader("{}\n{\"a\":{}"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if got, err := read(broken); got != "1{}2" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a failed read: got %s, %v", got, err)
	}
}
