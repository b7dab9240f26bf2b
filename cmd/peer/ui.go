package main

import (
	"context"
	"html"
	"io"
	"os"
	"path/filepath"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/node/api"
)

func (a *app) uiCommand() *cobra.Command {
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open the dashboard in a browser",
		Long: "Print a link to the dashboard and, on a terminal, open it. The link works once,\n" +
			"within five minutes, and lets the browser read but not write.",
		Example: "peer ui\npeer ui --no-open",
	}
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	return a.remote(cmd, func(ctx context.Context, c *api.Client, _ []string) error {
		link, err := c.DashboardURL(ctx)
		if err != nil {
			return err
		}
		err = a.result(struct {
			URL string `json:"url"`
		}{link}, func() { a.println(link) })
		if err != nil || noOpen || a.json || !a.terminal {
			return err
		}
		if err := a.stdout.Flush(); err != nil {
			return err
		}
		// A link of its own leaves the printed one good for another browser.
		if link, err = c.DashboardURL(ctx); err != nil {
			return err
		}
		if err := openPrivately(a.dir, link); err != nil {
			a.notef("No browser opened (%v): open the link yourself.", err)
		}
		return nil
	})
}

// openPrivately goes through a file that only this user can read, because any
// user can read a browser's arguments and could open the link first.
func openPrivately(dir, link string) error {
	path, err := filepath.Abs(filepath.Join(dir, "api", "ui.html"))
	if err != nil {
		return err
	}
	page := `<!doctype html><title>Plait</title><meta http-equiv="refresh" content="0;url=` + html.EscapeString(link) + `">`
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		return err
	}
	browser.Stdout, browser.Stderr = io.Discard, io.Discard
	return browser.OpenFile(path)
}
