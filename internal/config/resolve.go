package config

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The suffixes with which an option names a command or a secret that holds its value.
const (
	commandSuffix = "_cmd"
	secretSuffix  = "_secret"
)

type resolver struct {
	Sources
	file ini
	cfg  *Config
}

// spelling is an option's text where it was found, before any command has run.
type spelling struct{ text, suffix, origin string }

func (r *resolver) resolveAll(ctx context.Context) error {
	var errs []error
	for _, option := range r.Options {
		if len(r.Sections) > 0 && !slices.Contains(r.Sections, option.Section) {
			continue
		}
		resolved, err := r.resolve(ctx, option)
		r.cfg.values[option.Name] = resolved
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *resolver) resolve(ctx context.Context, option Option) (setting, error) {
	resolved := setting{value: option.Default}
	if text, ok := option.Default.(string); ok {
		resolved.value = strings.ReplaceAll(text, "{AIRFLOW_HOME}", r.cfg.Home)
	}
	found, err := r.find(option)
	if err == nil {
		found.text, err = r.fetch(ctx, found)
	}
	_, isText := option.Default.(string)
	if err == nil && found.origin != "" && (isText || strings.TrimSpace(found.text) != "") {
		resolved.origin = found.origin
		resolved.value, err = option.parse(found.text)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", describe(option.Name, found.origin), err)
		if !option.Dispensable {
			return resolved, err
		}
		r.cfg.Warnings = append(r.cfg.Warnings, err.Error()+"; going on without it")
	}
	switch legacy := r.Env[option.Legacy]; {
	case resolved.value == false && isTrue(legacy):
		return setting{true, option.Legacy}, nil
	case resolved.value == "" && legacy != "":
		return setting{legacy, option.Legacy}, nil
	}
	return resolved, nil
}

// find returns the strongest spelling of an option, with no origin if there is none.
func (r *resolver) find(option Option) (spelling, error) {
	if flag, ok := r.Flags[option.Name]; ok {
		return spelling{text: flag.Value, origin: flag.Name}, nil
	}
	names := []Name{option.Name}
	if option.Former != (Name{}) {
		names = append(names, option.Former)
	}
	suffixes := []string{"", commandSuffix, secretSuffix}
	for _, name := range names {
		for _, suffix := range suffixes {
			variable := name.Variable() + strings.ToUpper(suffix)
			if text, ok := r.Env[variable]; ok {
				return spelling{text, suffix, variable}, nil
			}
		}
	}
	for _, suffix := range suffixes {
		for _, name := range names {
			if entry := r.file.find(name.Section, name.Key+suffix); entry != nil {
				text, err := r.file.value(name.Section, entry, 0)
				return spelling{text, suffix, r.place(entry)}, err
			}
		}
	}
	return spelling{}, nil
}

func (r *resolver) place(e *entry) string { return fmt.Sprintf("%s:%d", r.cfg.Path, e.line) }

func (r *resolver) fetch(ctx context.Context, found spelling) (string, error) {
	switch {
	case found.suffix == "" || found.text == "":
		return r.Env.expand(found.text), nil
	case found.suffix == commandSuffix:
		return RunCommand(ctx, found.text)
	}
	command, err := r.find(Option{Name: r.SecretsCommand})
	if err != nil {
		return "", err
	}
	if command.text == "" || command.suffix != "" {
		return "", fmt.Errorf("it is kept in a secrets backend: set %s to a program that reads it", r.SecretsCommand)
	}
	text, err := RunCommand(ctx, r.Env.expand(command.text), "config", found.text)
	if err == nil && text == "" {
		err = fmt.Errorf("%s has no secret %q", r.SecretsCommand, found.text)
	}
	return text, err
}
