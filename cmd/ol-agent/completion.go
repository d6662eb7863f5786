package main

import (
	"errors"

	"github.com/spf13/cobra"
)

// addCompletion makes Cobra's completion command behave as the others do.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Example = "  source <(ol-agent completion bash)"
	completion.RunE = func(*cobra.Command, []string) error {
		return usageError{errors.New("completion needs a shell: bash, zsh, fish or powershell")}
	}
	for _, shell := range completion.Commands() {
		shell.Example = "  ol-agent completion " + shell.Name()
	}
}
