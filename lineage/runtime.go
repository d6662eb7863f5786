package lineage

import (
	"encoding/json"
	"time"
)

// Runtime is what a task did while it ran, from its log or from the companion.
// The masker goes by the names of the fields here.
type Runtime struct {
	Source Source `json:"source"`
	// Logged says that the try's log was read, and Ended that the companion's
	// record of the try's end was.
	Logged bool `json:"logged,omitempty"`
	Ended  bool `json:"ended,omitempty"`

	Failure *Failure `json:"failure,omitempty"`
	// TaskInfo is a JSON object of operator attributes that only the worker has,
	// in the provider's form. They replace those of the airflow facet's task.
	TaskInfo json.RawMessage `json:"taskInfo,omitempty"`
	// InstanceInfo does the same for that facet's taskInstance.
	InstanceInfo json.RawMessage `json:"instanceInfo,omitempty"`

	Hooks HookActivity `json:"hooks,omitzero"`
	// Connections are those that the task used, as the task saw them.
	Connections []Connection `json:"connections,omitempty"`
	// Iolets replace those of the DAG's definition.
	Iolets    *Iolets    `json:"iolets,omitempty"`
	Extracted *Extracted `json:"extracted,omitempty"`
	// RunFacets come from the functions in custom_run_facets.
	RunFacets Facets    `json:"runFacets,omitempty"`
	Events    []Event   `json:"events,omitempty"`
	Problems  []Problem `json:"problems,omitempty"`
}

// Failure is the exception that ended a try.
type Failure struct {
	Message string `json:"message"`
	Stack   string `json:"stack,omitempty"`
}

// HookActivity is what a task did through hooks.
type HookActivity struct {
	Statements []Statement `json:"statements,omitempty"`
	Inputs     []HookAsset `json:"inputs,omitempty"`
	Outputs    []HookAsset `json:"outputs,omitempty"`
	// Withheld says that there were assets which policy kept out of the record.
	Withheld bool `json:"withheld,omitempty"`
}

// IsEmpty reports whether no hook did anything.
func (h *HookActivity) IsEmpty() bool {
	return len(h.Statements)+len(h.Inputs)+len(h.Outputs) == 0 && !h.Withheld
}

// Statement is SQL that a hook ran, without its bind parameters.
type Statement struct {
	SQL string `json:"sql,omitempty"`
	// Hook is the hook's class path, if that is known.
	Hook string `json:"hook,omitempty"`
	// ConnID is empty if the connection is not known. Reason then says why, and
	// otherwise how it was inferred, if it was.
	ConnID string `json:"connId,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Database and Schema replace the connection's defaults.
	Database string `json:"database,omitempty"`
	Schema   string `json:"schema,omitempty"`
	// QueryID is the id that the warehouse gave the statement.
	QueryID string `json:"queryId,omitempty"`
}

// HookAsset is an asset that a hook read or wrote.
type HookAsset struct {
	URI  string `json:"uri"`
	Hook string `json:"hook,omitempty"`
}

// Iolets are a task's inlets and outlets as they stood in the worker.
type Iolets struct {
	Inlets  []Iolet `json:"inlets,omitempty"`
	Outlets []Iolet `json:"outlets,omitempty"`
}

// Described is what Python code says about a run.
type Described struct {
	Inputs    []Dataset `json:"inputs,omitempty"`
	Outputs   []Dataset `json:"outputs,omitempty"`
	RunFacets Facets    `json:"runFacets,omitempty"`
	JobFacets Facets    `json:"jobFacets,omitempty"`
}

// Extracted is the answer of an operator's own methods or of a Python extractor.
type Extracted struct {
	Described
	// By names the class whose code answered.
	By string `json:"by"`
	// Adds marks an answer that adds to that of the agent's own extractor, and
	// Replaces one that takes its place even without datasets.
	Adds     bool `json:"adds,omitempty"`
	Replaces bool `json:"replaces,omitempty"`
	// Final stops the search for datasets even if there are none here: a custom
	// extractor has failed, or policy kept its datasets out of the record.
	Final bool `json:"final,omitempty"`
}

// Event is an OpenLineage event that a task's code gave to the provider's client.
type Event struct {
	Described
	Type      EventType `json:"type"`
	Time      time.Time `json:"time"`
	RunID     string    `json:"runId"`
	Namespace string    `json:"namespace"`
	Job       string    `json:"job"`
	// Own marks an event of the try's own run.
	Own bool `json:"own,omitempty"`
}
