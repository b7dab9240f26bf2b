package crdt_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/table"
)

// tester is what testing.T, testing.B and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// site drives the engine as a store does.
type site struct {
	t       tester
	replica crdt.Replica
	now     time.Time
	table   meter
	totals  crdt.Totals
	maxCut  uint64
	draft   *crdt.Draft
	log     []*command // In order of arrival.
	held    map[*command]bool
	changes []crdt.Change // Of the last command.
	note    []byte
}

// meter is a table that counts the entries, and their bytes, that pass in and out.
type meter struct {
	table.Overlay
	traffic
}

type traffic struct{ entries, bytes int }

func (t *traffic) count(value []byte) { t.entries, t.bytes = t.entries+1, t.bytes+len(value) }

func (m *meter) Get(key []byte) ([]byte, error) {
	value, err := m.Overlay.Get(key)
	m.count(value)
	return value, err
}

func (m *meter) Set(key, value []byte) {
	m.count(value)
	m.Overlay.Set(key, value)
}

func (m *meter) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	return m.Overlay.Scan(prefix, from, func(key, value []byte) bool {
		m.count(value)
		return visit(key, value)
	})
}

func (s *site) metered(work func()) traffic {
	s.table.traffic = traffic{}
	work()
	return s.table.traffic
}

type command struct {
	author  crdt.Replica
	maxCut  uint64
	payload []byte
}

func newSite(t tester, id byte) *site {
	return &site{t: t, replica: crdt.Replica(bytes.Repeat([]byte{0xa0 + id}, 16)), now: epoch, held: map[*command]bool{}}
}

// must is for steps whose failure is not what a test is about.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantError(t tester, err, sentinel error, mentions ...string) {
	t.Helper()
	if !errors.Is(err, sentinel) {
		t.Fatalf("got error %v, want %v", err, sentinel)
	}
	for _, text := range mentions {
		if !strings.Contains(err.Error(), text) {
			t.Fatalf("error %q does not mention %q", err, text)
		}
	}
}

func wantEqual[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func (s *site) target() crdt.Target {
	return crdt.Target{Table: &s.table, Totals: &s.totals, Seq: uint64(len(s.log) + 1)}
}

func (s *site) reader() *crdt.Reader { return crdt.NewReader(&s.table, &s.totals, s.now) }

// stage runs a transaction in the open draft.
func (s *site) stage(write func(*crdt.Tx) error) error {
	if s.draft == nil {
		s.draft = crdt.NewDraft(s.replica, s.maxCut+1)
	}
	totals := s.totals
	s.table.Save()
	tx := s.draft.Begin(s.target(), crdt.TxOptions{Clock: s.now.UnixMicro(), Now: s.now})
	err := write(tx)
	if err == nil {
		err = s.draft.Commit(tx)
	}
	if err != nil {
		s.table.Rollback()
		s.totals = totals
		s.draft.Abort(tx)
	}
	s.table.Release()
	return err
}

// seal returns the draft's command, or nil if it wrote nothing.
func (s *site) seal() *command {
	s.t.Helper()
	payload, note, err := s.draft.Seal(s.target())
	check(s.t, err)
	if s.draft, s.changes = nil, nil; payload == nil {
		return nil
	}
	c := &command{s.replica, s.maxCut + 1, payload}
	_, err = crdt.Parse(payload, c.author, c.maxCut)
	check(s.t, err)
	s.record(c, note)
	return c
}

func (s *site) record(c *command, note []byte) {
	s.log, s.held[c], s.maxCut = append(s.log, c), true, max(s.maxCut, c.maxCut)
	s.note, s.changes = note, must(crdt.Changes(c.payload, note))
}

func (s *site) update(write func(*crdt.Tx) error) *command {
	s.t.Helper()
	check(s.t, s.stage(write))
	return s.seal()
}

func (s *site) apply(c *command) {
	s.record(c, must(crdt.Apply(s.target(), must(crdt.Parse(c.payload, c.author, c.maxCut)))))
}

func (s *site) pull(from *site) {
	for _, c := range from.log {
		if !s.held[c] {
			s.apply(c)
		}
	}
}

// exchange leaves two sites with the same commands, and so the same digest.
func exchange(a, b *site) {
	a.t.Helper()
	a.pull(b)
	b.pull(a)
	wantEqual(a.t, "the digest", a.totals.Digest, b.totals.Digest)
}

// parseOp reads "TYPE OP KEY ARG..." or "delete KEY". Slashes in KEY make a path.
func parseOp(line string) crdt.Op {
	words := strings.Fields(line)
	if words[0] == crdt.OpDelete {
		words = slices.Insert(words, 0, "")
	}
	names := strings.Split(words[2], "/")
	op := crdt.Op{Type: crdt.Type(words[0]), Op: words[1], Key: names[0], Path: names[1:], Args: map[string]string{}}
	for _, info := range crdt.Types() {
		for _, o := range info.Ops {
			if info.Type == op.Type && o.Name == op.Op {
				for i, word := range words[3:] {
					op.Args[o.Args[i].Name] = word
				}
			}
		}
	}
	return op
}

// ops returns a transaction of operations separated by semicolons.
func ops(script string) func(*crdt.Tx) error {
	return func(tx *crdt.Tx) error {
		for line := range strings.SplitSeq(script, ";") {
			if strings.TrimSpace(line) == "" {
				continue
			}
			if err := tx.Do(parseOp(line)); err != nil {
				return err
			}
		}
		return nil
	}
}

func (s *site) do(script string) *command {
	s.t.Helper()
	return s.update(ops(script))
}

const absent = "absent"

// get returns the JSON of a key or path, or absent.
func (s *site) get(place string) string { return s.getAs(place, "") }

func (s *site) getAs(place string, t crdt.Type) string {
	s.t.Helper()
	names := strings.Split(place, "/")
	v, err := s.reader().Read(names[0], crdt.ReadOptions{Type: t, Path: names[1:]})
	if errors.Is(err, crdt.ErrNotFound) || errors.Is(err, crdt.ErrWrongType) {
		return absent
	}
	check(s.t, err)
	return string(v.Value)
}

func (s *site) want(place, value string) {
	s.t.Helper()
	wantEqual(s.t, place, s.get(place), value)
}

func (s *site) export() (pages []crdt.Value) {
	for v, err := range s.reader().Export("") {
		check(s.t, err)
		pages = append(pages, v)
	}
	return pages
}

// load imports pages by way of their JSON, and counts the commands that it took.
func (s *site) load(pages []crdt.Value) (commands int) {
	s.t.Helper()
	for _, page := range pages {
		v := must(crdt.ParseValue(page.AppendJSON(nil)))
		for done := false; !done; {
			c := s.update(func(tx *crdt.Tx) (err error) {
				done, err = tx.AssignSome(v)
				return err
			})
			if c != nil {
				commands++
			}
		}
	}
	return commands
}

func lines(pages []crdt.Value) string {
	var b []byte
	for _, v := range pages {
		b = append(v.AppendJSON(b), '\n')
	}
	return string(b)
}

func (s *site) rows() (rows []crdt.Row) {
	check(s.t, crdt.ScanRows(&s.table, func(r crdt.Row) bool {
		rows = append(rows, crdt.Row{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)})
		return true
	}))
	return rows
}

// dump returns the whole table, derived entries too.
func (s *site) dump() string {
	var b strings.Builder
	check(s.t, s.table.Scan(nil, nil, func(key, value []byte) bool {
		fmt.Fprintf(&b, "%q %x\n", key, value)
		return true
	}))
	return b.String()
}
