package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/internal/version"
)

func init() { commands = append(commands, newVersionCommand) }

func newVersionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and what it was built from",
		Example: "  ol-agent version\n  ol-agent version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			build := map[string]string{"version": version.Version, "go": runtime.Version(), "platform": runtime.GOOS + "/" + runtime.GOARCH}
			from := ""
			// The module's version names the tag or the commit, also after `go install`.
			if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" && info.Main.Version != "" {
				build["source"], from = info.Main.Version, ", from "+info.Main.Version
			}
			if asJSON {
				return printJSON(cmd, build)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "ol-agent %s (%s, %s%s)\n", build["version"], build["platform"], build["go"], from)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
