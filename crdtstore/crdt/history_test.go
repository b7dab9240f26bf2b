package crdt_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

var (
	modelKeys   = []string{"a", "ab"}
	modelPlaces = []string{"a", "a/x", "a/y", "a/x/y", "ab"}
)

// drawOp draws an operation on one of types, or a delete, from so few that they collide.
func drawOp(t *rapid.T, types []crdt.Type, places []string) string {
	place := rapid.SampledFrom(places).Draw(t, "place")
	typ := rapid.SampledFrom(types).Draw(t, "type")
	infos := crdt.Types()
	choices := infos[slices.IndexFunc(infos, func(i crdt.TypeInfo) bool { return i.Type == typ })].Ops
	if rapid.IntRange(0, 5).Draw(t, "delete") == 5 {
		return "delete " + strings.TrimSuffix(place, rapid.SampledFrom([]string{"", "/x", "/y"}).Draw(t, "up"))
	}
	op := rapid.SampledFrom(choices).Draw(t, "op")
	line := fmt.Sprint(typ, " ", op.Name, " ", place)
	for _, arg := range op.Args {
		switch arg.Kind {
		case crdt.ArgBytes:
			line += " " + rapid.SampledFrom([]string{"p", "q", "r"}).Draw(t, arg.Name)
		case crdt.ArgInteger, crdt.ArgNumber:
			line += fmt.Sprint(" ", rapid.IntRange(-2, 4).Draw(t, arg.Name))
		case crdt.ArgDuration:
		}
	}
	return line
}

// modelled is a site beside its model.
type modelled struct {
	*site
	history history
}

// network runs one random history on three sites and on the model.
type network struct {
	t        *rapid.T
	sites    []*modelled
	pasts    map[*command]history
	types    []crdt.Type
	places   []string
	crowding string // An operation that many other replicas make first, if any.
}

var errAbandoned = errors.New("the transaction gave up")

// write seals a few transactions, some of which fail, into one command.
func (n *network) write(s *modelled) {
	s.now = epoch.Add(time.Duration(rapid.IntRange(0, 4).Draw(n.t, "clock")) * time.Microsecond)
	before := s.snapshot()
	for range rapid.IntRange(1, 2).Draw(n.t, "transactions") {
		h := s.history
		err := s.stage(func(tx *crdt.Tx) error {
			for range rapid.IntRange(1, 2).Draw(n.t, "operations") {
				line := drawOp(n.t, n.types, n.places)
				n.t.Logf("%.2s: %s", s.replica, line)
				next, want := h.do(parseOp(line), s.replica, s.now.UnixMicro())
				if got := tx.Do(parseOp(line)); !errors.Is(got, want) {
					n.t.Fatalf("%s gave %v, want %v", line, got, want)
				}
				if want == nil {
					h = next
				}
			}
			if rapid.IntRange(0, 7).Draw(n.t, "abandon") == 7 {
				return errAbandoned
			}
			return nil
		})
		if !errors.Is(err, errAbandoned) {
			check(n.t, err)
			s.history = h
		}
	}
	if c := s.seal(); c != nil {
		n.pasts[c] = s.history
	}
	s.checkChanges(before, false)
}

// deliver brings over some of another site's commands, causes first.
func (n *network) deliver(to, from *modelled, count int) {
	for _, c := range from.log {
		if count > 0 && !to.held[c] {
			count--
			before := to.snapshot()
			to.apply(c)
			to.checkChanges(before, true)
			to.learn(n.pasts[c])
		}
	}
}

// transfer brings over all that another site has, as only the rows that differ.
func (n *network) transfer(to, from *modelled) {
	held := map[[32]byte]bool{}
	for _, row := range to.rows() {
		held[row.Hash()] = true
	}
	rows := slices.DeleteFunc(from.rows(), func(row crdt.Row) bool { return held[row.Hash()] })
	for batch := range slices.Chunk(rapid.Permutation(rows).Draw(n.t, "rows"), rapid.IntRange(1, 9).Draw(n.t, "batch")) {
		check(n.t, crdt.JoinRows(to.target(), batch))
	}
	for _, c := range from.log {
		if !to.held[c] {
			to.record(c, nil)
		}
	}
	to.learn(from.history)
	n.compare(to)
}

func (s *modelled) learn(h history) {
	merged := history{}
	maps.Copy(merged, s.history)
	maps.Copy(merged, h)
	s.history = merged
}

func (s *site) snapshot() map[string]crdt.Value {
	values := map[string]crdt.Value{}
	for _, v := range s.export() {
		values[v.Key] = v
	}
	return values
}

