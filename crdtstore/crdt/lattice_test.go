package crdt_test

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"pgregory.net/rapid"

	"github.com/plaitdb/plait/crdtstore/crdt"
)

type mergeable[D any] interface {
	crdt.TypedDelta
	Merge(D) D
	Equal(D) bool
	Empty() bool
	MarshalCBOR() ([]byte, error)
}

// checkLaws tests deltas that are merges of what one draws.
func checkLaws[D mergeable[D]](t *testing.T, one func(*rapid.T) D) {
	var empty D
	canonical := must(cbor.CoreDetEncOptions().EncMode())
	t.Run(string(empty.Type()), rapid.MakeCheck(func(t *rapid.T) {
		draw := func() (d D) {
			for range rapid.IntRange(0, 4).Draw(t, "events") {
				d = d.Merge(one(t))
			}
			return d
		}
		encode := func(d D) string { return fmt.Sprintf("%x", must(d.MarshalCBOR())) }
		same := func(law string, got, want D) {
			wantEqual(t, law, encode(got), encode(want))
			wantEqual(t, law+" by Equal", got.Equal(want), true)
		}
		a, b, c := draw(), draw(), draw()
		before := encode(a) + encode(b)
		same("commutativity", a.Merge(b), b.Merge(a))
		same("associativity", a.Merge(b).Merge(c), a.Merge(b.Merge(c)))
		same("idempotence", a.Merge(a), a)
		same("identity", empty.Merge(a), a)
		wantEqual(t, "the inputs of a merge", encode(a)+encode(b), before)
		wantEqual(t, "Equal", a.Equal(b), encode(a) == encode(b))
		wantEqual(t, "Empty", a.Empty(), a.Equal(empty))

		// A CBOR library finds the encoding well formed, and already canonical.
		encoded := must(canonical.Marshal(a))
		var generic any
		var decoded D
		check(t, cbor.Unmarshal(encoded, &generic))
		wantEqual(t, "the library's encoding", fmt.Sprintf("%x", must(canonical.Marshal(generic))), encode(a))
		check(t, cbor.Unmarshal(encoded, &decoded))
		clear(encoded)
		same("decoding", decoded, a)

		apply := func(deltas ...D) string {
			s := newSite(t, 0)
			for _, d := range deltas {
				must(crdt.Apply(s.target(), crdt.Untyped(must(crdt.ORMapDelta{}.Update("k", d)))))
			}
			return fmt.Sprint(s.get("k"), s.totals.Digest)
		}
		wantEqual(t, "the state after a combined delta", apply(c, a.Merge(b)), apply(c, a, b))
	}))
}

func drawReplica(t *rapid.T) crdt.Replica { return crdt.Replica{rapid.ByteMax(2).Draw(t, "replica")} }
func drawSmall(t *rapid.T) uint64 {
	return rapid.SampledFrom([]uint64{0, 1, 2, 24, 256, 1 << 40}).Draw(t, "n")
}
func drawDot(t *rapid.T) crdt.Dot { return crdt.Dot{Replica: drawReplica(t), Counter: drawSmall(t)} }
func drawBool(t *rapid.T) bool    { return rapid.Bool().Draw(t, "which") }
func drawBytes(t *rapid.T) []byte {
	return []byte(rapid.SampledFrom([]string{"", "p", "pq", "\xff"}).Draw(t, "bytes"))
}

func drawCandidate(t *rapid.T) crdt.Candidate {
	orders := []crdt.Order{{}, crdt.FloatOrder(-0.5), crdt.IntOrder(1<<62 - 1), crdt.IntOrder(1 << 62), crdt.IntOrder(1<<62 + 1)}
	return crdt.Candidate{Order: rapid.SampledFrom(orders).Draw(t, "order"), Value: drawBytes(t)}
}

func drawRegister(t *rapid.T) (d crdt.LWWRegisterDelta) {
	return d.Write(crdt.RegisterWrite{
		Stamp:  crdt.Stamp{Wall: int64(drawSmall(t) % 2), Logical: drawSmall(t) % 2},
		Origin: drawReplica(t), Tombstone: drawBool(t), Value: drawBytes(t),
		Expires: rapid.SampledFrom([]time.Time{{}, epoch, epoch.Add(time.Hour)}).Draw(t, "expires"),
	})
}

func drawCounter(t *rapid.T) (d crdt.PNCounterDelta) {
	if drawBool(t) {
		return d.Reset(drawReplica(t), drawSmall(t), drawSmall(t))
	}
	return d.Advance(drawReplica(t), drawSmall(t), drawSmall(t))
}

