package protocol

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol/prototest"
)

func rawFrame(kind frameKind, body []byte) []byte {
	return append(binary.AppendUvarint(nil, uint64(len(body))<<kindBits|uint64(kind)), body...)
}

func busyFrame(read int64) []byte { return rawFrame(kindBusy, must(cbor.Marshal(read))) }

func frames(msgs ...any) (wire []byte) {
	for _, msg := range msgs {
		wire = append(wire, rawFrame(kindMessage, must(cbor.Marshal(msg)))...)
	}
	return wire
}

// scriptedStream reads fixed bytes, and discards what is written.
type scriptedStream struct{ io.Reader }

func (scriptedStream) Write(p []byte) (int, error)      { return len(p), nil }
func (scriptedStream) Close() error                     { return nil }
func (scriptedStream) CloseWrite() error                { return nil }
func (scriptedStream) Reset() error                     { return nil }
func (scriptedStream) SetReadDeadline(time.Time) error  { return nil }
func (scriptedStream) SetWriteDeadline(time.Time) error { return nil }

func scripted(wire []byte) *Conn { return NewConn(scriptedStream{bytes.NewReader(wire)}, nil) }

func TestFrameBytesArePinned(t *testing.T) {
	near, far := prototest.Pipe(prototest.Link{})
	var meter Meter
	c := NewConn(near, &meter)
	address := dag.Address{MaxCut: 7, Replica: dag.Replica{1}, ID: dag.ID{2}}
	noError(t, c.Send(sampleRequest{Sample: addressList{address}, Reset: true, MaxCommands: 100}))
	noError(t, c.CloseWrite())
	got := must(io.ReadAll(far))
	want := "8402" + "a3015838" + "0000000000000007" + "01" + strings.Repeat("00", 15) + "02" + strings.Repeat("00", 31) + "04f5051864"
	if hex.EncodeToString(got) != want || meter.Read().BytesOut != int64(len(got)) {
		t.Errorf("got %x, metered as %d bytes\nwant %s", got, meter.Read().BytesOut, want)
	}
}

func TestBadFramesAreNamed(t *testing.T) {
	good := frames(sampleRequest{MaxCommands: 1000})
	for name, c := range map[string]struct {
		wire []byte
		want error
	}{
		"the end":         {nil, io.EOF},
		"cut header":      {[]byte{0x80}, io.ErrUnexpectedEOF},
		"cut body":        {good[:len(good)-1], io.ErrUnexpectedEOF},
		"endless header":  {bytes.Repeat([]byte{0xff}, 20), ErrMisbehaved},
		"over the limit":  {rawFrame(kindMessage, make([]byte, 101)), ErrMisbehaved},
		"empty":           {rawFrame(kindMessage, nil), ErrMisbehaved},
		"unknown kind":    {rawFrame(3, nil), ErrMisbehaved},
		"empty busy":      {rawFrame(kindBusy, nil), ErrMisbehaved},
		"wrong type":      {frames("text"), ErrMisbehaved},
		"trailing bytes":  {rawFrame(kindMessage, []byte{0xa0, 0xa0}), ErrMisbehaved},
		"repeated key":    {rawFrame(kindMessage, []byte{0xa2, 5, 1, 5, 2}), ErrMisbehaved},
		"indefinite":      {rawFrame(kindMessage, []byte{0xbf, 0xff}), ErrMisbehaved},
		"partial address": {frames(map[int][]byte{1: make([]byte, 55)}), ErrMisbehaved},
		"array addresses": {frames(map[int][]*int{1: {nil, nil}}), ErrMisbehaved},
		"long refusal":    {rawFrame(kindRefusal, make([]byte, 1<<20)), ErrMisbehaved},
		"unknown field":   {frames(map[int]int{99: 1}), nil},
	} {
		if err := scripted(c.wire).Receive(new(sampleRequest), 100); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestAHeaderAloneCostsLittleMemory(t *testing.T) {
	c := scripted(binary.AppendUvarint(nil, limit.FrameBytes<<kindBits))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := c.Receive(new(commandFrame), limit.FrameBytes)
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, io.ErrUnexpectedEOF) || bytes > limit.FrameBytes/4 {
		t.Errorf("%v, after allocating %d bytes", err, bytes)
	}
}

func TestSendRefusesWhatNoPeerWouldRead(t *testing.T) {
	for _, msg := range []any{make([]byte, limit.FrameBytes), make([]int, limit.FrameElements+1)} {
		c := scripted(nil)
		if err := c.Send(msg); err == nil || c.meter.Read().BytesOut > 0 {
			t.Errorf("%T: %v, after %d bytes", msg, err, c.meter.Read().BytesOut)
		}
	}
}

func TestRefusalArrivesAsPlainText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := prototest.Pipe(prototest.Link{Delay: 100 * time.Millisecond})
		refused := make(chan error)
		go func() {
			c := NewConn(far, nil)
			refused <- c.Run(t.Context(), func() error { return c.Refuse("spent", "the ticket is spent") })
		}()
		err := NewConn(near, nil).Receive(new(struct{}), 10)
		if !Refused(err, "spent") || err.Error() != "the ticket is spent" || !Refused(<-refused, "spent") {
			t.Errorf("got %v", err)
		}
	})
	wire := rawFrame(kindRefusal, must(cbor.Marshal(Refusal{Code: "x", Message: "a\x1b[2J\nb"})))
	if err := scripted(wire).Receive(new(struct{}), 10); err == nil || err.Error() != "a [2J b" {
		t.Errorf("got %q", err)
	}
}

// FuzzFrames plays any bytes to each side of both sync conversations.
func FuzzFrames(f *testing.F) {
	source := newTestPeer(f, "source")
	source.write(3)
	commands := commandFrame{Commands: dag.AppendBatch(nil, source.commands(0))}
	end := commandFrame{End: &commandsEnd{Heads: source.frontier().Heads()}}
	f.Add(frames(sampleRequest{Sample: end.End.Heads, Reset: true, MaxCommands: 1}, sampleRequest{MaxCommands: 9}))
	f.Add(frames(sampleOpening{}, commands, commandFrame{End: &commandsEnd{Full: true, Sample: end.End.Heads}}, end))
	f.Add(frames(cellBurst{Cells: tipCells(source, 8)}, cellBurst{End: true}, commands, end))
	f.Add(frames(cellReport{Taken: 3}, cellReport{Stop: true}, ribltAnswer{Wants: end.End.Heads}, commands, end))
	f.Add(append(busyFrame(0), rawFrame(kindRefusal, must(cbor.Marshal(Refusal{Code: "no"})))...))
	own := history(f, 3)

	f.Fuzz(func(t *testing.T, wire []byte) {
		p := newTestPeer(t, "p", withLowMemory)
		p.take(own)
		ctx, peer := t.Context(), Remote{ID: "fuzzer"}
		open := func(context.Context, ID) (*Conn, error) { return scripted(wire), nil }
		_, _ = p.ServeSample(ctx, scripted(wire), peer)
		_, _ = p.ServeRIBLT(ctx, scripted(wire), peer, true)
		_, _ = p.Sync(ctx, open, peer, Sample)
		_, _ = p.Sync(ctx, open, peer, RIBLT)
		_, err := p.store.Check(ctx, nil)
		noError(t, err)
	})
}
