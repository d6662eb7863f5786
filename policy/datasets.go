package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/ol-agent/ol-agent/lineage"
)

// Exclusion is the list of patterns that applies to some datasets of a task.
type Exclusion struct {
	// Reasons says where the list comes from.
	Reasons []string

	patterns   []*pattern
	resolution *resolution
}

// Exclusion resolves exclude_datasets for the datasets that a hook class
// reports, or with no hook for all others.
func (p *Policy) Exclusion(dag *lineage.DAG, task *lineage.Task, hook string) *Exclusion {
	return p.resolve(taskSubject(dag, task)).exclusion(hook)
}

func (r *resolution) exclusion(hook string) *Exclusion {
	return r.exclusions.get(hook, func() *Exclusion {
		rules := slices.DeleteFunc(slices.Clone(r.rules), func(r *rule) bool { return hook == "" && r.hook != nil })
		winner, reasons := r.choose(exclusionControl, r.narrow(rules, hook, func(r *rule) *matcher { return r.hook }))
		exclusion := &Exclusion{Reasons: reasons, resolution: r}
		if winner != nil {
			exclusion.patterns = winner.exclude
		}
		return exclusion
	})
}

// Patterns returns the list.
func (e *Exclusion) Patterns() []string { return sources(e.patterns) }

// Excludes reports whether a dataset, written as namespace/name, is dropped. It
// is if a pattern runs out of time on it.
func (e *Exclusion) Excludes(dataset string) bool {
	return slices.ContainsFunc(e.patterns, func(p *pattern) bool {
		matched, err := p.match(dataset)
		if err != nil {
			r := e.resolution
			r.policy.audit(zerolog.WarnLevel, r.subject, fmt.Sprintf("the pattern %q took over %s on a dataset, which is excluded", p.source, matchTimeout))
		}
		return matched || err != nil
	})
}

func identity(id lineage.DatasetID) string {
	if strings.HasPrefix(id.Name, "/") {
		return id.Namespace + id.Name
	}
	return id.Namespace + "/" + id.Name
}

// Filter drops the excluded datasets from a try's lineage, its queries and its
// column lineage. It changes no slice, since reports may share them.
func (p *Policy) Filter(report *lineage.Report) {
	if report.Task == nil {
		return
	}
	f := filter{resolution: p.resolve(taskSubject(report.DAG, report.Task)), controls: &report.Controls}
	if !f.mayExclude {
		return
	}
	found := &report.Lineage
	found.Inputs, found.Outputs = f.edges(found.Inputs, found.Outputs, "")
	found.Queries = slices.Clone(found.Queries)
	for i := range found.Queries {
		query := &found.Queries[i]
		query.Inputs, query.Outputs = f.edges(query.Inputs, query.Outputs, query.Hook)
	}
	found.Events = slices.Clone(found.Events)
	for i := range found.Events {
		event := &found.Events[i]
		event.Inputs, event.Outputs = f.edges(event.Inputs, event.Outputs, "")
	}
}

type filter struct {
	*resolution
	controls *lineage.Controls
}

func (f *filter) excludes(id lineage.DatasetID, hook string) bool {
	exclusion := f.exclusion(hook)
	if len(exclusion.patterns) == 0 || !exclusion.Excludes(identity(id)) {
		return false
	}
	for _, reason := range exclusion.Reasons {
		if !slices.Contains(f.controls.Reasons, reason) {
			f.controls.Reasons = append(slices.Clip(f.controls.Reasons), reason)
		}
	}
	return true
}

func (f *filter) edges(inputs, outputs []lineage.Dataset, queryHook string) (keptInputs, keptOutputs []lineage.Dataset) {
	hookOf := func(dataset lineage.Dataset) string { return cmp.Or(dataset.Hook, queryHook) }
	excluded := func(dataset lineage.Dataset) bool { return f.excludes(dataset.DatasetID, hookOf(dataset)) }
	keptInputs, keptOutputs = without(inputs, excluded), without(outputs, excluded)
	if !slices.ContainsFunc(keptOutputs, hasSources) {
		return keptInputs, keptOutputs
	}
	// A source that is an input shares its fate, whichever hook reported the
	// output, and no pattern meets a dataset once for each of its columns.
	dropped := make(map[lineage.DatasetID]bool, len(inputs))
	for _, input := range inputs {
		dropped[input.DatasetID] = true
	}
	for _, input := range keptInputs {
		dropped[input.DatasetID] = false
	}
	keptOutputs = slices.Clone(keptOutputs)
	for i := range keptOutputs {
		output := &keptOutputs[i]
		gone := func(source lineage.ColumnSource) bool {
			verdict, known := dropped[source.DatasetID]
			if !known {
				verdict = f.excludes(source.DatasetID, hookOf(*output))
				dropped[source.DatasetID] = verdict
			}
			return verdict
		}
		output.Influences = without(output.Influences, gone)
		output.Columns = withoutSources(output.Columns, gone)
		output.Facets = withoutFacetSources(output.Facets, gone)
	}
	return keptInputs, keptOutputs
}

func without[T any](items []T, unwanted func(T) bool) []T {
	first := slices.IndexFunc(items, unwanted)
	if first < 0 {
		return items
	}
	return append(items[:first:first], slices.DeleteFunc(slices.Clone(items[first+1:]), unwanted)...)
}
