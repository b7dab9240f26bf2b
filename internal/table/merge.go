package table

import "bytes"

// ScanOver is Scan of some changes laid over under, which may be nil. Next
// returns the changes in key order, starting at from, and then a nil key. A nil
// value hides its key.
func ScanOver(under Reader, next func() (key, value []byte), prefix, from []byte, visit func(key, value []byte) bool) error {
	key, value := next()
	more, going := key != nil && bytes.HasPrefix(key, prefix), true
	visitChange := func() {
		if value != nil {
			going = visit(key, value)
		}
		key, value = next()
		more = key != nil && bytes.HasPrefix(key, prefix)
	}
	if under != nil {
		err := under.Scan(prefix, from, func(k, v []byte) bool {
			for going && more && bytes.Compare(key, k) < 0 {
				visitChange()
			}
			switch {
			case !going:
			case more && bytes.Equal(key, k):
				visitChange()
			default:
				going = visit(k, v)
			}
			return going
		})
		if err != nil {
			return err
		}
	}
	for going && more {
		visitChange()
	}
	return nil
}

// Start returns the least key that a Scan may visit.
func Start(prefix, from []byte) []byte {
	if bytes.Compare(from, prefix) < 0 {
		return prefix
	}
	return from
}
