// Command ol-agent watches Apache Airflow's metadata database and sends the
// OpenLineage events that Airflow's own listener would.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/internal/version"
)

// commands is filled by the file of each command.
var commands []func() *cobra.Command

// usageError is a mistake in the command line or the settings: status 2.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// errReported is a failure that the command's own output has explained.
var errReported = errors.New("see the output")

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal then ends the process at once.
	context.AfterFunc(ctx, stop)

	parsed := false
	root := newRootCommand()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		// Cobra checks these only after this hook.
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !parsed:
		fmt.Fprintf(os.Stderr, "ol-agent: %v; see '%s --help'\n", err, cmd.CommandPath())
		return 2
	case !errors.Is(err, errReported):
		fmt.Fprintf(os.Stderr, "ol-agent: %v\n", err)
	}
	if errors.As(err, &usageError{}) {
		return 2
	}
	return 1
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "ol-agent",
		Short:         "Send Airflow's lineage from outside Airflow",
		Example:       "  ol-agent demo --once\n  AIRFLOW_HOME=/opt/airflow ol-agent run",
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	addCompletion(root)
	return root
}
