package policy

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/ol-agent/ol-agent/lineage"
)

const columnLineageFacet = "columnLineage"

func hasSources(output lineage.Dataset) bool {
	return len(output.Columns)+len(output.Influences)+len(output.Facets[columnLineageFacet]) > 0
}

// withoutSources also drops a column that has lost all its sources.
func withoutSources(columns []lineage.ColumnLineage, gone func(lineage.ColumnSource) bool) []lineage.ColumnLineage {
	if !slices.ContainsFunc(columns, func(c lineage.ColumnLineage) bool { return slices.ContainsFunc(c.Sources, gone) }) {
		return columns
	}
	var kept []lineage.ColumnLineage
	for _, column := range columns {
		if sources := without(column.Sources, gone); len(sources) > 0 || len(column.Sources) == 0 {
			kept = append(kept, lineage.ColumnLineage{Name: column.Name, Sources: sources})
		}
	}
	return kept
}

// withoutFacetSources does the same to a columnLineage facet that a plugin or
// an operator wrote as JSON.
func withoutFacetSources(facets lineage.Facets, gone func(lineage.ColumnSource) bool) lineage.Facets {
	var facet object
	if facets[columnLineageFacet] == nil || json.Unmarshal(facets[columnLineageFacet], &facet) != nil {
		return facets
	}
	changed := false
	prune := func(holder object, key string) (emptied bool) {
		list, _ := holder[key].([]any)
		kept := without(list, func(item any) bool {
			source, _ := item.(object)
			var id lineage.DatasetID
			id.Namespace, _ = source["namespace"].(string)
			id.Name, _ = source["name"].(string)
			return gone(lineage.ColumnSource{DatasetID: id})
		})
		if len(kept) < len(list) {
			holder[key], changed = kept, true
		}
		return len(kept) == 0 && len(list) > 0
	}
	prune(facet, "dataset")
	fields, _ := facet["fields"].(object)
	maps.DeleteFunc(fields, func(_ string, field any) bool {
		column, _ := field.(object)
		return prune(column, "inputFields")
	})
	if changed {
		facets = maps.Clone(facets)
		facets[columnLineageFacet], _ = json.Marshal(facet) // It was decoded from JSON.
	}
	return facets
}
