package dag_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/dagtest"
	"github.com/plaitdb/plait/internal/limit"
)

func TestFrontierIgnoresOrderOfArrival(t *testing.T) {
	eachSeed(t, 25, func(t *testing.T, rng *rand.Rand) {
		h := dagtest.History{Signed: true}
		h.Tangle(rng, 150, true)
		a, b := dagtest.NewStore(h.Commands...), dagtest.NewStore()
		for _, i := range rng.Perm(len(h.Commands)) {
			must(b.Add(h.Below(h.Commands[i].Address())...))
			if rng.IntN(10) == 0 {
				b.Frontier = must(dag.Load(&b.Table))
			}
		}
		wantSame(t, "heads", b.Heads(), headsOf(h.Commands))
		wantSame(t, "tips", slices.Collect(b.Tips()), slices.Collect(a.Tips()))
		if a.HeadsHash() != b.HeadsHash() || a.Bytes() != b.Bytes() || b.LastSeq() != 150 {
			t.Fatal("the frontiers differ")
		}
		check(t, b)
	})
}

func TestAdmit(t *testing.T) {
	var h dagtest.History
	top := h.Run(1, root, 3)
	s := dagtest.NewStore(h.Commands...)
	taller, stranger := top, top
	taller.MaxCut++
	stranger.ID[0]++
	unsent := h.Write(2)
	for name, c := range map[string]struct {
		prev, parent dag.Address
		want         error
	}{
		"on a head":        {root, top, nil},
		"on an old parent": {root, h.Commands[0].Address(), nil},
		"false max cut":    {root, taller, dag.ErrMissingParent},
		"unknown parent":   {root, stranger, dag.ErrMissingParent},
		"unknown prev":     {unsent, top, dag.ErrMissingParent},
	} {
		t.Run(name, func(t *testing.T) {
			h.WriteAfter(2, c.prev, c.parent)
			b := dag.NewBuilder(&s.Table, s.Frontier)
			wantError(t, b.Admit(h.Commands[len(h.Commands)-1]), c.want)
			wantError(t, b.Admit(h.Commands[1]), dag.ErrHeld)
			if sets := s.Table.Sets; must(b.Finish()) != s.Frontier || s.Table.Sets != sets {
				t.Error("Admit changed something")
			}
		})
	}
}

func TestAbandonedCommitLeavesNoTrace(t *testing.T) {
	h := dagtest.History{Signed: true}
	fork := h.Run(1, root, 2)
	h.Run(1, fork, 1)
	h.WriteAfter(1, h.WriteAfter(1, fork, fork), h.Commands[3].Address())
	s := dagtest.NewStore(h.Commands[:3]...)
	heads := slices.Clone(s.Heads())

	s.Table.Save()
	b := dag.NewBuilder(&s.Table, s.Frontier)
	must(dagtest.AddAll(b, h.Commands))
	must(b.Finish())
	s.Table.Rollback()

	wantSame(t, "heads", s.Heads(), heads)
	wantSame(t, "tips", slices.Collect(s.Tips()), heads)
	if held := must(s.Add(h.Commands[3:]...)); held != 0 {
		t.Fatalf("%d commands of the abandoned commit are held", held)
	}
	check(t, s)
}

func TestForksAreKeptAndReportedOnce(t *testing.T) {
	h := dagtest.History{Signed: true}
	fork := h.Run(1, root, 2)
	left := h.Run(1, fork, 3)
	right := h.Run(1, h.WriteAfter(1, fork, fork), 1)
	s := dagtest.NewStore()
	var reports []int
	for i, c := range h.Commands {
		ok(t, s.Commit(func(b *dag.Builder) error {
			old := s.Tip(fork.Replica)
			_, err := dagtest.AddAll(b, []*dag.Command{c})
			if slices.Contains(b.Forked(), fork.Replica) {
				reports = append(reports, i)
			}
			var want []dag.TipChange
			if i < 5 {
				want = []dag.TipChange{{Old: old, New: c.Address()}}
			}
			if got := b.TipChanges(); !slices.Equal(got, want) {
				t.Errorf("command %d moved tips %v, want %v", i, got, want)
			}
			return err
		}))
	}
	if !slices.Equal(reports, []int{5}) {
		t.Errorf("the fork was reported at commands %v", reports)
	}
	wantSame(t, "heads", s.Heads(), []dag.Address{right, left})
	check(t, s)
}

