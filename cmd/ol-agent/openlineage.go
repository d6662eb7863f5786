package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ol-agent/ol-agent/airflow/connections"
	"github.com/ol-agent/ol-agent/internal/config"
)

func init() {
	const injected = "Takes effect inside a task, where the companion keeps it working."
	const inAirflow = "Accepted and not used: it concerns code that runs inside Airflow."
	for _, option := range []struct {
		key          string
		defaultValue any
		legacy, help string
	}{
		{"disabled", false, "OPENLINEAGE_DISABLED", "Turns the provider off, and the agent too unless `[ol_agent] openlineage` is true."},
		{"namespace", "", "OPENLINEAGE_NAMESPACE", "The namespace of the jobs; `default` if empty."},
		{"transport", "", "", "The transport, as a JSON object."},
		{"config_path", "", "", "A YAML file with the client's whole configuration."},
		{"config_conn_id", "", "", "A connection whose extra is the client's whole configuration."},
		{"emission_policy", "", "", "The rules of the [emission policy](policy.md), as a JSON array."},
		{"disabled_for_operators", "", "", "Class paths of operators that get no events, separated by `;`."},
		{"disable_source_code", false, "OPENLINEAGE_AIRFLOW_DISABLE_SOURCE_CODE", "Leaves the source of Bash and Python tasks out."},
		{"include_full_task_info", false, "", "Puts every stored attribute of a task into the `airflow` facet."},
		{"selective_enable", false, "", "Reports only the DAGs and tasks that call `enable_lineage`."},
		{"debug_mode", false, "", "Adds the `debug` facet."},
		{"execution_timeout", 10 * time.Second, "", "The time that extraction may take for one task."},
		{"extractors", "", "OPENLINEAGE_EXTRACTORS", "Python extractors, which only the companion can run."},
		{"custom_run_facets", "", "", "Python functions that return run facets, which only the companion can run."},
		{"spark_inject_parent_job_info", false, "", injected},
		{"spark_inject_transport_info", false, "", injected},
		{"dag_state_change_process_pool_size", 1, "", inAirflow},
		{"execute_in_thread", false, "", inAirflow},
	} {
		declareOption(config.Option{
			Name: optionName("openlineage", option.key), Default: option.defaultValue, Legacy: option.legacy, Help: option.help,
		})
	}
	declare("ol_agent", "openlineage", true, "Whether the agent sends OpenLineage events. Unless set, it follows `[openlineage] disabled`.")
	declare("ol_agent", "datahub", false, "Whether the agent sends to DataHub. Unless set, it follows `[datahub] enabled`.")
	declare("datahub", "enabled", false, "The switch of DataHub's own plugin. The agent follows it only where it is set.")
}

func namespace(cfg *config.Config) string {
	return cmp.Or(cfg.String("openlineage", "namespace"), "default")
}

// switchPositions says which kinds of destination are on.
type switchPositions struct {
	OpenLineage, DataHub bool
	// Why names the setting that turned OpenLineage off, or that keeps the agent
	// on where the provider is off. Otherwise it is empty.
	Why string
}

func switches(cfg *config.Config) switchPositions {
	on := switchPositions{OpenLineage: true, DataHub: cfg.Bool("datahub", "enabled")}
	if cfg.IsSet("ol_agent", "datahub") {
		on.DataHub = cfg.Bool("ol_agent", "datahub")
	}
	const notSentLater = "What happens meanwhile is not sent later, unless by 'ol-agent backfill'."
	own, providers := cfg.Describe("ol_agent", "openlineage"), cfg.Describe("openlineage", "disabled")
	switch disabled := cfg.Bool("openlineage", "disabled"); {
	case !cfg.Bool("ol_agent", "openlineage"):
		on.OpenLineage = false
		on.Why = fmt.Sprintf("OpenLineage is disabled: %s is false. %s", own, notSentLater)
	case disabled && cfg.IsSet("ol_agent", "openlineage"):
		on.Why = fmt.Sprintf("%s turns the provider off, and %s keeps the agent on.", providers, own)
	case disabled:
		on.OpenLineage = false
		on.Why = fmt.Sprintf("OpenLineage is disabled by %s. %s To keep the agent on while the provider is off, set [ol_agent] openlineage = true.", providers, notSentLater)
	}
	return on
}

// clientConfig returns the OpenLineage client's merged configuration, and has
// its credentials masked from then on.
func clientConfig(ctx context.Context, cfg *config.Config, conns *connections.Store) (map[string]any, error) {
	client, err := cfg.Client(func(id string) (string, config.Object, error) {
		connection, err := conns.Full(ctx, id)
		return connection.Password, connection.Extra, err
	})
	if err != nil {
		return nil, usageError{err}
	}
	conns.MaskSecretsOf(client["transport"])
	return client, nil
}
