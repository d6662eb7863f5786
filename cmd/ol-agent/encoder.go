package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/ol-agent/ol-agent/facets"
	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/internal/version"
)

// smallestEventCap leaves room for what an event can never lose.
const smallestEventCap = 8192

func init() {
	declare("api", "base_url", "", "The address of Airflow's pages, for links to task logs.")
	declare("webserver", "base_url", "", "The same on Airflow 2.")
	declare("ol_agent", "airflow_version", "", "The version for the `processing_engine` facet. The database tells only its first two numbers.")
	declare("ol_agent", "max_event_bytes", 1_000_000, "The size above which an event's long texts are shortened and its largest facets dropped. 0 is no cap.")
	declare("ol_agent", "partial_schemas", true, "Where a table's schema is not known, list the columns that lineage names. Marquez shows column lineage only for listed columns.")
	declare("ol_agent", "query_job_name", "query", "Names the jobs of hook queries, `DAG.TASK.NAME.N`. The provider has `query` up to 2.20 and `hll_query` in 2.21.")
}

func newEncoder(cfg *config.Config, client map[string]any, airflowVersion string) (*facets.Encoder, error) {
	masker := newMasker(cfg)
	shaping, err := facets.ParseClient(client, func(name string) (string, bool) {
		value, ok := os.LookupEnv(name)
		if masker.IsSensitive(name) || strings.HasPrefix(name, "AIRFLOW_CONN_") {
			return "***", ok
		}
		return masker.Text(value), ok
	})
	if err != nil {
		return nil, usageError{err}
	}
	shaping.Location.RepoURL = masker.Text(shaping.Location.RepoURL)
	options := facets.Options{
		Namespace:      namespace(cfg),
		AirflowVersion: cmp.Or(cfg.String("ol_agent", "airflow_version"), airflowVersion),
		BaseURL:        masker.Text(cmp.Or(cfg.String("api", "base_url"), cfg.String("webserver", "base_url"), "http://localhost:8080")),
		QueryJobName:   cfg.String("ol_agent", "query_job_name"),
		MaxEventBytes:  cfg.Int("ol_agent", "max_event_bytes"),
		PartialSchemas: cfg.Bool("ol_agent", "partial_schemas"),
		Client:         shaping,
	}
	if options.MaxEventBytes != 0 && options.MaxEventBytes < smallestEventCap {
		return nil, usageError{fmt.Errorf("%s must be at least %d, or 0 for no cap", cfg.Describe("ol_agent", "max_event_bytes"), smallestEventCap)}
	}
	if cfg.Bool("openlineage", "debug_mode") {
		options.Packages = builtFrom()
	}
	return facets.NewEncoder(options), nil
}

// builtFrom returns the versions of the agent and of what it was built from.
func builtFrom() map[string]string {
	packages := map[string]string{"ol-agent": version.Version, "go": runtime.Version()}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			packages[module.Path] = module.Version
		}
	}
	return packages
}