func TestSealDescendsFromEveryHead(t *testing.T) {
	for _, heads := range []int{1, 2, limit.Parents, limit.Parents + 1, 2*limit.Parents - 1, 2 * limit.Parents, 300} {
		h := dagtest.History{Signed: true}
		for i := range heads - 1 {
			h.Write(i)
		}
		signer, s := dag.NewSigner(dagtest.StoreID, dagtest.Key), dagtest.NewStore()
		for range 3 {
			ok(t, s.Commit(func(b *dag.Builder) error { return write(b, signer, nil) }))
		}
		must(s.Add(h.Commands...))
		b := dag.NewBuilder(&s.Table, s.Frontier)
		want := b.NextMaxCut()
		cmds := must(b.Seal(signer, 7, []byte("x")))
		must(s.Add(cmds...))

		last := cmds[len(cmds)-1]
		wantSame(t, "heads", s.Heads(), []dag.Address{last.Address()})
		carriers := slices.DeleteFunc(cmds, func(c *dag.Command) bool { return len(c.Payload) == 0 })
		if len(carriers) != 1 || carriers[0] != last || s.MaxCut() != want || s.IsForked(signer.Replica()) {
			t.Errorf("%d heads: %d payloads, max cut %d for %d", heads, len(carriers), s.MaxCut(), want)
		}
		check(t, s)
	}
}

func write(b *dag.Builder, signer *dag.Signer, payload []byte) error {
	cmds, err := b.Seal(signer, 0, payload)
	for _, c := range cmds {
		must(b.Add(c, nil))
	}
	return err
}

func TestAddingBarelyReads(t *testing.T) {
	const n = 10_000
	for name, build := range map[string]func(*dagtest.History){
		"line":   func(h *dagtest.History) { h.Run(1, root, n) },
		"ladder": func(h *dagtest.History) { h.Ladder(1, 2, nil, n/2) },
		"tangle": func(h *dagtest.History) { h.Tangle(rand.New(rand.NewPCG(1, 2)), n, false) },
	} {
		var h dagtest.History
		build(&h)
		s := dagtest.NewStore()
		for _, c := range h.Commands {
			must(s.Add(c))
		}
		if s.Table.Reads > n/100 || s.Table.Sets != 4*n {
			t.Errorf("%s: %d commits made %d reads and %d writes", name, n, s.Table.Reads, s.Table.Sets)
		}
		s.Table.Reads = 0
		if f := must(dag.Load(&s.Table)); s.Table.Reads > f.NumTips()+2 {
			t.Errorf("%s: loading %d tips made %d reads", name, f.NumTips(), s.Table.Reads)
		}
	}
}

func TestLog(t *testing.T) {
	var h dagtest.History
	h.Run(1, root, 30)
	s := dagtest.NewStore()
	ok(t, s.Commit(func(b *dag.Builder) error {
		for i, c := range h.Commands {
			must(b.Add(c, []byte{byte(i + 1)}))
		}
		return nil
	}))
	ok(t, s.Fold(5))
	for after := range 33 {
		var got []dag.Address
		ok(t, s.Graph().Log(uint64(after), func(e dag.Entry) bool {
			if !slices.Equal(e.Note, []byte{byte(e.Seq)}) {
				t.Errorf("entry %d has note %v", e.Seq, e.Note)
			}
			got = append(got, e.Command.Address())
			return len(got) < 12
		}))
		from := min(max(after, 5), 30)
		wantSame(t, "log", got, addresses(h.Commands[from:min(from+12, 30)]))
	}
	_, err := s.Graph().Entry(5)
	wantError(t, err, dag.ErrPruned)
}
