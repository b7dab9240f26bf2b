package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/adrg/xdg"
	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/node/api"
)

// app is one run of the program.
type app struct {
	output
	stdin io.Reader
	dir   string
	// literalDash is set when a lone - follows --, and so is a value and not standard input.
	literalDash bool
}

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(cmd *cobra.Command, format string, args ...any) error {
	return usageError{fmt.Errorf("%s; see `%s --help`", fmt.Sprintf(format, args...), cmd.CommandPath())}
}

const rootHelp = `Plait is a store of typed values that peers replicate among themselves, with no server.
Start a peer with "peer run"; the other commands talk to it.

Every flag can be set in the environment instead: --no-mdns is PEER_NO_MDNS=true.
Exit status: 0 done, 1 failed, 2 wrong usage, 3 no such key, 4 stored but not confirmed.`

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := group(&cobra.Command{
		Use:           "peer",
		Long:          rootHelp,
		Example:       "peer run &\npeer put colour teal\npeer get colour",
		Version:       build().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	})
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if strings.HasPrefix(err.Error(), "unknown flag") && strings.Contains(cmd.Use, " ") {
			return usagef(cmd, "%v (if it is a value, put -- before it)", err)
		}
		return usagef(cmd, "%v", err)
	})
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return applyEnvironment(cmd) }
	root.PersistentFlags().StringVar(&a.dir, "dir", defaultDir(), "the peer's `directory`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print results as JSON")
	_ = root.MarkPersistentFlagDirname("dir")

	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Peers", a.runCommand(), a.statusCommand(), a.syncCommand(), a.uiCommand(),
		a.inviteCommand(), a.membersCommand(), a.revokeCommand(), a.connectCommand())
	section("Keys", a.putCommand(), a.getCommand(), a.delCommand(), a.lsCommand(), a.txnCommand(),
		a.watchCommand(), a.logCommand(), a.importCommand(), a.exportCommand())
	section("Types", a.typeCommands()...)
	section("Upkeep", a.backupCommand(), a.restoreCommand(), a.verifyCommand(), a.reidentifyCommand())
	root.AddCommand(a.versionCommand(), a.completionCommand())
	indentExamples(root)
	return root
}

func indentExamples(cmd *cobra.Command) {
	cmd.Example = "  " + strings.ReplaceAll(cmd.Example, "\n", "\n  ")
	for _, sub := range cmd.Commands() {
		indentExamples(sub)
	}
}

func (a *app) execute(ctx context.Context, args []string) error {
	root := a.rootCommand()
	if i := slices.Index(args, "--"); i >= 0 {
		a.literalDash = slices.Contains(args[i:], "-")
	}
	args, err := separateValues(root, args)
	if err != nil {
		return err
	}
	root.SetArgs(args)
	return root.ExecuteContext(ctx)
}

// group completes a command that only holds others.
func group(cmd *cobra.Command) *cobra.Command {
	cmd.SuggestionsMinimumDistance = 2
	cmd.Args = cobra.ArbitraryArgs
	// A misspelt command is the mistake to report, not the flags that follow it.
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			cmd.SetOut(cmd.ErrOrStderr())
			return errors.Join(cmd.Help(), usageError{errors.New("name one of the commands above")})
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usagef(cmd, "unknown command %q (did you mean %s?)", args[0], strings.Join(near, " or "))
		}
		return usagef(cmd, "unknown command %q", args[0])
	}
	return cmd
}

// local completes a command that needs no daemon.
func local(cmd *cobra.Command, run func(ctx context.Context, args []string) error) *cobra.Command {
	cmd.Args = checkArgs
	if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil && !strings.Contains(cmd.Use, "FILE") {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) }
	return cmd
}

// remote completes a command that calls the daemon.
func (a *app) remote(cmd *cobra.Command, run func(ctx context.Context, c *api.Client, args []string) error) *cobra.Command {
	if strings.Contains(cmd.Use, "KEY") || strings.Contains(cmd.Use, "PREFIX") {
		cmd.ValidArgsFunction = a.completeKey
	}
	return local(cmd, func(ctx context.Context, args []string) error {
		c, err := api.Dial(a.dir)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(ctx, c, args)
	})
}

// input opens the named file, or standard input for "" and "-". The size is -1 if unknown.
func (a *app) input(name string) (r io.ReadCloser, size int64, err error) {
	if name == "" || name == "-" {
		return io.NopCloser(a.stdin), -1, nil
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, 0, err
	}
	switch info, err := f.Stat(); {
	case err == nil && info.IsDir():
		return nil, 0, errors.Join(fmt.Errorf("%s is a directory: name a file", name), f.Close())
	case err == nil && info.Size() > 0:
		return f, info.Size(), nil
	}
	return f, -1, nil
}

// command spells out a next step, for the directory in use.
func (a *app) command(args string) string {
	if a.dir == defaultDir() {
		return "peer " + args
	}
	return "peer " + args + " --dir " + shellQuote(a.dir)
}

func defaultDir() string { return filepath.Join(xdg.DataHome, "plait") }
