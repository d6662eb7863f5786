package main

import (
	"io"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/internal/config"
	"github.com/ol-agent/ol-agent/internal/mask"
)

var logLevels = map[string]zerolog.Level{
	"debug": zerolog.DebugLevel, "info": zerolog.InfoLevel, "warning": zerolog.WarnLevel, "warn": zerolog.WarnLevel,
	"error": zerolog.ErrorLevel,
}

func init() {
	declareOption(config.Option{
		Name: optionName("ol_agent", "log_level"), Default: "info", Choices: []string{"debug", "info", "warning", "warn", "error"},
		Help: "The lowest level that is logged.",
	})
	declareOption(config.Option{
		Name: optionName("ol_agent", "log_format"), Default: "auto", Choices: []string{"auto", "text", "json"},
		Help: "The format of the log: by default, text on a terminal and JSON elsewhere.",
	})
	declare("core", "sensitive_var_conn_names", "", "More words that make a key sensitive, separated by commas.")
}

// newMasker returns a masker that knows the secrets among the settings.
func newMasker(cfg *config.Config) *mask.Masker {
	masker := mask.New(mask.Options{SensitiveKeys: cfg.List("core", "sensitive_var_conn_names")})
	for name, text := range cfg.Texts() {
		if name != optionName("ol_agent", "secrets_command") {
			masker.AddFrom(name.Key, text)
		}
	}
	return masker
}

// newLogger logs to standard error, beginning with the settings' warnings.
func newLogger(cfg *config.Config, masker *mask.Masker) zerolog.Logger {
	var out io.Writer = os.Stderr
	terminal := isatty.IsTerminal(os.Stderr.Fd())
	if format := cfg.String("ol_agent", "log_format"); format == "text" || format == "auto" && terminal {
		out = zerolog.ConsoleWriter{
			Out: os.Stderr, TimeFormat: time.RFC3339,
			NoColor: !terminal || strings.TrimSpace(cfg.Env["NO_COLOR"]) != "",
		}
	}
	log := zerolog.New(masker.Writer(out)).Level(logLevels[cfg.String("ol_agent", "log_level")]).With().Timestamp().Logger()
	for _, warning := range cfg.Warnings {
		log.Warn().Msg(warning)
	}
	return log
}