func drawSet(t *rapid.T) (d crdt.ORSetDelta) {
	if drawBool(t) {
		return d.Remove(drawBytes(t), drawDot(t))
	}
	return d.Add(drawBytes(t), drawDot(t))
}

func drawMap(t *rapid.T) (d crdt.ORMapDelta) {
	var field crdt.TypedDelta
	switch rapid.IntRange(0, 3).Draw(t, "type") {
	case 0:
		field = drawRegister(t)
	case 1:
		field = drawCounter(t)
	case 2:
		field = drawSet(t)
	default:
		field = must(d.Update("inner", drawSet(t)))
	}
	name := rapid.SampledFrom([]string{"x", "xy"}).Draw(t, "field")
	if d = must(d.Update(name, field)); drawBool(t) {
		return must(d.Removal(name, drawDot(t), 1))
	}
	return d
}

func TestDeltasAreSemilattices(t *testing.T) {
	checkLaws(t, drawRegister)
	checkLaws(t, drawCounter)
	checkLaws(t, drawSet)
	checkLaws(t, drawMap)
	checkLaws(t, func(t *rapid.T) (d crdt.MVRegisterDelta) {
		if drawBool(t) {
			return d.Remove(drawDot(t))
		}
		return d.Write(drawDot(t), drawBytes(t), drawDot(t))
	})
	checkLaws(t, func(t *rapid.T) (d crdt.MaxRegisterDelta) { return d.Offer(drawCandidate(t)) })
	checkLaws(t, func(t *rapid.T) (d crdt.MinRegisterDelta) { return d.Offer(drawCandidate(t)) })
	checkLaws(t, func(t *rapid.T) (d crdt.GCounterDelta) { return d.Advance(drawReplica(t), drawSmall(t)) })
	checkLaws(t, func(t *rapid.T) (d crdt.GSetDelta) { return d.Add(drawBytes(t)) })
	checkLaws(t, func(t *rapid.T) (d crdt.VersionVectorDelta) { return d.Advance(drawReplica(t), int64(drawSmall(t))) })
	checkLaws(t, func(t *rapid.T) (d crdt.RWSetDelta) {
		if drawBool(t) {
			return d.Remove(drawBytes(t), drawDot(t))
		}
		return d.Add(drawBytes(t), drawDot(t))
	})
	checkLaws(t, func(t *rapid.T) (d crdt.ORFlagDelta) {
		if drawBool(t) {
			return d.Disable(drawDot(t))
		}
		return d.Enable(drawDot(t))
	})
	checkLaws(t, func(t *rapid.T) (d crdt.RWFlagDelta) {
		if drawBool(t) {
			return d.Disable(drawDot(t))
		}
		return d.Enable(drawDot(t))
	})
}

func TestRegisterTiesBreakInOrder(t *testing.T) {
	low, high := crdt.Replica{1}, crdt.Replica{2}
	// Each beats the one before, on the field named, against every later criterion.
	rising := []crdt.RegisterWrite{
		{Expires: epoch, Value: []byte("a"), Origin: low},
		{Expires: epoch, Value: []byte("a"), Origin: high},                // Origin.
		{Expires: epoch, Value: []byte("b"), Origin: low},                 // Value.
		{Expires: epoch.Add(time.Hour), Value: []byte("a"), Origin: high}, // Expiry.
		{Value: []byte("0"), Origin: low},                                 // No expiry.
		{Tombstone: true},
		{Stamp: crdt.Stamp{Logical: 9}, Value: []byte("a")},
		{Stamp: crdt.Stamp{Wall: 1}, Value: []byte("0")},
	}
	for i, want := range rising[1:] {
		got, _ := crdt.LWWRegisterDelta{}.Write(want).Write(rising[i]).Winner()
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%+v beat %+v", got, want)
		}
	}
}

