// Package process builds the peer binary, and starts, stops and measures its
// daemon. The caller chooses the flags, and must end every daemon it starts.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/plaitdb/plait/node/api"
)

// Build compiles the peer binary into dir and returns its path. source is any
// directory in a module that provides Plait; "" is the current one.
func Build(ctx context.Context, source, dir string) (string, error) {
	binary, err := filepath.Abs(filepath.Join(dir, "peer"))
	if err != nil {
		return "", err
	}
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/plaitdb/plait/cmd/peer")
	cmd.Dir = source
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build the peer: %w\n%s", err, out)
	}
	return binary, nil
}

// Loopback returns the flags that keep a daemon's traffic on this machine.
func Loopback() []string {
	return []string{"--no-mdns", "--listen", "/ip4/127.0.0.1/tcp/0", "--listen", "/ip4/127.0.0.1/udp/0/quic-v1"}
}

// Config describes one `peer run`.
type Config struct {
	Binary  string
	Dir     string   // The peer's directory. Its log is appended to Dir + ".log".
	Flags   []string // Flags of `peer run`, besides --dir.
	Wrapper []string // A command that execs the daemon, such as `ip netns exec NAME`.
}

// Daemon is one `peer run`, from its start to its exit.
type Daemon struct {
	dir    string
	cmd    *exec.Cmd
	ready  chan struct{}
	exited chan struct{}
	err    error // Set before exited closes.
}

// Start launches a daemon and returns at once. See Ready.
func Start(cfg Config) (*Daemon, error) {
	log, err := os.OpenFile(cfg.Dir+".log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	args := slices.Concat(cfg.Wrapper, []string{cfg.Binary, "run", "--json", "--dir", cfg.Dir}, cfg.Flags)
	d := &Daemon{dir: cfg.Dir, cmd: exec.Command(args[0], args[1:]...), ready: make(chan struct{}), exited: make(chan struct{})}
	// The user's own PEER_JOIN or PEER_BOOTSTRAP must not lead a test to a real store.
	d.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PEER_") })
	d.cmd.Stdout = onWrite(sync.OnceFunc(func() { close(d.ready) }))
	d.cmd.Stderr = log
	d.cmd.SysProcAttr = attributes()
	if err := d.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		d.err = d.cmd.Wait()
		close(d.exited)
	}()
	return d, nil
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

// Ready waits until the daemon serves its API, and says where.
func (d *Daemon) Ready(ctx context.Context) (api.Endpoint, error) {
	select {
	case <-d.ready:
		return api.ReadEndpoint(d.dir)
	case <-d.exited:
		return api.Endpoint{}, d.Exit()
	case <-ctx.Done():
		return api.Endpoint{}, context.Cause(ctx)
	}
}

// PID returns the daemon's process ID.
func (d *Daemon) PID() int { return d.cmd.Process.Pid }

// Exited is closed once the daemon has ended.
func (d *Daemon) Exited() <-chan struct{} { return d.exited }

// Exit waits for the daemon to end and describes how it did, with its last words.
func (d *Daemon) Exit() error {
	<-d.exited
	log, err := os.ReadFile(d.dir + ".log")
	return errors.Join(fmt.Errorf("the daemon ended (%v): %s", d.cmd.ProcessState, lastWords(log)), err)
}

// lastWords is the head of a crash report if there is one, or else the last line.
func lastWords(log []byte) []byte {
	log = bytes.TrimSpace(log)
	for _, mark := range []string{"panic: ", "fatal error: "} {
		if i := bytes.Index(log, []byte(mark)); i >= 0 {
			return log[i:min(len(log), i+1500)]
		}
	}
	return log[bytes.LastIndexByte(log, '\n')+1:]
}

// Kill sends SIGKILL and waits for the daemon to end.
func (d *Daemon) Kill() {
	_ = d.cmd.Process.Kill() // It may have ended already.
	<-d.exited
}

// Stop asks the daemon to end and waits, killing it if ctx ends first. It is an
// error unless the daemon ends cleanly.
func (d *Daemon) Stop(ctx context.Context) error {
	if runtime.GOOS == "windows" { // There is no signal to ask with.
		d.Kill()
		return nil
	}
	_ = d.cmd.Process.Signal(os.Interrupt) // If it has ended, its status says how.
	select {
	case <-d.exited:
	case <-ctx.Done():
		d.Kill()
		return fmt.Errorf("the daemon did not stop: %w", context.Cause(ctx))
	}
	if d.err != nil {
		return d.Exit()
	}
	return nil
}
