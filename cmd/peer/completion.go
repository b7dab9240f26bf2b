package main

import (
	"context"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/node/api"
)

func (a *app) completionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "completion SHELL",
		Short:     "Print a completion script for bash, zsh, fish or powershell",
		Long:      "Print a script that completes commands, flags and the running peer's keys.",
		Example:   "source <(peer completion bash)\npeer completion fish > ~/.config/fish/completions/peer.fish",
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
	}
	return local(cmd, func(_ context.Context, args []string) error {
		switch root := cmd.Root(); args[0] {
		case "bash":
			return root.GenBashCompletionV2(a.stdout, true)
		case "zsh":
			return root.GenZshCompletion(a.stdout)
		case "fish":
			return root.GenFishCompletion(a.stdout, true)
		case "powershell":
			return root.GenPowerShellCompletionWithDesc(a.stdout)
		}
		return usagef(cmd, "no completion for %q: choose bash, zsh, fish or powershell", args[0])
	})
}

// completeKey offers the keys that begin with what has been typed.
func (a *app) completeKey(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	const directive = cobra.ShellCompDirectiveNoFileComp
	if len(args) > 0 || applyEnvironment(cmd) != nil {
		return nil, directive
	}
	c, err := api.Dial(a.dir)
	if err != nil {
		return nil, directive
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
	defer cancel()
	page, _ := c.Keys(ctx, api.KeysQuery{Prefix: typed, Limit: 200, ValueLimit: api.NoValues})
	var keys []string
	for _, item := range page.Items {
		// Completion scripts may expand what they are given, and another peer chose it.
		if plainKey.MatchString(item.Key) {
			keys = append(keys, item.Key)
		}
	}
	return keys, directive
}

var plainKey = regexp.MustCompile(`^[\pL\pN_./:@+=,-]+$`)

func completeWith(cmd *cobra.Command, flag string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}
