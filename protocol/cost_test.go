package protocol

import (
	"crypto/ed25519"
	"slices"
	"sync"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// On the simulated clock work takes no time, so time counts round trips.
const roundTrip = 50 * time.Millisecond

// wireSize is the least that cmds can take on the wire.
func wireSize(cmds []*dag.Command) (bytes int) {
	for batch := range slices.Chunk(cmds, limit.BatchCommands) {
		bytes += len(dag.AppendBatch(nil, batch))
	}
	return bytes
}

// history returns n single puts by one writer.
func history(tb testing.TB, n int) []*dag.Command {
	w := newTestPeer(tb, "writer")
	defer w.close()
	w.write(n)
	return w.commands(0)
}

// diverge gives p n more writes, from the others and itself. They all have a
// tip already, so that each differs by two symbols.
func diverge(p *testPeer, others []*testAuthor, n int) []*dag.Command {
	before := p.frontier().LastSeq()
	for _, other := range others[:min(len(others), n)] {
		p.take(other.chain(1))
	}
	p.write(max(0, n-len(others)))
	return p.commands(before)
}

// firstArrival returns when p first commits commands from another peer.
func firstArrival(p *testPeer) *time.Time {
	at := new(time.Time)
	note := sync.OnceFunc(func() { *at = time.Now() })
	p.store.Subscribe(func(crdtstore.Committed) { note() })
	return at
}

func testDivergedCost(t *testing.T, shared int, news []int) {
	cryptotest.SetGlobalRandom(t, 1) // The cells needed depend on the replicas' IDs.
	synctest.Test(t, func(t *testing.T) {
		a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
		// Heads that both sides hold must cost nothing, however many.
		others := make([]*testAuthor, 300)
		a.write(shared)
		b.write(1)
		noError(t, meet(a, b, Sample))
		for i := range others {
			others[i] = newAuthor(t)
			cmds := others[i].chain(1)
			a.take(cmds)
			b.take(cmds)
		}
		for _, n := range news {
			ours, theirs := diverge(a, others[:4], n), diverge(b, others[4:8], n)
			missing := wireSize(ours) + wireSize(theirs)
			l := link(a, b)
			l.Delay = roundTrip / 2
			start, atA, atB := time.Now(), firstArrival(a), firstArrival(b)
			result := l.mustSync(RIBLT)
			wantConverged(t, a, b)

			trips := float64(max(atA.Sub(start), atB.Sub(start))) / float64(roundTrip)
			t.Logf("%d new a side on %d: both ways after %.1f round trips, %d bytes beyond %d", n, shared, trips, l.bytes()-missing, missing)
			if result != (Result{Received: len(theirs), Sent: len(ours)}) || l.served != (Result{Received: len(ours), Sent: len(theirs)}) {
				t.Errorf("%d new: moved %+v and %+v", n, result, l.served)
			}
			if trips > 3 || l.bytes() > missing+16<<10+missing/50 {
				t.Errorf("%d new: too costly", n)
			}
		}
	})
}

func TestDivergedPeersSendOnlyWhatIsMissing(t *testing.T) {
	testDivergedCost(t, 1000, []int{1, 100, 5, 1500})
}

func testSamplingWaste(t *testing.T, shared, ours, theirs int) {
	a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
	a.write(shared)
	b.take(a.commands(0))
	a.write(ours)
	b.write(theirs)
	result := link(a, b).mustSync(Sample)
	gap := max(100, (shared+ours)/99) // One slot of the hundred goes to the head.
	t.Logf("%d shared, %d and %d new: %d wasted in %d rounds", shared, ours, theirs, result.Duplicate, a.meter.SampleRounds.Load())
	if result.Received-result.Duplicate != theirs || result.Duplicate > gap+100 {
		t.Errorf("%+v, want %d new and at most %d wasted", result, theirs, gap+100)
	}
}

func TestSamplingTwoBranchesWastesOneGapAtMost(t *testing.T) {
	testSamplingWaste(t, 1500, 2000, 1000)
	testSamplingWaste(t, 1000, 150, 1500)
}

func TestCatchingUpTakesFewRoundTrips(t *testing.T) {
	cmds := history(t, 1010)
	eachMethod(t, func(t *testing.T, how Method) {
		for _, held := range []int{0, 10} {
			synctest.Test(t, func(t *testing.T) {
				a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
				a.take(cmds[:held])
				b.take(cmds[:held+1000])
				l := link(a, b)
				l.Delay = roundTrip / 2
				start := time.Now()
				result, err := a.Sync(t.Context(), l.open, b.remote(), how)
				took := time.Since(start)
				l.serving.Wait()
				noError(t, err)
				if result != (Result{Received: 1000}) || took > 2*roundTrip {
					t.Errorf("%+v in %v", result, took)
				}
				// At this rate 100,000 commands take under 25 MB, cells included.
				if each := (l.bytes() - 8<<10) / 1000; each >= 245 {
					t.Errorf("%d bytes a command", each)
				}
			})
		}
	})
}

func TestPeersInSyncExchangeLittle(t *testing.T) {
	a, b := newTestPeer(t, "a"), newTestPeer(t, "b")
	a.write(500)
	b.take(a.commands(0))
	link(a, b).mustSync(Sample) // The first sample has nothing to go on.
	l := link(a, b)
	if result := l.mustSync(Sample); result != (Result{}) || l.bytes() > 200 {
		t.Errorf("%+v in %d bytes", result, l.bytes())
	}
}

// benchmarkCatchUp times an empty store on disk that takes n commands from another.
func benchmarkCatchUp(b *testing.B, n int, delay time.Duration) {
	cmds := history(b, n)
	server := newTestPeer(b, "server", onDisk)
	server.take(cmds)
	for name, how := range map[string]Method{"sample": Sample, "riblt": RIBLT} {
		b.Run(name, func(b *testing.B) {
			var verifying time.Duration
			var l *testLink
			for b.Loop() {
				b.StopTimer()
				verifying += verifyOneByOne(b, n)
				client := newTestPeer(b, "client", onDisk)
				l = link(client, server)
				l.Delay, l.WindowBytes = delay, 256<<10
				b.StartTimer()
				l.mustSync(how)
				b.StopTimer()
				wantConverged(b, client, server)
				client.close()
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(verifying), "of-verifying")
			b.ReportMetric(float64(l.bytes())/1e6, "MB")
		})
	}
}

// verifyOneByOne times n verifications by the standard library.
func verifyOneByOne(b *testing.B, n int) time.Duration {
	public, private, err := ed25519.GenerateKey(nil)
	noError(b, err)
	message := make([]byte, 250)
	signature := ed25519.Sign(private, message)
	start := time.Now()
	for range n {
		if !ed25519.Verify(public, message, signature) {
			b.Fatal("the signature does not verify")
		}
	}
	return time.Since(start)
}

func BenchmarkNewcomer(b *testing.B) { benchmarkCatchUp(b, 100_000, 0) }

func BenchmarkThousandOverSlowLink(b *testing.B) { benchmarkCatchUp(b, 1000, roundTrip/2) }
