package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math"
	"runtime/debug"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/plaitdb/plait/crdtstore"
	"github.com/plaitdb/plait/internal/lines"
	"github.com/plaitdb/plait/node"
	"github.com/plaitdb/plait/node/api"
)

const runHelp = `Run a peer until it is interrupted.

In an empty directory this founds a new store, or with --join it joins one. The
ticket says who may join; its addresses, --bootstrap and mDNS say where. Later
starts need no flags, and repeating --join is harmless.`

func (a *app) runCommand() *cobra.Command {
	var (
		peer                 node.Config
		http                 api.Config
		ticket               ticketFlags
		mode, history, level string
	)
	cmd := &cobra.Command{
		Use:     "run",
		Short:   "Run a peer: found a store, join one, or carry on",
		Long:    runHelp,
		Example: "peer run\npeer run --join-file ticket.txt\npeer run --join TICKET --bootstrap /dns4/depot.example/tcp/7400/p2p/12D3KooW...",
	}
	ticket.register(cmd)
	f := cmd.Flags()
	f.StringSliceVar(&peer.Bootstrap, "bootstrap", nil, "`multiaddr` of a member to dial (repeatable)")
	f.StringSliceVar(&peer.Listen, "listen", nil, "`multiaddr` to listen on for peers (repeatable; default: every interface, TCP and QUIC)")
	f.StringSliceVar(&peer.Announce, "announce", nil, "`multiaddr` to tell others in place of the listening ones (repeatable)")
	f.BoolVar(&peer.NoMDNS, "no-mdns", false, "do not look for members on the local network")
	f.StringVar(&http.Addr, "api", "", "`HOST:PORT` for the HTTP API (default: loopback, on the same port as last time)")
	f.StringVar(&http.CertFile, "tls-cert", "", "PEM `file` with the API's certificate; required beyond loopback")
	f.StringVar(&http.KeyFile, "tls-key", "", "PEM `file` with that certificate's key")
	f.StringVar(&mode, "sync", "auto", "`method` of finding what a neighbour lacks: auto, sample or riblt")
	f.StringVar(&history, "history", "256MiB", "`size` of the history to keep, or all")
	f.BoolVar(&peer.LowMemory, "low-memory", false, "trade speed for memory")
	f.StringVar(&level, "log-level", "info", "lowest `level` to log: debug, info, warn or error")
	completeWith(cmd, "sync", "auto", "sample", "riblt")
	completeWith(cmd, "log-level", "debug", "info", "warn", "error")

	return local(cmd, func(ctx context.Context, _ []string) (err error) {
		if peer.Sync, err = node.ParseSyncMode(mode); err != nil {
			return usagef(cmd, "--sync: %v", err)
		}
		if peer.History, err = parseHistory(history); err != nil {
			return usagef(cmd, "--history: %v", err)
		}
		var lowest slog.Level
		if lowest.UnmarshalText([]byte(level)) != nil {
			return usagef(cmd, "--log-level: %q is not debug, info, warn or error", level)
		}
		if peer.Join, err = ticket.read(a, cmd); err != nil {
			return err
		}
		collectEagerly(peer.LowMemory)
		logger := a.logger(lowest)
		// Libraries tell the standard logger about socket buffers and the like.
		log.SetFlags(0)
		log.SetOutput(slog.NewLogLogger(logger.Handler(), slog.LevelDebug).Writer())
		peer.Dir, peer.Logger = a.dir, logger
		http.Dir, http.Logger, http.Version = a.dir, logger, build().Version
		return a.run(ctx, peer, http)
	})
}

// collectEagerly stops the heap from doubling after each burst. Most of it is
// buffers without pointers, so collecting is cheap. The limit is soft: work that
// needs more gets it, and spends more time collecting.
func collectEagerly(lowMemory bool) {
	debug.SetGCPercent(50)
	if lowMemory {
		debug.SetMemoryLimit(32 << 20)
	}
}

