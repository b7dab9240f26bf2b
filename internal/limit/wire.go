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

	// Busy is how long a peer may show that it is alive and yet move next to
	// nothing. A guess, above the time for which a large state transfer holds
	// up commits.
	Busy = 5 * time.Minute
)

// These bound a sync conversation. Each is a guess, and hitting one loses
// nothing: the conversation falls back, or the next one carries on.
const (
	// BatchBytes bounds the commands in a frame. One larger command travels alone.
	BatchBytes = 256 << 10

	// BatchCommands bounds the number of commands in a frame.
	BatchCommands = 1024

	// BurstCells bounds the RIBLT cells in a frame.
	BurstCells = 4096

	// TipCells bounds the cells of a RIBLT over tips, which then finds some
	// 32,000 writers that differ. Past it, peers sample.
	TipCells = 96 << 10

	// LowMemoryTipCells replaces TipCells on a peer with low memory.
	LowMemoryTipCells = 16 << 10

	// Addresses bounds the heads or tips in a frame.
	Addresses = 64 << 10

	// Duplicates is by how many the duplicates in one conversation may
	// outnumber the commands that the receiver has ever applied.
	Duplicates = 16 << 10

	// UnwantedBytes bounds the commands that are read and dropped after a missing
	// parent, so that those going the other way can still arrive.
	UnwantedBytes = 8 << 20
)
