package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/airflow/connections"
	"github.com/ol-agent/ol-agent/extractors/plugins"
	"github.com/ol-agent/ol-agent/internal/catalog"
	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/internal/extraction"
	"github.com/ol-agent/ol-agent/internal/pool"
)

const (
	// workerIdle is how long a worker without work is kept.
	workerIdle = 15 * time.Second
	// minWorkerMemory, in MB, leaves room for a batch of ordinary tasks.
	minWorkerMemory = 32
)

func init() {
	declare("ol_agent", "worker_memory_mb", 512, "The memory that extraction may take in one worker.")
	declare("ol_agent", "operator_aliases", "", "A JSON object that maps [your own classes](operators.md#your-own-operators) to those with a built-in extractor.")
	declare("ol_agent", "operator_arguments", "", "A JSON object of the [arguments that Airflow does not store](operators.md#arguments-that-airflow-does-not-store), by class or by job name.")
	declare("ol_agent", "namespace_aliases", "", "A JSON object that maps a [dataset namespace](operators.md#names) to the one to report instead.")
	declare("ol_agent", "plugins", "", "The command of each [plugin](plugins.md), one a line or separated by `;`.")
	declare("ol_agent", "catalog_connections", "", "The connections whose [catalog](operators.md#the-catalog) is read: `ID`, or `ID=READER` to log in with another.")
	declare("ol_agent", "catalog_ttl", 5*time.Minute, "How long a table's columns are used before they are read again.")
	declare("ol_agent", "catalog_max_age", time.Hour, "The age of the oldest try that gets today's columns.")
}

func newExtractor(cfg *config.Config, conns *connections.Store, elsewhere catalog.Elsewhere, log zerolog.Logger) (*extraction.Extractor, error) {
	options, err := extractionOptions(cfg, conns, elsewhere, log)
	if err != nil {
		return nil, usageError{err}
	}
	extractor, err := extraction.New(options)
	if err != nil {
		return nil, usageError{fmt.Errorf("%s: %w", cfg.Describe("ol_agent", "operator_aliases"), err)}
	}
	if err := startPlugins(cfg, extractor, options.Pool.Timeout, log); err != nil {
		extractor.Close()
		return nil, usageError{fmt.Errorf("%s: %w", cfg.Describe("ol_agent", "plugins"), err)}
	}
	return extractor, nil
}

func extractionOptions(cfg *config.Config, conns *connections.Store, elsewhere catalog.Elsewhere, log zerolog.Logger) (extraction.Options, error) {
	options := extraction.Options{Connections: conns, Pool: pool.Options{
		Args:        []string{"ol-agent", "worker"},
		Size:        cfg.Int("openlineage", "dag_state_change_process_pool_size"),
		Timeout:     cfg.Duration("openlineage", "execution_timeout"),
		MemoryLimit: int64(cfg.Int("ol_agent", "worker_memory_mb")) << 20,
		Idle:        workerIdle,
	}}
	switch {
	case options.Pool.Size < 1:
		return options, fmt.Errorf("%s must be at least 1", cfg.Describe("openlineage", "dag_state_change_process_pool_size"))
	case options.Pool.Timeout <= 0:
		return options, fmt.Errorf("%s must be above 0", cfg.Describe("openlineage", "execution_timeout"))
	case options.Pool.MemoryLimit < minWorkerMemory<<20:
		return options, fmt.Errorf("%s must be at least %d", cfg.Describe("ol_agent", "worker_memory_mb"), minWorkerMemory)
	}
	for key, into := range map[string]*map[string]string{"operator_aliases": &options.Aliases, "namespace_aliases": &options.Namespaces} {
		if err := cfg.JSON("ol_agent", key, into); err != nil {
			return options, err
		}
		for from, to := range *into {
			if to == "" {
				return options, fmt.Errorf("%s maps %q to nothing", cfg.Describe("ol_agent", key), from)
			}
		}
	}
	options.Catalog = newCatalog(cfg, conns, elsewhere, options.Pool.Timeout, log)
	return options, cfg.JSON("ol_agent", "operator_arguments", &options.Arguments)
}

// newCatalog returns nil if there is nothing to read columns from.
func newCatalog(cfg *config.Config, conns *connections.Store, elsewhere catalog.Elsewhere, timeout time.Duration, log zerolog.Logger) *catalog.Catalog {
	logins := map[string]string{}
	for _, entry := range cfg.List("ol_agent", "catalog_connections") {
		id, reader, _ := strings.Cut(entry, "=")
		logins[strings.TrimSpace(id)] = strings.TrimSpace(cmp.Or(reader, id))
	}
	if len(logins) == 0 && elsewhere == nil {
		return nil
	}
	return catalog.New(catalog.Options{
		Logins: logins, Elsewhere: elsewhere, Locate: conns.Get, Timeout: timeout, Log: log,
		TTL: cfg.Duration("ol_agent", "catalog_ttl"), MaxAge: cfg.Duration("ol_agent", "catalog_max_age"),
		Find: func(ctx context.Context, id string) (catalog.Login, error) {
			full, err := conns.Full(ctx, id)
			return catalog.Login{Connection: full.Connection, User: full.Login, Password: full.Password, Settings: full.Extra}, err
		},
	})
}

func startPlugins(cfg *config.Config, extractor *extraction.Extractor, timeout time.Duration, log zerolog.Logger) error {
	for command := range strings.FieldsFuncSeq(cfg.String("ol_agent", "plugins"), func(r rune) bool { return r == ';' || r == '\n' }) {
		args, err := shellquote.Split(command)
		if err != nil {
			return err
		}
		if len(args) == 0 {
			continue
		}
		plugin, err := plugins.Start(args, timeout, log)
		if err != nil {
			return err
		}
		extractor.AddPlugin(plugin)
	}
	return nil
}