// checkChanges holds that a watcher of the last command ends up with what a read returns.
func (s *site) checkChanges(before map[string]crdt.Value, once bool) {
	after := s.snapshot()
	for _, key := range modelKeys {
		was, is := before[key], after[key]
		i := slices.IndexFunc(s.changes, func(c crdt.Change) bool { return c.Key == key })
		if i < 0 {
			wantEqual(s.t, "the unreported key "+key, jsonOf(is), jsonOf(was))
			continue
		}
		want := crdt.Change{Key: key, Type: is.Type, Kind: crdt.ChangePut, Value: is.Value}
		if is.Type == "" {
			want = crdt.Change{Key: key, Type: was.Type, Kind: crdt.ChangeDelete}
		}
		if strings.HasSuffix(string(is.Type), "set") || is.Type == crdt.TypeMap || is.Type == crdt.TypeVector {
			want.Value = nil
		}
		wantEqual(s.t, "the change", jsonOf(s.changes[i]), jsonOf(want))
		if once && is.Type == crdt.TypeSet && is.Conflicts == nil && jsonOf(is) == jsonOf(was) {
			s.t.Fatalf("key %s is reported, but still reads %s", key, is.Value)
		}
	}
}

func (n *network) compare(s *modelled) {
	keys := int64(0)
	for _, place := range modelPlaces {
		for _, t := range append(slices.Clone(n.types), crdt.TypeMap) {
			wantEqual(n.t, fmt.Sprint(t, " ", place), s.getAs(place, t), s.history.read(place, t))
		}
		if types := s.history.types(place); len(types) > 0 && slices.Contains(modelKeys, place) {
			wantEqual(n.t, "the type of "+place, must(s.reader().TypeOf(place)), types[0])
			keys++
		}
	}
	wantEqual(n.t, "the count of keys", s.totals.Keys, keys)
}

func (n *network) run() {
	n.pasts = map[*command]history{}
	for id := range byte(3) {
		n.sites = append(n.sites, &modelled{site: newSite(n.t, id)})
	}
	n.crowd()
	for range rapid.IntRange(1, 16).Draw(n.t, "steps") {
		s := n.sites[rapid.IntRange(0, 2).Draw(n.t, "site")]
		if from := rapid.IntRange(0, 2).Draw(n.t, "from"); n.sites[from] != s {
			if commands := rapid.IntRange(0, 5).Draw(n.t, "commands"); commands < 5 {
				n.deliver(s, n.sites[from], commands)
			} else {
				n.transfer(s, n.sites[from])
			}
		}
		n.write(s)
		n.compare(s)
	}
	for _, s := range n.sites {
		for _, from := range n.sites {
			n.deliver(s, from, len(from.log))
		}
		n.compare(s)
		wantEqual(n.t, "the table", s.dump(), n.sites[0].dump())
		wantEqual(n.t, "the totals", s.totals, n.sites[0].totals)
	}
	n.checkOtherRoutes(n.sites[0].site)
}

// checkOtherRoutes reaches the same state by every other way that there is.
func (n *network) checkOtherRoutes(s *site) {
	shuffled := newSite(n.t, 4)
	var combined crdt.ORMapDelta
	for _, c := range rapid.Permutation(slices.Concat(s.log, s.log)).Draw(n.t, "order") {
		shuffled.apply(c)
		combined = combined.Merge(must(crdt.Parse(c.payload, c.author, c.maxCut)).Typed())
	}
	wantEqual(n.t, "the table after commands in any order", shuffled.dump(), s.dump())

	atOnce := newSite(n.t, 5)
	must(crdt.Apply(atOnce.target(), crdt.Untyped(combined)))
	wantEqual(n.t, "the table after the combined delta", atOnce.dump(), s.dump())

	rebuilt := newSite(n.t, 6)
	rows := rapid.Permutation(s.rows()).Draw(n.t, "rows")
	for batch := range slices.Chunk(rows, rapid.IntRange(1, 9).Draw(n.t, "batch")) {
		for _, row := range batch {
			check(n.t, crdt.CheckRow(row, s.maxCut))
		}
		check(n.t, crdt.JoinRows(rebuilt.target(), batch))
	}
	wantEqual(n.t, "the table rebuilt from rows", rebuilt.dump(), s.dump())
	wantEqual(n.t, "the totals rebuilt from rows", rebuilt.totals, s.totals)
	wantEqual(n.t, "the count of rows", s.totals.Rows, int64(len(rows)))
	var sum crdt.Digest
	for _, row := range rows {
		sum.Add(row.Hash())
	}
	wantEqual(n.t, "the sum of the rows", sum, s.totals.Digest)

	imported, pages := newSite(n.t, 7), s.export()
	imported.load(pages)
	if want := lines(pages); !strings.Contains(want, "conflicts") {
		wantEqual(n.t, "the export of an import", lines(imported.export()), want)
	}
	wantEqual(n.t, "the commands of a second import", imported.load(pages), 0)
}

func TestEachTypeMatchesTheModel(t *testing.T) {
	for _, typ := range modelTypes[1:] {
		t.Run(string(typ), rapid.MakeCheck(func(t *rapid.T) {
			places := rapid.SampledFrom([][]string{{"a"}, {"a/x", "a/y"}}).Draw(t, "places")
			(&network{t: t, types: []crdt.Type{typ}, places: places}).run()
		}))
	}
}

func TestMixedTypesAndNestedMapsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		types := rapid.SliceOfN(rapid.SampledFrom(modelTypes[1:]), 2, 4).Draw(t, "types")
		(&network{t: t, types: types, places: modelPlaces}).run()
	})
}