func parseHistory(s string) (int64, error) {
	if s == "all" {
		return crdtstore.KeepAll, nil
	}
	n, err := humanize.ParseBytes(s)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return 0, fmt.Errorf("%q is neither a size, such as 64MiB, nor all", s)
	}
	return int64(n), nil
}

func (a *app) logger(lowest slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: lowest}
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.stderr, options))
}

func (a *app) run(ctx context.Context, peer node.Config, http api.Config) (err error) {
	ctx, stop := interruptible(ctx)
	defer stop()
	listener, err := api.Listen(http)
	if err != nil {
		return err
	}
	n, err := node.Open(ctx, peer)
	if err != nil {
		_ = listener.Close()
		return classifyLocal(err)
	}
	defer func() { err = errors.Join(err, n.Close()) }()

	tasks, ctx := errgroup.WithContext(ctx)
	ready := make(chan struct{})
	tasks.Go(func() error {
		return listener.Serve(ctx, n, func() {
			a.announce(n, listener.URL())
			close(ready)
		})
	})
	tasks.Go(func() error {
		select {
		case <-ready:
		case <-ctx.Done():
		}
		if err := n.AwaitJoined(ctx); ctx.Err() == nil && err != nil {
			return err
		}
		if a.interactive && peer.Join != "" {
			// The peer syncs anyway, and logs why if it cannot. This only shows it.
			bar := a.syncBar()
			_ = n.Sync(ctx, bar.show)
			bar.close()
		}
		return nil
	})
	return tasks.Wait()
}

// classifyLocal marks the node's complaints about flags as wrong usage.
func classifyLocal(err error) error {
	if errors.Is(err, node.ErrBadTicket) || errors.Is(err, node.ErrBadAddress) {
		return usageError{err}
	}
	return err
}

// announce says that the peer is ready, and what to do next.
func (a *app) announce(n *node.Node, url string) {
	_ = a.result(struct {
		Peer    string   `json:"peer"`
		Store   string   `json:"store"`
		Addrs   []string `json:"addrs"`
		URL     string   `json:"url"`
		Founded bool     `json:"founded"`
	}{n.ID().String(), n.StoreID().String(), n.Addrs(), url, n.Founded()}, func() {
		switch {
		case n.Founded():
			a.notef("Founded a new store in %s.", a.dir)
		case n.Joining():
			a.notef("Running in %s, and looking for a member to join through.", a.dir)
		default:
			a.notef("Running in %s as %s.", a.dir, n.Role())
		}
		a.notef("  peer   %s\n  api    %s\n  addrs  %s", n.ID(), url, strings.Join(n.Addrs(), "\n         "))
		if n.Founded() {
			a.notef("To add a peer, get a ticket with `%s` (--uses N for several),\nand start the other with `peer run --join TICKET`.", a.command("invite"))
		}
	})
	_ = a.stdout.Flush() // A daemon whose output has closed carries on.
}

// ticketFlags are the two ways to give a ticket.
type ticketFlags struct{ text, file string }

func (t *ticketFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.text, "join", "", "`ticket` from \"peer invite\"; PEER_JOIN or --join-file keeps it out of the process list")
	cmd.Flags().StringVar(&t.file, "join-file", "", "`file` that holds the ticket, or - for standard input")
}

func (t *ticketFlags) read(a *app, cmd *cobra.Command) (string, error) {
	switch {
	case t.file != "" && t.text != "":
		return "", usagef(cmd, "give the ticket by --join or by --join-file, not both")
	case t.file == "":
		return t.text, nil
	}
	r, _, err := a.input(t.file)
	if err != nil {
		return "", fmt.Errorf("cannot read --join-file: %w", err)
	}
	defer r.Close()
	const longerThanAnyTicket = 64 << 10
	data, err := io.ReadAll(io.LimitReader(lines.Decode(r), longerThanAnyTicket))
	text := strings.TrimSpace(string(data))
	if err == nil && text == "" {
		err = fmt.Errorf("%s is empty: write a ticket to it with `peer invite` on an admin", t.file)
	}
	return text, err
}
