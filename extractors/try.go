package extractors

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// try is a task while its steps run. A step reads what it needs without
// checking each time: the first thing that is missing marks the step as failed,
// and its datasets are then discarded.
type try struct {
	*Task
	env    Environment
	found  lineage.Lineage
	failed bool
	// selected holds the columns of the query whose result is written out.
	selected []lineage.ColumnLineage
}

func (t *try) fail(kind lineage.ProblemKind, subject, format string, args ...any) {
	problem := lineage.Problem{Kind: kind, Subject: subject, Message: fmt.Sprintf(format, args...)}
	if !t.failed && !slices.Contains(t.found.Problems, problem) {
		t.found.Problems = append(t.found.Problems, problem)
	}
	t.failed = true
}

func (t *try) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(t.found.Notes, note) {
		t.found.Notes = append(t.found.Notes, note)
	}
}

// check fails the step if a name could not be made.
func (t *try) check(subject string, err error) {
	if err != nil {
		t.fail(lineage.SQLTables, subject, "%s: %v", subject, err)
	}
}

func parse(field lineage.Field) gjson.Result { return gjson.ParseBytes(field.Value) }

func (t *try) stored(name string) bool {
	_, found := t.Fields[name]
	return found
}

// setDuringExecution stands for a decorated task's field until its function has run.
const setDuringExecution = "DYNAMIC (set during execution)"

// value returns an argument that the step needs, though it may be null.
func (t *try) value(name string) gjson.Result {
	field, found := t.Fields[name]
	value := parse(field)
	switch {
	case !found:
		t.fail(lineage.NotStored, name, "Airflow does not store the argument %s of %s", name, t.Class)
	case field.Gap == lineage.CutOff:
		t.fail(field.Gap, name, "Airflow cut the field %s off at [core] max_templated_field_length", name)
	case field.Gap != "", value.Str == setDuringExecution:
		t.fail(lineage.NotRendered, name, "Airflow does not have the rendered value of the field %s", name)
	case value.Type != gjson.Null && !strings.HasSuffix(name, "conn_id"):
		t.found.Source = cmp.Or(t.found.Source, field.Source)
	}
	return value
}

// optional is value for an argument that only some versions of a provider store.
func (t *try) optional(name string) gjson.Result {
	if !t.stored(name) {
		return gjson.Result{}
	}
	return t.value(name)
}

// assume notes that an argument is taken to be at its default, unless it is stored.
func (t *try) assume(name string) gjson.Result {
	if !t.stored(name) {
		t.note("Airflow does not store the argument %s, which is taken to be at its default", name)
	}
	return t.optional(name)
}

func (t *try) flag(name string, byDefault bool) bool {
	if value := t.assume(name); value.Type != gjson.Null {
		return value.Bool()
	}
	return byDefault
}

// part returns a value that becomes part of a dataset's name. It may be empty.
func (t *try) part(subject string, value gjson.Result) string {
	text := value.String()
	if strings.Contains(text, naming.Mask) {
		t.fail(lineage.MaskedName, subject, "the field %s holds a masked secret", subject)
	} else if value.Type == gjson.JSON {
		t.fail(lineage.NotStored, subject, "the field %s holds no text", subject)
	}
	return text
}

// needed is part for a value that must not be empty.
func (t *try) needed(subject string, value gjson.Result) string {
	text := t.part(subject, value)
	if text == "" {
		t.fail(lineage.NotStored, subject, "the field %s is empty", subject)
	}
	return text
}

func (t *try) text(name string) string { return t.part(name, t.value(name)) }

func (t *try) name(name string) string { return t.needed(name, t.value(name)) }

// bucket reads a bucket's name, which some hooks also take as a URL.
func (t *try) bucket(name string) string {
	bucket := t.name(name)
	if _, rest, isURL := strings.Cut(bucket, "://"); isURL {
		bucket = rest
	}
	if bucket = strings.Trim(bucket, "/"); bucket == "" {
		t.fail(lineage.NotStored, name, "the field %s names no bucket", name)
	}
	return bucket
}

func (t *try) optionalText(name string) string { return t.part(name, t.optional(name)) }

// texts reads a field that holds one name or a list of them.
func (t *try) texts(name string) []string {
	var texts []string
	for _, value := range t.value(name).Array() {
		texts = append(texts, t.part(name, value))
	}
	return texts
}

