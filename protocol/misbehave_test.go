package protocol

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol/prototest"
	"github.com/plaitdb/plait/reconcile/riblt"
)

// tipCells returns the first n cells of p's tips, as a burst.
func tipCells(p *testPeer, n int) []byte {
	snap, enc, err := p.tips.snapshot()
	noError(p.tb, err)
	defer snap.Close()
	return must(riblt.AppendCells(nil, p.tips.codec, must(enc.Burst(n))))
}

// noise returns n cells that never decode.
func noise(p *testPeer, n int) []byte {
	cells := make([]riblt.CodedSymbol[tipSymbol], n)
	for i := range cells {
		cells[i] = riblt.CodedSymbol[tipSymbol]{Checksum: rand.Uint64(), Count: 1000}
	}
	return must(riblt.AppendCells(nil, p.tips.codec, cells))
}

func batchFrame(cmds ...*dag.Command) []byte {
	return frames(commandFrame{Commands: dag.AppendBatch(nil, cmds)})
}

// script is what a misbehaving peer writes: first once, and then again for ever.
type script struct {
	first, again []byte
	pause        time.Duration // Before each repeat.
	deaf         bool          // It does not read.
	finish       bool          // It closes its half after first.
}

func (s script) play(stream *prototest.Stream) {
	if !s.deaf {
		go func() { _, _ = io.Copy(io.Discard, stream) }()
	}
	_, err := stream.Write(s.first)
	if s.finish {
		_ = stream.CloseWrite()
	}
	for err == nil && len(s.again) > 0 {
		time.Sleep(s.pause)
		_, err = stream.Write(s.again)
	}
}

// endure runs talk against a script, checks how it ends and that it ends soon
// and small, and returns once the script has ended too.
func endure(t *testing.T, want error, talk func(open func(script) *Conn) error) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	var ends []*prototest.Stream
	start := time.Now()
	err := talk(func(s script) *Conn {
		near, far := prototest.Pipe(prototest.Link{WindowBytes: 256 << 10})
		ends = append(ends, far)
		go s.play(far)
		return NewConn(near, nil)
	})
	runtime.ReadMemStats(&after)
	if !errors.Is(err, want) || errors.Is(err, ErrMisbehaved) != errors.Is(want, ErrMisbehaved) {
		t.Errorf("got %v, want %v", err, want)
	}
	var accepted int64
	for _, end := range ends {
		accepted += end.Written()
		_ = end.Reset()
	}
	grown := int64(after.HeapAlloc) - int64(before.HeapAlloc)
	if took := time.Since(start); took > limit.Busy+2*limit.Stall || accepted > 24<<20 || grown > 64<<20 {
		t.Errorf("it took %v, %d bytes of input and %d of heap", took, accepted, grown)
	}
	time.Sleep(limit.Stall)
}

func forged(cmd *dag.Command) *dag.Command {
	signature := cmd.Signature()
	signature[0] ^= 1
	return must(dag.Assemble(*cmd, signature))
}

func TestMisbehavingSender(t *testing.T) {
	genuine := history(t, 500)
	author, end := newAuthor(t), frames(commandFrame{End: &commandsEnd{}})
	first := author.chain(1)[0]
	inflated := first.Address()
	inflated.MaxCut += 1000
	orphans := newAuthor(t).chain(300)[1:]

	cases := map[string]struct {
		script
		want error
	}{
		"garbage":            {script{again: []byte("\x10junk")}, ErrMisbehaved},
		"oversized frame":    {script{first: []byte{0xfc, 0xff, 0xff, 0x7f}, again: make([]byte, 4096)}, ErrMisbehaved},
		"malformed batch":    {script{first: frames(commandFrame{Commands: []byte{dag.Format, 9, 9}})}, ErrMisbehaved},
		"empty frames":       {script{again: batchFrame()}, ErrMisbehaved},
		"overfull frame":     {script{first: batchFrame(newAuthor(t).chain(limit.BatchCommands + 1)...)}, ErrMisbehaved},
		"bad signature":      {script{first: batchFrame(genuine[0], forged(genuine[1]))}, ErrMisbehaved},
		"bad payload":        {script{first: batchFrame(must(author.signer.Sign(nil, dag.Address{}, 1, []byte("junk"))))}, ErrMisbehaved},
		"false max cut":      {script{first: append(batchFrame(first, must(author.signer.Sign([]dag.Address{inflated}, inflated, 9, nil))), end...)}, ErrMisbehaved},
		"parentless":         {script{first: append(batchFrame(orphans...), end...)}, ErrMisbehaved},
		"endless parentless": {script{again: batchFrame(orphans...)}, ErrMisbehaved},
		"endless duplicates": {script{again: batchFrame(genuine...)}, ErrMisbehaved},
		"withheld head":      {script{first: frames(commandFrame{End: &commandsEnd{Heads: addressList{inflated}}})}, ErrMisbehaved},
		"silence":            {script{}, ErrStalled},
		"half a frame":       {script{first: batchFrame(genuine...)[:20_000]}, ErrStalled},
		"a byte at a time":   {script{first: batchFrame(genuine...)[:100], again: []byte{0}, pause: time.Second}, ErrStalled},
		"busy for ever":      {script{again: busyFrame(1 << 60), pause: 10 * time.Second}, ErrStalled},
		"trickle":            {script{again: batchFrame(first), pause: 25 * time.Second}, ErrStalled},
	}
	openings := map[ID][]byte{
		SampleID: frames(sampleOpening{}),
		RIBLTID:  frames(cellReport{Stop: true}, ribltAnswer{}),
	}
	eachMethod(t, func(t *testing.T, how Method) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					p := newTestPeer(t, "p")
					endure(t, c.want, func(open func(script) *Conn) error {
						_, err := p.Sync(t.Context(), func(_ context.Context, id ID) (*Conn, error) {
							s := c.script
							s.first = slices.Concat(openings[id], s.first)
							s.finish = len(s.again) == 0 && errors.Is(c.want, ErrMisbehaved)
							return open(s), nil
						}, Remote{ID: "liar"}, how)
						return err
					})

					// Nothing that it sent stands in the way of the real commands.
					honest := newTestPeer(t, "honest")
					honest.take(genuine[:3])
					noError(t, meet(p, honest, how))
					wantConverged(t, p, honest)
				})
			})
		}
	})
}

