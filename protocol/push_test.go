package protocol

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"reflect"
	"testing"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/protocol/prototest"
)

func pushPipe() (from, to *PushConn, wire *prototest.Stream) {
	a, b := prototest.Pipe(prototest.Link{WindowBytes: 4 * limit.FrameBytes})
	return NewPushConn(NewConn(a, nil)), NewPushConn(NewConn(b, nil)), a
}

func pushCommand(payloadBytes int) *dag.Command {
	signer := dag.NewSigner(dag.StoreID{1}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	return must(signer.Sign(nil, dag.Address{}, 1, make([]byte, payloadBytes)))
}

func fullPush() *Push {
	addr := dag.Address{MaxCut: 300, Replica: dag.Replica{1}, ID: dag.ID{2}}
	return &Push{
		Commands: []*dag.Command{pushCommand(10)},
		Offers:   []Offer{{dag.Replica{1}, 7}, {dag.Replica{2}, 1 << 40}},
		Wants:    []Want{{WantOnce, dag.Replica{2}, 5}, {WantAcks, dag.Replica{3}, 0}},
		Acks:     []dag.Address{addr},
		Beat:     &Beat{Wall: -1, Stamp: 2, Echo: 3},
		State:    &State{Replica: dag.Replica{4}, Heads: [32]byte{5}, Digest: [32]byte{6}, Roster: [32]byte{7}},
		Mark:     &Mark{Number: 2, Heads: []dag.Address{addr}, Gap: true, Ask: true, Answers: 1},
		Verdict:  &Verdict{Seen: 9, Held: 8},
		Repair:   true,
		Polls:    []Poll{{11, addr}},
		Holders:  []Holder{{11, "peer"}},
	}
}

func passPush(t *testing.T, from, to *PushConn, p *Push) {
	t.Helper()
	if err := from.Send(p); err != nil {
		t.Fatal(err)
	}
	if got, err := to.Receive(); err != nil || !reflect.DeepEqual(got, p) {
		t.Fatalf("received %+v, %v; sent %+v", got, err, p)
	}
}

func TestPushRepeatsNothingThatTheStreamHasCarried(t *testing.T) {
	from, to, wire := pushPipe()
	passPush(t, from, to, fullPush())

	before := wire.Written()
	passPush(t, from, to, &Push{Offers: []Offer{{dag.Replica{1}, 8}}})
	if n := wire.Written() - before; n > 6 {
		t.Errorf("a second offer of a replica took %d bytes", n)
	}
	state := *fullPush().State
	state.Heads[0]++
	passPush(t, from, to, &Push{State: &state})
	state.Roster[0]++
	passPush(t, from, to, &Push{State: &state})
}

func TestPushNamesMoreReplicasThanItRemembers(t *testing.T) {
	from, to, _ := pushPipe()
	p := new(Push)
	for i := range 3 * limit.LiveReplicas {
		var r dag.Replica
		binary.BigEndian.PutUint16(r[:], uint16(i/2))
		p.Offers = append(p.Offers, Offer{r, uint64(i)})
	}
	passPush(t, from, to, p)
	passPush(t, from, to, p)
}

func TestPushCarriesTheLargestCommandBesideTheMostNotes(t *testing.T) {
	from, to, _ := pushPipe()
	cmd := pushCommand(limit.CommandBytes - 200)
	if err := from.Send(&Push{Commands: []*dag.Command{cmd}, Acks: make([]dag.Address, limit.PushNotes)}); err != nil {
		t.Fatal(err)
	}
	if first, second := must(to.Receive()), must(to.Receive()); !bytes.Equal(first.Commands[0].Bytes(), cmd.Bytes()) || len(second.Acks) != limit.PushNotes {
		t.Error("something was lost")
	}
}

func TestPushRefusesMalformedFrames(t *testing.T) {
	state := make([]byte, 112)
	for name, f := range map[string]pushFrame{
		"commands":          {Commands: []byte{0, 1, 2}},
		"unknown name":      {Offers: []byte{1, 1}},
		"short name":        {Offers: []byte{0, 1}},
		"kind of want":      {Wants: append([]byte{9}, make([]byte, 18)...)},
		"short ack":         {Acks: make([]byte, 55)},
		"too many notes":    {Acks: make([]byte, (limit.PushNotes+1)*dag.AddressSize)},
		"short first state": {State: state[:64]},
		"long state":        {State: make([]byte, 113)},
		"mark before state": {Mark: &pushMark{Number: 1}},
		"too many heads":    {State: state, Mark: &pushMark{Heads: make([]byte, (limit.MarkHeads+1)*dag.AddressSize)}},
		"short holder":      {Holders: []byte{1, 5, 'a'}},
	} {
		from, to, _ := pushPipe()
		if err := from.conn.Send(&f); err != nil {
			t.Fatal(err)
		}
		if _, err := to.Receive(); !errors.Is(err, ErrMisbehaved) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzPush(f *testing.F) {
	a, b := prototest.Pipe(prototest.Link{})
	if err := NewPushConn(NewConn(a, nil)).Send(fullPush()); err != nil {
		f.Fatal(err)
	}
	seed := make([]byte, a.Written())
	must(b.Read(seed))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		_, in, wire := pushPipe()
		must(wire.Write(data))
		_ = wire.CloseWrite()
		from, to, _ := pushPipe()
		for p, err := in.Receive(); err == nil; p, err = in.Receive() {
			passPush(t, from, to, p)
		}
	})
}
