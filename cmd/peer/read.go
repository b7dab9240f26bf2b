package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/internal/limit"
	"github.com/plaitdb/plait/node/api"
)

func (a *app) getCommand() *cobra.Command {
	var (
		o   crdt.ReadOptions
		raw bool
	)
	cmd := &cobra.Command{
		Use:     "get KEY",
		Short:   "Print a key's value",
		Long:    "Print a key's value: a collection with one item on each line.\nThe exit status is 3 if there is no such key.",
		Example: "peer get colour\npeer get logo --raw > logo.png\npeer get tags --limit 100 --after red\npeer get settings --path theme",
	}
	path := pathFlag(cmd)
	only := typeFlag(cmd, "insist on this `type`, or pick it from a conflict")
	cmd.Flags().StringVar(&o.After, "after", "", "continue after this `place`, which an earlier page named")
	countFlag(cmd, &o.Limit, "limit", 0, "print at most `N` items of a collection")
	cmd.Flags().BoolVar(&raw, "raw", false, "add no newline to a register or a text")
	return a.remote(cmd, func(ctx context.Context, c *api.Client, args []string) error {
		o.Path, o.Type = *path, crdt.Type(*only)
		r, err := c.Get(ctx, args[0], o)
		if err != nil {
			return err
		}
		return a.result(r, func() {
			a.printValue(r.Value, raw)
			_ = a.stdout.Flush() // Before the notes. An error is met again at exit.
			if r.Next != "" {
				a.notef("There is more: add --after %s", shellQuote(r.Next))
			}
			for _, other := range r.Conflicts {
				a.notef("This is the key's %s. It was also given a %s at the same time: add --type %[2]s to read that.", r.Type, other)
			}
		})
	})
}

func (a *app) lsCommand() *cobra.Command {
	var (
		q        api.KeysQuery
		most     int
		keysOnly bool
	)
	cmd := &cobra.Command{
		Use:     "ls [PREFIX]",
		Short:   "List keys with their types and values",
		Long:    "List keys in order, with their types and the start of their values.\nWith --json, each is one line of JSON.",
		Example: "peer ls\npeer ls services/ --keys",
	}
	cmd.Flags().StringVar(&q.After, "after", "", "begin after this `key`")
	countFlag(cmd, &most, "limit", 0, "list at most `N` keys")
	cmd.Flags().BoolVar(&keysOnly, "keys", false, "list the keys alone")
	return a.remote(cmd, func(ctx context.Context, c *api.Client, args []string) error {
		q.Prefix, q.Limit = optional(args), limit.PageItems
		if most > 0 {
			q.Limit = most
		}
		t := a.table("KEY", "TYPE", "VALUE")
		if keysOnly {
			q.ValueLimit, t = api.NoValues, a.table()
		} else if !a.json {
			q.ValueLimit = previewRunes
		}
		defer t.flush()
		listed := 0
		for page, err := range c.Pages(ctx, q) {
			if err != nil {
				return err
			}
			for _, v := range page.Items {
				switch {
				case a.json:
					err = a.result(v, nil)
				case keysOnly:
					t.row(v.Key)
				default:
					t.row(v.Key, string(v.Type), a.preview(v))
				}
				if listed++; err != nil || listed == most {
					return err
				}
			}
			t.flush()
		}
		return nil
	})
}

func (a *app) logCommand() *cobra.Command {
	var most int
	cmd := &cobra.Command{
		Use:   "log [KEY]",
		Short: "Show who changed what, and when",
		Long: "Show the history that this peer still keeps, latest arrival first.\n" +
			"Times are by each author's clock; \"peer members\" lists the authors.",
		Example: "peer log\npeer log stock --limit 5",
	}
	countFlag(cmd, &most, "limit", 50, "show at most `N` commands")
	return a.remote(cmd, func(ctx context.Context, c *api.Client, args []string) error {
		page, err := c.Log(ctx, optional(args), most)
		if err != nil {
			return err
		}
		t := a.table("TIME", "AUTHOR", "COMMAND", "CHANGE", "KEY", "VALUE")
		for _, e := range page.Items {
			if err := a.result(e, func() { a.printLogEntry(t, e) }); err != nil {
				return err
			}
		}
		t.flush()
		if err = a.stdout.Flush(); page.More && !cmd.Flags().Changed("limit") {
			a.notef("There are older commands: raise --limit.")
		}
		return err
	})
}

func (a *app) printLogEntry(t *table, e api.LogEntry) {
	when, who, id := e.Time().Format(time.RFC3339), e.Author, e.Command
	if a.terminal {
		when, who, id = e.Time().Format(time.DateTime), shortID(who), id[:min(len(id), 8)]
	}
	for _, c := range e.Changes {
		t.row(when, who, id, string(c.Kind), c.Key, a.previewChange(c))
	}
	if rest := e.Changed - len(e.Changes); rest > 0 {
		t.row(when, who, id, "...", "("+count(rest, "more key")+")", "")
	} else if e.Changed == 0 {
		t.row(when, who, id, "none", "", "")
	}
}
