package naming

import (
	"cmp"
	"slices"

	"github.com/ol-agent/ol-agent/lineage"
)

// Merge joins the datasets that have the same name, in place, and keeps the
// order of first appearance.
func Merge(datasets []lineage.Dataset) []lineage.Dataset {
	if len(datasets) < 2 {
		return datasets
	}
	index := make(map[lineage.DatasetID]int, len(datasets))
	merged := datasets[:0]
	for _, dataset := range datasets {
		if i, seen := index[dataset.DatasetID]; seen {
			absorb(&merged[i], dataset)
		} else {
			index[dataset.DatasetID] = len(merged)
			merged = append(merged, dataset)
		}
	}
	return merged
}

func absorb(into *lineage.Dataset, later lineage.Dataset) {
	into.Lifecycle = cmp.Or(later.Lifecycle, into.Lifecycle)
	into.Previous = cmp.Or(later.Previous, into.Previous)
	if later.Schema != nil {
		into.Schema = later.Schema
	}
	if into.Facets == nil {
		into.Facets = later.Facets
	}
	if into.IOFacets == nil {
		into.IOFacets = later.IOFacets
	}
	into.Influences = union(into.Influences, later.Influences)
	into.Columns = slices.Clone(into.Columns)
	for _, column := range later.Columns {
		if i := slices.IndexFunc(into.Columns, func(c lineage.ColumnLineage) bool { return c.Name == column.Name }); i >= 0 {
			into.Columns[i].Sources = union(into.Columns[i].Sources, column.Sources)
		} else {
			into.Columns = append(into.Columns, column)
		}
	}
}

func union(a, b []lineage.ColumnSource) []lineage.ColumnSource {
	a = slices.Clip(a)
	for _, source := range b {
		if !slices.Contains(a, source) {
			a = append(a, source)
		}
	}
	return a
}
