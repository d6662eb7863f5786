package main

import (
	"context"
	"fmt"
	"os"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/airflow/connections"
	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/factory"
	"github.com/ol-agent/ol-agent/transport/file"
)

// newDestinations returns those that are set and switched on, which may be none.
func newDestinations(ctx context.Context, cfg *config.Config, client map[string]any, encoder transport.Encoder,
	conns *connections.Store, log zerolog.Logger,
) (destinations []transport.Destination, err error) {
	if settings, isSet := client["transport"].(map[string]any); isSet && switches(cfg).OpenLineage {
		destinations, err = factory.Destinations(settings, factory.Options{Encoder: encoder, Env: cfg.Env, Console: os.Stdout, Log: log})
		if err != nil {
			return nil, usageError{err}
		}
	}
	hubs, err := dataHubDestinations(ctx, cfg, conns, log)
	return append(destinations, hubs...), err
}

// shadowDestination appends events to a file, one to a line.
func shadowDestination(path string, encoder transport.Encoder) (transport.Destination, error) {
	if err := file.CheckWritable(path); err != nil {
		return transport.Destination{}, usageError{fmt.Errorf("--shadow: %w", err)}
	}
	return transport.Destination{Name: "shadow", Encoder: encoder, Sender: file.NewLines(path)}, nil
}
