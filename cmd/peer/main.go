// Peer runs a Plait peer, and reads and writes its store.
//
// "peer run" is the daemon. Nearly every other command is a thin client of its
// HTTP API. See docs/commands.md, or "peer help".
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/plaitdb/plait/node/api"
)

// Exit statuses. Scripts rely on them.
const (
	exitDone        = 0
	exitFailed      = 1
	exitUsage       = 2
	exitNoKey       = 3
	exitUnconfirmed = 4
)

func main() {
	a := &app{output: newOutput(), stdin: os.Stdin}
	os.Exit(a.main(context.Background(), os.Args[1:]))
}

func (a *app) main(ctx context.Context, args []string) int {
	err := a.execute(ctx, args)
	if flushErr := a.stdout.Flush(); err == nil {
		err = flushErr
	}
	if err == nil {
		return exitDone
	}
	message := err.Error()
	if errors.Is(err, api.ErrNotRunning) {
		message += ": start one with `" + a.command("run") + "`, or name another directory with --dir"
	}
	_, _ = fmt.Fprintln(a.stderr, "peer:", escape(strings.ReplaceAll(message, "\n", "; "), ""))
	return exitStatus(err)
}

func exitStatus(err error) int {
	var usage usageError
	p, _ := errors.AsType[*api.Problem](err)
	switch {
	case errors.As(err, &usage):
		return exitUsage
	case errors.Is(err, api.ErrInvalid) && p.Op == 0 && p.Line == 0:
		// Not about the data, so about an argument that only the peer could judge.
		return exitUsage
	case errors.Is(err, api.ErrNotFound):
		return exitNoKey
	case errors.Is(err, api.ErrUnconfirmed):
		return exitUnconfirmed
	}
	return exitFailed
}

// interruptible is for commands that have something to tidy up. The first
// SIGINT or SIGTERM ends the context, and a second one the process.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
