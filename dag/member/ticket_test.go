package member

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/plaitdb/plait/internal/limit"
)

func wrapped(text, between string) string {
	return string(bytes.Join(slices.Collect(slices.Chunk([]byte(text), 61)), []byte(between)))
}

func TestAPastedTicketWorks(t *testing.T) {
	_, ticket := pinned()
	text := ticket.Text()
	for name, pasted := range map[string]string{
		"as printed":        text + "\n",
		"from Windows":      "\ufeff" + text + "\r\n",
		"quoted":            ` "` + text + `" `,
		"in curly quotes":   "“" + text + "”.",
		"in Markdown":       "```\n" + text + "\n```",
		"wrapped":           wrapped(text, "\r\n    "),
		"in a reply":        "> " + wrapped(text, "\n> "),
		"continued":         wrapped(text, "\\\n"),
		"with hidden marks": wrapped(text, "\u200b\u00ad"),
		"in capitals":       strings.ToUpper(text),
		"with its command":  "peer run --join " + text,
	} {
		if got, err := ParseTicket(pasted); err != nil || got.Text() != text {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAMistypedTicketIsNamedAsSuch(t *testing.T) {
	_, ticket := pinned()
	text := ticket.Text()
	check := func(typed, want string) {
		t.Helper()
		_, err := ParseTicket(typed)
		if !errors.Is(err, ErrBadTicket) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), text[20:30]) {
			t.Errorf("%.400q: %v", typed, err)
		}
	}
	for i := len("plait1"); i < len(text); i++ {
		other := "a"
		if text[i] == 'a' {
			other = "b"
		}
		check(text[:i]+other+text[i+1:], "mistyped")
		check(text[:i]+text[i+1:], "mistyped")
		check(text[:i], "incomplete")
	}
	check(text+"a", "mistyped")
	check(text[1:], "does not begin with plait1")
	check("/ip4/10.0.0.1/tcp/4100", "does not begin with plait1")
	check("plait2"+text[6:], "newer version")
	check(strings.Repeat("a", limit.TicketBytes+1), "limit")
}

func TestATicketPrintsWithoutItsSecret(t *testing.T) {
	_, ticket := pinned()
	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Info("joining", "ticket", ticket)
	want := "ticket for invitation " + ticket.Invitation().String()
	if got := fmt.Sprintf("%+v", ticket); got != want || !strings.HasSuffix(log.String(), `"ticket":"`+want+"\"}\n") {
		t.Errorf("printed %s and logged %s", got, &log)
	}
}

func FuzzTicket(f *testing.F) {
	_, ticket := pinned()
	packed := must(ticketEncoding.DecodeString(ticket.Text()[len("plait1"):]))
	f.Add([]byte(ticket.Text()))
	f.Add(packed[:len(packed)-4])
	f.Fuzz(func(t *testing.T, b []byte) {
		got, err := ParseTicket(string(b))
		if err != nil {
			got, err = unpackTicket(b) // No fuzzer gets past a checksum.
		}
		if err != nil {
			if !errors.Is(err, ErrBadTicket) {
				t.Fatal(err)
			}
			return
		}
		if text := got.Text(); len(text) <= limit.TicketBytes {
			if again, err := ParseTicket(text); err != nil || again.Invitation() != got.Invitation() {
				t.Fatalf("it does not survive printing: %v", err)
			}
		}
	})
}
