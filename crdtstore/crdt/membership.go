package crdt

import "errors"

// membership is a rule by which one row says yes or no. A flag is one such
// row, and a set has one for each element.
type membership struct {
	check func(row []byte, from source) error
	join  func(name, a, b []byte) []byte
	live  func(name, row []byte) bool
	dots  func(row []byte) dotSet

	// adding and removing return the delta to write over row, or nil if none is
	// needed. Either may use dot, which is fresh.
	adding, removing func(row []byte, dot Dot) []byte
}

func (m *membership) add(v *value, name []byte) error    { return changeMember(v, name, m.adding) }
func (m *membership) remove(v *value, name []byte) error { return changeMember(v, name, m.removing) }

func changeMember(v *value, name []byte, change func(row []byte, dot Dot) []byte) error {
	row, err := v.current(name)
	if err != nil {
		return err
	}
	dot, err := v.tx.dots(1)
	if err != nil {
		return err
	}
	if delta := change(row, dot); delta != nil {
		return v.put(name, delta)
	}
	return nil
}

// addWins keeps the dots of adds. A remove takes only those that it has seen.
var addWins = &membership{
	check: func(row []byte, from source) error {
		if len(row) == 0 {
			return errEmptyRow
		}
		return dotSet(row).check(from, false)
	},
	join:     func(_, a, b []byte) []byte { return dotSet(a).join(b) },
	live:     func(_, row []byte) bool { return dotSet(row).live() },
	dots:     func(row []byte) dotSet { return row },
	adding:   func(row []byte, dot Dot) []byte { return dotSet(row).replacement(dot, nil) },
	removing: func(row []byte, _ Dot) []byte { return dotSet(row).removal() },
}

// removeWins keeps the dots of removes, and an add cancels only those that it
// has seen. Nothing ever cancels an add, so adds need no dots: a row is 1 if
// there was one, or else 0, followed by the dotSet of removes.
var removeWins = &membership{
	check: func(row []byte, from source) error {
		switch {
		case len(row) == 0 || len(row) == 1 && row[0] == 0:
			return errEmptyRow
		case row[0] > 1:
			return errors.New("a row begins with neither 0 nor 1")
		}
		return dotSet(row[1:]).check(from, false)
	},
	join: func(_, a, b []byte) []byte { return append([]byte{a[0] | b[0]}, removesOf(a).join(removesOf(b))...) },
	live: func(_, row []byte) bool { return isAdded(row) },
	dots: removesOf,
	adding: func(row []byte, _ Dot) []byte {
		if isAdded(row) {
			return nil
		}
		return append([]byte{1}, removesOf(row).removal()...)
	},
	removing: func(row []byte, dot Dot) []byte { return append([]byte{0}, removesOf(row).replacement(dot, nil)...) },
}

func removesOf(row []byte) dotSet { return row[min(1, len(row)):] }
func isAdded(row []byte) bool     { return len(row) > 0 && row[0] == 1 && !removesOf(row).live() }

// cancelling returns the remove-wins row of an add that had seen these removes.
func cancelling(seen []Dot) []byte {
	var removes dotSet
	for _, dot := range seen {
		removes = removes.join(removedDot(dot))
	}
	return append([]byte{1}, removes...)
}

func removingAt(dot Dot) []byte { return removeWins.removing(nil, dot) }

// addOnly says yes by the row's mere existence.
var addOnly = &membership{
	check: func(row []byte, _ source) error {
		if len(row) > 0 {
			return errors.New("an element has content")
		}
		return nil
	},
	join: func(_, a, _ []byte) []byte { return a },
	adding: func(row []byte, _ Dot) []byte {
		if row != nil {
			return nil
		}
		return []byte{}
	},
}
