package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plaitdb/plait/crdtstore/crdt"
	"github.com/plaitdb/plait/node/api"
)

// typeCommands makes "peer TYPE OP" for all that crdt's registry describes.
func (a *app) typeCommands() (commands []*cobra.Command) {
	for _, t := range crdt.Types() {
		cmd := group(&cobra.Command{Use: string(t.Type), Short: t.Help})
		for _, op := range t.Ops {
			cmd.AddCommand(a.typeOpCommand(t.Type, op))
		}
		switch t.Type {
		case crdt.TypeSet, crdt.TypeRWSet, crdt.TypeGSet:
			cmd.AddCommand(a.hasCommand(t.Type))
		case crdt.TypeText:
			cmd.AddCommand(a.editCommand())
		case crdt.TypeMap:
			cmd.Long = t.Help + ".\nA map has no commands of its own: give --path to those of any other type."
			cmd.Example = "peer put settings dark --path theme\npeer counter add visits 1 --path eu --path paris\npeer get visits --path eu\npeer del settings --path theme"
		default:
		}
		for _, sub := range cmd.Commands() {
			cmd.Example = strings.TrimSpace(cmd.Example + "\n" + sub.Example)
		}
		commands = append(commands, cmd)
	}
	return commands
}

// typeOpCommand takes an operation's durations as flags, and its other arguments in order.
func (a *app) typeOpCommand(t crdt.Type, op crdt.OpInfo) *cobra.Command {
	cmd := &cobra.Command{
		Use:     op.Name + " KEY",
		Short:   op.Help,
		Long:    op.Help + ".\n",
		Example: fmt.Sprintf("peer %s %s %s", t, op.Name, op.Example),
	}
	txn := writeFlags(cmd)
	var positional []crdt.ArgInfo
	durations := map[string]*api.Duration{}
	for _, arg := range op.Args {
		if arg.Kind == crdt.ArgDuration {
			durations[arg.Name] = new(api.Duration)
			durationFlag(cmd, durations[arg.Name], arg.Name, 0, strings.ToLower(arg.Help[:1])+arg.Help[1:])
			continue
		}
		positional = append(positional, arg)
		name, help := strings.ToUpper(arg.Name), arg.Help
		if arg.Kind == crdt.ArgBytes {
			help += "; - reads standard input"
		}
		cmd.Long += fmt.Sprintf("\n  %-6s %s", name, help)
		if arg.Optional {
			name = "[" + name + "]"
		}
		cmd.Use += " " + name
	}
	if slices.ContainsFunc(op.Args, func(arg crdt.ArgInfo) bool { return arg.Name == "index" }) {
		atFlag(cmd, txn)
	}
	return a.opCommand(cmd, txn, func(args []string) (_ crdt.Op, err error) {
		named := map[string]string{}
		for i, text := range args {
			if positional[i].Kind == crdt.ArgBytes {
				if text, err = a.value(text); err != nil {
					return crdt.Op{}, err
				}
			}
			named[positional[i].Name] = text
		}
		for name, d := range durations {
			if *d != 0 {
				named[name] = d.String()
			}
		}
		return crdt.Op{Type: t, Op: op.Name, Args: named}, nil
	})
}

func (a *app) hasCommand(t crdt.Type) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "has KEY VALUE",
		Short:   "Print true if the set holds an element, and false if not",
		Example: fmt.Sprintf("peer %s has tags red", t),
	}
	path := pathFlag(cmd)
	return a.remote(cmd, func(ctx context.Context, c *api.Client, args []string) error {
		element, err := a.value(args[1])
		if err != nil {
			return err
		}
		m, err := c.Has(ctx, args[0], *path, []byte(element))
		if err != nil {
			return err
		}
		return a.result(m, func() { a.println(strconv.FormatBool(m.Has)) })
	})
}
