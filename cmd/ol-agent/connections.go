package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/airflow/connections"
	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/internal/mask"
)

func init() {
	declareOption(config.Option{
		Name: optionName("core", "fernet_key"), Default: "", Dispensable: true,
		Help: "Airflow's key, or several separated by commas. It opens the passwords and extras of the `connection` table.",
	})
	declare("secrets", "backend", "", "Airflow's secrets backend. The agent reads the files of `LocalFilesystemBackend`; any other needs `[ol_agent] secrets_command`.")
	declareOption(config.Option{
		Name: optionName("secrets", "backend_kwargs"), Default: "", Dispensable: true,
		Help: "The backend's arguments, of which the agent reads `connections_file_path` and `variables_file_path`.",
	})
	declare("ol_agent", "connections_file", "", "A file of connections in a format of Airflow's local secrets backend, in place of that backend's.")
	declare("ol_agent", "secrets_command", "", "A [program](#the-secrets-command) that prints a connection, a variable or a `_secret` setting.")
	declare("ol_agent", "connections_max_age", connections.DefaultMaxAge, "How long a connection is used before its source is read again.")
}

// newConnections takes nil for rows where there is no database.
func newConnections(cfg *config.Config, rows connections.Rows, masker *mask.Masker, log zerolog.Logger) (*connections.Store, error) {
	var files struct {
		Connections string `json:"connections_file_path"`
		Variables   string `json:"variables_file_path"`
	}
	backend, command := cfg.String("secrets", "backend"), cfg.String("ol_agent", "secrets_command")
	if strings.HasSuffix(backend, ".LocalFilesystemBackend") {
		if err := cfg.JSON("secrets", "backend_kwargs", &files); err != nil {
			return nil, usageError{err}
		}
	} else if backend != "" && command == "" {
		log.Warn().Msgf("Airflow keeps connections in %s, which the agent cannot read: set [ol_agent] secrets_command", backend)
	}
	options := connections.Options{
		Env:             cfg.Env,
		ConnectionsFile: cmp.Or(cfg.String("ol_agent", "connections_file"), files.Connections),
		VariablesFile:   files.Variables,
		ReadFile:        config.ReadText,
		Rows:            rows,
		FernetKeys:      cfg.String("core", "fernet_key"),
		MaxAge:          cfg.Duration("ol_agent", "connections_max_age"),
		Masker:          masker,
		Log:             log,
	}
	if command != "" {
		options.Command = func(ctx context.Context, kind, name string) (string, error) {
			return config.RunCommand(ctx, command, kind, name)
		}
	}
	store, err := connections.New(options)
	if err != nil {
		return nil, usageError{err}
	}
	return store, nil
}
