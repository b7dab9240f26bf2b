package limit

const (
	// MaxCut bounds the height of the graph, and is part of the command
	// format. It leaves 24 bits of a signed 64-bit counter for an offset, and
	// lasts 17 years at 1,000 commits a second.
	MaxCut = 1<<39 - 1

	// UnpackedBatchBytes bounds the commands in one batch, at their full size.
	// The wire form leaves out what repeats, so a frame's size is no bound on this.
	UnpackedBatchBytes = 2 * CommandBytes

	// SampleAddresses bounds a sample from a peer, whatever its profile.
	SampleAddresses = 1 << 10
)
