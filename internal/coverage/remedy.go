package coverage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
)

// Need is the kind of a remedy.
type Need string

// The first three are what the provider has by running inside Airflow.
const (
	NeedLogs       Need = "logs"
	NeedConnection Need = "connection"
	NeedCompanion  Need = "companion"
	NeedIolets     Need = "inlets and outlets"
	NeedCatalog    Need = "catalog"
	NeedSetting    Need = "setting"
	NeedRepair     Need = "repair"
	NeedReview     Need = "review"
)

// Remedy is one thing that a person can do. Gaps that it closes have equal values.
type Remedy struct {
	Need Need `json:"need"`
	// Action is a short order, which also identifies the remedy, and How the detail.
	Action string `json:"action"`
	How    string `json:"how"`
}

var (
	giveLogs = Remedy{NeedLogs, "Give the agent the task logs",
		"Set --logs to Airflow's log folder, or [ol_agent] api_url. A log has the whole SQL as it ran, also SQL that went through a hook. " +
			"Where the logs are out of reach, the companion gives the same."}
	installCompanion = Remedy{NeedCompanion, "Install the companion in Airflow",
		"It records what only the running task knows: what hooks read and wrote, arguments that Airflow does not store, " +
			"and the answers of an operator's own lineage methods."}
	runAgain      = Remedy{NeedReview, "Run the DAG again", "What Airflow has of this try is not enough, and the next one may tell more."}
	declareIolets = Remedy{NeedIolets, "Declare inlets and outlets",
		`Name the task's data on the task, as in outlets=[Asset("s3://bucket/key")], or write a plugin for its operator.`}
)

var fixedRemedies = map[lineage.ProblemKind]Remedy{
	lineage.UnreadableDAG: runAgain,
	lineage.MaskedName: {NeedReview, "Keep secrets out of dataset names",
		"A part of the name equals a password or a sensitive variable, so it is masked. Change the secret, or rename the variable."},
	lineage.SQLTables: {NeedReview, "Check the SQL",
		"'ol-agent sql --dialect DIALECT FILE' shows what is understood of it. Qualify the tables, or declare them as inlets and outlets."},
	lineage.SQLColumns: {NeedCatalog, "Let the agent read the catalog",
		"Add the connection to [ol_agent] catalog_connections, which resolves * and unqualified columns, or qualify them in the SQL."},
	lineage.UntranslatedIolet: {NeedIolets, "Give assets a URI that names a dataset",
		"Write it as postgres://host:5432/database/schema/table or s3://bucket/key."},
	lineage.LogUnavailable:  giveLogs,
	lineage.UnattributedSQL: installCompanion,
	lineage.NotStored:       installCompanion,
	lineage.TimedOut: {NeedRepair, "Allow extraction more time",
		"Raise [openlineage] execution_timeout."},
	lineage.WorkerCrashed: {NeedRepair, "Look at the agent's log",
		"A worker died on this task. If it does so again, report it with the task's SQL."},
	lineage.TooLarge: {NeedSetting, "Raise a size limit, or split the task",
		"The limits that can be set are [ol_agent] worker_memory_mb and max_event_bytes."},
}

func remedyFor(problem lineage.Problem, report *lineage.Report) Remedy {
	subject := problem.Subject
	switch problem.Kind {
	case lineage.CutOff, lineage.NotRendered:
		// A log holds only some fields, and is looked for only where it would help.
		if slices.ContainsFunc(report.Evidence.Problems, func(p lineage.Problem) bool { return p.Kind == lineage.LogUnavailable }) {
			return giveLogs
		}
		return beyondLogs(report)
	case lineage.UnknownConnection:
		return Remedy{NeedConnection, fmt.Sprintf("Tell the agent about connection %q", subject),
			fmt.Sprintf("Set AIRFLOW_CONN_%s for the agent; it needs no password. Or give it [core] fernet_key, "+
				"[ol_agent] connections_file or secrets_command.", strings.ToUpper(subject))}
	case lineage.CatalogUnavailable:
		return Remedy{NeedRepair, fmt.Sprintf("Mend the catalog of connection %q", subject),
			"The agent must reach that database, with a login that may list its columns."}
	case lineage.ExtractorFailed:
		return Remedy{NeedRepair, strings.TrimSpace("Mend the extractor " + subject), "Its error is in the task's reason."}
	}
	remedy, known := fixedRemedies[problem.Kind]
	switch {
	case !known:
		return Remedy{NeedReview, "Read the task's reason", "It has no general remedy."}
	case remedy == installCompanion:
		return beyondLogs(report)
	}
	return remedy
}

func beyondLogs(report *lineage.Report) Remedy {
	if hasCompanion(report) {
		return declareIolets
	}
	return installCompanion
}

func hasCompanion(report *lineage.Report) bool {
	return report.Evidence.Runtime != nil && report.Evidence.Runtime.Source == lineage.FromCompanion
}

func logWasRead(report *lineage.Report) bool {
	return report.Evidence.Runtime != nil && report.Evidence.Runtime.Logged
}

// steering holds the classes of Airflow's that only wait, or direct other tasks.
var steering = []string{
	"EmptyOperator", "LatestOnlyOperator", "TriggerDagRunOperator", "ExternalTaskSensor", "ExternalTaskMarker",
	"BranchDateTimeOperator", "BranchDayOfWeekOperator", "DayOfWeekSensor", "DateTimeSensor", "DateTimeSensorAsync",
	"TimeSensor", "TimeSensorAsync", "TimeDeltaSensor", "TimeDeltaSensorAsync", "WaitSensor", "EmailOperator", "LoopGateOperator",
}

// Code that runs in another process or container is out of the companion's sight too.
var shells = []string{
	"BashOperator", "_BashDecoratedOperator", "BashSensor", "SSHOperator", "DockerOperator", "_DockerDecoratedOperator",
	"KubernetesPodOperator", "_KubernetesDecoratedOperator", "PythonVirtualenvOperator", "_PythonVirtualenvDecoratedOperator",
	"ExternalPythonOperator", "_PythonExternalDecoratedOperator",
}

func movesNoData(report *lineage.Report) bool {
	return report.Task.Trivial || report.Lineage.SQL != "" || slices.Contains(steering, report.Task.Class)
}

// unseen explains a try that has neither datasets nor problems.
func unseen(report *lineage.Report) Gap {
	task := report.Task
	switch {
	case slices.Contains(shells, task.Class):
		return Gap{"it runs a program whose reads and writes Airflow does not see", declareIolets}
	case hasCompanion(report):
		return Gap{"the companion saw no hook read or write a dataset", declareIolets}
	case report.Try.Hostname == "":
		return Gap{"this try never reached a worker", runAgain}
	case task.CallableName != "" && !report.Controls.HookLineage:
		return Gap{"policy turns hook lineage off for its Python code", declareIolets}
	case task.CallableName != "" && logWasRead(report):
		return Gap{"its Python code logged no SQL", installCompanion}
	case task.CallableName != "":
		return Gap{"it runs Python code, and no log of it was read", giveLogs}
	case report.Lineage.Extractor != "", strings.HasPrefix(task.Module, "airflow."):
		return Gap{"what Airflow stores of " + task.Class + " names no dataset", installCompanion}
	}
	return Gap{"no extractor knows " + task.ClassPath(), Remedy{NeedCompanion, "Teach the agent " + task.Class,
		"If it extends one of Airflow's operators, map it to that in [ol_agent] operator_aliases. " +
			"If it has lineage methods of its own, install the companion. Otherwise write a plugin."}}
}
