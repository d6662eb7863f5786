package main

import (
	"context"
	"fmt"
	"time"

	"github.com/ol-agent/ol-agent/airflow/rest"
	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/internal/mask"
	"github.com/ol-agent/ol-agent/transport"
)

// A poll of the API costs Airflow far more than one of the database.
const apiPollInterval = 5 * time.Second

func init() {
	declare("ol_agent", "api_url", "", "The address of Airflow's web page. Where no database is set, the agent reads the [REST API](managed-airflow.md) in its place.")
	declare("ol_agent", "api_user", "", "A user of the API.")
	declare("ol_agent", "api_password", "", "That user's password.")
	declare("ol_agent", "api_token", "", "A bearer token for the API, in place of a user.")
	declare("ol_agent", "api_headers_command", "", "A program that prints `Name: value` lines to send to the API. It runs again when they are refused.")
	declare("ol_agent", "api_ca_file", "", "The certificate authorities to trust for the API, in place of the system's.")
	declare("ol_agent", "api_requests_per_second", rest.DefaultRequestsPerSecond, "The most requests that the agent sends to the API.")
	declare("ol_agent", "api_scan_interval", rest.DefaultScanInterval, "How often to ask the API for marks on the tasks of finished runs.")
}

// usesAPI says whether the API stands in for the database.
func usesAPI(cfg *config.Config) bool {
	return cfg.String("ol_agent", "api_url") != "" && !cfg.IsSet("database", "sql_alchemy_conn")
}

func pollInterval(cfg *config.Config) time.Duration {
	if usesAPI(cfg) && !cfg.IsSet("ol_agent", "poll_interval") {
		return apiPollInterval
	}
	return cfg.Duration("ol_agent", "poll_interval")
}

func newAPISource(cfg *config.Config, masker *mask.Masker) (*rest.Source, error) {
	options := rest.Options{
		URL:  cfg.String("ol_agent", "api_url"),
		User: cfg.String("ol_agent", "api_user"), Password: cfg.String("ol_agent", "api_password"),
		Token: cfg.String("ol_agent", "api_token"), Secret: masker.Add,
		RequestsPerSecond: cfg.Int("ol_agent", "api_requests_per_second"),
		ScanInterval:      cfg.Duration("ol_agent", "api_scan_interval"),
	}
	for key, value := range map[string]int64{"api_requests_per_second": int64(options.RequestsPerSecond), "api_scan_interval": int64(options.ScanInterval)} {
		if value <= 0 {
			return nil, fmt.Errorf("%s must be above 0", cfg.Describe("ol_agent", key))
		}
	}
	if command := cfg.String("ol_agent", "api_headers_command"); command != "" {
		options.Headers = func(ctx context.Context) (string, error) { return config.RunCommand(ctx, command) }
	}
	var err error
	if options.TLS, err = (transport.TLS{CAFile: cfg.String("ol_agent", "api_ca_file")}).Config(); err != nil {
		return nil, fmt.Errorf("%s: %w", cfg.Describe("ol_agent", "api_ca_file"), err)
	}
	return rest.Open(options)
}
