package protocol

import "sync/atomic"

// Meter counts the traffic of all the conversations that share it.
type Meter struct {
	BytesIn, BytesOut atomic.Int64 // Frames with their headers, without libp2p's.
	CommandsReceived  atomic.Int64 // Duplicates included.
	CommandsDuplicate atomic.Int64 // Received, but already held.
	SampleRounds      atomic.Int64 // Sampling requests sent.
	RIBLTCells        atomic.Int64 // Cells that a decoder took.
	StateTransfers    atomic.Int64 // State transfers received in full.
}

// Traffic is a reading of a Meter.
type Traffic struct {
	BytesIn           int64 `json:"bytes_in"`
	BytesOut          int64 `json:"bytes_out"`
	CommandsReceived  int64 `json:"commands_received"`
	CommandsDuplicate int64 `json:"commands_duplicate"`
	SampleRounds      int64 `json:"sample_rounds"`
	RIBLTCells        int64 `json:"riblt_cells"`
	StateTransfers    int64 `json:"state_transfers"`
}

// Read returns the counts so far.
func (m *Meter) Read() Traffic {
	return Traffic{
		BytesIn:           m.BytesIn.Load(),
		BytesOut:          m.BytesOut.Load(),
		CommandsReceived:  m.CommandsReceived.Load(),
		CommandsDuplicate: m.CommandsDuplicate.Load(),
		SampleRounds:      m.SampleRounds.Load(),
		RIBLTCells:        m.RIBLTCells.Load(),
		StateTransfers:    m.StateTransfers.Load(),
	}
}
