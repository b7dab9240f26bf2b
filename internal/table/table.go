// Package table is the ordered key-value model that the graph and the data
// types are written against. It does no I/O; package disk puts Badger behind it.
package table

// Reader reads one consistent state of a table.
type Reader interface {
	// Get returns key's value, or nil if there is none. The caller may keep
	// the value but must not change it.
	Get(key []byte) ([]byte, error)

	// Scan visits, in key order, the entries that begin with prefix and are
	// not below from, until visit returns false. Key and value are valid only
	// during the call. Visit may read the table but must not write to it.
	Scan(prefix, from []byte, visit func(key, value []byte) bool) error
}

// Writer is a table that reads its own writes.
type Writer interface {
	Reader

	// Set copies key, and keeps value: the caller must not change it afterwards.
	Set(key, value []byte)

	Delete(key []byte)
}
