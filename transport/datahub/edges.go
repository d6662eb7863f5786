package datahub

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/sqllineage"
)

// edges are a job's lineage, filtered.
type edges struct {
	inputs, outputs map[dataset]bool
	jobs            []string
	// columns maps the URN of each output column to those of its sources.
	columns map[string][]string
}

// caseless are the platforms whose columns DataHub's parser writes in lower case.
var caseless = []string{"bigquery", "databricks", "mssql", "oracle", "snowflake", "teradata"}

func (e *Encoder) edgesOf(report *lineage.Report, declared declared) edges {
	found := edges{inputs: map[dataset]bool{}, outputs: map[dataset]bool{}, columns: map[string][]string{}}
	for _, upstream := range report.Task.Upstream {
		found.jobs = append(found.jobs, e.jobURN(report.DAG.ID, upstream))
	}
	// These two fields together mark an ExternalTaskSensor, subclasses included.
	if dagID := rendered(report, "external_dag_id").Str; dagID != "" && slices.Contains(report.Task.TemplateFields, "external_task_ids") {
		for _, taskID := range append(rendered(report, "external_task_ids").Array(), rendered(report, "external_task_id")) {
			if taskID.Str != "" {
				found.jobs = append(found.jobs, e.jobURN(dagID, taskID.Str))
			}
		}
	}
	for _, inlet := range declared.inlets {
		if inlet.job != "" {
			found.jobs = append(found.jobs, inlet.job)
		} else if e.keeps(inlet.dataset) {
			found.inputs[inlet.dataset] = true
		}
	}
	for _, outlet := range declared.outlets {
		if e.keeps(outlet.dataset) {
			found.outputs[outlet.dataset] = true
		}
	}
	if !e.Extractors {
		return found
	}
	// What came from the inlets and outlets is above, under the plugin's names.
	if own := report.Lineage; own.Step != lineage.ByIolets {
		e.addExtracted(&found, lineage.Query{SQL: own.SQL, Dialect: own.Dialect, Inputs: own.Inputs, Outputs: own.Outputs})
	}
	for _, query := range report.Lineage.Queries {
		e.addExtracted(&found, query)
	}
	return found
}

func rendered(report *lineage.Report, field string) gjson.Result {
	return gjson.ParseBytes(report.Evidence.Fields[field].Value)
}

// table is a dataset, with the way in which DataHub spells its columns.
type table struct {
	dataset
	fromSQL bool
	known   *schema
}

func (t table) columnURN(name string) string {
	switch spelt, isKnown := t.known.spelling(name); {
	case isKnown:
		name = spelt
	case t.fromSQL && slices.Contains(caseless, t.platform):
		name = strings.ToLower(name)
	}
	return t.fieldURN(name)
}

func (e *Encoder) addExtracted(found *edges, query lineage.Query) {
	if e.FirstStatementOnly && query.SQL != "" {
		query = firstStatement(query)
	}
	tables := map[lineage.DatasetID]table{}
	add := func(into map[dataset]bool, id lineage.DatasetID) (table, bool) {
		t, seen := tables[id]
		if !seen {
			t = e.table(id, query.SQL != "" || query.Dialect != "")
			tables[id] = t
		}
		kept := t.dataset != dataset{}
		if kept && into != nil {
			into[t.dataset] = true
		}
		return t, kept
	}
	for _, input := range query.Inputs {
		add(found.inputs, input.DatasetID)
	}
	for _, output := range query.Outputs {
		target, kept := add(found.outputs, output.DatasetID)
		if !kept {
			continue
		}
		for _, column := range columnsOf(output) {
			urn := target.columnURN(column.Name)
			for _, source := range column.Sources {
				if origin, kept := add(nil, source.DatasetID); kept {
					found.columns[urn] = append(found.columns[urn], origin.columnURN(source.Column))
				}
			}
		}
	}
}

// columnsOf also reads the facet in which Python extractors and plugins give them.
func columnsOf(output lineage.Dataset) []lineage.ColumnLineage {
	if output.Columns != nil {
		return output.Columns
	}
	var columns []lineage.ColumnLineage
	for name, field := range gjson.GetBytes(output.Facets["columnLineage"], "fields").ForEach {
		column := lineage.ColumnLineage{Name: name.Str}
		for _, input := range field.Get("inputFields").Array() {
			id := lineage.DatasetID{Namespace: input.Get("namespace").Str, Name: input.Get("name").Str}
			column.Sources = append(column.Sources, lineage.ColumnSource{DatasetID: id, Column: input.Get("field").Str})
		}
		columns = append(columns, column)
	}
	return columns
}

