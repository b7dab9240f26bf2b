// Package limit names every bound that a user or a peer can reach.
// The bounds in this file decide which commands are valid, so they are part
// of the command format: peers that disagreed on them would diverge.
package limit

const (
	// KeyBytes bounds a key, and each field name in a path.
	KeyBytes = 1 << 10

	// ValueBytes bounds a register's value, a list item, or the text of one splice.
	ValueBytes = 2 << 20

	// ElementBytes bounds a set element, which is part of its row's key.
	ElementBytes = 16 << 10

	// MapDepth bounds the fields in a path. A guess.
	MapDepth = 16

	// TxBytes bounds the encoded deltas of one transaction, after coalescing.
	TxBytes = 4 << 20

	// TxRows bounds the rows that one transaction writes, after coalescing.
	TxRows = 100_000

	// DraftBytes is the size at which waiting transactions stop sharing a command.
	DraftBytes = 256 << 10

	// Parents bounds the parents that one command lists.
	Parents = 64

	// CommandBytes bounds an encoded command: a draft that is almost full, one
	// more transaction, and room for the header.
	CommandBytes = DraftBytes + TxBytes + 64<<10
)
