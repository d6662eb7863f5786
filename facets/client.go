package facets

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/go-viper/mapstructure/v2"

	"github.com/ol-agent/ol-agent/internal/version"
	"github.com/ol-agent/ol-agent/lineage"
)

// Client is the part of the OpenLineage client's configuration that changes events.
type Client struct {
	JobTags, RunTags map[string]string
	// Environment holds the variables to report, masked.
	Environment map[string]string
	Location    SourceLocation
	// Drops picks the job names whose events are not sent.
	Drops func(job string) bool
	// Trimmers is empty unless datasets are to be reduced.
	Trimmers []trimmer
}

// SourceLocation is the repository of the DAGs. It is reported if it has a URL.
type SourceLocation struct {
	Disabled          *bool
	RepoURL           string `mapstructure:"repo_url"`
	Version           string
	Tag               string
	Branch            string
	PullRequestNumber string `mapstructure:"pull_request_number"`
}

type filter struct{ Type, Match, Regex string }

// ParseClient reads the client's merged configuration. The function variable
// returns the masked value of an environment variable.
func ParseClient(config map[string]any, variable func(name string) (string, bool)) (Client, error) {
	var stated struct {
		Filters []filter
		Tags    struct{ Job, Run map[string]any }
		Facets  struct {
			Variables []string       `mapstructure:"environment_variables"`
			Location  SourceLocation `mapstructure:"source_code_location"`
		}
		Dataset struct {
			Reducing bool     `mapstructure:"reducing_enabled"`
			Disabled []string `mapstructure:"disabled_trimmers"`
			Extra    []string `mapstructure:"extra_trimmers"`
		}
	}
	if err := mapstructure.WeakDecode(config, &stated); err != nil {
		return Client{}, fmt.Errorf("OpenLineage client configuration: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	client := Client{JobTags: tagValues(stated.Tags.Job), RunTags: tagValues(stated.Tags.Run), Environment: map[string]string{}}
	for _, name := range stated.Facets.Variables {
		if value, ok := variable(name); ok {
			client.Environment[name] = value
		}
	}
	if location := stated.Facets.Location; location.Disabled != nil && !*location.Disabled {
		client.Location = location
	}
	if dataset := stated.Dataset; dataset.Reducing {
		if len(dataset.Extra) > 0 {
			return Client{}, errors.New("OpenLineage client configuration: dataset.extra_trimmers names Python classes, which the agent cannot run; remove it")
		}
		for _, builtin := range builtinTrimmers {
			if !slices.Contains(dataset.Disabled, "openlineage.client.dataset.trimmers."+builtin.class) {
				client.Trimmers = append(client.Trimmers, builtin.trim)
			}
		}
	}
	var err error
	client.Drops, err = compileFilters(stated.Filters)
	return client, err
}

// tagValues keeps the values that the client does: scalars that are not empty.
func tagValues(stated map[string]any) map[string]string {
	values := map[string]string{}
	for key, value := range stated {
		switch value.(type) {
		case nil, map[string]any, []any:
		default:
			if text := fmt.Sprint(value); text != "" {
				values[key] = text
			}
		}
	}
	return values
}

// filterTimeout stops a pattern that backtracks without end. Its event is kept.
const filterTimeout = time.Second

func compileFilters(filters []filter) (func(string) bool, error) {
	if len(filters) == 0 {
		return nil, nil
	}
	exact := map[string]bool{}
	var patterns []*regexp2.Regexp
	for i, f := range filters {
		switch {
		case f.Type == "exact" && f.Match != "":
			exact[f.Match] = true
		case f.Type == "regex" && f.Regex != "":
			// Python's re.match is anchored at the start only.
			pattern, err := regexp2.Compile(`\A(?:`+f.Regex+`)`, regexp2.RE2)
			if err != nil {
				return nil, fmt.Errorf("OpenLineage client configuration: filter %d: %w", i+1, err)
			}
			pattern.MatchTimeout = filterTimeout
			patterns = append(patterns, pattern)
		default:
			return nil, fmt.Errorf(`OpenLineage client configuration: filter %d needs type "exact" with match, or type "regex" with regex`, i+1)
		}
	}
	return func(job string) bool {
		return exact[job] || slices.ContainsFunc(patterns, func(pattern *regexp2.Regexp) bool {
			matched, _ := pattern.MatchString(job)
			return matched
		})
	}, nil
}

type tag struct{ Key, Value, Source string }

func (c *Client) jobTags(existing []tag) []tag { return mergeTags(existing, userTags(c.JobTags)) }

func (c *Client) runTags(existing []tag) []tag {
	own := tag{"openlineage_client_version", version.Version, "OPENLINEAGE_CLIENT"}
	return mergeTags(existing, append(userTags(c.RunTags), own))
}

func userTags(values map[string]string) []tag {
	var tags []tag
	for _, key := range sortedKeys(values) {
		tags = append(tags, tag{key, values[key], "USER"})
	}
	return tags
}

// mergeTags lets an added tag replace one with its key in any letter case, whose
// spelling it takes.
func mergeTags(existing, added []tag) []tag {
	var kept []tag
	for _, old := range existing {
		if i := slices.IndexFunc(added, func(t tag) bool { return strings.EqualFold(t.Key, old.Key) }); i >= 0 {
			added[i].Key = old.Key
		} else {
			kept = append(kept, old)
		}
	}
	return append(kept, added...)
}

func (w *writer) tags(of *family, tags []tag) {
	if len(tags) == 0 {
		return
	}
	w.facet(of, "tags")
	w.array("tags")
	for _, t := range tags {
		w.begin()
		w.text("key", t.Key)
		w.text("value", t.Value)
		w.optional("source", t.Source)
		w.end()
	}
	w.endArray()
	w.end()
}

func (e *Encoder) clientRunFacets(w *writer, supplied lineage.Facets) {
	if supplied["environmentVariables"] == nil {
		w.raw(e.environmentFacet)
	}
	if supplied["tags"] != nil {
		var facet struct{ Tags []tag }
		if json.Unmarshal(supplied["tags"], &facet) == nil {
			w.tags(runFacets, e.Client.runTags(facet.Tags))
			return
		}
	}
	w.raw(e.runTagsFacet)
}

func (c *Client) environment(w *writer) {
	if len(c.Environment) == 0 {
		return
	}
	w.facet(runFacets, "environmentVariables")
	w.array("environmentVariables")
	for _, name := range sortedKeys(c.Environment) {
		w.begin()
		w.text("name", name)
		w.text("value", c.Environment[name])
		w.end()
	}
	w.endArray()
	w.end()
}

func (l *SourceLocation) write(w *writer) {
	if l.RepoURL == "" {
		return
	}
	w.facet(jobFacets, "sourceCodeLocation")
	w.text("type", "git")
	w.text("url", l.RepoURL)
	w.text("repoUrl", l.RepoURL)
	w.optional("version", l.Version)
	w.optional("branch", l.Branch)
	w.optional("tag", l.Tag)
	w.optional("pullRequestNumber", l.PullRequestNumber)
	w.end()
}

func sortedKeys[V any](of map[string]V) []string { return slices.Sorted(maps.Keys(of)) }
