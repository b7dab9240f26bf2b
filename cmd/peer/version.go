package main

import (
	"cmp"
	"context"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is stamped into releases with -ldflags "-X main.version=v1.2.3".
// Other builds report what the Go toolchain recorded.
var version string

type buildInfo struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitzero"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func build() buildInfo {
	b := buildInfo{Version: version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(version, info.Main.Version)
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				b.Commit = s.Value
			}
		}
	}
	b.Version = cmp.Or(b.Version, "(devel)")
	return b
}

func (b buildInfo) String() string {
	return "peer " + b.Version + " (" + b.Go + ", " + b.Platform + ")"
}

func (a *app) versionCommand() *cobra.Command {
	return local(&cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "peer version --json",
	}, func(context.Context, []string) error {
		b := build()
		return a.result(b, func() { a.println(b.String()) })
	})
}
