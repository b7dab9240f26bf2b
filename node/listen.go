package node

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"syscall"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/plaitdb/plait/node/mesh"
)

var defaultListen = []ma.Multiaddr{
	ma.StringCast("/ip4/0.0.0.0/tcp/0"),
	ma.StringCast("/ip4/0.0.0.0/udp/0/quic-v1"),
	ma.StringCast("/ip6/::/tcp/0"),
	ma.StringCast("/ip6/::/udp/0/quic-v1"),
}

// listen binds every address that was asked for, or of the defaults those that
// the machine has. It returns them with their ports, to be given as last next time.
func (h *ownHost) listen(asked []ma.Multiaddr, last []string, log *slog.Logger) (bound []string, err error) {
	addrs := asked
	if len(asked) == 0 {
		addrs = defaultListen
	}
	var failed error
	for _, a := range addrs {
		// One number for every transport makes one rule in a firewall.
		usual := portIn(last, a)
		ports := []string{portOf(a)}
		if portOf(a) == "0" {
			ports = []string{usual, firstPort(bound), "0"}
		}
		got, err := h.bind(a, ports)
		if err != nil && len(asked) > 0 {
			return nil, listenError(a, err)
		} else if err != nil {
			failed = listenError(a, err)
			continue
		}
		if portOf(a) == "0" && usual != "" && usual != portOf(got) {
			log.Warn("the usual port is taken, so older tickets have a stale address", "usual", usual, "now", got)
		}
		bound = append(bound, got.String())
	}
	if len(bound) == 0 {
		return nil, failed
	}
	return bound, nil
}

// bind listens on a with the first of ports that works.
func (h *ownHost) bind(a ma.Multiaddr, ports []string) (_ ma.Multiaddr, err error) {
	before := h.swarm.ListenAddresses()
	for _, port := range ports {
		with, bad := ma.NewComponent(a[1].Protocol().Name, port)
		if bad != nil {
			continue
		}
		try := slices.Clone(a)
		try[1] = *with
		// QUIC would panic rather than listen twice on one of its own addresses.
		if slices.ContainsFunc(before, try.Equal) {
			err = syscall.EADDRINUSE
		} else if err = h.swarm.AddListenAddr(try); err == nil {
			break
		}
	}
	for _, now := range h.swarm.ListenAddresses() {
		if !slices.ContainsFunc(before, now.Equal) {
			return now, nil
		}
	}
	return nil, err
}

// portIn returns the port that a had among last, or else that its transport had.
func portIn(last []string, a ma.Multiaddr) (port string) {
	for _, text := range last {
		old, err := ma.NewMultiaddr(text)
		if err != nil || checkTransport(old) != nil || mesh.IsTCP(old) != mesh.IsTCP(a) {
			continue
		}
		if port == "" || old[0].Equal(&a[0]) {
			port = portOf(old)
		}
	}
	return port
}

func firstPort(bound []string) string {
	if len(bound) == 0 {
		return ""
	}
	return portOf(ma.StringCast(bound[0]))
}

func listenError(a ma.Multiaddr, err error) error {
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		err = call.Err
	}
	const windowsInUse = syscall.Errno(10048)
	if errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, windowsInUse) {
		return failure(ErrPortInUse, "cannot listen on %s: %s port %s is already in use; stop what is using it, or choose another with --listen",
			a, strings.ToUpper(a[1].Protocol().Name), portOf(a))
	}
	return fmt.Errorf("cannot listen on %s: %w; give --listen an address of this machine and a port above 1023", a, err)
}
