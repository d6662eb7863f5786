package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/internal/demo"
	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/internal/web"
	"github.com/ol-agent/ol-agent/lineage"
)

func init() { commands = append(commands, newDemoCommand) }

func newDemoCommand() *cobra.Command {
	var once bool
	var listen, events string
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Run the agent over a small database that a real Airflow wrote",
		Long:    "Run the agent over a small database that a real Airflow wrote. It reads none of your settings, and sends nothing.",
		Example: "  ol-agent demo\n  ol-agent demo --once --events events.jsonl",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := os.MkdirTemp("", "ol-agent-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(home)
			cfg, err := demoSettings(cmd.Context(), home, listen)
			if err != nil {
				return err
			}
			return newAgent(cfg).use(func(a *agent) error {
				if a.shadow = events; events == "" {
					a.shadow = filepath.Join(home, "events.jsonl")
				}
				if !once {
					if err := a.serve(); err != nil {
						return err
					}
				}
				if err := a.assemble(cmd.Context()); err != nil {
					return err
				}
				result, err := a.backfill(cmd.Context(), airflow.Query{})
				if err != nil {
					return err
				}
				if err := printLineage(cmd.Context(), cmd.OutOrStdout(), a.store); err != nil {
					return err
				}
				fmt.Fprintf(cmd.OutOrStdout(), "%d DAG runs gave %d OpenLineage events.\n", result.Runs, result.Events)
				if once {
					return nil
				}
				a.show(web.Demo, "a recorded Airflow was read once, and nothing leaves this machine")
				fmt.Fprintf(cmd.OutOrStdout(), "The page is at %s until you press Ctrl-C.\n", a.page.URL())
				<-cmd.Context().Done()
				return nil
			})
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "print the lineage and exit")
	cmd.Flags().StringVar(&listen, "listen", "", "`ADDR` of the page")
	cmd.Flags().StringVar(&events, "events", "", "also append the events to this `FILE`")
	return cmd
}

func demoSettings(ctx context.Context, home, listen string) (*config.Config, error) {
	databaseURL, logs, err := demo.Unpack(home)
	if err != nil {
		return nil, err
	}
	env := config.Env{
		"AIRFLOW_HOME": home, "HOME": home,
		"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": databaseURL,
		"AIRFLOW__LOGGING__BASE_LOG_FOLDER":   logs,
		"AIRFLOW__OL_AGENT__LOG_LEVEL":        "warning",
	}
	if listen != "" {
		env["AIRFLOW__OL_AGENT__LISTEN"] = listen
		env["AIRFLOW__OL_AGENT__PAGE_TOKEN"] = os.Getenv("AIRFLOW__OL_AGENT__PAGE_TOKEN")
	}
	return config.Load(ctx, config.Sources{Options: declaredOptions, Env: env})
}

func printLineage(ctx context.Context, out io.Writer, store *state.Store) error {
	var tasks []string
	err := store.LatestSince(ctx, 0, func(latest state.Latest) error {
		report := latest.Report
		if report.Try == nil || len(report.Lineage.Inputs)+len(report.Lineage.Outputs) == 0 {
			return nil
		}
		var text strings.Builder
		fmt.Fprintf(&text, "%s.%s (%s)\n", report.Run.DAGID, report.Task.ID, report.Task.Class)
		for _, input := range report.Lineage.Inputs {
			fmt.Fprintf(&text, "  reads  %s %s\n", input.Namespace, input.Name)
		}
		for _, output := range report.Lineage.Outputs {
			fmt.Fprintf(&text, "  writes %s %s\n", output.Namespace, output.Name)
			for _, column := range output.Columns {
				if sources := directSources(column); len(sources) > 0 {
					fmt.Fprintf(&text, "           %s <- %s\n", column.Name, strings.Join(sources, ", "))
				}
			}
		}
		tasks = append(tasks, text.String())
		return nil
	})
	slices.Sort(tasks)
	fmt.Fprintln(out, strings.Join(tasks, "\n"))
	return err
}

func directSources(column lineage.ColumnLineage) (sources []string) {
	for _, source := range column.Sources {
		if source.Type != "INDIRECT" {
			sources = append(sources, source.Name+"."+source.Column)
		}
	}
	return slices.Compact(sources)
}
