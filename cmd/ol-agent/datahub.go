package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/airflow/connections"
	"github.com/ol-agent/ol-agent/facets"
	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/policy"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/datahub"
)

const dataHubKillSwitch = "AIRFLOW_VAR_DATAHUB_AIRFLOW_PLUGIN_DISABLE_LISTENER"

func init() {
	const unused = "Accepted and not used: it concerns the plugin's own workings."
	for _, option := range []struct {
		key          string
		defaultValue any
		help         string
	}{
		{"conn_id", "datahub_rest_default", "The connections that lead to [DataHub](datahub.md), separated by commas."},
		{"token", "", "The REST token, in place of the connection's password."},
		{"cluster", "prod", "The cluster of flows, and the environment of datasets."},
		{"platform_instance", "", "The instance that flows and jobs belong to."},
		{"capture_ownership_info", true, "Sends a DAG's owners."},
		{"capture_ownership_as_group", false, "Sends them as groups instead of users."},
		{"capture_tags_info", true, "Sends a DAG's tags."},
		{"capture_executions", true, "Sends each task's runs."},
		{"materialize_iolets", true, "Creates placeholder datasets, and records writes to them."},
		{"enable_datajob_lineage", true, "Sends a job's inputs, outputs, column lineage and upstream jobs."},
		{"enable_extractors", true, "Includes the lineage that comes from operators and hooks."},
		{"capture_airflow_assets", true, "Includes Assets and aliases."},
		{"enable_multi_statement_sql_parsing", true, "If false, only a task's first statement counts, as by default in the plugin."},
		{"dag_filter_str", "", "The DAGs to send, as JSON with lists of patterns under `allow` and `deny`."},
		{"dataset_pattern", "", "The same for datasets, matched against `platform:name`."},
		{"normalize_object_storage_urns", true, "Names S3, GCS, Azure and DBFS paths as DataHub's storage sources do."},
		{"capture_ol_file_datasets", false, "Keeps the local files that operators report."},
		{"capture_bigquery_temp_datasets", false, "Keeps the tables of BigQuery's hidden datasets."},
		{"bigquery_temp_table_dataset_prefix", "_", "What the names of those datasets start with."},
		{"debug_emitter", false, "Logs every proposal that is sent."},
		{"log_level", "", "`DEBUG` does the same. Other levels have no effect."},
		{"disable_openlineage_plugin", true, unused},
		{"render_templates", true, unused},
		{"patch_sql_parser", true, unused},
		{"patch_snowflake_schema", true, unused},
		{"extract_athena_operator", true, unused},
		{"extract_bigquery_insert_job_operator", true, unused},
		{"extract_teradata_operator", true, unused},
	} {
		declare("datahub", option.key, option.defaultValue, option.help)
	}
	declareOption(config.Option{
		Name: optionName("datahub", "emit_mode"), Default: "async", Choices: []string{"async", "async_wait", "sync_primary", "sync_wait"},
		Help: "Whether the REST server queues a write or stores it before it answers.",
	})
	declareOption(config.Option{
		Name: optionName("datahub", "datajob_url_link"), Default: "tasks", Choices: []string{"tasks", "grid"},
		Help: "The page of Airflow that a job links to.",
	})
}

// dataHubDestinations returns one for each connection. They share an encoder.
func dataHubDestinations(ctx context.Context, cfg *config.Config, conns *connections.Store, log zerolog.Logger) (destinations []transport.Destination, err error) {
	if !switches(cfg).DataHub {
		return nil, nil
	}
	if strings.EqualFold(strings.TrimSpace(cfg.Env[dataHubKillSwitch]), "true") && !cfg.IsSet("ol_agent", "datahub") {
		log.Warn().Msgf("DataHub is disabled by %s. To keep the agent on while the plugin is off, set [ol_agent] datahub = true.", dataHubKillSwitch)
		return nil, nil
	}
	encoder := &datahub.Encoder{}
	if encoder.Options, err = dataHubOptions(cfg, log); err != nil {
		return nil, usageError{err}
	}
	ids := cfg.List("datahub", "conn_id")
	if len(ids) == 0 {
		return nil, usageError{fmt.Errorf("%s names no connection", cfg.Describe("datahub", "conn_id"))}
	}
	for i, id := range ids {
		if slices.Contains(ids[:i], id) {
			continue
		}
		sender, err := openDataHub(ctx, cfg, conns, id)
		if err != nil {
			return nil, err
		}
		name := "datahub:" + id
		if cfg.Bool("datahub", "debug_emitter") || strings.EqualFold(cfg.String("datahub", "log_level"), "debug") {
			sender.Log = log.Level(zerolog.DebugLevel).With().Str("destination", name).Logger()
		}
		destinations = append(destinations, transport.Destination{Name: name, Encoder: encoder, Sender: sender})
	}
	return destinations, nil
}

