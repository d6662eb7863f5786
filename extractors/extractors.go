// Package extractors works out the datasets of an operator from the arguments
// that Airflow has stored, and those of a task's inlets and outlets. It does no
// I/O. Each operator is a list of steps; a step that lacks an argument or a
// connection becomes a Problem, and the other steps still count.
package extractors

import (
	"regexp"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

// Task is a try, as far as extractors look at it.
type Task struct {
	// Class is the operator's short class name, or that of the built-in
	// extractor that stands in for it.
	Class string
	// Fields holds every argument that is stored. A null one has no value.
	Fields map[string]lineage.Field
	// Hostname is the machine that ran the try.
	Hostname       string
	CallableSource string
	// WithSource asks for the source code of Bash and Python tasks.
	WithSource bool
}

// Environment is what extractors may ask about the outside.
type Environment interface {
	Connection(id string) (lineage.Connection, error)
	// Catalog returns nil for a connection whose warehouse is not read.
	Catalog(connID string) naming.Catalog
}

// step is one thing that an operator does to data.
type step struct {
	// doc completes "The operator …" in the table of operators.
	doc string
	run func(*try)
}

// operators holds the steps of each built-in extractor by class name.
var operators = map[string][]step{}

// define adds an extractor for the classes, which are separated by spaces.
func define(classes string, steps ...step) {
	for class := range strings.FieldsSeq(classes) {
		operators[class] = steps
	}
}

func init() {
	define("BashOperator", sourceCode("bash", "`bash_command`", func(t *try) string { return t.value("bash_command").String() }))
	define("PythonOperator", sourceCode("python", "the callable", func(t *try) string { return t.CallableSource }))
}

func sourceCode(language, doc string, find func(*try) string) step {
	return step{"has " + doc + " as its source code", func(t *try) {
		if !t.WithSource {
			return
		}
		if text := find(t); text != "" {
			t.found.SourceCode = &lineage.SourceCode{Language: language, Text: text}
		}
	}}
}

// IsBuiltIn reports whether a class has a built-in extractor.
func IsBuiltIn(class string) bool {
	_, found := operators[class]
	return found
}

// Descriptions says, for each class with a built-in extractor, what is reported.
func Descriptions() map[string]string {
	descriptions := map[string]string{}
	for class, steps := range operators {
		var docs []string
		for _, step := range steps {
			if step.doc != "" {
				docs = append(docs, step.doc)
			}
		}
		descriptions[class] = strings.Join(docs, "; ")
	}
	return descriptions
}

// Parses reports whether extracting a task may take more than copying its fields.
func Parses(task *Task) bool {
	_, hasSQL := task.Fields["sql"]
	return hasSQL || IsBuiltIn(task.Class) && task.Class != "BashOperator" && task.Class != "PythonOperator"
}

// Extract returns what a task's operator reads and writes. The result names no
// Extractor if none knows the operator.
func Extract(task *Task, env Environment) lineage.Lineage {
	t := &try{Task: task, env: env}
	steps, known := operators[task.Class]
	t.found.Extractor = task.Class
	if !known {
		connField := t.sqlConnectionField()
		if connField == "" {
			return lineage.Lineage{}
		}
		t.found.Extractor = "SQLExecuteQueryOperator"
		t.note("%s is taken to run its field sql on the connection in %s", task.Class, connField)
		steps = []step{runs(on(connField), "sql")}
	}
	for _, step := range steps {
		t.failed = false
		step.run(t)
	}
	t.found.Inputs, t.found.Outputs = naming.Merge(t.found.Inputs), naming.Merge(t.found.Outputs)
	return t.found
}

var transferClass = regexp.MustCompile(`^(.+?)To[A-Z0-9]`)

// sqlConnectionField returns the field that holds the connection on which an
// unknown class runs its field sql, or "" if nothing shows that it does.
func (t *try) sqlConnectionField() string {
	if _, hasSQL := t.Fields["sql"]; !hasSQL {
		return ""
	}
	// A transfer has two ends, and only its source runs the query.
	source := transferClass.FindStringSubmatch(t.Class)
	var databases []string
	for name, field := range t.Fields {
		system, isConnection := strings.CutSuffix(name, "conn_id")
		if !isConnection || source != nil && !strings.Contains(strings.ToLower(source[1])+"source", strings.TrimSuffix(system, "_")) {
			continue
		}
		id := parse(field).String()
		if id == "" && field.Gap == "" {
			continue
		}
		conn, err := t.env.Connection(id)
		// Other operators than BigQuery's use Google's general connection.
		isDatabase := naming.IsDatabase(conn.Type) && conn.Type != "google_cloud_platform"
		if name == "conn_id" && (isDatabase || err != nil) {
			return name
		}
		if isDatabase {
			databases = append(databases, name)
		}
	}
	if len(databases) != 1 {
		return ""
	}
	return databases[0]
}
