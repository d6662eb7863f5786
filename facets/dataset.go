package facets

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
)

func (e *Encoder) datasets(w *writer, inputs, outputs []lineage.Dataset) {
	if trimmers := e.Client.Trimmers; len(trimmers) > 0 {
		inputs, outputs = reduce(inputs, trimmers, "inputCondition"), reduce(outputs, trimmers, "outputCondition")
	}
	var named map[lineage.DatasetID][]lineage.Column
	if e.PartialSchemas {
		named = namedColumns(outputs)
	}
	w.array("inputs")
	for i := range inputs {
		w.dataset(&inputs[i], named, "inputFacets", inputFacets)
	}
	w.endArray()
	w.array("outputs")
	for i := range outputs {
		w.dataset(&outputs[i], named, "outputFacets", outputFacets)
	}
	w.endArray()
}

// namedColumns lists the columns that column lineage names, by dataset. Marquez
// drops the lineage of any column that it has not seen in a schema facet.
func namedColumns(outputs []lineage.Dataset) map[lineage.DatasetID][]lineage.Column {
	if !slices.ContainsFunc(outputs, func(output lineage.Dataset) bool { return len(output.Columns) > 0 }) {
		return nil
	}
	named := map[lineage.DatasetID][]lineage.Column{}
	for _, output := range outputs {
		for _, column := range output.Columns {
			named[output.DatasetID] = append(named[output.DatasetID], lineage.Column{Name: column.Name})
			for _, source := range column.Sources {
				named[source.DatasetID] = append(named[source.DatasetID], lineage.Column{Name: source.Column})
			}
		}
		for _, source := range output.Influences {
			named[source.DatasetID] = append(named[source.DatasetID], lineage.Column{Name: source.Column})
		}
	}
	for id, columns := range named {
		slices.SortFunc(columns, func(a, b lineage.Column) int { return strings.Compare(a.Name, b.Name) })
		named[id] = slices.Compact(columns)
	}
	return named
}

func (w *writer) dataset(dataset *lineage.Dataset, named map[lineage.DatasetID][]lineage.Column, side string, sideFacets *family) {
	w.begin()
	w.datasetID(dataset.DatasetID)
	w.object("facets")
	if dataset.Facets["schema"] == nil {
		if len(dataset.Schema) > 0 {
			w.schema(dataset.Schema, false)
		} else if columns := named[dataset.DatasetID]; len(columns) > 0 {
			w.schema(columns, true)
		}
	}
	if dataset.Facets["columnLineage"] == nil && len(dataset.Columns)+len(dataset.Influences) > 0 {
		w.columnLineage(dataset)
	}
	if dataset.Facets["lifecycleStateChange"] == nil && dataset.Lifecycle != "" {
		w.facet(datasetFacets, "lifecycleStateChange")
		w.text("lifecycleStateChange", dataset.Lifecycle)
		if dataset.Previous.Name != "" {
			w.object("previousIdentifier")
			w.datasetID(dataset.Previous)
			w.end()
		}
		w.end()
	}
	w.suppliedFacets(datasetFacets, dataset.Facets, nil)
	w.end()
	if len(dataset.IOFacets) > 0 {
		w.object(side)
		w.suppliedFacets(sideFacets, dataset.IOFacets, nil)
		w.end()
	}
	w.end()
}

func (w *writer) datasetID(id lineage.DatasetID) {
	w.text("namespace", id.Namespace)
	w.text("name", id.Name)
}

func (w *writer) schema(columns []lineage.Column, partial bool) {
	w.facet(datasetFacets, "schema")
	if partial {
		w.flag("partial", true)
	}
	w.array("fields")
	for _, column := range columns {
		w.begin()
		w.text("name", column.Name)
		w.optional("type", column.Type)
		w.optional("description", column.Description)
		w.end()
	}
	w.endArray()
	w.end()
}

func (w *writer) columnLineage(dataset *lineage.Dataset) {
	w.facet(datasetFacets, "columnLineage")
	w.object("fields")
	for _, column := range dataset.Columns {
		w.object(column.Name)
		w.inputFields("inputFields", column.Sources)
		w.end()
	}
	w.end()
	w.inputFields("dataset", dataset.Influences)
	w.end()
}

func compareColumns(a, b lineage.ColumnSource) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Column, b.Column))
}

// inputFields writes each input column once, with every way in which it is used.
func (w *writer) inputFields(name string, sources []lineage.ColumnSource) {
	if !slices.IsSortedFunc(sources, compareColumns) {
		sources = slices.Clone(sources)
		slices.SortStableFunc(sources, compareColumns)
	}
	w.array(name)
	for i := 0; i < len(sources); {
		first := sources[i]
		w.begin()
		w.datasetID(first.DatasetID)
		w.text("field", first.Column)
		w.array("transformations")
		for ; i < len(sources) && compareColumns(sources[i], first) == 0; i++ {
			if use := sources[i]; use.Type != "" {
				w.begin()
				w.text("type", use.Type)
				w.optional("subtype", use.Subtype)
				w.end()
			}
		}
		w.endArray()
		w.end()
	}
	w.endArray()
}
