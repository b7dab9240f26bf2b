package node

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// inNamespace returns a command that runs the current test again, with no
// network but what it makes for itself.
func inNamespace(t *testing.T, role string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), "PLAIT_TEST_NETNS="+role, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if !isolated() {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	return cmd
}

// enterNamespace reports whether the caller is in one. If not, it has run the test in one.
func enterNamespace(t *testing.T) bool {
	if isolated() {
		ip(t, "link set lo up")
		return true
	}
	t.Parallel()
	var out strings.Builder
	cmd := inNamespace(t, "near")
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		t.Skip("cannot make a network namespace:", err)
	}
	if err := cmd.Wait(); err != nil || !strings.Contains(out.String(), "--- PASS") && !strings.Contains(out.String(), "--- SKIP") {
		t.Fatalf("%v\n%s", err, &out)
	} else if strings.Contains(out.String(), "--- SKIP") {
		t.Skip(out.String())
	}
	return false
}

func ip(t *testing.T, commands ...string) {
	for _, c := range commands {
		if out, err := exec.Command("ip", strings.Fields(c)...).CombinedOutput(); err != nil {
			t.Skipf("cannot set up the network: ip %s: %v %s", c, err, out)
		}
	}
}

// joinLAN gives this namespace an address on the cable "lan".
func joinLAN(t *testing.T, shape string, machine int) {
	if shape == "several-interfaces" {
		// Another network comes first, and has the default route.
		ip(t, "link add a0 index 2 type veth peer name a1 index 3", "link set a0 up", "link set a1 up",
			fmt.Sprintf("addr add 10.%d.0.1/24 dev a0", machine), "route add default dev a0")
	}
	if shape == "ipv4-only" {
		if err := os.WriteFile("/proc/sys/net/ipv6/conf/all/disable_ipv6", []byte("1"), 0); err != nil && !os.IsNotExist(err) {
			t.Skip("cannot turn IPv6 off:", err)
		}
	}
	ip(t, fmt.Sprintf("addr add 192.168.77.%d/24 dev lan", machine), "link set lan up")
}

func TestMDNSAloneFindsAPeerOfTheSameStore(t *testing.T) {
	for _, shape := range []string{"plain", "ipv4-only", "several-interfaces"} {
		t.Run(shape, func(t *testing.T) {
			if !enterNamespace(t) {
				return
			}
			if os.Getenv("PLAIT_TEST_NETNS") == "far" {
				input := bufio.NewReader(os.Stdin)
				ticket := must(input.ReadString('\n'))
				joinLAN(t, shape, 2)
				p := newPeer(t).start(Config{Join: ticket})
				check(t, p.AwaitJoined(t.Context()))
				p.put("from afar")

				// Both change address while it is stopped, so nothing remembered helps.
				must(input.ReadString('\n'))
				p.stop()
				ip(t, "addr flush dev lan", "addr add 192.168.78.2/24 dev lan")
				p.start(Config{}).put("moved")
				must(io.ReadAll(input))
				return
			}

			far := inNamespace(t, "far")
			far.Stdout, far.Stderr = os.Stdout, os.Stderr
			input := must(far.StdinPipe())
			check(t, far.Start())
			ip(t, "link add lan index 10 type veth peer name lan index 11 netns "+strconv.Itoa(far.Process.Pid))
			joinLAN(t, shape, 1)

			a := newPeer(t).start(Config{Announce: []string{"/ip4/192.168.77.99/tcp/4100"}, NoMDNS: true})
			stale := a.ticket(InviteOptions{})
			a.stop()
			a.start(Config{})
			other := newPeer(t).start(Config{})
			must(io.WriteString(input, stale+"\n"))
			within(t, soon, "the far peer joins and writes", func() bool { return a.has("from afar") })
			if len(other.mesh.Peers()) > 0 || len(other.host.Network().Conns()) > 0 || len(a.mesh.Peers()) != 1 {
				t.Error("two stores took notice of each other")
			}
			ip(t, "addr flush dev lan", "addr add 192.168.78.1/24 dev lan")
			must(io.WriteString(input, "\n"))
			within(t, soon, "they meet at their new addresses", func() bool { return a.has("moved") })
			check(t, input.Close())
			check(t, far.Wait())
		})
	}
}

// libp2p exempts loopback addresses from its limits, so this needs another.
func TestThirtyPeersBehindOneAddress(t *testing.T) {
	if !enterNamespace(t) {
		return
	}
	ip(t, "addr add 192.168.77.1/32 dev lo")
	hub := newPeer(t).start(Config{Listen: []string{"/ip4/192.168.77.1/tcp/0"}, NoMDNS: true})
	// As behind a NAT, nobody can dial them, so all stay linked to the hub.
	cfg := Config{
		Join: hub.ticket(InviteOptions{Uses: 30}), NoMDNS: true,
		Listen: []string{anyTCP}, Announce: []string{"/ip4/192.168.77.1/tcp/9"},
	}
	var all []*testPeer
	for range 30 {
		all = append(all, newPeer(t).start(cfg))
	}
	within(t, soon, "all are linked at once", func() bool { return hub.degree() == 30 })
	spread(t, soon, all[29:], all)
}