func TestDeltasReadAsTheirRulesSay(t *testing.T) {
	a, b, p, q := crdt.Replica{1}, crdt.Replica{2}, []byte("p"), []byte("q")
	a1, a2, b1 := crdt.Dot{Replica: a, Counter: 1}, crdt.Dot{Replica: a, Counter: 2}, crdt.Dot{Replica: b, Counter: 1}
	offers := []crdt.Candidate{{Order: crdt.IntOrder(2), Value: p}, {Order: crdt.FloatOrder(2), Value: q}}
	highest, _ := crdt.MaxRegisterDelta{}.Offer(offers[0]).Offer(offers[1]).Winner()
	lowest, _ := crdt.MinRegisterDelta{}.Offer(offers[0]).Offer(offers[1]).Winner()
	for name, c := range map[string]struct{ got, want any }{
		"components merge by maximum": {crdt.PNCounterDelta{}.Advance(a, 5, 1).Advance(a, 3, 2).Advance(b, 1, 0).Value().Int64(), int64(4)},
		"a reset leaves the rest":     {crdt.PNCounterDelta{}.Reset(a, 3, 1).Advance(a, 5, 1).Value().Int64(), int64(2)},
		"a late count is ignored":     {crdt.GCounterDelta{}.Advance(a, 5).Advance(a, 3).Value().Int64(), int64(5)},
		"a remove before its add":     {crdt.ORSetDelta{}.Remove(p, a1).Add(p, a1).Add(q, a2).Elements(), [][]byte{q}},
		"a remove wins":               {crdt.RWSetDelta{}.Remove(p, a1).Add(p).Add(q).Elements(), [][]byte{q}},
		"an add that saw the remove":  {crdt.RWSetDelta{}.Add(p, a1).Remove(p, a1).Has(p), true},
		"removes that stand":          {crdt.RWSetDelta{}.Remove(p, a1).Remove(p, b1).Add(p, a1).Removes(p), []crdt.Dot{b1}},
		"a union":                     {crdt.GSetDelta{}.Add(q).Add(p).Add(q).Elements(), [][]byte{p, q}},
		"concurrent values stay":      {crdt.MVRegisterDelta{}.Write(b1, q).Write(a1, p).Values(), [][]byte{p, q}},
		"a seen value goes":           {crdt.MVRegisterDelta{}.Write(a2, p, b1).Write(b1, q).Dots(), []crdt.Dot{a2}},
		"an unseen enable stays":      {crdt.ORFlagDelta{}.Disable(a1).Enable(a1).Enable(b1).Enables(), []crdt.Dot{b1}},
		"a seen enable goes":          {crdt.ORFlagDelta{}.Disable(a1).Enable(a1).Enabled(), false},
		"an unseen disable stays":     {crdt.RWFlagDelta{}.Disable(a1).Disable(b1).Enable(a1).Disables(), []crdt.Dot{b1}},
		"a seen disable goes":         {crdt.RWFlagDelta{}.Enable(a1).Disable(a1).Enabled(), true},
		"entries merge by maximum":    {crdt.VersionVectorDelta{}.Advance(a, 7).Advance(a, 3).Entries(), map[crdt.Replica]int64{a: 7}},
		"max ties go up":              {highest, offers[1]},
		"min ties go down":            {lowest, offers[0]},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
}

func TestMapDeltaRemovalSparesAConcurrentUpdate(t *testing.T) {
	a := crdt.Replica{1}
	inShelf := func(count uint64) crdt.ORMapDelta {
		shelf := must(crdt.ORMapDelta{}.Update("jam", crdt.PNCounterDelta{}.Advance(a, count, 0)))
		return must(crdt.ORMapDelta{}.Update("shelf", shelf))
	}
	removal := must(inShelf(5).Removal("shelf", crdt.Dot{Replica: crdt.Replica{2}, Counter: 1}, 1))
	merged := removal.Merge(inShelf(7)).Merge(inShelf(5))
	jam := crdt.FieldOf[crdt.PNCounterDelta](crdt.FieldOf[crdt.ORMapDelta](merged, "shelf"), "jam")
	wantEqual(t, "the count", jam.Value().Int64(), 2)
	wantEqual(t, "the fields", fmt.Sprint(merged.Fields()), "[{shelf map}]")
	wantEqual(t, "another type's delta being empty", crdt.FieldOf[crdt.ORSetDelta](merged, "shelf").Empty(), true)
}

func TestDeltasShareNoBytesWithTheirCaller(t *testing.T) {
	b := []byte("abc")
	set, register := crdt.GSetDelta{}.Add(b), crdt.LWWRegisterDelta{}.Write(crdt.RegisterWrite{Value: b})
	clear(b)
	clear(set.Elements()[0])
	w, _ := register.Winner()
	clear(w.Value)
	if w, _ = register.Winner(); !set.Has([]byte("abc")) || !bytes.Equal(w.Value, []byte("abc")) {
		t.Fatalf("the deltas now hold %q and %q", set.Elements(), w.Value)
	}
}

func TestADeltaDecodesOnlyAsItsOwnType(t *testing.T) {
	encoded := must(crdt.GSetDelta{}.Add([]byte("p")).MarshalCBOR())
	wantError(t, new(crdt.ORSetDelta).UnmarshalCBOR(encoded), crdt.ErrMalformed, "not of type set")
	wantError(t, new(crdt.ORMapDelta).UnmarshalCBOR(encoded), crdt.ErrMalformed, "not of type map")
}
