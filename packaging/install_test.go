//go:build long && unix

package main

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", name, args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// foundAndJoin uses an installed program away from the checkout.
func foundAndJoin(t *testing.T, peer string) {
	home := t.TempDir()
	start := func(dir string, env ...string) {
		cmd := exec.CommandContext(t.Context(), peer, "run", "--json", "--dir", dir, "--no-mdns", "--listen", "/ip4/127.0.0.1/tcp/0")
		cmd.Dir, cmd.Env = home, append(os.Environ(), env...)
		out, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Wait() })
		if !bufio.NewScanner(out).Scan() {
			t.Fatalf("peer %s ended before it was ready", dir)
		}
	}
	start("a")
	run(t, home, nil, peer, "put", "--dir", "a", "colour", "teal")
	start("b", "PEER_JOIN="+run(t, home, nil, peer, "invite", "--dir", "a"))
	run(t, home, nil, peer, "sync", "--dir", "b")
	if got := run(t, home, nil, peer, "get", "--dir", "b", "colour"); got != "teal" {
		t.Errorf("the second peer reads %q", got)
	}
}

func TestInstallFromAnArchive(t *testing.T) {
	t.Chdir("..")
	out := t.TempDir()
	if err := release("v0.0.1-test", out, []string{runtime.GOOS + "/" + runtime.GOARCH}); err != nil {
		t.Fatal(err)
	}
	name := "plait_v0.0.1-test_" + runtime.GOOS + "_" + runtime.GOARCH
	run(t, out, nil, "tar", "xzf", name+".tar.gz")
	peer := filepath.Join(out, name, "peer")
	if got := run(t, out, nil, peer, "version"); !strings.Contains(got, "v0.0.1-test") {
		t.Errorf("the version is %q", got)
	}
	foundAndJoin(t, peer)
}

// The module's path is mapped to this repository, so the test installs its last commit.
func TestInstallWithGo(t *testing.T) {
	const module = "github.com/plaitdb/plait"
	repo, bin := run(t, ".", nil, "git", "rev-parse", "--show-toplevel"), t.TempDir()
	run(t, bin, []string{
		"GOBIN=" + bin, "GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repo + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/peer@"+run(t, ".", nil, "git", "rev-parse", "HEAD"))
	foundAndJoin(t, filepath.Join(bin, "peer"))
}
