package lineage

import "encoding/json"

// Runtime is what a task did while it ran.
type Runtime struct {
	Source  Source   `json:"source"`
	Failure *Failure `json:"failure,omitempty"`
	// TaskInfo is a JSON object of operator attributes that only the worker has,
	// in the provider's form. They replace those of the airflow facet's task.
	TaskInfo json.RawMessage `json:"taskInfo,omitempty"`
	// InstanceInfo does the same for that facet's taskInstance.
	InstanceInfo json.RawMessage `json:"instanceInfo,omitempty"`
}

// Failure is the exception that ended a try.
type Failure struct {
	Message string `json:"message"`
	Stack   string `json:"stack,omitempty"`
}
