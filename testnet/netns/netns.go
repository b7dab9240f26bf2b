// Package netns puts each peer of a testnet in a Linux network namespace of its
// own, all on one bridge that leads nowhere else. Peers run with their default
// flags, mDNS included, and the kernel drops their packets.
//
// It needs root, iproute2 and nftables. It cuts links and loses packets, but
// does not delay them.
package netns

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"

	"github.com/plaitdb/plait/testnet/link"
)

// maxPeers is what one /24 holds.
const maxPeers = 254

// Network is a set of namespaces.
type Network struct {
	peers int
	made  []string // The bridge's namespace, then each peer's.

	mu      sync.Mutex
	tunnels map[int]net.Listener
}

// New makes the namespaces, with perfect links. Close removes them.
func New(peers int) (*Network, error) {
	switch {
	case runtime.GOOS != "linux" || os.Geteuid() != 0:
		return nil, errors.New("network namespaces need root on Linux: use sudo, or leave out --netns")
	case peers > maxPeers:
		return nil, fmt.Errorf("%d peers do not fit the namespaces' subnet, which holds %d", peers, maxPeers)
	}
	n := &Network{peers: peers, tunnels: map[int]net.Listener{}}
	if err := n.build(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Network) build() error {
	hub := fmt.Sprintf("plait-%d", os.Getpid())
	if err := n.add(hub, "link add br0 up type bridge mcast_snooping 0\n"); err != nil {
		return err
	}
	for peer := range n.peers {
		err := n.add(fmt.Sprintf("%s-%d", hub, peer), fmt.Sprintf(`link set lo up
link add eth0 address %s type veth peer name port%d netns %s
address add 10.77.0.%d/24 dev eth0
link set eth0 up
`, mac(peer), peer, hub, peer+1))
		if err == nil {
			err = run(fmt.Sprintf("link set port%d master br0 up\n", peer), "ip", "-n", hub, "-batch", "-")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// add makes a namespace and runs ip commands in it.
func (n *Network) add(name, commands string) error {
	if err := run("", "ip", "netns", "add", name); err != nil {
		return err
	}
	n.made = append(n.made, name)
	return run(commands, "ip", "-n", name, "-batch", "-")
}

func (n *Network) namespace(peer int) string { return n.made[1+peer] }

func mac(peer int) string { return fmt.Sprintf("02:77:00:00:00:%02x", peer+1) }

func run(input string, args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(string(out)))
	}
	return nil
}

// Command returns the wrapper and the flags that put a peer on this network.
func (n *Network) Command(peer int) (wrapper, flags []string) {
	return []string{"ip", "netns", "exec", n.namespace(peer)}, nil
}

// Started does nothing: a namespace says whose a packet is.
func (*Network) Started(_, _ int) {}

// Shape puts a plan in force. Nothing sent after it returns crosses a cut.
func (n *Network) Shape(plan link.Plan) error {
	for to := range n.peers {
		if err := run(rules(plan, to, n.peers), "ip", "netns", "exec", n.namespace(to), "nft", "-f", "-"); err != nil {
			return err
		}
	}
	return nil
}

// rules replaces a peer's filter. Dropping on arrival leaves the sender
// unaware, and going by hardware address covers IPv6 and multicast as well.
func rules(plan link.Plan, to, peers int) string {
	var b strings.Builder
	b.WriteString("flush ruleset\ntable inet links {\nchain input {\ntype filter hook input priority 0\n")
	for from := range peers {
		if s := plan(from, to); s.Cut {
			fmt.Fprintf(&b, "ether saddr %s drop\n", mac(from))
		} else if s.Loss > 0 {
			fmt.Fprintf(&b, "ether saddr %s numgen random mod 1000000 < %.0f counter drop\n", mac(from), s.Loss*1e6)
		}
	}
	return b.String() + "}\n}\n"
}

// Reach returns a URL on the caller's loopback that leads to url on a peer's.
func (n *Network) Reach(peer int, url string) (string, error) {
	tunnel, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if old := n.tunnels[peer]; old != nil {
		_ = old.Close()
	}
	n.tunnels[peer] = tunnel
	go func() {
		for {
			outside, err := tunnel.Accept()
			if err != nil {
				return
			}
			go forward(outside, n.namespace(peer), strings.TrimPrefix(url, "http://"))
		}
	}()
	return "http://" + tunnel.Addr().String(), nil
}

func forward(outside net.Conn, namespace, addr string) {
	defer outside.Close()
	inside, err := dial(namespace, addr)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(inside, outside)
		_ = inside.Close()
	}()
	_, _ = io.Copy(outside, inside)
}

// Close removes the namespaces.
func (n *Network) Close() (err error) {
	for _, tunnel := range n.tunnels {
		err = errors.Join(err, tunnel.Close())
	}
	for _, name := range n.made {
		err = errors.Join(err, run("", "ip", "netns", "delete", name))
	}
	return err
}
