//go:build long

package replicate

import "testing"

func TestTrafficDoesNotGrowWithTheNetwork(t *testing.T) {
	_, small := crowd(t, 20, 200)
	if _, large := crowd(t, 200, 200); large > 1.5*small {
		t.Errorf("a command costs %.0f B a peer among 200, and %.0f B among 20", large, small)
	}
}
