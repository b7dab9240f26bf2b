package limit

import "time"

const (
	// ClockLead is how far ahead of this peer's clock a stamp may be and still
	// pull its own stamps forward.
	ClockLead = time.Minute

	// IdempotencyTime is the least time that an idempotency key is remembered.
	IdempotencyTime = 24 * time.Hour

	// IdempotencyKeyBytes bounds an idempotency key.
	IdempotencyKeyBytes = 256

	// TransferCells bounds the RIBLT cells of one state transfer, and so its
	// memory. Past it, every row is sent.
	TransferCells = 1 << 18

	// TransferRowBytes bounds one row in a state transfer. It holds 255 concurrent
	// writes of the largest value to a multi-value register.
	TransferRowBytes = 512 << 20

	// Replicas bounds the tips in a state transfer, and so the runs, in all of a
	// store's life, in which a peer wrote. A guess.
	Replicas = 1 << 20
)
