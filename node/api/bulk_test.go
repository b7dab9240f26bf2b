package api

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
)

func TestExportImportsElsewhereAndTwiceChangesNothing(t *testing.T) {
	from, to := startPeer(t, peerOptions{}), startPeer(t, peerOptions{})
	from.write(everyType...)
	// One line that takes several transactions, and comes back as several lines.
	var big strings.Builder
	for i := range 3 * limit.ValuePageItems {
		fmt.Fprintf(&big, `,"%d"`, i)
	}
	from.ok("POST /v1/import", `{"key":"big","type":"set","value":[`+big.String()[1:]+`]}`)
	exported := from.exported()
	if lines := strings.Count(exported, `{"key":"big"`); lines != 3 {
		t.Errorf("the large set took %d lines", lines)
	}

	imported := must(to.Import(t.Context(), strings.NewReader(exported), Confirm{}))
	if got := to.exported(); got != exported || imported.Applied != int64(strings.Count(exported, "\n")) {
		t.Fatalf("after %d lines the copy ends\n%s", imported.Applied, got[max(0, len(got)-2000):])
	}
	heads := must(to.Status(t.Context())).Heads
	to.ok("POST /v1/import", exported)
	if again := must(to.Status(t.Context())).Heads; again[0] != heads[0] {
		t.Error("the second import wrote a command")
	}
}

func TestImportStopsAtTheBadLineHavingAppliedThoseBefore(t *testing.T) {
	p := startPeer(t, peerOptions{})
	p.write(`{"key":"grown","type":"gcounter","op":"add","value":5}`)
	const good = importBatchLines + 500
	for i, c := range []struct {
		kind        *Problem
		line, words string
	}{
		{ErrInvalid, `{"key":"x","type":"register","vaule":"v"}`, `"vaule"`},
		{ErrInvalid, `{"key":"x","type":"counter","value":"many"}`, "whole number"},
		{ErrInvalid, `{"key":"x",`, "whole JSON object"},
		{ErrWrongType, `{"key":"grown","type":"gcounter","value":1}`, "grow"},
	} {
		var in strings.Builder
		prefix := fmt.Sprintf("case%d/", i)
		for n := range 2 * good {
			if n == good {
				in.WriteString("\r\n" + c.line + "\r\n")
			}
			fmt.Fprintf(&in, `{"key":"%s%05d","type":"register","value":%[2]d}`+"\n", prefix, n)
		}
		_, err := p.Import(t.Context(), strings.NewReader(in.String()), Confirm{})
		got, _ := errors.AsType[*Problem](err)
		if !errors.Is(err, c.kind) || got.Line != good+2 || got.Applied != good || !strings.Contains(got.Detail, c.words) {
			t.Fatalf("%s: got %#v", c.line, err)
		}
		page := must(p.Keys(t.Context(), KeysQuery{Prefix: prefix, Limit: 2 * good, ValueLimit: NoValues}))
		if last := page.Items[len(page.Items)-1].Key; len(page.Items) != good || last != fmt.Sprintf("%s%05d", prefix, good-1) {
			t.Errorf("%s: %d keys were applied, up to %s", c.line, len(page.Items), last)
		}
	}
}

func TestImportTakesATimeAsDatabasesWriteIt(t *testing.T) {
	p := startPeer(t, peerOptions{})
	p.ok("POST /v1/import", `{"key":"k","type":"register","value":"v","expires":"2130-01-02 16:04:05+01:00"}`)
	if got := p.exported(); !strings.Contains(got, `"expires":"2130-01-02T15:04:05Z"`) {
		t.Errorf("got %s", got)
	}
}

func TestImportKeepsUpWithAnOpenPipe(t *testing.T) {
	p := startPeer(t, peerOptions{})
	r, w := io.Pipe()
	defer w.Close()
	failed := make(chan error, 1)
	go func() {
		_, err := p.Import(t.Context(), r, Confirm{})
		failed <- err
	}()
	must(io.WriteString(w, `{"key":"g","type":"gcounter","value":5}`+"\n"))
	eventually(t, "the first line is applied", func() bool {
		_, err := p.Get(t.Context(), "g", crdt.ReadOptions{})
		return err == nil
	})
	must(io.WriteString(w, `{"key":"g","type":"gcounter","value":1}`+"\n"))
	if err := <-failed; !errors.Is(err, ErrWrongType) {
		t.Errorf("got %v", err)
	}
}
