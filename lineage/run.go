package lineage

import (
	"encoding/json"
	"time"
)

// DAGRun is a run of a DAG between two clears. Times are in UTC, and zero
// where Airflow has none.
type DAGRun struct {
	// Key identifies the run within its source: dag_run.id in the database.
	Key         int64  `json:"key"`
	DAGID       string `json:"dagId"`
	RunID       string `json:"runId"`
	ClearNumber int    `json:"clearNumber,omitempty"`
	State       string `json:"state,omitempty"`
	RunType     string `json:"runType,omitempty"`

	LogicalDate   time.Time `json:"logicalDate,omitzero"`
	RunAfter      time.Time `json:"runAfter,omitzero"`
	IntervalStart time.Time `json:"intervalStart,omitzero"`
	IntervalEnd   time.Time `json:"intervalEnd,omitzero"`
	QueuedAt      time.Time `json:"queuedAt,omitzero"`
	StartedAt     time.Time `json:"startedAt,omitzero"`
	EndedAt       time.Time `json:"endedAt,omitzero"`
	UpdatedAt     time.Time `json:"updatedAt,omitzero"`

	// Conf is a JSON object, or empty.
	Conf           json.RawMessage `json:"conf,omitempty"`
	TriggeredBy    string          `json:"triggeredBy,omitempty"`
	TriggeringUser string          `json:"triggeringUser,omitempty"`
	// ExternalTrigger exists only on Airflow 2.
	ExternalTrigger bool      `json:"externalTrigger,omitempty"`
	PartitionKey    string    `json:"partitionKey,omitempty"`
	PartitionDate   time.Time `json:"partitionDate,omitzero"`
	BundleVersion   string    `json:"bundleVersion,omitempty"`
	Note            string    `json:"note,omitempty"`
	// VersionID leads to the run's serialized DAG. It is empty on Airflow 2.
	VersionID string `json:"versionId,omitempty"`
	// LogTemplate is the log_filename_template that the run was created with.
	LogTemplate string `json:"logTemplate,omitempty"`

	// ClearsUncounted marks a source that does not show ClearNumber, and gives a
	// lower bound for it.
	ClearsUncounted bool `json:"clearsUncounted,omitempty"`
	// Inferred marks a run that a clear overwrote, rebuilt from its tries.
	Inferred bool `json:"inferred,omitempty"`
	// Deleted marks a run that was closed because its rows are gone.
	Deleted bool `json:"deleted,omitempty"`
	// TriggeredFrom is the TriggerDagRunOperator try that started the run.
	TriggeredFrom *TryRef `json:"triggeredFrom,omitempty"`
	// ConsumedEvents are the asset events that started the run.
	ConsumedEvents []AssetEvent `json:"consumedEvents,omitempty"`
}

// Instant is the moment that is hashed into the ids of the run and its tries.
func (r *DAGRun) Instant() time.Time {
	if r.LogicalDate.IsZero() {
		return r.RunAfter
	}
	return r.LogicalDate
}

// TryKey identifies a try within its DAG run.
type TryKey struct {
	TaskID string `json:"taskId"`
	// MapIndex is -1 for a task that is not mapped.
	MapIndex int `json:"mapIndex"`
	Number   int `json:"number"`
	// Iteration tells the passes of a task loop apart, and is empty outside one.
	// A try in a loop has its InstanceID as its OpenLineage run id.
	Iteration string `json:"iteration,omitempty"`
}

// Region places a mapped or looped task instance, from Airflow 3.4 on.
type Region struct {
	ID    string `json:"id"`
	Index int    `json:"index"`
	// Loop is the region of the loop around the task, and LoopIndex the pass.
	Loop        string `json:"loop,omitempty"`
	LoopIndex   int    `json:"loopIndex,omitempty"`
	ForkedFrom  string `json:"forkedFrom,omitempty"`
	ResumesFrom int    `json:"resumesFrom,omitempty"`
}

// Try is one attempt at a task instance.
type Try struct {
	TryKey
	// InstanceID is task_instance.id, which is empty on Airflow 2.
	InstanceID string  `json:"instanceId,omitempty"`
	Region     *Region `json:"region,omitempty"`
	State      string  `json:"state,omitempty"`
	// Archived marks a try that a retry or a clear has moved to history.
	Archived bool `json:"archived,omitempty"`
	// Superseded marks a try after which another one has started, so that the
	// task instance's rendered fields and XComs are no longer its own.
	Superseded bool `json:"superseded,omitempty"`
	MaxTries   int  `json:"maxTries,omitempty"`

	QueuedAt  time.Time `json:"queuedAt,omitzero"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
	Duration  float64   `json:"duration,omitempty"`

	// Hostname is empty if the try never reached a worker.
	Hostname         string `json:"hostname,omitempty"`
	Operator         string `json:"operator,omitempty"`
	Pool             string `json:"pool,omitempty"`
	RenderedMapIndex string `json:"renderedMapIndex,omitempty"`
	VersionID        string `json:"versionId,omitempty"`
}

// RunRows is what Airflow records of a DAG run at one moment.
type RunRows struct {
	Run DAGRun
	// Tries holds the task instances and their history, in no order.
	Tries []Try
	// Fingerprint changes when the rows change in a way that is reported.
	Fingerprint int64
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// TryRef points at a try of another DAG run.
type TryRef struct {
	Run *DAGRun `json:"run"`
	TryKey
	InstanceID string `json:"instanceId,omitempty"`
}

// Clone copies a chain of runs, so that the copy can be masked in place.
func (r *TryRef) Clone() *TryRef {
	if r == nil {
		return nil
	}
	clone, run := *r, *r.Run
	clone.Run, run.TriggeredFrom = &run, run.TriggeredFrom.Clone()
	return &clone
}

// AssetEvent is an update of an asset, as Airflow recorded it.
type AssetEvent struct {
	ID           int64           `json:"id"`
	AssetID      int64           `json:"assetId"`
	Name         string          `json:"name,omitempty"`
	URI          string          `json:"uri"`
	AssetExtra   json.RawMessage `json:"assetExtra,omitempty"`
	Extra        json.RawMessage `json:"extra,omitempty"`
	PartitionKey string          `json:"partitionKey,omitempty"`
	// Aliases are the aliases that the event was sent through.
	Aliases []string `json:"aliases,omitempty"`
	// Source is nil for an event that no task sent. Its Number is 0 when the
	// try is no longer recorded.
	Source *TryRef `json:"source,omitempty"`
}
