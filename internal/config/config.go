// Package config reads Airflow's settings, with Airflow's precedence: a flag,
// the environment, airflow.cfg, the default. Load resolves and checks every
// option, so reading one afterwards cannot fail.
package config

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"
)

// Sources says what Load reads.
type Sources struct {
	Options []Option
	// Flags holds the values given on the command line.
	Flags map[Name]Flag
	// Path is an airflow.cfg that must exist. Without it, Airflow's is read if
	// there is one.
	Path string
	Env  Env
	// OwnSections are checked for misspelt options.
	OwnSections []string
	// Sections limits the options that are resolved, so that no _cmd of another
	// section runs. Empty means all.
	Sections []string
	// SecretsCommand is the option that names the program behind _secret.
	SecretsCommand Name
}

// Flag is a command-line flag that stands for an option.
type Flag struct{ Name, Value string }

// Config holds the value of each option.
type Config struct {
	// Home is AIRFLOW_HOME.
	Home string
	// Path is the airflow.cfg that was read, or empty.
	Path string
	Env  Env
	// Warnings are the mistakes that did not stop Load.
	Warnings []string

	values map[Name]setting
}

type setting struct {
	value any
	// origin is empty for a default.
	origin string
}

// Load reads the settings.
func Load(ctx context.Context, sources Sources) (*Config, error) {
	env := sources.Env
	cfg := &Config{Env: env, Home: env.expand(cmp.Or(env["AIRFLOW_HOME"], "~/airflow")), values: map[Name]setting{}}
	named := cmp.Or(sources.Path, env.expand(env["AIRFLOW_CONFIG"]))
	path := cmp.Or(named, filepath.Join(cfg.Home, "airflow.cfg"))
	r := resolver{Sources: sources, cfg: cfg}
	switch text, err := ReadText(path); {
	case err == nil:
		cfg.Path = path
		if r.file, err = parseINI(text); err != nil {
			return nil, fmt.Errorf("%s, %w", path, err)
		}
	case named != "" || !errors.Is(err, fs.ErrNotExist):
		// Going on without a file that holds a policy would let everything through.
		return nil, fmt.Errorf("read the settings: %w", err)
	}
	cfg.Warnings = r.misspellings()
	if err := r.resolveAll(ctx); err != nil {
		return nil, err
	}
	return cfg, nil
}

func (c *Config) get(section, key string) setting {
	found, ok := c.values[Name{section, key}]
	if !ok {
		panic(fmt.Sprintf("[%s] %s is not declared", section, key))
	}
	return found
}

// String returns an option that is declared with a string default.
func (c *Config) String(section, key string) string { return c.get(section, key).value.(string) }

// Bool returns an option that is declared with a bool default.
func (c *Config) Bool(section, key string) bool { return c.get(section, key).value.(bool) }

// Int returns an option that is declared with an int default.
func (c *Config) Int(section, key string) int { return c.get(section, key).value.(int) }

// Duration returns an option that is declared with a time.Duration default.
func (c *Config) Duration(section, key string) time.Duration {
	return c.get(section, key).value.(time.Duration)
}

// List splits a string option at commas, semicolons and line ends.
func (c *Config) List(section, key string) []string {
	var items []string
	separator := func(r rune) bool { return r == ',' || r == ';' || r == '\n' }
	for item := range strings.FieldsFuncSeq(c.String(section, key), separator) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// JSON decodes a string option into target, which an empty option leaves alone.
// Numbers of no declared type become json.Number.
func (c *Config) JSON(section, key string, target any) error {
	text := c.String(section, key)
	if strings.TrimSpace(text) == "" {
		return nil
	}
	if err := decodeJSON(text, target); err != nil {
		return fmt.Errorf("%s: %w", c.Describe(section, key), err)
	}
	return nil
}

// Texts returns the string options that are set.
func (c *Config) Texts() map[Name]string {
	texts := map[Name]string{}
	for name, found := range c.values {
		if text, ok := found.value.(string); ok && found.origin != "" {
			texts[name] = text
		}
	}
	return texts
}

// IsSet reports whether anything but the default gave the option its value.
func (c *Config) IsSet(section, key string) bool { return c.get(section, key).origin != "" }

// Origin names the flag, the variable or the line that set the option.
func (c *Config) Origin(section, key string) string {
	return cmp.Or(c.get(section, key).origin, "the default")
}

// Describe names the option and its origin, for a message.
func (c *Config) Describe(section, key string) string {
	return describe(Name{section, key}, c.Origin(section, key))
}

func describe(name Name, origin string) string { return fmt.Sprintf("%s (from %s)", name, origin) }

func decodeJSON(text string, target any) error {
	// Unlike a Decoder, Unmarshal refuses whatever follows the value.
	var syntax *json.SyntaxError
	if err := json.Unmarshal([]byte(text), new(json.RawMessage)); errors.As(err, &syntax) {
		return fmt.Errorf("not valid JSON at character %d: %w", syntax.Offset, err)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(target)
	if mismatch := (*json.UnmarshalTypeError)(nil); errors.As(err, &mismatch) {
		return fmt.Errorf("a JSON %s does not belong at character %d", mismatch.Value, mismatch.Offset)
	}
	return err
}
