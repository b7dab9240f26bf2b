package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"peer": main, "scripted-editor": scriptedEditor})
}

// TestScripts runs testdata/*.txtar against real daemons, on loopback. Beside
// testscript's own commands, a script has:
//
//	start DIR [FLAG...]   run a peer, wait until it is ready, and set $DIR_addr, $DIR_api and $DIR_peer
//	spawn NAME ARG...     run "peer ARG..." in the background, with its output in NAME.out and NAME.err
//	stop NAME             send SIGTERM, and expect a clean exit
//	crash NAME            send SIGKILL
//	await FILE PATTERN    wait until the file matches
//	exits N ARG...        run "peer ARG...", and expect that exit status
//	capture VAR PATTERN   set a variable to the pattern's group in the last output
//	damage DIR            flip a bit in each of a stopped peer's table files
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PEER_LISTEN", "/ip4/127.0.0.1/tcp/0")
			env.Setenv("PEER_NO_MDNS", "true")
			env.Setenv("PEER_LOW_MEMORY", "true")
			env.Setenv("XDG_DATA_HOME", env.WorkDir)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[background{}] = map[string]*exec.Cmd{}
			env.Values[environment{}] = env.Vars
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"start": start, "spawn": spawn, "stop": stop, "crash": crash, "await": await, "exits": exits, "capture": capture,
			"damage": damage,
		},
	})
}

type (
	background  struct{}
	environment struct{}
)

func running(ts *testscript.TestScript) map[string]*exec.Cmd {
	return ts.Value(background{}).(map[string]*exec.Cmd)
}

func spawn(ts *testscript.TestScript, _ bool, args []string) {
	create := func(name string) *os.File {
		f, err := os.Create(ts.MkAbs(name))
		ts.Check(err)
		ts.Defer(func() { _ = f.Close() })
		return f
	}
	cmd := exec.Command("peer", args[1:]...) //nolint:noctx // Ended below.
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), create(args[0]+".out"), create(args[0]+".err")
	cmd.Env = append([]string{"PEER_JOIN=" + ts.Getenv("PEER_JOIN")}, ts.Value(environment{}).([]string)...)
	ts.Check(cmd.Start())
	ts.Defer(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	running(ts)[args[0]] = cmd
}

func start(ts *testscript.TestScript, _ bool, args []string) {
	dir := args[0]
	spawn(ts, false, append([]string{dir, "run", "--json", "--dir", dir}, args[1:]...))
	await(ts, false, []string{dir + ".out", `\n`})
	var ready struct {
		Peer, URL string
		Addrs     []string
	}
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(dir+".out")), &ready))
	ts.Setenv(dir+"_addr", ready.Addrs[0])
	ts.Setenv(dir+"_api", strings.TrimPrefix(ready.URL, "http://"))
	ts.Setenv(dir+"_peer", ready.Peer)
}

func stop(ts *testscript.TestScript, _ bool, args []string) {
	if runtime.GOOS == "windows" {
		crash(ts, false, args) // It has no SIGTERM.
		return
	}
	cmd := running(ts)[args[0]]
	if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
		ts.Fatalf("%v\n%s", err, ts.ReadFile(args[0]+".err"))
	}
}

func crash(ts *testscript.TestScript, _ bool, args []string) {
	cmd := running(ts)[args[0]]
	ts.Check(cmd.Process.Kill())
	_ = cmd.Wait()
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	for deadline := time.Now().Add(time.Minute); !pattern.MatchString(ts.ReadFile(args[0])); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			name, _, _ := strings.Cut(args[0], ".")
			ts.Fatalf("no match in %s:\n%s\n%s", args[0], ts.ReadFile(args[0]), ts.ReadFile(name+".err"))
		}
	}
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if err := ts.Exec("peer", args[1:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d", status)
	}
	if stderr := ts.ReadFile("stderr"); status != 0 && (strings.Count(stderr, "\n") != 1 || !strings.HasPrefix(stderr, "peer: ")) {
		ts.Fatalf("a failure must be one line")
	}
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
	if match == nil {
		ts.Fatalf("no match")
	}
	ts.Setenv(args[0], match[1])
}

func damage(ts *testscript.TestScript, _ bool, args []string) {
	tables, err := filepath.Glob(filepath.Join(ts.MkAbs(args[0]), "data", "*.sst"))
	ts.Check(err)
	for _, name := range tables {
		data := []byte(ts.ReadFile(name))
		data[len(data)/4] ^= 1
		ts.Check(os.WriteFile(name, data, 0o600))
	}
}

// scriptedEditor stands in for a person. As "scripted-editor SAVED [COMMAND]... FILE"
// it runs each peer command while the editor is open, then saves SAVED as FILE.
func scriptedEditor() {
	args := os.Args[1:]
	saved, err := os.ReadFile(args[0])
	for _, line := range args[1 : len(args)-1] {
		cmd := exec.Command("peer", strings.Fields(line)...) //nolint:noctx // Ends by itself.
		cmd.Stdout, cmd.Stderr = io.Discard, os.Stderr
		err = errors.Join(err, cmd.Run())
	}
	if err = errors.Join(err, os.WriteFile(args[len(args)-1], saved, 0o600)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
