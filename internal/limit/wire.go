package limit

import "time"

// These bounds protect a peer from the other end of a stream.
const (
	// FrameBytes bounds any frame: the largest command, and room to wrap it.
	FrameBytes = CommandBytes + 64<<10

	// FrameElements bounds each array and map in a frame, because a small
	// array of nulls decodes into a large array of structs.
	FrameElements = 16 << 10

	// RefusalBytes bounds the text of a refusal.
	RefusalBytes = 1 << 10

	// Stall is how long a stream may take to move ProgressBytes, or the rest of
	// a frame if that is less. It lets a link of 300 bytes a second through.
	Stall = 30 * time.Second

	// ProgressBytes is how much of a frame buys another Stall.
	ProgressBytes = 8 << 10

	// Busy is how long a peer may say that it is busy and do nothing else. A
	// guess, above the time for which a large state transfer holds up commits.
	Busy = 10 * time.Minute
)
