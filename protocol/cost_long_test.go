//go:build long

package protocol

import "testing"

func TestDivergedPeersOnLongHistories(t *testing.T) {
	testDivergedCost(t, 1000, []int{100_000})
	testDivergedCost(t, 1_000_000, []int{1, 1000, 100_000})
}

func TestSamplingTwoVeryLongBranches(t *testing.T) {
	testSamplingWaste(t, 100_000, 100_000, 100_000)
}

func TestNewcomerTakesUnder25MB(t *testing.T) {
	server := newTestPeer(t, "server")
	server.write(100_000)
	eachMethod(t, func(t *testing.T, how Method) {
		client := newTestPeer(t, "client", onDisk)
		l := link(client, server)
		l.mustSync(how)
		wantConverged(t, client, server)
		t.Logf("%d bytes", l.bytes())
		if l.bytes() >= 25e6 {
			t.Error("that is 25 MB or more")
		}
	})
}
