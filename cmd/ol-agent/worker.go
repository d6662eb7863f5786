package main

import (
	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/internal/extraction"
)

func init() {
	commands = append(commands, func() *cobra.Command {
		return &cobra.Command{
			Use:     "worker",
			Short:   "Extract lineage for the agent that started this process",
			Example: "  ol-agent worker",
			Hidden:  true,
			Args:    cobra.NoArgs,
			RunE:    func(*cobra.Command, []string) error { return extraction.Serve() },
		}
	})
}
