package facets

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/ol-agent/ol-agent/lineage"
)

func (e *Encoder) datasets(w *writer, inputs, outputs []lineage.Dataset) {
	if trimmers := e.Client.Trimmers; len(trimmers) > 0 {
		inputs, outputs = reduce(inputs, trimmers, "inputCondition"), reduce(outputs, trimmers, "outputCondition")
	}
	named := namedColumnsPool.Get().(*namedColumns)
	defer namedColumnsPool.Put(named)
	if clear(named.places); e.PartialSchemas {
		named.collect(outputs)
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
type namedColumns struct {
	places map[lineage.DatasetID]int
	names  [][]string
}

var namedColumnsPool = sync.Pool{New: func() any { return &namedColumns{places: map[lineage.DatasetID]int{}} }}

func (n *namedColumns) collect(outputs []lineage.Dataset) {
	for i := range outputs {
		output := &outputs[i]
		for _, column := range output.Columns {
			n.add(output.DatasetID, column.Name)
			for _, source := range column.Sources {
				n.add(source.DatasetID, source.Column)
			}
		}
		for _, source := range output.Influences {
			n.add(source.DatasetID, source.Column)
		}
	}
}

func (n *namedColumns) add(id lineage.DatasetID, column string) {
	place, ok := n.places[id]
	if !ok {
		place = len(n.places)
		if n.places[id] = place; place == len(n.names) {
			n.names = append(n.names, nil)
		}
		n.names[place] = n.names[place][:0]
	}
	n.names[place] = append(n.names[place], column)
}

func (n *namedColumns) of(id lineage.DatasetID) []string {
	place, ok := n.places[id]
	if !ok {
		return nil
	}
	slices.Sort(n.names[place])
	n.names[place] = slices.Compact(n.names[place])
	return n.names[place]
}

func (w *writer) dataset(dataset *lineage.Dataset, named *namedColumns, side string, sideFacets *family) {
	w.begin()
	w.datasetID(dataset.DatasetID)
	w.object("facets")
	if dataset.Facets["schema"] == nil {
		if len(dataset.Schema) > 0 {
			w.schema(dataset.Schema)
		} else if columns := named.of(dataset.DatasetID); len(columns) > 0 {
			w.partialSchema(columns)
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

// unknownType stands where a type is not known. Marquez stores a column that has
// none anew at each event, and then fails to answer for its lineage.
const unknownType = "UNKNOWN"

func (w *writer) schema(columns []lineage.Column) {
	w.facet(datasetFacets, "schema")
	w.array("fields")
	for _, column := range columns {
		w.literal(`{"name":`)
		w.quote(column.Name)
		w.text("type", cmp.Or(column.Type, unknownType))
		w.optional("description", column.Description)
		w.end()
	}
	w.endArray()
	w.end()
}

func (w *writer) partialSchema(columns []string) {
	w.facet(datasetFacets, "schema")
	w.literal(`"partial":true,"fields":[`)
	for _, column := range columns {
		w.literal(`{"name":`)
		w.quote(column)
		w.literal(`"type":"` + unknownType + `"}`)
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

func compareColumns(a, b *lineage.ColumnSource) int {
	switch {
	case a.Namespace != b.Namespace:
		return strings.Compare(a.Namespace, b.Namespace)
	case a.Name != b.Name:
		return strings.Compare(a.Name, b.Name)
	}
	return strings.Compare(a.Column, b.Column)
}

// inputFields writes each input column once, with every way in which it is used.
// It is most of a SQL task's event, so it writes its keys as literals.
func (w *writer) inputFields(name string, sources []lineage.ColumnSource) {
	sorted := make([]*lineage.ColumnSource, 0, 32)
	for i := range sources {
		sorted = append(sorted, &sources[i])
	}
	slices.SortStableFunc(sorted, compareColumns)
	w.array(name)
	for i := 0; i < len(sorted); {
		first := sorted[i]
		w.literal(`{"namespace":`)
		w.quote(first.Namespace)
		w.literal(`"name":`)
		w.quote(first.Name)
		w.literal(`"field":`)
		w.quote(first.Column)
		w.literal(`"transformations":[`)
		for ; i < len(sorted) && compareColumns(sorted[i], first) == 0; i++ {
			if use := sorted[i]; use.Type != "" {
				w.literal(`{"type":`)
				w.quote(use.Type)
				w.optional("subtype", use.Subtype)
				w.end()
			}
		}
		w.endArray()
		w.end()
	}
	w.endArray()
}
