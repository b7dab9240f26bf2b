package api

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

func sees(t *testing.T, w *Watcher, want string) {
	t.Helper()
	e := must(w.Next())
	var got []string
	for _, c := range e.Changes {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s", c.Kind, c.Key, string(c.Value))))
	}
	if e.Reload {
		got = append(got, "reload")
	}
	if strings.Join(got, ", ") != want {
		t.Fatalf("saw %q, want %q", got, want)
	}
}

func TestWatchHasNoGapAfterAListOrARestart(t *testing.T) {
	p := startPeer(t, peerOptions{})
	p.write(`{"key":"s/old","type":"register","op":"set","value":"0"}`)
	listed := must(p.Keys(t.Context(), KeysQuery{Prefix: "s/"}))
	p.write(`{"key":"s/web","type":"register","op":"set","value":"","ttl":"1h"}`, addOne)

	w := must(p.Watch(t.Context(), "s/", listed.Cursor))
	defer w.Close()
	sees(t, w, `put s/web ""`)
	p.write(`{"key":"s/old","op":"delete"}`, `{"key":"s/tags","type":"set","op":"add","value":"x"}`)
	sees(t, w, "delete s/old, put s/tags")

	p.stop()
	if _, err := w.Next(); !errors.Is(err, ErrWatchEnded) {
		t.Fatalf("at shutdown: %v", err)
	}
	p = startPeer(t, peerOptions{api: Config{Dir: p.dir}, now: func() time.Time { return time.Now().Add(2 * time.Hour) }})
	again := must(p.Watch(t.Context(), "s/", w.Cursor()))
	defer again.Close()
	sees(t, again, "expire s/web")
}

func TestForeignCursorGetsReloadAndTheWatchGoesOn(t *testing.T) {
	p, other := startPeer(t, peerOptions{}), startPeer(t, peerOptions{})
	own, foreign := p.write(addOne).Cursor, other.write(putColour).Cursor
	p.refuses(ErrInvalid, "not a cursor", "GET /v1/watch?after=x", "")

	w := must(p.Watch(t.Context(), "", foreign))
	defer w.Close()
	const opening = ": watching\n\nevent: reload\nid: "
	if got := string(must(w.lines.Peek(len(opening)))); got != opening {
		t.Errorf("the stream begins %q", got)
	}
	sees(t, w, "reload")
	p.write(addOne)
	sees(t, w, "put n 2")

	resp := must(p.do(p.newRaw("GET /v1/watch?after="+foreign, "", "Last-Event-ID", own))) //nolint:bodyclose // Closed below.
	defer resp.Body.Close()
	if got := resp.Header.Get(cursorHeader); got != own {
		t.Errorf("with Last-Event-ID the watch began at %s, want %s", got, own)
	}
}

func TestChangeEncodedByHandHasEveryField(t *testing.T) {
	want := crdt.Change{Key: "a\n\"b", Type: crdt.TypeRegister, Kind: crdt.ChangePut, Value: []byte(`"/w=="`), Encoding: crdt.Base64, Expires: time.Unix(5, 1000).UTC()}
	for field, value := range reflect.ValueOf(want).Fields() {
		if value.IsZero() {
			t.Errorf("the sample leaves out %s", field.Name)
		}
	}
	var got crdt.Change
	if err := json.Unmarshal(appendChange(nil, &want), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
