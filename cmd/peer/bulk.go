package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/node/api"
)

func (a *app) importCommand() *cobra.Command {
	var confirm api.Confirm
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Load keys from JSON Lines",
		Long: `Make each key read as given, from JSON Lines of {"key", "type", "value"} in a
file or standard input, of any size. Importing twice changes nothing, so after a
bad line, mend it and run the import again.`,
		Example: "peer import keys.jsonl\n" + `echo '{"key": "stock", "type": "counter", "value": 40}' | peer import`,
	}
	confirmFlags(cmd, &confirm)
	return a.remote(cmd, func(ctx context.Context, c *api.Client, args []string) error {
		r, total, err := a.input(optional(args))
		if err != nil {
			return err
		}
		defer r.Close()
		bar := a.progress("importing", total, true)
		imported, err := c.Import(ctx, io.TeeReader(r, bar), confirm)
		_ = bar.Close()
		if err != nil {
			return err
		}
		return a.result(imported, func() { a.notef("Imported %s.", count(imported.Applied, "line")) })
	})
}

func (a *app) exportCommand() *cobra.Command {
	return a.remote(&cobra.Command{
		Use:   "export [PREFIX]",
		Short: "Print keys as JSON Lines",
		Long: "Print keys as JSON Lines that \"peer import\" reads, all as of one moment.\n" +
			"A large collection takes several lines. For a copy with history and identity, see \"peer backup\".",
		Example: "peer export > keys.jsonl\npeer export services/",
	}, func(ctx context.Context, c *api.Client, args []string) error {
		return c.Export(ctx, optional(args), a.jsonOut())
	})
}
