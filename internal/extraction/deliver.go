package extraction

import (
	"maps"
	"slices"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// deliver gives each of an item's reports a copy of its answer, which later
// stages are free to change.
func (e *Extractor) deliver(it *item) {
	found := it.answer.Lineage
	found.Problems = append(found.Problems, it.problems...)
	found.Notes = append(found.Notes, it.notes...)
	if len(e.options.Namespaces) > 0 {
		e.rename(&found)
	}
	for i, report := range it.reports {
		report.Lineage = found
		if i < len(it.reports)-1 {
			report.Lineage = clone(found)
		}
		if report.Event != lineage.Complete {
			// Backends act on a DROP, so only a change that is sure to have happened is named.
			for i := range report.Lineage.Outputs {
				report.Lineage.Outputs[i].Lifecycle, report.Lineage.Outputs[i].Previous = "", lineage.DatasetID{}
			}
		}
		addEvidenceProblems(report)
	}
}

// addEvidenceProblems names the missing evidence that has cost the try something.
func addEvidenceProblems(report *lineage.Report) {
	lacksField := slices.ContainsFunc(report.Lineage.Problems, func(problem lineage.Problem) bool {
		return problem.Kind == lineage.CutOff || problem.Kind == lineage.NotRendered
	})
	for _, problem := range report.Evidence.Problems {
		if lacksField || problem.Kind == lineage.UnreadableDAG {
			report.Lineage.Problems = append(report.Lineage.Problems, problem)
		}
	}
}

// rename applies Options.Namespaces.
func (e *Extractor) rename(found *lineage.Lineage) {
	namespace := func(old *string) {
		if renamed, ok := e.options.Namespaces[*old]; ok {
			*old = renamed
		}
	}
	sources := func(sources []lineage.ColumnSource) {
		for i := range sources {
			namespace(&sources[i].Namespace)
		}
	}
	datasets := func(datasets []lineage.Dataset) []lineage.Dataset {
		// Datasets can share their columns, which must be renamed only once.
		datasets = cloneDatasets(datasets)
		for i := range datasets {
			namespace(&datasets[i].Namespace)
			namespace(&datasets[i].Previous.Namespace)
			sources(datasets[i].Influences)
			for _, column := range datasets[i].Columns {
				sources(column.Sources)
			}
		}
		return naming.Merge(datasets)
	}
	found.Inputs, found.Outputs = datasets(found.Inputs), datasets(found.Outputs)
	for i := range found.Queries {
		query := &found.Queries[i]
		namespace(&query.Namespace)
		query.Inputs, query.Outputs = datasets(query.Inputs), datasets(query.Outputs)
	}
}

func clone(found lineage.Lineage) lineage.Lineage {
	found.Inputs, found.Outputs = cloneDatasets(found.Inputs), cloneDatasets(found.Outputs)
	found.RunFacets, found.JobFacets = maps.Clone(found.RunFacets), maps.Clone(found.JobFacets)
	found.Problems, found.Notes = slices.Clone(found.Problems), slices.Clone(found.Notes)
	found.Queries = slices.Clone(found.Queries)
	for i := range found.Queries {
		query := &found.Queries[i]
		query.Inputs, query.Outputs = cloneDatasets(query.Inputs), cloneDatasets(query.Outputs)
	}
	return found
}

func cloneDatasets(datasets []lineage.Dataset) []lineage.Dataset {
	datasets = slices.Clone(datasets)
	for i := range datasets {
		dataset := &datasets[i]
		dataset.Facets, dataset.IOFacets = maps.Clone(dataset.Facets), maps.Clone(dataset.IOFacets)
		dataset.Influences, dataset.Columns = slices.Clone(dataset.Influences), slices.Clone(dataset.Columns)
		for j := range dataset.Columns {
			dataset.Columns[j].Sources = slices.Clone(dataset.Columns[j].Sources)
		}
	}
	return datasets
}
