package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// misspellings finds what was meant for one of our sections and sets nothing.
func (r *resolver) misspellings() []string {
	var warnings, variables []string
	keys := map[string][]string{}
	for _, option := range r.Options {
		if slices.Contains(r.OwnSections, option.Section) {
			keys[option.Section] = append(keys[option.Section], option.Key)
			variables = append(variables, option.Variable())
		}
	}
	for section, entries := range r.file {
		if keys[section] == nil {
			if meant, distance := nearest(section, r.OwnSections); distance <= 2 {
				warnings = append(warnings, fmt.Sprintf("%s: the section [%s] is ignored; did you mean [%s]?", r.cfg.Path, section, meant))
			}
			continue
		}
		for key, entry := range entries {
			if !isSpelt(key, keys[section], commandSuffix, secretSuffix) {
				meant, _ := nearest(key, keys[section])
				warnings = append(warnings, fmt.Sprintf("%s: %s is not an option; did you mean %s?", r.place(entry), Name{section, key}, r.suggest(key, section, meant)))
			}
		}
	}
	for variable := range r.Env {
		upper := strings.ToUpper(variable)
		if !strings.HasPrefix(upper, "AIRFLOW_") || isSpelt(variable, variables, "_CMD", "_SECRET") {
			continue
		}
		ours := slices.ContainsFunc(r.OwnSections, func(section string) bool {
			return strings.HasPrefix(upper, Name{Section: section}.Variable())
		})
		if meant, distance := nearest(variable, variables); ours || distance <= 2 {
			warnings = append(warnings, fmt.Sprintf("%s is not an option; did you mean %s?", variable, meant))
		}
	}
	slices.Sort(warnings)
	return warnings
}

// suggest prefers the same key in another section to a similar key in this one.
func (r *resolver) suggest(key, section, similar string) Name {
	for _, option := range r.Options {
		if option.Key == key {
			return option.Name
		}
	}
	return Name{section, similar}
}

func isSpelt(word string, known []string, suffixes ...string) bool {
	return slices.ContainsFunc(known, func(name string) bool {
		rest, ok := strings.CutPrefix(word, name)
		return ok && (rest == "" || slices.Contains(suffixes, rest))
	})
}

func nearest(word string, known []string) (best string, distance int) {
	const longestCompared = 100
	word = strings.ToLower(word[:min(len(word), longestCompared)])
	distance = 2 * longestCompared
	for _, name := range known {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(name)); d < distance {
			best, distance = name, d
		}
	}
	return best, distance
}
