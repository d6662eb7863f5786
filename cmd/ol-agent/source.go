package main

import (
	"github.com/ol-agent/ol-agent/airflow"
	"github.com/ol-agent/ol-agent/airflow/connections"
	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/internal/mask"
)

func init() {
	declare("database", "sql_alchemy_schema", "", "The schema that holds Airflow's tables, if not the default one.")
}

// newSource does not connect yet. The rows are nil for a source that has none.
func newSource(cfg *config.Config, masker *mask.Masker) (airflow.Source, connections.Rows, error) {
	if usesAPI(cfg) {
		source, err := newAPISource(cfg, masker)
		if err != nil {
			return nil, nil, usageError{err}
		}
		return source, source, nil
	}
	url := cfg.String("database", "sql_alchemy_conn")
	masker.Add(airflow.Password(url))
	database, err := airflow.Open(url, cfg.String("database", "sql_alchemy_schema"))
	if err != nil {
		return nil, nil, usageError{err}
	}
	return database, database, nil
}
