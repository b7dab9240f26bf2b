package node

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/dag/member"
	"github.com/plaitdb/plait/internal/atomicfile"
	"github.com/plaitdb/plait/node/mesh"
)

// membership is the members file. It is immutable once shared.
type membership struct {
	roster *member.Roster // Empty until the first admission.
	secret []byte         // Nil until then.
	ticket *member.Ticket // Nil unless one waits to be redeemed.
}

type membershipJSON struct {
	Format  int      `json:"format"`
	Store   []byte   `json:"store"`
	Secret  []byte   `json:"secret,omitempty"`
	Ticket  string   `json:"ticket,omitempty"`
	Records [][]byte `json:"records,omitempty"`
}

func (m *membership) encode() ([]byte, error) {
	store := m.roster.Store()
	j := membershipJSON{Format: filesFormat, Store: store[:], Secret: m.secret, Records: m.roster.Records(0)}
	if m.ticket != nil {
		j.Ticket = m.ticket.Text()
	}
	return json.MarshalIndent(j, "", "\t")
}

func parseMembership(b []byte) (m *membership, err error) {
	var j membershipJSON
	if err := parseVersioned(membersFile, b, &j); err != nil {
		return nil, err
	}
	if len(j.Store) != len(dag.StoreID{}) {
		return nil, errors.New("it names no store")
	}
	m = &membership{secret: j.Secret}
	if m.roster, err = member.NewRoster(dag.StoreID(j.Store)).With(j.Records...); err != nil {
		return nil, err
	}
	if (m.secret != nil || m.roster.Len() > 0) && !m.roster.IsSecret(m.secret) {
		return nil, errors.New("its secret is not the store's")
	}
	if j.Ticket != "" {
		m.ticket, err = member.ParseTicket(j.Ticket)
	}
	return m, err
}

// directory is a peer's identity and membership, in memory and on disk.
type directory struct {
	path   string
	key    ed25519.PrivateKey
	self   dag.PeerKey
	saving sync.Mutex
	state  atomic.Pointer[membership]
}

func newDirectory(path string, key ed25519.PrivateKey) *directory {
	return &directory{path: path, key: key, self: member.KeyOf(key)}
}

func readDir(dir string) (*directory, error) {
	if err := refuseHalfRestored(dir); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, membersFile)
	b, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && !holdsStore(dir) {
		return nil, failure(ErrNoStore, "%s holds no store; check --dir, or start one with `peer run`", dir)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the store's members: %w; run as the directory's owner, or restore a backup", err)
	}
	state, err := parseMembership(b)
	if errors.Is(err, crdtstore.ErrFormat) {
		return nil, err
	} else if err != nil {
		return nil, damaged(path, err)
	}
	key, err := readIdentity(dir)
	if err != nil {
		return nil, err
	}
	d := newDirectory(dir, key)
	d.state.Store(state)
	return d, nil
}

func (d *directory) Roster() *member.Roster { return d.state.Load().roster }
func (d *directory) Secret() []byte         { return d.state.Load().secret }
func (d *directory) role() Role             { return d.Roster().Role(d.self) }

// joining reports whether the peer waits to be admitted.
func (d *directory) joining() bool {
	state := d.state.Load()
	return state.ticket != nil && state.roster.Role(d.self) == member.None
}

// save makes next the membership, once it is on disk.
func (d *directory) save(next membership) error {
	b, err := next.encode()
	if err == nil {
		err = atomicfile.Write(filepath.Join(d.path, membersFile), b)
	}
	if err != nil {
		return fmt.Errorf("cannot save the store's members: %w; check the disk", err)
	}
	d.state.Store(&next)
	return nil
}

// edit saves what change makes of the membership, and reports either's error.
func (d *directory) edit(change func(*membership) error) error {
	d.saving.Lock()
	defer d.saving.Unlock()
	before := d.state.Load()
	next := *before
	err := change(&next)
	if next.roster == before.roster && next.ticket == before.ticket {
		return err
	}
	if failed := d.save(next); failed != nil {
		if countOut(next.roster) > countOut(before.roster) {
			d.state.Store(&next) // A full disk must not hold the door open.
		}
		return failed
	}
	return err
}

func countOut(r *member.Roster) (n int) {
	for _, m := range r.Members() {
		if m.Out {
			n++
		}
	}
	return n
}

// Update is edit for the roster alone.
func (d *directory) Update(change func(*member.Roster) (*member.Roster, error)) error {
	return d.edit(func(m *membership) (err error) {
		m.roster, err = change(m.roster)
		return err
	})
}

func (d *directory) storeOptions() crdtstore.Options {
	return crdtstore.Options{
		Key:      d.key,
		Store:    d.Roster().Store(),
		MayWrite: func(author dag.PeerKey) bool { return d.Roster().EverWriter(author) },
		Writable: d.writable,
	}
}

// writable refuses writes that no other peer would take.
func (d *directory) writable() error {
	switch {
	case d.role() >= Writer:
		return nil
	case d.role() == Reader:
		return fmt.Errorf("%w: it is a reader; write at another peer, or restart this one with --join and a writer's ticket", crdtstore.ErrReadOnly)
	case d.joining():
		return fmt.Errorf("%w: %w", crdtstore.ErrReadOnly, errJoining)
	}
	p := d.outsider()
	return fmt.Errorf("%w: %s; %s", crdtstore.ErrReadOnly, p.Message, p.Next)
}

var errJoining = failure(ErrJoining, "this peer is still joining its store; `peer status` says what it waits for")

// outsider is the problem of a peer that has no access and no ticket.
func (d *directory) outsider() Problem {
	if d.Roster().Revoked(d.self) {
		return Problem{Code: "revoked", Message: "this peer has been revoked, and no longer syncs", Next: mesh.NextIfRevoked}
	}
	p := Problem{Code: "not-a-member", Message: "this peer is not a member of its store", Next: "get a ticket from an admin and start with --join"}
	if _, admitted := d.Roster().Member(d.self); admitted {
		p.Message = "this peer is no longer a member: its ticket, or the peer that redeemed it, was revoked as it joined"
	}
	return p
}

// forget leaves dir with no store. The identity and the ports stay.
func forget(dir string) error {
	// Data that is half removed would not open, so it first leaves in one step.
	trash := dataDir(dir) + ".discarded"
	if err := os.RemoveAll(trash); err != nil {
		return err
	}
	if err := atomicfile.Rename(dataDir(dir), trash); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(os.Remove(filepath.Join(dir, membersFile)), os.RemoveAll(trash))
}
