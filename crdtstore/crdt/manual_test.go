package crdt_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

func TestTheManualsExamples(t *testing.T) {
	manual := strings.ReplaceAll(string(must(os.ReadFile("../../docs/types.md"))), "\r\n", "\n")
	shown := map[crdt.Type]bool{}
	for _, example := range regexp.MustCompile("(?s)```example\n(.*?)\n```").FindAllStringSubmatch(manual, -1) {
		sites := map[string]*site{"a": newSite(t, 1), "b": newSite(t, 2)}
		sites["b"].now = epoch.Add(time.Second)
		for line := range strings.SplitSeq(example[1], "\n") {
			if line == "sync" {
				exchange(sites["a"], sites["b"])
				continue
			}
			who, command, _ := strings.Cut(line, ": ")
			if read, want, ok := strings.Cut(command, " → "); ok {
				key, typ, _ := strings.Cut(strings.TrimPrefix(read, "get "), " --type ")
				wantEqual(t, line, sites[who].getAs(key, crdt.Type(typ)), want)
				continue
			}
			command, field, nested := strings.Cut(command, " --path ")
			op := parseOp(strings.Replace(command, "del ", "delete ", 1))
			if nested {
				op.Path, shown[crdt.TypeMap] = []string{field}, true
			}
			shown[op.Type] = true
			sites[who].update(func(tx *crdt.Tx) error { return tx.Do(op) })
		}
	}
	for _, info := range crdt.Types() {
		if !shown[info.Type] {
			t.Errorf("the manual has no example of type %s", info.Type)
		}
	}
}
