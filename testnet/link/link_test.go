package link

import (
	"fmt"
	"testing"
)

func TestTopologies(t *testing.T) {
	const n = 4
	for topology, want := range map[Topology]string{
		Mesh: "01 02 12 03 13 23 ",
		Line: "01 12 23 ",
		Ring: "01 12 03 23 ",
		Star: "01 02 03 ",
	} {
		var got string
		for b := 1; b < n; b++ {
			for a := range b {
				if topology.Joins(a, b, n) && topology.Joins(b, a, n) {
					got += fmt.Sprintf("%d%d ", a, b)
				}
			}
			if s := topology.Sponsor(b); s >= b || !topology.Joins(s, b, n) {
				t.Errorf("%s: peer %d cannot join through %d", topology, b, s)
			}
		}
		if got != want {
			t.Errorf("%s has links %q, want %q", topology, got, want)
		}
	}
}
