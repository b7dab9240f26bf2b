package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// output writes results to standard output and all else to standard error.
// Keys and values come from other peers, so nothing reaches a terminal unescaped.
type output struct {
	stdout *bufio.Writer // keeps its first error, which Flush reports
	stderr io.Writer
	json   bool

	terminal    bool // standard output is one
	interactive bool // standard error is one
}

func newOutput() output {
	return output{
		stdout:      bufio.NewWriterSize(os.Stdout, 64<<10),
		stderr:      os.Stderr,
		terminal:    term.IsTerminal(int(os.Stdout.Fd())),
		interactive: term.IsTerminal(int(os.Stderr.Fd())),
	}
}

// result prints v under --json, and otherwise calls plain, if there is one.
func (o *output) result(v any, plain func()) error {
	if !o.json {
		if plain != nil {
			plain()
		}
		return nil
	}
	encoder := json.NewEncoder(o.jsonOut())
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// jsonOut is standard output for JSON, which leaves some control characters bare.
func (o *output) jsonOut() io.Writer {
	if o.terminal {
		return &safeJSON{w: o.stdout}
	}
	return o.stdout
}

// safeJSON passes on whole lines, escaped.
type safeJSON struct {
	w       io.Writer
	partial []byte
}

func (s *safeJSON) Write(p []byte) (int, error) {
	end := bytes.LastIndexByte(p, '\n') + 1
	if end == 0 {
		s.partial = append(s.partial, p...)
		return len(p), nil
	}
	text := string(s.partial) + string(p[:end])
	s.partial = append(s.partial[:0], p[end:]...)
	_, err := io.WriteString(s.w, replaceUnsafe(text, "\n", func(r rune, _ string) string { return fmt.Sprintf(`\u%04x`, r) }))
	return len(p), err
}

// println prints text that may span lines: exactly, unless a terminal shows it.
func (o *output) println(text string) {
	if o.terminal {
		text = escape(strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\r\n", "\n"), "\n\t")
	}
	_, _ = o.stdout.WriteString(text)
	_ = o.stdout.WriteByte('\n')
}

// notef tells the user something that is not the result.
func (o *output) notef(format string, args ...any) {
	_, _ = fmt.Fprintln(o.stderr, escape(fmt.Sprintf(format, args...), "\n"))
}

// table is aligned under a header on a terminal, and bare tab-separated lines elsewhere.
type table struct {
	w       io.Writer
	aligned *tabwriter.Writer
	header  []string
}

func (o *output) table(header ...string) *table {
	if !o.terminal {
		return &table{w: o.stdout}
	}
	t := o.alignedTable()
	t.header = header
	return t
}

// alignedTable is for people wherever it goes, and has no header.
func (o *output) alignedTable() *table {
	aligned := tabwriter.NewWriter(o.stdout, 0, 0, 2, ' ', 0)
	return &table{w: aligned, aligned: aligned}
}

func (t *table) row(cells ...string) {
	if header := t.header; header != nil {
		t.header = nil
		t.row(header...)
	}
	for i, cell := range cells {
		cells[i] = escape(cell, "")
	}
	_, _ = io.WriteString(t.w, strings.Join(cells, "\t")+"\n")
}

func (t *table) flush() {
	if t.aligned != nil {
		_ = t.aligned.Flush()
	}
}

// escape spells out, as Go would, what could steer a terminal or fake a line.
func escape(s, keep string) string {
	return replaceUnsafe(s, keep, func(_ rune, raw string) string {
		quoted := strconv.QuoteToASCII(raw)
		return quoted[1 : len(quoted)-1]
	})
}

func replaceUnsafe(s, keep string, spell func(r rune, raw string) string) string {
	var b strings.Builder
	copied := 0
	for i := 0; i < len(s); {
		if c := s[i]; ' ' <= c && c <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		invalid := r == utf8.RuneError && size == 1
		if invalid || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(keep, r) {
			b.WriteString(s[copied:i])
			b.WriteString(spell(r, s[i:i+size]))
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return s
	}
	return b.String() + s[copied:]
}

// progress returns a bar that shows only on a terminal, and clears itself on
// Close. A total of -1 makes it a spinner.
func (o *output) progress(what string, total int64, inBytes bool) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total,
		progressbar.OptionSetVisibility(o.interactive),
		progressbar.OptionSetWriter(o.stderr),
		progressbar.OptionSetDescription(what),
		progressbar.OptionShowBytes(inBytes),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)
}

func size(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// count gives "1 key" or "1,200 keys".
func count[N int | int64 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(int64(n)) + " " + noun + "s"
}
