package member

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/plaitdb/plait/dag"
	"github.com/plaitdb/plait/internal/limit"
)

// Roster is an immutable set of valid records, and the access that they give.
// Rosters with the same records give the same access, whatever their order.
type Roster struct {
	store dag.StoreID

	// Invariant: a record comes after those that it names. A roster made by With
	// begins with the records of the one that it was made from.
	records []*record
	byID    map[ID]*record
	size    int
	hash    [32]byte

	standing
}

// NewRoster returns the roster of a peer that knows only a store's ID.
func NewRoster(store dag.StoreID) *Roster {
	return &Roster{store: store, byID: map[ID]*record{}}
}

// Store returns the ID of the store.
func (r *Roster) Store() dag.StoreID { return r.store }

// Len returns the number of records.
func (r *Roster) Len() int { return len(r.records) }

// Hash is equal for two rosters that hold the same records.
func (r *Roster) Hash() [32]byte { return r.hash }

// IsSecret reports whether secret is the one that the store was founded with.
func (r *Roster) IsSecret(secret []byte) bool {
	return r.Len() > 0 && r.records[0].SecretHash == sha256.Sum256(secret)
}

// With returns a roster that also holds the given records, or r itself if it
// has them all. Each must follow those it names. With an error, the roster holds
// the records that could be taken: all others are passed over, except that an
// invalid one ends the work.
func (r *Roster) With(records ...[]byte) (next *Roster, first error) {
	next = r
	for _, b := range records {
		rec, err := parseRecord(r.store, b)
		if err == nil && next.byID[rec.id] != nil {
			continue
		} else if err == nil {
			err = next.check(rec)
		}
		if errors.Is(err, ErrInvalid) {
			first = err
			break
		} else if err != nil {
			first = cmp.Or(first, err)
			continue
		}
		if next == r {
			next = &Roster{store: r.store, records: slices.Clone(r.records), byID: maps.Clone(r.byID), size: r.size, hash: r.hash}
		}
		rec.bytes = slices.Clone(b)
		next.records = append(next.records, rec)
		next.byID[rec.id] = rec
		next.size += len(b)
		subtle.XORBytes(next.hash[:], next.hash[:], rec.id[:])
	}
	if next != r {
		next.standing = judge(next)
	}
	return next, first
}

// check finds rec's signer and tests that it was entitled to sign. The answer
// rests only on the records that rec names, so no later record changes it.
func (r *Roster) check(rec *record) error {
	if rec.Kind == genesis {
		if rec.id != ID(r.store) {
			return fmt.Errorf("%w: it founds another store", ErrInvalid)
		}
		rec.signer = rec.Key
		return checkSignature(rec)
	}
	grant := r.byID[rec.Grant]
	if grant == nil {
		return ErrMissing
	}
	rec.signer = grant.Key
	if err := checkSignature(rec); err != nil {
		return err
	}
	room, need := limit.RosterBytes, Admin
	switch rec.Kind {
	case invitation:
		if role := Role(rec.Role); role == None || role > Admin || rec.Uses == 0 || rec.Uses > limit.TicketUses {
			return fmt.Errorf("%w: an invitation for %d uses as %s", ErrInvalid, rec.Uses, role)
		} else if role == Admin && grant.Kind != genesis {
			return fmt.Errorf("%w: only the founder appoints admins", ErrInvalid)
		}
	case admission:
		need = Writer
		inv := r.byID[rec.Invitation]
		if inv == nil {
			return ErrMissing
		}
		// In a revocation zeros mean nobody, so that key could never be put out.
		if inv.Kind != invitation || rec.Time > inv.Time || rec.Key == (dag.PeerKey{}) ||
			!ed25519.Verify(inv.Key[:], proofMessage(r.store, rec.Key), rec.Proof[:]) {
			return fmt.Errorf("%w: an admission that its ticket does not vouch for", ErrInvalid)
		}
	case revocation:
		room *= 2
		if !slices.IsSortedFunc(rec.Keep, compareIDs) || rec.Key == r.Founder() {
			return fmt.Errorf("%w: a revocation that is unsorted or names the founder", ErrInvalid)
		}
	default:
		return fmt.Errorf("%w: kind %d", ErrInvalid, rec.Kind)
	}
	if role := r.grants(grant); role < need {
		return fmt.Errorf("%w: its signer is %s, not %s", ErrInvalid, role, need)
	}
	if grant.Kind != genesis && r.size+len(rec.bytes) > room {
		return fmt.Errorf("%w: the limit is %d bytes", ErrFull, room)
	}
	return nil
}

func checkSignature(rec *record) error {
	if !ed25519.Verify(rec.signer[:], rec.id.signed(), rec.signature()) {
		return fmt.Errorf("%w: bad signature", ErrInvalid)
	}
	return nil
}

// grants returns the role that rec gives to its key, if it stands.
func (r *Roster) grants(rec *record) Role {
	switch rec.Kind {
	case genesis:
		return Admin
	case admission:
		return Role(r.byID[rec.Invitation].Role)
	default:
		return None
	}
}

// Records returns the records after the first skip, in an order that With takes.
func (r *Roster) Records(skip int) [][]byte {
	return encodings(r.records[skip:], func(*record) bool { return true })
}

// IDs returns the ID of each record, in the order of Records.
func (r *Roster) IDs() []ID {
	ids := make([]ID, len(r.records))
	for i, rec := range r.records {
		ids[i] = rec.id
	}
	return ids
}

// Proof returns the records that show peer's membership to anyone who knows
// the store's ID, or nil if peer has no access.
func (r *Roster) Proof(peer dag.PeerKey) [][]byte {
	if s := r.seats[peer]; s.role != None {
		return r.chain(s.grant)
	}
	return nil
}

// Verdict returns the records that show a former member why it has no access.
func (r *Roster) Verdict(peer dag.PeerKey) [][]byte {
	if s := r.seats[peer]; s.role == None && s.lostTo != nil {
		return r.chain(s.lostTo)
	}
	return nil
}

// chain returns last and all that it rests on.
func (r *Roster) chain(last *record) [][]byte {
	needed := map[ID]bool{last.id: true}
	for _, rec := range slices.Backward(r.records) {
		if needed[rec.id] {
			needed[rec.Grant], needed[rec.Invitation] = true, true
		}
	}
	return encodings(r.records, func(rec *record) bool { return needed[rec.id] })
}

func encodings(records []*record, want func(*record) bool) (out [][]byte) {
	for _, rec := range records {
		if want(rec) {
			out = append(out, rec.bytes)
		}
	}
	return out
}
