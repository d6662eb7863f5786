package facets

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/internal/version"
	"github.com/ol-agent/ol-agent/lineage"
)

func (e *Encoder) dagEvent(report *lineage.Report, self, parent, root *identity) event {
	dag := e.renderDAG(report.DAG)
	if parent == nil {
		root = nil
	}
	return event{
		kind: report.Event, at: report.Time, self: self, parent: parent, root: root,
		runFacets: func(w *writer) {
			w.nominalTime(report.Run)
			w.raw(e.engineFacets)
			w.facet(runFacets, "airflowDagRun")
			w.raw(dag.info)
			w.dagRunInfo(report)
			w.end()
			e.dependencies(w, report.Run.ConsumedEvents)
			if report.Event != lineage.Start {
				w.states(report)
			}
			if report.Event == lineage.Fail {
				w.errorMessage(&lineage.Failure{Message: failureReason(report)})
			}
		},
		jobFacets: func(w *writer) {
			w.raw(dag.documentation)
			w.raw(dag.ownership)
			w.raw(dag.tags)
			if report.Event == lineage.Start {
				e.writeStructure(w, dag, report.DAG, report.Muted)
			}
		},
		problems: problemsOf(report),
	}
}

func (e *Encoder) engine(w *writer) {
	w.facet(runFacets, "processing_engine")
	w.text("name", "Airflow")
	w.text("version", cmp.Or(e.AirflowVersion, "unknown"))
	w.text("openlineageAdapterVersion", version.Version)
	w.end()
	if len(e.Packages) > 0 {
		w.facet(runFacets, "debug")
		w.object("packages")
		for _, name := range sortedKeys(e.Packages) {
			w.text(name, e.Packages[name])
		}
		w.end()
		w.end()
	}
}

func (w *writer) nominalTime(run *lineage.DAGRun) {
	if !run.IntervalStart.IsZero() {
		w.facet(runFacets, "nominalTime")
		w.time("nominalStartTime", run.IntervalStart)
		w.time("nominalEndTime", run.IntervalEnd)
		w.end()
	}
}

// onAirflow2 tells by the run itself, which has a run_after from Airflow 3 on.
func onAirflow2(run *lineage.DAGRun) bool { return run.RunAfter.IsZero() }

// dagRunInfo writes the run as it stood at the event, whenever its row was read.
func (w *writer) dagRunInfo(report *lineage.Report) {
	run := report.Run
	w.object("dagRun")
	w.text("dag_id", run.DAGID)
	w.text("run_id", run.RunID)
	w.optional("run_type", run.RunType)
	w.integer("clear_number", run.ClearNumber)
	if hasMembers(run.Conf) {
		w.value("conf", run.Conf)
	} else {
		w.literal(`"conf":{}`)
	}
	w.time("data_interval_start", run.IntervalStart)
	w.time("data_interval_end", run.IntervalEnd)
	w.time("logical_date", run.LogicalDate)
	w.time("run_after", run.RunAfter)
	w.time("start_date", run.StartedAt)
	if onAirflow2(run) {
		w.time("execution_date", run.LogicalDate)
		w.flag("external_trigger", run.ExternalTrigger)
	}
	w.optional("partition_key", run.PartitionKey)
	w.time("partition_date", run.PartitionDate)
	w.optional("triggering_user_name", run.TriggeringUser)
	w.optional("note", run.Note)
	// Without versions, Airflow keeps only the newest form of a DAG.
	if run.VersionID == "" && !run.StartedAt.IsZero() && report.DAG.StoredAt.After(run.StartedAt) {
		w.flag("dag_edited_later", true)
	}
	// A worker is told less about the run than the scheduler knows.
	if report.Try == nil {
		w.optional("triggered_by", strings.ToLower(run.TriggeredBy))
		w.dagVersion(report.DAG)
		if run.Inferred {
			w.flag("inferred", true)
		}
		if report.Event != lineage.Start {
			w.time("end_date", report.Time)
			if !run.StartedAt.IsZero() {
				w.seconds("duration", float64(report.Time.Sub(run.StartedAt).Microseconds())/1e6)
			}
		}
	}
	w.end()
}

func (w *writer) dagVersion(dag *lineage.DAG) {
	w.optional("dag_bundle_name", dag.BundleName)
	w.optional("dag_bundle_version", dag.BundleVersion)
	w.optional("dag_version_id", dag.VersionID)
	if dag.VersionNumber != 0 {
		w.integer("dag_version_number", dag.VersionNumber)
	}
}

func (w *writer) states(report *lineage.Report) {
	// The copies of a mapped task share one entry, which goes to the worst of them.
	states := slices.Clone(report.TaskStates)
	slices.SortFunc(states, func(a, b lineage.TaskState) int {
		return cmp.Or(strings.Compare(a.TaskID, b.TaskID), severity[b.State]-severity[a.State],
			strings.Compare(b.State, a.State), cmp.Compare(b.Duration, a.Duration))
	})
	states = slices.CompactFunc(states, func(a, b lineage.TaskState) bool { return a.TaskID == b.TaskID })

	w.facet(runFacets, "airflowState")
	w.text("dagRunState", stateOf(report.Event))
	w.object("tasksState")
	for _, task := range states {
		w.optional(task.TaskID, task.State)
	}
	w.end()
	w.object("tasksDuration")
	for _, task := range states {
		w.seconds(task.TaskID, task.Duration)
	}
	w.end()
	w.end()
}

var severity = map[string]int{"failed": 3, "upstream_failed": 2, "success": 1}

func stateOf(event lineage.EventType) string {
	switch event {
	case lineage.Start:
		return "running"
	case lineage.Complete:
		return "success"
	}
	return "failed"
}

// failureReason works out the reason that the scheduler gives its listeners and
// does not store. It is empty when the rows do not show one.
func failureReason(report *lineage.Report) string {
	run := report.Run
	if run.Deleted {
		return "The DAG run was deleted before it ended."
	}
	timeout := gjson.ParseBytes(report.DAG.Attributes["dagrun_timeout"]).Num
	if timeout > 0 && !run.StartedAt.IsZero() && report.Time.Sub(run.StartedAt).Seconds() > timeout {
		return "timed_out"
	}
	for _, task := range report.TaskStates {
		if task.State == "failed" || task.State == "upstream_failed" {
			return "task_failure"
		}
	}
	if !run.Inferred && slices.ContainsFunc(report.TaskStates, func(task lineage.TaskState) bool { return task.State == "" }) {
		return "all_tasks_deadlocked"
	}
	return ""
}
