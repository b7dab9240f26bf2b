package crdt

// Deletion is a delete that may be too large for a transaction. It remembers
// how far it has come, so that no step searches past what earlier ones removed.
type Deletion struct {
	Key  string
	Path []string

	reached map[valueID]string // Where to go on in each unfinished value.
}

type valueID struct {
	addr address
	kind *kind
}

// DeleteSome does one step of d. Until it is done, call it again in a new transaction.
func (tx *Tx) DeleteSome(d *Deletion) (done bool, err error) {
	tx.deletion = d
	defer func() { tx.deletion = nil }()
	return tx.step(func() error { return tx.Delete(d.Key, d.Path...) })
}

// sweep runs remove, which removes v's rows or fields in order from *reached
// on. If it pauses, it leaves *reached at the place to go on from.
func (v *value) sweep(remove func(reached *string) error) (err error) {
	var reached string
	d, id := v.tx.deletion, valueID{v.rec.addr, v.kind}
	if d == nil {
		return remove(&reached)
	}
	if reached = d.reached[id]; reached != "" {
		delete(d.reached, id)
		err = remove(&reached)
	}
	if err == nil {
		reached = "" // Other writes may have come between the steps.
		err = remove(&reached)
	}
	if err != nil {
		if d.reached == nil {
			d.reached = map[valueID]string{}
		}
		d.reached[id] = reached
	}
	return err
}
