// Package lineage holds the types that the stages of the agent hand to each
// other. It imports nothing else of ours. Values cross the process boundary
// with gob and reach the state folder as JSON, so they hold no interfaces.
package lineage

import "time"

// EventType is the kind of a state change, spelt as OpenLineage spells it.
type EventType string

// The only state changes that Airflow's provider reports.
const (
	Start    EventType = "START"
	Complete EventType = "COMPLETE"
	Fail     EventType = "FAIL"
)

// Transition is the start or the end of a try or of a DAG run.
type Transition struct {
	Event EventType `json:"event"`
	// Time is the one that Airflow recorded, so that the same rows give the same events.
	Time time.Time `json:"time"`
	// Run is the DAG run as it was at the time, before any later clear.
	Run *DAGRun `json:"run"`
	// Try is nil for the DAG run's own transitions.
	Try *Try `json:"try,omitempty"`
	// TaskStates is set at the end of a DAG run.
	TaskStates []TaskState `json:"taskStates,omitempty"`
	// Correction marks an end that follows an earlier end of the same run.
	Correction bool `json:"correction,omitempty"`
}

// TaskState is how a task stood when its DAG run ended.
type TaskState struct {
	TaskID   string  `json:"taskId"`
	State    string  `json:"state,omitempty"`
	Duration float64 `json:"duration,omitempty"`
}

// Report is all that is known about one transition, masked, with policy
// applied. Every destination's messages and the page's index derive from it.
type Report struct {
	Transition
	// DAG is never nil: when Airflow's copy is gone or unreadable, it has only
	// its ID. It is shared between reports and must not be changed.
	DAG *DAG `json:"dag"`
	// Task is set with Try, on the same terms as DAG.
	Task     *Task    `json:"task,omitempty"`
	Controls Controls `json:"controls"`
	// Muted names the tasks whose events policy suppresses. It is set on a
	// DAG run's transitions.
	Muted    map[string]bool `json:"muted,omitempty"`
	Evidence Evidence        `json:"evidence"`
	Lineage  Lineage         `json:"lineage"`
}
