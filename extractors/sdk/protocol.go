// Package sdk is the protocol between ol-agent and its plugins, and a way to
// speak it from Go. It depends on the standard library alone.
//
// Each message is one line of JSON. The plugin first writes its Manifest; then
// it reads a Task and writes a Result, until its input ends.
package sdk

import (
	"encoding/json"
	"time"
)

// Protocol is the version of the protocol. Keys may be added within a version,
// so a plugin ignores those that it does not know.
const Protocol = 1

// Manifest says which tasks a plugin wants to be asked about.
type Manifest struct {
	Protocol int `json:"protocol"`
	// Operators holds class names, short or with their module.
	Operators []string `json:"operators,omitempty"`
	// EveryTask asks for all other tasks too. Of those, only run facets count.
	EveryTask bool `json:"everyTask,omitempty"`
}

// Event is the moment of a try that a plugin is asked about.
type Event string

// The events.
const (
	Start    Event = "START"
	Complete Event = "COMPLETE"
	Fail     Event = "FAIL"
)

// Task is one try of a task. Its secrets are masked as "***".
type Task struct {
	// ID is repeated in the Result.
	ID          int64     `json:"id"`
	Event       Event     `json:"event"`
	Operator    string    `json:"operator"`
	Module      string    `json:"module"`
	DAGID       string    `json:"dagId"`
	RunID       string    `json:"runId"`
	LogicalDate time.Time `json:"logicalDate,omitzero"`
	TaskID      string    `json:"taskId"`
	// MapIndex is -1 for a task that is not mapped.
	MapIndex  int `json:"mapIndex"`
	TryNumber int `json:"tryNumber"`
	// Fields holds the rendered template fields, and other stored arguments.
	Fields map[string]json.RawMessage `json:"fields"`
	// Missing says why a field is not in Fields: "cut_off" or "not_rendered".
	Missing map[string]string `json:"missing"`
	// Connections holds, by id, those in the fields whose names end in conn_id.
	Connections map[string]Connection `json:"connections"`
}

// Connection is where an Airflow connection leads. It holds no credentials.
type Connection struct {
	Type   string `json:"type"`
	Host   string `json:"host,omitempty"`
	Port   int    `json:"port,omitempty"`
	Schema string `json:"schema,omitempty"`
	// Namespace is that of the connection's tables, if it is a database's.
	Namespace string `json:"namespace,omitempty"`
}

// Facets holds OpenLineage facets by name. Each must encode as a JSON object.
type Facets map[string]any

// Dataset is a dataset as OpenLineage has it.
type Dataset struct {
	Namespace    string `json:"namespace"`
	Name         string `json:"name"`
	Facets       Facets `json:"facets,omitempty"`
	InputFacets  Facets `json:"inputFacets,omitempty"`
	OutputFacets Facets `json:"outputFacets,omitempty"`
}

// Query is SQL that the task ran. The agent finds and names its tables.
type Query struct {
	ConnID   string `json:"connId"`
	SQL      string `json:"sql"`
	Database string `json:"database,omitempty"`
}

// Result is a plugin's answer about a Task.
type Result struct {
	ID        int64     `json:"id"`
	Inputs    []Dataset `json:"inputs,omitempty"`
	Outputs   []Dataset `json:"outputs,omitempty"`
	Query     *Query    `json:"query,omitempty"`
	RunFacets Facets    `json:"runFacets,omitempty"`
	JobFacets Facets    `json:"jobFacets,omitempty"`
	// Error stands in place of all the rest.
	Error string `json:"error,omitempty"`
}
