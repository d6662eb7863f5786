package extraction

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/ol-agent/ol-agent/hooklineage"
	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// withPython puts the answer of Python code in the place of the built-in
// extractor's, unless it only adds to that or has nothing to say.
func withPython(found lineage.Lineage, python *lineage.Extracted) lineage.Lineage {
	if answers := python.Final || python.Replaces || len(python.Inputs)+len(python.Outputs) > 0; !python.Adds && (answers || found.Extractor == "") {
		found = lineage.Lineage{Extractor: python.By, Source: lineage.FromCompanion}
	}
	found.RunFacets, found.JobFacets = overlay(found.RunFacets, python.RunFacets), overlay(found.JobFacets, python.JobFacets)
	found.Inputs = naming.Merge(slices.Concat(found.Inputs, python.Inputs))
	found.Outputs = naming.Merge(slices.Concat(found.Outputs, python.Outputs))
	return found
}

func overlay(under, over lineage.Facets) lineage.Facets {
	if len(over) == 0 {
		return under
	}
	merged := make(lineage.Facets, len(under)+len(over))
	maps.Copy(merged, under)
	maps.Copy(merged, over)
	return merged
}

// addQueryIDs puts the one id of an operator's SQL on its run, and gives each of several a job.
func addQueryIDs(found *lineage.Lineage, statements []lineage.Statement, env *environment) {
	queries := hooklineage.QueryIDs(found, statements, env)
	if len(queries) > 1 {
		found.Queries = queries
	} else if len(queries) == 1 && queries[0].Namespace != "" {
		facet, _ := json.Marshal(map[string]string{"externalQueryId": queries[0].ExternalID, "source": queries[0].Namespace}) // Strings encode.
		found.RunFacets = overlay(lineage.Facets{"externalQuery": facet}, found.RunFacets)
	}
}

// usedConnection finds a connection as the task saw it.
func usedConnection(report *lineage.Report, id string) (connectionFact, bool) {
	if runtime := report.Evidence.Runtime; runtime != nil {
		for _, conn := range runtime.Connections {
			if conn.ID == id {
				return connectionFact{Connection: conn}, true
			}
		}
	}
	return connectionFact{}, false
}

// addRuntime adds what the task's own code reported beside any extractor.
func (e *Extractor) addRuntime(report *lineage.Report) {
	runtime, found := report.Evidence.Runtime, &report.Lineage
	if runtime == nil {
		return
	}
	found.RunFacets = overlay(found.RunFacets, runtime.RunFacets)
	found.Problems = append(slices.Clip(found.Problems), runtime.Problems...)
	for _, event := range runtime.Events {
		datasets := lineage.Lineage{Inputs: cloneDatasets(event.Inputs), Outputs: cloneDatasets(event.Outputs)}
		settle(&datasets, "")
		e.rename(&datasets)
		event.Inputs, event.Outputs = datasets.Inputs, datasets.Outputs
		found.Events, found.Problems = append(found.Events, event), append(found.Problems, datasets.Problems...)
		if event.Own {
			// A backend takes an end without these for the loss of their edges.
			found.Inputs = naming.Merge(slices.Concat(found.Inputs, event.Inputs))
			found.Outputs = naming.Merge(slices.Concat(found.Outputs, event.Outputs))
		}
	}
}
