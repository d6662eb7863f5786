package connections

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var yamlLine = regexp.MustCompile(`line \d+`)

// readFile reads a file of Airflow's local secrets backend.
func (s *Store) readFile(path string) (map[string]any, error) {
	if path == "" {
		return nil, nil
	}
	text, err := s.options.ReadFile(path)
	if err != nil {
		return nil, err
	}
	entries := map[string]any{}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".json":
		if !decode(text, &entries) {
			return nil, fmt.Errorf("%s is not a JSON object", path)
		}
	case ".yaml", ".yml":
		if err := yaml.Unmarshal([]byte(text), &entries); err != nil {
			// The parser's message may quote a secret.
			return nil, fmt.Errorf("%s is not a YAML mapping with each key once: see %s", path, cmp.Or(yamlLine.FindString(err.Error()), "line 1"))
		}
	case ".env":
		for i, line := range strings.Split(text, "\n") {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			key, value, _ := strings.Cut(line, "=")
			if key = strings.TrimSpace(key); key == "" || value == "" || entries[key] != nil {
				return nil, fmt.Errorf("%s, line %d: expected name=value, with each name once", path, i+1)
			}
			entries[key] = value
		}
	default:
		return nil, fmt.Errorf("%s: the name of a secrets file ends in .json, .yaml, .yml or .env", path)
	}
	return entries, nil
}

func parseEntry(value any) (Full, error) {
	if list, ok := value.([]any); ok && len(list) == 1 {
		value = list[0]
	}
	switch value := value.(type) {
	case string:
		return parse(value)
	case map[string]any:
		return parseFields(value)
	}
	return Full{}, errors.New("expected one URI or one object")
}
