package replicate

import (
	"fmt"
	"slices"
)

// Mode is how a peer finds out which commands it lacks. Peers in different
// modes work together.
type Mode uint8

// Each mode converges a network alone.
const (
	Auto   Mode = iota // Sample when this peer is only behind, RIBLT otherwise.
	Sample             // Graph sampling.
	RIBLT              // Set reconciliation over tips, with sampling as its fallback.
)

var modeNames = []string{Auto: "auto", Sample: "sample", RIBLT: "riblt"}

func (m Mode) String() string {
	if int(m) >= len(modeNames) {
		return fmt.Sprintf("Mode(%d)", uint8(m))
	}
	return modeNames[m]
}

// MarshalText returns the mode's name.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText accepts "auto", "sample" and "riblt".
func (m *Mode) UnmarshalText(text []byte) error {
	i := slices.Index(modeNames, string(text))
	if i < 0 {
		return fmt.Errorf("unknown sync mode %q: use auto, sample or riblt", text)
	}
	*m = Mode(i)
	return nil
}