// firstSet returns the first of the fields that holds something, else the first
// that is stored, else the first.
func (t *try) firstSet(names ...string) string {
	fallback := ""
	for _, name := range names {
		if field, found := t.Fields[name]; field.Gap != "" || parse(field).String() != "" {
			return name
		} else if found && fallback == "" {
			fallback = name
		}
	}
	return cmp.Or(fallback, names[0])
}

// connection returns the connection in the first of the fields that names one.
func (t *try) connection(fields ...string) lineage.Connection {
	field := t.firstSet(fields...)
	id := t.text(field)
	// The definition of a mapped task leaves out the arguments that are at their default.
	if system := strings.TrimSuffix(field, "_conn_id"); id == "" && (naming.IsDatabase(system) || system == "ftp" || system == "wasb") {
		id = system + "_default"
	}
	if id == "" {
		t.fail(lineage.NotStored, field, "the field %s is empty", field)
	}
	if t.failed {
		return lineage.Connection{}
	}
	conn, err := t.env.Connection(id)
	if err != nil {
		t.fail(lineage.UnknownConnection, id, "%v", err)
	}
	return conn
}

// cloudConnection returns a connection that only supplies defaults. It need not
// exist, since a worker can have credentials of its own.
func (t *try) cloudConnection(field, byDefault, connType string) lineage.Connection {
	id := cmp.Or(t.assume(field).String(), byDefault)
	conn, _ := t.env.Connection(id)
	conn.ID, conn.Type = id, connType
	return conn
}

// side is the datasets at one end of an operator.
type side struct {
	doc  string
	find func(*try) []lineage.Dataset
}

func datasets(ids ...lineage.DatasetID) []lineage.Dataset {
	found := make([]lineage.Dataset, len(ids))
	for i, id := range ids {
		found[i].DatasetID = id
	}
	return found
}

func (t *try) read(found []lineage.Dataset) {
	if !t.failed {
		t.found.Inputs = append(t.found.Inputs, found...)
	}
}

func (t *try) write(found []lineage.Dataset) {
	if !t.failed {
		t.found.Outputs = append(t.found.Outputs, found...)
	}
}

func reads(s side) step { return step{"reads " + s.doc, func(t *try) { t.read(s.find(t)) }} }

func writes(s side) step { return step{"writes " + s.doc, func(t *try) { t.write(s.find(t)) }} }

// deletes lists what is deleted among the inputs, as the providers do.
func deletes(s side) step {
	return step{"deletes " + s.doc, func(t *try) {
		found := s.find(t)
		for i := range found {
			found[i].Lifecycle, found[i].Previous = "DROP", found[i].DatasetID
		}
		t.read(found)
	}}
}

// exports writes the result of an earlier query, with its columns' names.
func exports(s side) step {
	return step{"writes the result to " + s.doc, func(t *try) { t.write(t.withSelected(s.find(t))) }}
}

func (t *try) withSelected(found []lineage.Dataset) []lineage.Dataset {
	for i := range found {
		found[i].Columns = t.selected
	}
	return found
}

// unavailable is the step of an operator whose datasets only a service knows.
func unavailable(what string) step {
	return step{"has no datasets: " + what, func(t *try) {
		t.fail(lineage.NotStored, t.Class, "%s has no datasets: %s", t.Class, what)
	}}
}

// sameColumns is the last step of an operator that copies whole tables. It
// links the columns, if the catalog has told them.
var sameColumns = step{run: func(t *try) {
	for i := range t.found.Outputs {
		output := &t.found.Outputs[i]
		for _, input := range t.found.Inputs {
			for _, column := range input.Schema {
				if output.Schema == nil || slices.ContainsFunc(output.Schema, func(c lineage.Column) bool { return c.Name == column.Name }) {
					source := lineage.ColumnSource{DatasetID: input.DatasetID, Column: column.Name, Type: "DIRECT", Subtype: "IDENTITY"}
					output.Columns = addSource(output.Columns, source)
				}
			}
		}
	}
}}

func addSource(columns []lineage.ColumnLineage, source lineage.ColumnSource) []lineage.ColumnLineage {
	i := slices.IndexFunc(columns, func(c lineage.ColumnLineage) bool { return c.Name == source.Column })
	if i < 0 {
		return append(columns, lineage.ColumnLineage{Name: source.Column, Sources: []lineage.ColumnSource{source}})
	}
	columns[i].Sources = append(columns[i].Sources, source)
	return columns
}

// code writes field names for the table of operators.
func code(names ...string) string { return "`" + strings.Join(names, "`, `") + "`" }
