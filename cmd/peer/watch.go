package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node/api"
)

// A watch outlasts a restart of its peer that takes no longer than reconnectTime.
const (
	reconnectTime  = 30 * time.Second
	reconnectPause = 100 * time.Millisecond
)

const watchHelp = `Print changes as they arrive, one on each line: put, delete or expire, then the
key, its type and, unless it is a collection, its value. With --json each line is
one command's changes, and a cursor for --after.

The line "reload" means that changes were missed, because the cursor was too old
or from another peer: read again, as --initial does by itself. The watch carries
on across a restart of the peer.`

func (a *app) watchCommand() *cobra.Command {
	w := watch{app: a}
	cmd := &cobra.Command{
		Use:     "watch [PREFIX]",
		Short:   "Print changes as they happen",
		Long:    watchHelp,
		Example: "peer watch services/ --initial\npeer watch --json --after CURSOR",
	}
	cmd.Flags().StringVar(&w.cursor, "after", "", "begin at the `cursor` of an earlier read, write or event")
	cmd.Flags().BoolVar(&w.initial, "initial", false, "first print the keys as they are, with no gap before the changes")
	return a.remote(cmd, func(ctx context.Context, c *api.Client, args []string) error {
		if w.initial && w.cursor != "" {
			return usagef(cmd, "give --after or --initial, not both")
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		w.prefix = optional(args)
		err := w.run(ctx, c)
		if ctx.Err() == nil {
			return err
		}
		if a.interactive && w.cursor != "" {
			a.notef("\nTo go on from here, add --after %s", w.cursor)
		}
		return nil
	})
}

type watch struct {
	*app
	prefix  string
	initial bool
	cursor  string // empty while a listing is owed, or before the first connection

	opened bool // the last attempt reached the peer
}

func (w *watch) run(ctx context.Context, c *api.Client) error {
	err := w.follow(ctx, c)
	if !w.opened {
		return err
	}
	var lost time.Time
	for ctx.Err() == nil {
		if _, refused := errors.AsType[*api.Problem](err); refused && !errors.Is(err, api.ErrUnavailable) || w.stdout.Flush() != nil {
			break
		}
		if w.opened {
			w.notef("The peer has gone; waiting up to %v for it to return.", reconnectTime)
			w.opened, lost = false, time.Now()
		} else if time.Since(lost) > reconnectTime {
			return fmt.Errorf("the watch stopped at cursor %q: %w", w.cursor, err)
		}
		time.Sleep(reconnectPause)
		if c, err = api.Dial(w.dir); err == nil {
			err = w.follow(ctx, c)
			c.Close()
		}
	}
	return err
}

// follow prints until the connection fails.
func (w *watch) follow(ctx context.Context, c *api.Client) error {
	for {
		if w.initial && w.cursor == "" {
			if err := w.list(ctx, c); err != nil {
				return err
			}
		}
		if err := w.printEvents(ctx, c); err != nil {
			return err
		}
	}
}

// printEvents returns nil when a new listing is due.
func (w *watch) printEvents(ctx context.Context, c *api.Client) error {
	watcher, err := c.Watch(ctx, w.prefix, w.cursor)
	if err != nil {
		return err
	}
	defer watcher.Close()
	for w.opened, w.cursor = true, watcher.Cursor(); ; w.cursor = watcher.Cursor() {
		event, err := watcher.Next()
		if err != nil {
			return err
		}
		if err := w.print(event); err != nil {
			return err
		}
		if event.Reload && w.initial {
			w.cursor = ""
			return nil
		}
	}
}

// list prints each page of keys as an event. Only the last has a cursor, since
// resuming from an earlier one would skip the pages after it.
func (w *watch) list(ctx context.Context, c *api.Client) error {
	var first string
	for page, err := range c.Pages(ctx, api.KeysQuery{Prefix: w.prefix, ValueLimit: 1}) {
		if err != nil {
			return err
		}
		if first == "" {
			first = page.Cursor
		}
		event := api.Event{Changes: make([]crdt.Change, len(page.Items))}
		for i, v := range page.Items {
			event.Changes[i] = asChange(v)
		}
		if page.Next == "" {
			event.Cursor = first
		}
		if err := w.print(event); err != nil {
			return err
		}
	}
	w.cursor = first
	return nil
}

func asChange(v crdt.Value) crdt.Change {
	c := crdt.Change{Key: v.Key, Type: v.Type, Kind: crdt.ChangePut, Expires: v.Expires}
	if !collections()[v.Type] {
		c.Value, c.Encoding = v.Value, v.Encoding
	}
	return c
}

var collections = sync.OnceValue(func() map[crdt.Type]bool {
	is := map[crdt.Type]bool{}
	for _, t := range crdt.Types() {
		is[t.Type] = t.Collection
	}
	return is
})

func (w *watch) print(e api.Event) error {
	err := w.result(e, func() {
		// Never aligned: the widths of rows yet to come are unknown.
		t := table{w: w.stdout}
		if e.Reload {
			t.row("reload")
		}
		for _, c := range e.Changes {
			if len(c.Value) == 0 {
				t.row(string(c.Kind), c.Key, string(c.Type))
			} else {
				t.row(string(c.Kind), c.Key, string(c.Type), w.previewChange(c))
			}
		}
	})
	return errors.Join(err, w.stdout.Flush())
}
