//go:build long

package node

import "testing"

func TestAHundredPeersHaveFewLinksAndHeal(t *testing.T) { testLargeGroup(t, 100) }
