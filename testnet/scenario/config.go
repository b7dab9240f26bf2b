package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/testnet/link"
	"github.com/plaitdb/plait/testnet/proxy"
)

// Config describes a run. Start from a Scenario's Defaults.
type Config struct {
	Binary string // The peer binary.
	Dir    string // Where the peers' directories and logs go.

	Peers     int
	Topology  link.Topology
	Transport proxy.Transport
	Netns     bool    // Namespaces in place of the proxy.
	Loss      float64 // The share of packets that every link drops.

	Sync      node.SyncMode
	History   string // The peers' --history; "" leaves their default.
	LowMemory bool

	Seed     uint64
	Duration time.Duration
	Kills    int
	Writers  int     // For each peer.
	Rate     float64 // Transactions a second, over all peers.

	Patience    time.Duration // The longest wait for a start, an answer or convergence.
	MaxResident int64         // Bytes that no peer may exceed; 0 for any.

	Progress io.Writer
	// Keep, if set, is called after the checks with every link healed, and the peers run until it returns.
	Keep func(peers []Access)
}

// Access says how to use a running peer.
type Access struct {
	Dir     string
	Wrapper []string // The command to put before `peer`.
}

// LowMemoryResident is what a peer with --low-memory promises to stay under.
const LowMemoryResident = 80 << 20

// Defaults returns the settings that suit s.
func (s Scenario) Defaults() Config {
	return Config{
		Peers: 5, Topology: link.Mesh, Transport: proxy.QUIC, History: s.history,
		Duration: s.duration, Kills: 25, Writers: 1, Rate: cmp.Or(s.rate, 100),
		Patience: time.Minute, Progress: io.Discard,
	}
}

// Check reports the first setting that s cannot run with.
func (s Scenario) Check(c Config) error {
	need := func(ok bool, format string, args ...any) error {
		if ok {
			return nil
		}
		return fmt.Errorf(format, args...)
	}
	return cmp.Or(
		need(c.Peers >= 2, "--peers is %d, and a network needs at least 2", c.Peers),
		need(slices.Contains(link.Topologies, c.Topology), "--topology is %q, and must be one of %v", c.Topology, link.Topologies),
		need(c.Transport == proxy.QUIC || c.Transport == proxy.TCP, "--transport is %q, and must be quic or tcp", c.Transport),
		need(c.Loss >= 0 && c.Loss < 1, "--loss is %v, and must be a share below 1, such as 0.02", c.Loss),
		need(c.Transport == proxy.QUIC || !c.Netns, "with --netns the peers choose their transport: leave out --transport"),
		need(c.Transport == proxy.QUIC || c.Loss == 0, "the proxy cannot drop TCP packets: use --loss with quic or --netns"),
		need(c.Duration >= s.shortest, "--duration is %v, and %s needs at least %v", c.Duration, s.Name, s.shortest),
		need(c.Kills >= 1 && c.Writers >= 1 && c.Rate > 0 && c.Patience > 0, "--kills, --writers, --rate and --patience must be above 0"),
	)
}

var errFinished = errors.New("the run has finished")
