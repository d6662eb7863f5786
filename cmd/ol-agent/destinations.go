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
func newDestinations(_ context.Context, cfg *config.Config, client map[string]any, encoder transport.Encoder,
	_ *connections.Store, log zerolog.Logger,
) ([]transport.Destination, error) {
	settings, isSet := client["transport"].(map[string]any)
	if !isSet || !switches(cfg).OpenLineage {
		return nil, nil
	}
	destinations, err := factory.Destinations(settings, factory.Options{Encoder: encoder, Env: cfg.Env, Console: os.Stdout, Log: log})
	if err != nil {
		return nil, usageError{err}
	}
	return destinations, nil
}

// shadowDestination appends events to a file, one to a line.
func shadowDestination(path string, encoder transport.Encoder) (transport.Destination, error) {
	if err := file.CheckWritable(path); err != nil {
		return transport.Destination{}, usageError{fmt.Errorf("--shadow: %w", err)}
	}
	return transport.Destination{Name: "shadow", Encoder: encoder, Sender: file.NewLines(path)}, nil
}
