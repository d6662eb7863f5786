package main

import (
	"github.com/spf13/cobra"

	"github.com/ol-agent/ol-agent/internal/config"
)

// declaredOptions is filled by the file that reads each option.
var declaredOptions []config.Option

// declare adds an option. Its default is a string, a bool, an int or a
// time.Duration, and help is its line in docs/settings.md.
func declare(section, key string, defaultValue any, help string) {
	declareOption(config.Option{Name: optionName(section, key), Default: defaultValue, Help: help})
}

func declareOption(option config.Option) { declaredOptions = append(declaredOptions, option) }

func optionName(section, key string) config.Name { return config.Name{Section: section, Key: key} }

var settingsFlags = []struct {
	flag   string
	option config.Name
	usage  string
}{
	{"db", optionName("database", "sql_alchemy_conn"), "`URL` of Airflow's metadata database"},
	{"logs", optionName("logging", "base_log_folder"), "`DIR` that holds Airflow's task logs"},
	{"state", optionName("ol_agent", "state"), "`DIR` or postgres:// URL for the agent's own state"},
	{"listen", optionName("ol_agent", "listen"), "`ADDR` of the page, /metrics and /healthz"},
	{"log-level", optionName("ol_agent", "log_level"), "lowest `LEVEL` to log: debug, info, warning or error"},
}

func init() {
	declareOption(config.Option{
		Name: optionName("database", "sql_alchemy_conn"), Former: optionName("core", "sql_alchemy_conn"),
		Default: "sqlite:///{AIRFLOW_HOME}/airflow.db", Help: "Airflow's metadata database.",
	})
	declare("logging", "base_log_folder", "{AIRFLOW_HOME}/logs", "The folder of Airflow's task logs.")
	declare("ol_agent", "state", "{AIRFLOW_HOME}/ol-agent", "The folder of the agent's own state, or a `postgres://` URL.")
	declare("ol_agent", "listen", "127.0.0.1:8795", "The address of the page, `/metrics` and `/healthz`.")
}

func addConfigFlag(cmd *cobra.Command) {
	cmd.Flags().String("config", "", "`FILE` to read in place of $AIRFLOW_HOME/airflow.cfg")
}

func addSettingsFlags(cmd *cobra.Command) {
	addConfigFlag(cmd)
	for _, f := range settingsFlags {
		cmd.Flags().String(f.flag, "", f.usage+", for "+f.option.String())
	}
}

// loadSettings resolves the options of the given sections, or of all of them.
func loadSettings(cmd *cobra.Command, sections ...string) (*config.Config, error) {
	sources := config.Sources{
		Options:        declaredOptions,
		Flags:          map[config.Name]config.Flag{},
		Env:            config.ProcessEnv(),
		OwnSections:    []string{"openlineage", "ol_agent"},
		Sections:       sections,
		SecretsCommand: optionName("ol_agent", "secrets_command"),
	}
	if flag := cmd.Flags().Lookup("config"); flag != nil {
		sources.Path = flag.Value.String()
	}
	for _, f := range settingsFlags {
		if flag := cmd.Flags().Lookup(f.flag); flag != nil && flag.Changed {
			sources.Flags[f.option] = config.Flag{Name: "--" + f.flag, Value: flag.Value.String()}
		}
	}
	cfg, err := config.Load(cmd.Context(), sources)
	if err != nil {
		return nil, usageError{err}
	}
	return cfg, nil
}
