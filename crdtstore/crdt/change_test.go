package crdt_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

func TestWithPrefixFindsEveryChangeThatHasIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newSite(t, 1)
		s.do(strings.Join(rapid.SliceOfN(rapid.StringMatching(`(flag enable x[abé]{0,2}/f|register set [abéy]{1,3} p)`), 1, 20).Draw(t, "writes"), ";"))
		prefix := rapid.StringMatching(`[abéx]{0,3}`).Draw(t, "prefix")
		want := slices.DeleteFunc(slices.Clone(s.changes), func(c crdt.Change) bool { return !strings.HasPrefix(c.Key, prefix) })
		wantEqual(t, "the changes", jsonOf(crdt.WithPrefix(s.changes, prefix)), jsonOf(want))
	})
}