// table returns the zero value for a dataset that is filtered out.
func (e *Encoder) table(id lineage.DatasetID, fromSQL bool) table {
	t := table{fromSQL: fromSQL}
	if !fromSQL {
		t.dataset = e.fromOpenLineage(id)
	} else if _, t.dataset = e.fromSQL(id); e.Schemas != nil {
		if t.known = e.Schemas.recall(id); t.known != nil {
			t.dataset = t.known.dataset
		}
	}
	if t.platform == "file" && !e.FileDatasets || !e.keeps(t.dataset) {
		return table{}
	}
	return t
}

// firstStatement narrows the lineage of a script to the tables that its first
// statement names. Extraction is shared with the other destinations, so it has
// read them all.
func firstStatement(query lineage.Query) lineage.Query {
	dialect, err := sqllineage.DialectNamed(query.Dialect)
	if err != nil {
		dialect = sqllineage.Generic
	}
	statements := sqllineage.Split(query.SQL, dialect)
	if len(statements) < 2 {
		return query
	}
	first := sqllineage.Analyze(statements[0], sqllineage.Options{Dialect: dialect})
	is := func(id lineage.DatasetID, t sqllineage.Table) bool {
		return strings.HasSuffix(strings.ToLower("."+id.Name), strings.ToLower(strings.TrimSuffix("."+t.Schema, ".")+"."+t.Name))
	}
	unread := func(id lineage.DatasetID) bool {
		return !slices.ContainsFunc(first.Inputs, func(t sqllineage.Table) bool { return is(id, t) })
	}
	query.Inputs = slices.DeleteFunc(slices.Clone(query.Inputs), func(d lineage.Dataset) bool { return unread(d.DatasetID) })
	query.Outputs = slices.DeleteFunc(slices.Clone(query.Outputs), func(d lineage.Dataset) bool {
		return !slices.ContainsFunc(first.Outputs, func(o sqllineage.Output) bool { return is(d.DatasetID, o.Table) })
	})
	for i := range query.Outputs {
		columns := slices.Clone(columnsOf(query.Outputs[i]))
		for j, column := range columns {
			columns[j].Sources = slices.DeleteFunc(slices.Clone(column.Sources), func(s lineage.ColumnSource) bool { return unread(s.DatasetID) })
		}
		query.Outputs[i].Columns = columns
	}
	return query
}

type fineGrainedLineage struct {
	UpstreamType    string   `json:"upstreamType"`
	Upstreams       []string `json:"upstreams"`
	DownstreamType  string   `json:"downstreamType"`
	Downstreams     []string `json:"downstreams"`
	ConfidenceScore float64  `json:"confidenceScore"`
}

func (found edges) aspect() object {
	columns := make([]fineGrainedLineage, 0, len(found.columns))
	for _, urn := range slices.Sorted(maps.Keys(found.columns)) {
		columns = append(columns, fineGrainedLineage{"FIELD_SET", distinct(found.columns[urn]), "FIELD", []string{urn}, 1})
	}
	return object{
		"inputDatasets": urns(found.inputs), "outputDatasets": urns(found.outputs),
		"inputDatajobs": distinct(found.jobs), "fineGrainedLineages": columns,
	}
}

func sorted(datasets map[dataset]bool) []dataset {
	return slices.SortedFunc(maps.Keys(datasets), func(a, b dataset) int {
		return cmp.Or(cmp.Compare(a.platform, b.platform), cmp.Compare(a.name, b.name), cmp.Compare(a.env, b.env))
	})
}

func urns(datasets map[dataset]bool) []string {
	list := make([]string, 0, len(datasets))
	for d := range datasets {
		list = append(list, d.urn())
	}
	return distinct(list)
}

// distinct sorts in place. Its result is never nil, which JSON would write as null.
func distinct(list []string) []string {
	if list == nil {
		return []string{}
	}
	slices.Sort(list)
	return slices.Compact(list)
}
