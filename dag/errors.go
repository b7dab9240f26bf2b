package dag

import "errors"

var (
	// ErrMalformed marks input that is not a command, a batch or an address.
	ErrMalformed = errors.New("malformed")

	// ErrNewerFormat marks a command that only a newer build can read.
	ErrNewerFormat = errors.New("upgrade this peer")

	// ErrSignature marks a command that its author did not sign for this store.
	ErrSignature = errors.New("bad signature")

	// ErrHeld marks a command that is already stored, or lies in the base.
	ErrHeld = errors.New("command is already held")

	// ErrMissingParent marks a command that came before one that it follows.
	ErrMissingParent = errors.New("missing parent")

	// ErrPruned means that the commands asked for were folded into the base.
	ErrPruned = errors.New("history was pruned")

	// ErrDamaged means that the stored graph contradicts itself.
	ErrDamaged = errors.New("stored graph is damaged")
)
