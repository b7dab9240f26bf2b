package plait_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plaitdb/plait/node/api"
	"github.com/plaitdb/plait/testnet/process"
)

// Each machine of the README's transcripts is a directory here, and the LAN is loopback.
func TestTheReadmesCommands(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	check(t, err)
	home := t.TempDir()
	binary, err := process.Build(t.Context(), "", home)
	check(t, err)

	var ticket, multiaddr string
	steps := regexp.MustCompile("(?m)^(\\w+)\\$ peer (.*)\n(?:([^$`\n]+)\n)?").FindAllStringSubmatch(string(readme), -1)
	if len(steps) == 0 || len(steps) != strings.Count(string(readme), "$ ") {
		t.Fatalf("understood %d of the README's commands", len(steps))
	}
	for _, step := range steps {
		dir, want := filepath.Join(home, step[1]), step[3]
		line, background := strings.CutSuffix(step[2], " &")
		args := strings.Fields(strings.NewReplacer("TICKET", ticket, "MULTIADDR", multiaddr).Replace(line))
		if background {
			if addr := start(t, binary, dir, args[1:]); multiaddr == "" {
				multiaddr = addr
			}
			continue
		}
		cmd := exec.Command(binary, append(args, "--dir", dir)...)
		cmd.Stderr = t.Output()
		out, err := cmd.Output()
		if got := strings.TrimSpace(string(out)); want == "TICKET" && err == nil {
			ticket = got
		} else if err != nil || got != want {
			t.Fatalf("%s$ peer %s: printed %q (%v), want %q", step[1], line, got, err, want)
		}
	}
}

// start returns the daemon's multiaddr.
func start(t *testing.T, binary, dir string, flags []string) string {
	daemon, err := process.Start(process.Config{Binary: binary, Dir: dir, Flags: append(process.Loopback(), flags...)})
	check(t, err)
	t.Cleanup(daemon.Kill)
	endpoint, err := daemon.Ready(t.Context())
	check(t, err)
	status, err := api.NewClient(endpoint).Status(t.Context())
	check(t, err)
	return status.Addrs[0]
}

func TestTheManualsLinks(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	for _, page := range append(pages, "README.md") {
		text, err := os.ReadFile(page)
		check(t, err)
		for _, link := range regexp.MustCompile(`\]\(([\w./-]+\.\w+|LICENSE)(?:#([\w-]+))?\)`).FindAllStringSubmatch(string(text), -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(page), link[1]))
			heading := regexp.MustCompile("(?mi)^#+ \\W*" + strings.ReplaceAll(link[2], "-", `\W+`) + `\W*$`)
			if err != nil || link[2] != "" && !heading.Match(target) {
				t.Errorf("%s has the broken link %s", page, link[0])
			}
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
