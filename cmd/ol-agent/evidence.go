package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/ol-agent/ol-agent/airflow/rest"
	"github.com/ol-agent/ol-agent/airflow/tasklog"
	"github.com/ol-agent/ol-agent/internal/evidence"
)

func init() {
	declare("ol_agent", "companion", true, "Whether the [companion](evidence.md#the-companion) records and the agent reads its records. "+
		"Unless set, the agent finds out whether it is installed.")
	declare("ol_agent", "hook_connections", "", "A JSON object that [names the connection](evidence.md#which-connection-a-statement-ran-on) "+
		"of the SQL in logs, by `DAG.TASK`, by DAG or by hook class.")
	declare("ol_agent", "api_logs", true, "Whether a log that is not in the folder is read through `api_url`, if that is set.")
	declare("ol_agent", "evidence_wait", 5*time.Second, "How long an event is held for a log or a companion record that is expected.")
	declare("ol_agent", "late_evidence", 15*time.Minute, "How long after that a log is still looked for. One that comes gives a second, fuller event.")
}

// companionOptions only take effect inside a task.
var companionOptions = []string{"extractors", "custom_run_facets", "spark_inject_parent_job_info", "spark_inject_transport_info", "include_full_task_info"}

// newWitness needs the source and the connections to be open.
func (a *agent) newWitness() (*evidence.Witness, error) {
	cfg := a.cfg
	options := evidence.Options{
		Folder: tasklog.Folder(cfg.String("logging", "base_log_folder")), Code: a.source, Connections: a.conns, Log: a.log,
		Installed:     cfg.IsSet("ol_agent", "companion") && cfg.Bool("ol_agent", "companion"),
		Customised:    cfg.String("openlineage", "extractors")+cfg.String("openlineage", "custom_run_facets") != "",
		PythonTimeout: cfg.Duration("openlineage", "execution_timeout"),
		Wait:          cfg.Duration("ol_agent", "evidence_wait"),
		Late:          cfg.Duration("ol_agent", "late_evidence"),
	}
	for key, value := range map[string]time.Duration{"evidence_wait": options.Wait, "late_evidence": options.Late} {
		if value < 0 {
			return nil, usageError{fmt.Errorf("%s must not be negative", cfg.Describe("ol_agent", key))}
		}
	}
	if err := cfg.JSON("ol_agent", "hook_connections", &options.HookConnections); err != nil {
		return nil, usageError{err}
	}
	api, overAPI := a.source.(*rest.Source)
	// Looking for records costs the API a request for each try.
	if options.Installed || cfg.Bool("ol_agent", "companion") && !overAPI {
		options.Records, _ = a.source.(evidence.Records)
	}
	if !overAPI && cfg.String("ol_agent", "api_url") != "" {
		var err error
		if api, err = newAPISource(cfg, a.masker); err != nil {
			return nil, usageError{err}
		}
		a.closers = append(a.closers, func() { _ = api.Close() })
	}
	if api != nil && cfg.Bool("ol_agent", "api_logs") {
		options.API = api
	}
	if !options.Installed {
		a.nameCompanionOptions()
	}
	witness := evidence.New(options)
	a.closers = append(a.closers, witness.Close)
	return witness, nil
}

func (a *agent) nameCompanionOptions() {
	var set []string
	for _, key := range companionOptions {
		if isSwitch := key != "extractors" && key != "custom_run_facets"; isSwitch && a.cfg.Bool("openlineage", key) ||
			!isSwitch && a.cfg.String("openlineage", key) != "" {
			set = append(set, "[openlineage] "+key)
		}
	}
	if len(set) > 0 {
		a.log.Warn().Msgf("These options need the companion in Airflow: %s. Install it (docs/evidence.md); [ol_agent] companion = true says that it is there.",
			strings.Join(set, ", "))
	}
}