func TestMisbehavingSamplingResponder(t *testing.T) {
	full := frames(commandFrame{End: &commandsEnd{Full: true}})
	for name, again := range map[string][]byte{
		"endless empty rounds":         full,
		"endless rounds of duplicates": append(batchFrame(history(t, 200)...), full...),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newTestPeer(t, "p")
				endure(t, ErrMisbehaved, func(open func(script) *Conn) error {
					_, err := p.Sync(t.Context(), func(context.Context, ID) (*Conn, error) {
						return open(script{first: frames(sampleOpening{}), again: again}), nil
					}, Remote{ID: "liar"}, Sample)
					return err
				})
			})
		})
	}
}

func TestMisbehavingClient(t *testing.T) {
	source := newTestPeer(t, "source")
	cmds := history(t, 2000) // More than a window.
	ask := sampleRequest{AllHeads: true, MaxCommands: 100}
	reset := sampleRequest{Reset: true, MaxCommands: 1}
	noTips := frames(cellBurst{Cells: tipCells(source, 16)}, cellBurst{End: true})
	for name, c := range map[string]struct {
		id ID
		script
		want error
	}{
		"endless cells":       {RIBLTID, script{again: frames(cellBurst{Cells: noise(source, limit.BurstCells)})}, ErrMisbehaved},
		"cells after stop":    {RIBLTID, script{first: frames(cellBurst{Cells: tipCells(source, 16)}), again: frames(cellBurst{Cells: noise(source, 999)})}, ErrMisbehaved},
		"empty bursts":        {RIBLTID, script{again: frames(cellBurst{Cells: noise(source, 0)})}, ErrMisbehaved},
		"overfull burst":      {RIBLTID, script{first: frames(cellBurst{Cells: noise(source, limit.BurstCells+1)})}, ErrMisbehaved},
		"cut cell":            {RIBLTID, script{first: frames(cellBurst{Cells: noise(source, 2)[:100]})}, ErrMisbehaved},
		"a cell at a time":    {RIBLTID, script{again: frames(cellBurst{Cells: noise(source, 1)}), pause: 25 * time.Second}, ErrStalled},
		"frames after end":    {RIBLTID, script{first: noTips, again: frames(commandFrame{End: &commandsEnd{}})}, ErrMisbehaved},
		"never reads":         {RIBLTID, script{first: append(noTips, frames(commandFrame{End: &commandsEnd{}})...), deaf: true, finish: true}, ErrStalled},
		"huge sample":         {SampleID, script{first: frames(sampleRequest{Sample: make(addressList, 2*limit.SampleAddresses)})}, ErrMisbehaved},
		"false session count": {SampleID, script{first: frames(sampleRequest{SessionHeads: 5, MaxCommands: 1})}, ErrMisbehaved},
		"endless requests":    {SampleID, script{again: frames(ask)}, ErrMisbehaved},
		"endless resets":      {SampleID, script{again: frames(reset)}, ErrMisbehaved},
		"never asks":          {SampleID, script{}, ErrStalled},
		"busy, never reads":   {SampleID, script{first: frames(ask), again: busyFrame(1 << 60), pause: time.Second, deaf: true}, ErrStalled},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newTestPeer(t, "p")
				if c.deaf {
					p.take(cmds)
				}
				endure(t, c.want, func(open func(script) *Conn) (err error) {
					if c.id == SampleID {
						_, err = p.ServeSample(t.Context(), open(c.script), Remote{ID: "liar"})
					} else {
						_, err = p.ServeRIBLT(t.Context(), open(c.script), Remote{ID: "liar"}, true)
					}
					return err
				})
			})
		})
	}
}

func TestMisbehavingDecoder(t *testing.T) {
	for name, c := range map[string]struct {
		script
		want error
	}{
		"repeated reports": {script{again: frames(cellReport{Taken: 1})}, ErrMisbehaved},
		"never says stop":  {script{first: frames(cellReport{Taken: limit.TipCells})}, ErrStalled},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newTestPeer(t, "p")
				endure(t, c.want, func(open func(script) *Conn) error {
					_, err := p.Sync(t.Context(), func(context.Context, ID) (*Conn, error) {
						return open(c.script), nil
					}, Remote{ID: "liar"}, RIBLT)
					return err
				})
			})
		})
	}
}
