package limit

// These decide which commands are valid, like the bounds in data.go.
const (
	// TxStoredBytes bounds what one transaction's rows take once each carries
	// its own key and path, which a payload spells only once.
	TxStoredBytes = 4 * TxBytes

	// DraftRows and DraftStoredBytes, like DraftBytes, are sizes at which
	// waiting transactions stop sharing a command.
	DraftRows        = 10_000
	DraftStoredBytes = 4 * DraftBytes

	// CounterBytes bounds all that one replica has added to a counter, and all
	// that it has subtracted: room for 2^65 of the largest steps.
	CounterBytes = 16
)

const (
	// RowDots bounds the replicas in a row that a state holds whole, and not in
	// shards. Peers that disagreed on it would have different digests.
	RowDots = 16
)

const (
	// ValuePageItems and ValuePageBytes end one page of a collection. A page always holds
	// at least one item, however large.
	ValuePageItems = 10_000
	ValuePageBytes = 1 << 20

	// ChangeValueBytes bounds a value that the log keeps only for watchers.
	// A register's value is in its command, so it reaches them at any size.
	ChangeValueBytes = 4 << 10
)
