package transport

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settings reads one object of a transport's configuration, and remembers the
// mistakes in it for Err. A key matches in any letter case and with or without
// its underscores, since the OpenLineage client has up to three spellings of
// each. An empty value counts as absent. Errors never quote a value that could
// be a credential.
type Settings struct {
	path     string
	values   map[string]any
	asked    []string
	errs     []error
	children []*Settings
}

// NewSettings takes an object as encoding/json decodes it. Errors begin with path.
func NewSettings(path string, values map[string]any) *Settings {
	return &Settings{path: path, values: values}
}

var keyFolder = strings.NewReplacer("_", "", ".", "", "-", "")

func foldKey(key string) string { return keyFolder.Replace(strings.ToLower(key)) }

// Keys lists the keys as they are spelt, sorted.
func (s *Settings) Keys() []string { return slices.Sorted(maps.Keys(s.values)) }

// Value returns nil for a key that is absent.
func (s *Settings) Value(key string) any {
	s.Ignore(key)
	for _, spelt := range append([]string{key}, s.Keys()...) {
		if value := s.values[spelt]; foldKey(spelt) == foldKey(key) && value != nil && value != "" {
			return value
		}
	}
	return nil
}

// Ignore accepts keys that have no effect.
func (s *Settings) Ignore(keys ...string) { s.asked = append(s.asked, keys...) }

// Failf records a mistake in the value of key.
func (s *Settings) Failf(key, format string, args ...any) {
	s.errs = append(s.errs, fmt.Errorf("%s.%s: %w", s.path, key, fmt.Errorf(format, args...)))
}

// String also takes a number or a boolean, which is what an environment
// variable such as an all-digit key turns into.
func (s *Settings) String(key, fallback string) string {
	if value := s.Value(key); value != nil {
		return s.text(key, value)
	}
	return fallback
}

func (s *Settings) text(key string, value any) string {
	switch value.(type) {
	case string, json.Number, bool, int, float64:
		return fmt.Sprint(value)
	}
	s.Failf(key, "expected text")
	return ""
}

// Required is String for a key that has no default.
func (s *Settings) Required(key string) string {
	if s.Value(key) == nil {
		s.Failf(key, "missing")
	}
	return s.String(key, "")
}

// Choice returns one of choices, or the first if the key is absent.
func (s *Settings) Choice(key string, choices ...string) string {
	text := strings.TrimSpace(s.String(key, choices[0]))
	for _, choice := range choices {
		if strings.EqualFold(text, choice) {
			return choice
		}
	}
	s.Failf(key, "%q is not supported; use one of %s", text, strings.Join(choices, ", "))
	return choices[0]
}

// Bool takes true and false in any letter case, and 1 and 0.
func (s *Settings) Bool(key string, fallback bool) bool {
	value, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(s.String(key, strconv.FormatBool(fallback)))))
	if err != nil {
		s.Failf(key, "expected true or false")
		return fallback
	}
	return value
}

// Int returns a whole number from least to most.
func (s *Settings) Int(key string, fallback, least, most int) int {
	value, err := strconv.Atoi(strings.TrimSpace(s.String(key, strconv.Itoa(fallback))))
	if err != nil || value < least || value > most {
		s.Failf(key, "expected a whole number from %d to %d", least, most)
		return fallback
	}
	return value
}

// Seconds returns a positive duration of at most a day.
func (s *Settings) Seconds(key string, fallback time.Duration) time.Duration {
	if s.Value(key) == nil {
		return fallback
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(s.String(key, "")), 64)
	if inRange := seconds >= 0.001 && seconds <= 86400; err != nil || !inRange {
		s.Failf(key, "expected a number of seconds from 0.001 to 86400")
		return fallback
	}
	return time.Duration(seconds * float64(time.Second))
}

// Strings takes a list, or a single value as a list of one.
func (s *Settings) Strings(key string, fallback ...string) []string {
	value := s.Value(key)
	if value == nil {
		return fallback
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = s.text(key, item)
	}
	return texts
}

// StringMap returns an object whose keys are the user's own, such as headers.
func (s *Settings) StringMap(key string) map[string]string {
	object := s.Object(key)
	texts := map[string]string{}
	for name, value := range object.values {
		if object.Ignore(name); value != nil {
			texts[name] = object.text(name, value)
		}
	}
	return texts
}

// Object returns the settings under key, which are empty if it is absent.
func (s *Settings) Object(key string) *Settings { return s.Child(key, s.Value(key)) }

// Child returns the settings in value, whose mistakes Err then includes.
func (s *Settings) Child(name string, value any) *Settings {
	values, isObject := value.(map[string]any)
	if !isObject && value != nil {
		s.Failf(name, "expected an object")
	}
	child := NewSettings(s.path+"."+name, values)
	s.children = append(s.children, child)
	return child
}

// Err reports every mistake, and every key that nobody has asked for.
func (s *Settings) Err() error {
	errs := slices.Clone(s.errs)
	for _, key := range s.Keys() {
		asked := slices.ContainsFunc(s.asked, func(known string) bool { return foldKey(known) == foldKey(key) })
		if !asked && s.values[key] != nil {
			known := slices.Compact(slices.Sorted(slices.Values(s.asked)))
			errs = append(errs, fmt.Errorf("%s: the key %q is not supported; the keys here are %s", s.path, key, strings.Join(known, ", ")))
		}
	}
	for _, child := range s.children {
		errs = append(errs, child.Err())
	}
	return errors.Join(errs...)
}
