package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/internal/doctor"
	"github.com/ol-agent/ol-agent/internal/pipeline"
	"github.com/ol-agent/ol-agent/internal/state"
)

func init() { commands = append(commands, newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check all that the agent depends on, with the remedy for each failure",
		Long: "Check the settings, Airflow, connections, logs, destinations and the state, and list the tasks that\n" +
			"may lose lineage in a switch from the provider. It sends no event. The status is 1 if the agent\n" +
			"could not work as it is set up; warnings leave it 0.",
		Example: "  AIRFLOW_HOME=/opt/airflow ol-agent doctor\n  ol-agent doctor --db postgresql://ol_agent@db/airflow --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := loadSettings(cmd)
			if err != nil {
				return err
			}
			// Warnings become findings, so that they are in the JSON too.
			warnings := cfg.Warnings
			cfg.Warnings = nil
			return newAgent(cfg).use(func(a *agent) error {
				report := &doctor.Report{Mask: a.masker.Text}
				report.Add("settings", doctor.OK, "read from "+cmp.Or(cfg.Path, "flags and the environment alone"), "")
				for _, warning := range warnings {
					report.Add("settings", doctor.Warning, warning, "")
				}
				if a.examine(cmd.Context(), report); cmd.Context().Err() != nil {
					return cmd.Context().Err()
				}
				if report.Close(); !asJSON {
					report.Print(plainText{cmd.OutOrStdout()})
				} else if err := printJSON(cmd, report); err != nil {
					return err
				}
				if report.Failed() {
					return errReported
				}
				return nil
			})
		},
	}
	addSettingsFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// examine goes on past a failure wherever the next check does not depend on it.
func (a *agent) examine(ctx context.Context, report *doctor.Report) {
	a.log = a.log.Level(zerolog.WarnLevel).Hook(report)
	on := switches(a.cfg)
	if !on.OpenLineage {
		report.Add("settings", doctor.Warning, on.Why, "")
	}
	_, err := a.pageAddress()
	report.Passes("settings", doctor.Failure, err, "")
	options, err := a.pipelineOptions()
	usable := report.Passes("settings", doctor.Failure, err, "")
	readable := report.Passes("airflow", doctor.Failure, a.prepareSource(), "")
	if readable {
		a.info, readable = report.Airflow(ctx, a.source)
	}
	a.examineState(ctx, report, readable)
	if readable {
		report.Connections(ctx, a.conns)
	} else if a.conns, err = newConnections(a.cfg, nil, a.masker, zerolog.Nop()); err != nil {
		return
	}
	if report.Passes("destination", doctor.Failure, a.openDestinations(ctx), "") && len(a.destinations) == 0 && (on.OpenLineage || on.DataHub) {
		report.Add("destination", doctor.Warning, "none is set, so nothing is sent", howToSetDestination)
	}
	for _, destination := range a.destinations {
		report.Destination(ctx, destination)
	}
	if on.DataHub && a.cfg.Bool("datahub", "enabled") {
		report.Add("provider", doctor.Warning, "if Airflow has these settings and DataHub's plugin, that is also sending",
			"set [datahub] enabled = False and [ol_agent] datahub = True, and restart Airflow")
	}
	if usable && readable {
		a.examineRuns(ctx, report, options)
	}
}

func (a *agent) examineState(ctx context.Context, report *doctor.Report, airflowIsKnown bool) {
	if !state.Exists(a.stateLocation()) {
		report.NewState(a.stateLocation())
	} else if report.Passes("state", doctor.Failure, a.openState(ctx), "") {
		var facts map[string]string
		if airflowIsKnown {
			facts = a.stateFacts()
		}
		report.State(ctx, a.store, facts)
	}
}

// examineRuns takes each DAG's latest run through the real pipeline.
func (a *agent) examineRuns(ctx context.Context, report *doctor.Report, options pipeline.Options) {
	witness, err := a.addStages(&options)
	if !report.Passes("extraction", doctor.Failure, err, "") {
		return
	}
	options.Impatient = true
	var survey doctor.Survey
	report.Quietly(func() { err = pipeline.New(options).Survey(ctx, survey.Add) })
	if err != nil {
		report.Passes("airflow", doctor.Failure, fmt.Errorf("read the latest runs: %w", err), "")
		return
	}
	seen := report.Logs(ctx, &survey, witness.Stores())
	if switches(a.cfg).OpenLineage {
		client, _ := clientConfig(ctx, a.cfg, a.conns) // Its error is a finding already.
		report.Provider(seen, !a.cfg.Bool("openlineage", "disabled") && client["transport"] != nil)
	}
	report.Lineage(&survey)
}