func openDataHub(ctx context.Context, cfg *config.Config, conns *connections.Store, id string) (*datahub.Sender, error) {
	full, err := conns.Full(ctx, id)
	if errors.Is(err, connections.ErrUnknown) {
		return nil, usageError{fmt.Errorf("%s: %w; add one of the type datahub-rest, datahub-kafka or datahub-file", cfg.Describe("datahub", "conn_id"), err)}
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", cfg.Describe("datahub", "conn_id"), err)
	}
	sender, err := datahub.Open(datahub.Connection{
		Connection: full.Connection, Token: cmp.Or(cfg.String("datahub", "token"), full.Password), Settings: full.Extra, Env: cfg.Env,
		Async: strings.HasPrefix(cfg.String("datahub", "emit_mode"), "async"),
	})
	if err != nil {
		return nil, usageError{err}
	}
	return sender, nil
}

func dataHubOptions(cfg *config.Config, log zerolog.Logger) (options datahub.Options, err error) {
	on := func(key string) bool { return cfg.Bool("datahub", key) }
	options = datahub.Options{
		Cluster: cmp.Or(cfg.String("datahub", "cluster"), "prod"), PlatformInstance: cfg.String("datahub", "platform_instance"),
		BaseURL:   strings.TrimRight(newMasker(cfg).Text(cmp.Or(cfg.String("api", "base_url"), cfg.String("webserver", "base_url"), "http://localhost:8080")), "/"),
		GridLinks: cfg.String("datahub", "datajob_url_link") == "grid", LogURL: facets.LogURL,
		Owners: on("capture_ownership_info"), OwnersAsGroups: on("capture_ownership_as_group"), Tags: on("capture_tags_info"),
		Executions: on("capture_executions"), MaterializeIolets: on("materialize_iolets"),
		JobLineage: on("enable_datajob_lineage"), Extractors: on("enable_extractors"), Assets: on("capture_airflow_assets"),
		FirstStatementOnly:     !on("enable_multi_statement_sql_parsing"),
		NormalizeObjectStorage: on("normalize_object_storage_urns"), FileDatasets: on("capture_ol_file_datasets"),
		LowerCase: cfg.Env["DATAHUB_DATASET_URN_TO_LOWER"] == "true",
	}
	if !on("capture_bigquery_temp_datasets") {
		options.HiddenPrefix = cfg.String("datahub", "bigquery_temp_table_dataset_prefix")
	}
	if options.Environment() == "" {
		log.Warn().Msgf("%s is none of DataHub's environments, so datasets go in PROD", cfg.Describe("datahub", "cluster"))
	}
	if options.AllowsDAG, err = allowDeny(cfg, "dag_filter_str"); err == nil {
		options.AllowsDataset, err = allowDeny(cfg, "dataset_pattern")
	}
	return options, err
}

// allowDeny reads DataHub's AllowDenyPattern. A pattern that runs out of time
// lets nothing through.
func allowDeny(cfg *config.Config, key string) (func(string) bool, error) {
	var object map[string]any
	if err := cfg.JSON("datahub", key, &object); err != nil || object == nil {
		return nil, err
	}
	s := transport.NewSettings(cfg.Describe("datahub", key), object)
	ignoreCase := s.Bool("ignoreCase", true)
	compile := func(list string, onTimeout bool, fallback ...string) func(string) bool {
		var patterns []func(string) (bool, error)
		for _, source := range s.Strings(list, fallback...) {
			pattern, err := policy.Prefix(source, ignoreCase)
			if patterns = append(patterns, pattern); err != nil {
				s.Failf(list, "%q: %w", source, err)
			}
		}
		return func(text string) bool {
			return slices.ContainsFunc(patterns, func(match func(string) (bool, error)) bool {
				matched, err := match(text)
				return matched || err != nil && onTimeout
			})
		}
	}
	allowed, denied := compile("allow", false, ".*"), compile("deny", true)
	return func(text string) bool { return !denied(text) && allowed(text) }, s.Err()
}
