package main

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var flagShape = regexp.MustCompile(`^--([a-zA-Z][a-zA-Z0-9-]*)(=|$)`)

// separateValues rewrites a command line as "COMMAND FLAGS -- VALUES", so that
// -3 or "-----BEGIN" is a value wherever it stands. What is shaped like a long
// flag stays a flag: a misspelt --ttl must be an error and not be stored.
func separateValues(root *cobra.Command, args []string) ([]string, error) {
	cmd, rest, err := root.Find(args)
	if err != nil || cmd.HasSubCommands() {
		return args, nil //nolint:nilerr // Cobra reports it, with suggestions.
	}
	flags := strings.Fields(cmd.CommandPath())[1:]
	var values []string
	for i := 0; i < len(rest); i++ {
		arg := rest[i]
		switch m := flagShape.FindStringSubmatch(arg); {
		case arg == "--":
			return slices.Concat(flags, []string{"--"}, values, rest[i+1:]), nil
		case arg == "-h" && len(values) > 0:
			return nil, usagef(cmd, "-h is ambiguous here: write --help for help, or -- -h for the value")
		case arg == "-h":
			flags = append(flags, arg)
		case m == nil:
			values = append(values, arg)
		default:
			flags = append(flags, arg)
			if f := cmd.Flag(m[1]); f != nil && f.NoOptDefVal == "" && m[2] == "" {
				if i++; i == len(rest) {
					return nil, usagef(cmd, "%s needs a value", arg)
				}
				flags = append(flags, rest[i])
			}
		}
	}
	return slices.Concat(flags, []string{"--"}, values), nil
}

// applyEnvironment gives each flag that the command line left unset the value
// of its PEER_* variable, and refuses one that was set to nothing.
func applyEnvironment(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		name := "PEER_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		value := os.Getenv(name)
		if f.Changed && f.Value.String() == "" && f.Name != "after" {
			// Most likely an unset shell variable, which must not drop --join or --idempotency-key unnoticed.
			err = usagef(cmd, "--%s is empty", f.Name)
		}
		if f.Changed || value == "" || err != nil {
			return
		}
		if setErr := cmd.Flags().Set(f.Name, value); setErr != nil {
			err = usagef(cmd, "%s: %v", name, setErr)
		}
	})
	return err
}

// checkArgs holds a command's arguments to its usage line, in which optional
// ones stand in brackets.
func checkArgs(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	if len(args) > len(names) {
		return usagef(cmd, "unexpected argument %q (quote a value that has spaces)", args[len(names)])
	}
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return usagef(cmd, "%s is missing", names[len(args)])
	}
	return nil
}

// optional returns the only argument, or "" if it was left out.
func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
