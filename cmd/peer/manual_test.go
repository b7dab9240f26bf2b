package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func manual(t *testing.T, page string) string {
	t.Helper()
	data, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestManualHasEveryCommandAndFlag(t *testing.T) {
	page := manual(t, "commands.md")
	eachCommand(new(app).rootCommand(), func(cmd *cobra.Command) {
		if !regexp.MustCompile("[` ]" + cmd.Name() + "[` ]").MatchString(page) {
			t.Errorf("the manual lacks %s", cmd.CommandPath())
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !strings.Contains(page, "--"+f.Name) {
				t.Errorf("the manual lacks --%s of %s", f.Name, cmd.CommandPath())
			}
		})
	})
}

// A command runs from "peer" to the end of the line, or to the shell's next operator.
var typedCommand = regexp.MustCompile(`(?m)(?:^\s*|[|&] |\(|' )peer ([^|&<>#)\n]*)`)

func TestExamplesInHelpAndManualParse(t *testing.T) {
	var examples []string
	for _, page := range []string{"commands.md", "getting-started.md"} {
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(manual(t, page), -1) {
			examples = append(examples, block[1])
		}
	}
	eachCommand(new(app).rootCommand(), func(cmd *cobra.Command) {
		if !typedCommand.MatchString(cmd.Example) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		examples = append(examples, cmd.Example)
	})
	for _, match := range typedCommand.FindAllStringSubmatch(strings.Join(examples, "\n"), -1) {
		if err := parseOnly(match[1]); err != nil {
			t.Errorf("peer %s: %v", match[1], err)
		}
	}
}

// parseOnly checks a command line's flags and arguments, and runs nothing.
func parseOnly(line string) error {
	args, err := shlex.Split(line)
	if err != nil {
		return err
	}
	root := (&app{stdin: strings.NewReader("")}).rootCommand()
	eachCommand(root, func(cmd *cobra.Command) {
		if !cmd.HasSubCommands() && cmd.Args != nil {
			cmd.RunE = func(*cobra.Command, []string) error { return nil }
		}
	})
	if args, err = separateValues(root, args); err != nil {
		return err
	}
	root.SetArgs(args)
	return root.Execute()
}
