//go:build long

package protocol

import (
	"testing"

	"github.com/plaitdb/plait/internal/limit"
)

func TestStateTransferBetweenMillionsOfKeys(t *testing.T) {
	checkSmallDifference(t, 1_000_000, onDisk)
}

func TestStateTransferPastTheCellLimit(t *testing.T) {
	a, b := newTestPeer(t, "a", withHistory(1)), newTestPeer(t, "b", withHistory(1))
	a.putRange(0, limit.TransferCells/2, "from a")
	b.putRange(0, limit.TransferCells/2, "from b")
	link(b, a).mustPullState()
	link(a, b).mustPullState()
	wantConverged(t, a, b)
}
