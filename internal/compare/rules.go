package compare

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// rule explains differences between the provider and the agent. Each asks for
// the cause to show in the events, so that it excuses no fault that looks alike.
type rule struct {
	// name is that of a row in docs/switching.md.
	name string
	// upTo is the best evidence with which the difference remains.
	upTo Evidence
	// missingRuns marks a rule about runs that one side lacks. The others see both runs.
	missingRuns bool
	applies     func(*seen) bool
}

var rules = []rule{
	{"start-and-end", Companion, false, completesTheRun},
	{"marks", Companion, false, followsTheMark},
	{"marks", Companion, true, markedUnheard},
	{"marked-skipped", Companion, true, markedSkipped},
	{"cleared-runs", Companion, false, overwrittenByClear},
	{"edited-dags", Companion, false, editedLater},
	{"scheduler-details", Companion, false, fromTheScheduler},
	{"secrets", Companion, false, masked},
	{"not-rendered", Companion, false, notRendered},
	{"more-sql", Companion, false, readsMoreSQL},
	{"more-sql", Companion, true, queryOfUnparsedSQL},
	{"assets", Companion, false, translatesAsset},
	{"more-detail", Companion, false, addsDetail},
	{"own-columns", Companion, false, correctsColumns},
	{"catalog", Logs, false, needsCatalog},
	{"worker-memory", Logs, false, onlyInTheWorker},
	{"worker-memory", Logs, true, hookQueryOfNoLog},
	{"task-logs", Database, false, onlyInTheLog},
	{"task-logs", Database, true, hookQuery},
}

// IntendedNames lists the names of the rules, in order.
func IntendedNames() []string {
	var names []string
	for _, r := range rules {
		names = append(names, r.name)
	}
	return slices.Compact(names)
}

// in says whether the field is one of these, or lies within one.
func (s *seen) in(fields ...string) bool {
	return slices.ContainsFunc(fields, func(field string) bool {
		rest, ok := strings.CutPrefix(s.Field, field)
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

// attribute is the field's path within the operator's description, if it lies there.
func (s *seen) attribute() string {
	for _, block := range []string{"run.airflow.task.", "run.unknownSourceAttribute.unknownItems[0].properties."} {
		if name, ok := strings.CutPrefix(s.Field, block); ok {
			return name
		}
	}
	return ""
}

func (s *seen) isLineage() bool {
	return s.Kind == KindDataset || s.Kind == KindColumn || s.in("job.sql", "job.sourceCode")
}

func (r *Run) hasProblem(kinds ...string) bool {
	return slices.ContainsFunc(r.Facet("run.extractionError", "errors.#.kind").Array(), func(kind gjson.Result) bool {
		return slices.Contains(kinds, kind.Str)
	})
}

// before says whether the run's Airflow is older than a minor release.
func (r *Run) before(major, minor int) bool {
	version := make([]int, 2)
	_, err := fmt.Sscanf(r.Facet("run.processing_engine", "version").Str, "%d.%d", &version[0], &version[1])
	return err == nil && slices.Compare(version, []int{major, minor}) < 0
}

func (r *Run) onAirflow2() bool { return r.before(3, 0) }

func (r *Run) isTask() bool { return r.Facet("job.jobType", "jobType").Str == "TASK" }

func (r *Run) datasetFacet(side, name, facet string) string {
	return r.datasets[dataset{side, name}][facet]
}

// endFields are set only by the end of a run.
var endFields = []string{
	"end", "run.airflowState", "run.errorMessage", "run.airflow.taskInstance.state", "run.airflow.taskInstance.rendered_map_index",
}

func completesTheRun(s *seen) bool {
	if s.providerRun.State == "START" && s.agentRun.State != "START" && s.in(endFields...) {
		return true
	}
	if s.providerRun.Started || s.provider != "" {
		return false
	}
	// A mark on a task that never ran gives the provider's event hardly any facets.
	return s.in("start", "job.airflow", "run.airflow_mappedTask") || s.providerRun.facets["run.airflow"] == "" && s.agentRun.isTask()
}

// wasMarked says whether a person, or a timeout, decided how the provider's run ended.
func (r *Run) wasMarked() bool {
	return len(r.ends) > 1 || strings.Contains(r.Facet("run.errorMessage", "message").Str, "manually set")
}

func followsTheMark(s *seen) bool {
	run := s.providerRun
	if task, ok := strings.CutPrefix(s.Field, "run.airflowState.tasksState."); ok {
		// The provider looks before Airflow has stored what a mark or a timeout did to the tasks.
		unfinished := !slices.Contains([]string{`"success"`, `"failed"`, `"skipped"`, `"upstream_failed"`, `"removed"`}, s.provider)
		return s.agent != "" && unfinished && s.provider != `"***"` || slices.ContainsFunc(s.agents.children[childKey{run.ID, run.Job + "." + task}], func(try *Run) bool {
			return s.providers.byID[try.ID] != nil && s.providers.byID[try.ID].wasMarked()
		})
	}
	// Airflow 2 tells no listener of a mark, so only the agent has a second end.
	unheard := run.onAirflow2() && len(s.agentRun.ends) > 1 && s.agentRun.ends[0] == run.State
	if unheard || s.stoppedByItsRunsMark() {
		return s.in("end", "run.errorMessage", "run.airflow.taskInstance.state")
	}
	if run.before(3, 2) && !run.isTask() && s.Field == "run.errorMessage.message" {
		// The provider has no reason for a DAG run that was marked failed.
		return s.provider == `""` && s.agent == `"task_failure"`
	}
	if s.Field == "end" {
		return slices.Contains(run.ends, s.agent) || s.agent == "COMPLETE" && s.stoppedAsSkipped()
	}
	return (run.wasMarked() || s.stoppedAsSkipped()) && s.in("run.errorMessage", "run.airflow.taskInstance.state") ||
		run.wasMarked() && s.in("run.parent.run.runId", "run.parent.root.run.runId")
}

// stoppedByItsRunsMark is a task that was killed once its DAG run had been marked
// or had timed out, and that has the same result.
func (s *seen) stoppedByItsRunsMark() bool {
	run, parent := s.providerRun, s.providers.byID[s.providerRun.parentID()]
	if parent == nil || !run.isTask() || run.State != "FAIL" || parent.State != s.agentRun.State || !run.endedAt.After(parent.endedAt) {
		return false
	}
	return run.before(3, 2) || parent.Facet("run.errorMessage", "message").Str == "timed_out"
}

// stoppedAsSkipped is a running task that Airflow recorded as skipped and then killed.
func (s *seen) stoppedAsSkipped() bool {
	parent := s.providers.byID[s.providerRun.parentID()]
	return s.agentRun.Facet("run.airflow", "taskInstance.state").Str == "skipped" &&
		parent != nil && parent.Facet("run.errorMessage", "message").Str == "timed_out"
}

// markedUnheard is a task that was marked before its first try. Airflow 2 tells no
// listener of that, nor do 3.0 and 3.1 if the mark was its DAG run's.
func markedUnheard(s *seen) bool {
	run := s.agentRun
	return run != nil && run.before(3, 2) && run.Facet("run.airflow", "taskInstance.try_number").Raw == "0"
}

func markedSkipped(s *seen) bool {
	run := s.providerRun
	if run == nil || run.Started || run.State != "COMPLETE" || s.agents.byID[run.parentID()] == nil {
		return false
	}
	parent := s.agents.byID[run.parentID()]
	return parent.Facet("run.airflowState", "tasksState."+gjson.Escape(strings.TrimPrefix(run.Job, parent.Job+"."))).Str == "skipped"
}

func overwrittenByClear(s *seen) bool {
	return s.agentRun.Facet("run.airflowDagRun", "dagRun.inferred").Bool() &&
		s.in("run.airflowDagRun.dagRun.inferred", "run.airflowState.tasksState", "run.airflowState.tasksDuration")
}

func editedLater(s *seen) bool {
	const mark = "dagRun.dag_edited_later"
	return s.Kind == KindFacet && s.Dataset == "" &&
		(s.agentRun.Facet("run.airflow", mark).Bool() || s.agentRun.Facet("run.airflowDagRun", mark).Bool())
}

// fromTheScheduler is about a try that was lost with its worker, which the
// provider describes from the scheduler's objects.
func fromTheScheduler(s *seen) bool {
	// The scheduler has the task's templates, and not what they rendered to.
	unrendered := s.in("job.sourceCode") && strings.Contains(s.provider, "{{")
	if (s.in("run.errorMessage") || unrendered) && lostWorker.MatchString(s.providerRun.Facet("run.errorMessage", "message").Str) {
		return true
	}
	if !s.providerRun.Facet("run.airflow", "dagRun.triggered_by").Exists() {
		return false
	}
	if s.agent != "" {
		return s.provider == "" && s.providerRun.before(3, 2) && s.in("run.airflow.taskInstance.id", "run.airflow.taskInstance.dag_bundle_name")
	}
	return s.in("run.airflow.taskInstance.pool", "run.airflow.taskInstance.queued_dttm", "run.airflow.dagRun.triggered_by",
		"run.airflow.dagRun.dag_bundle_name", "run.airflow.dagRun.dag_bundle_version", "run.airflow.dagRun.dag_version_id", "run.airflow.dagRun.dag_version_number")
}

var lostWorker = regexp.MustCompile(`^(\{'DAG Id': |Executor .* reported that the task instance)`)

func masked(s *seen) bool {
	if strings.HasPrefix(s.attribute(), "parameters") {
		return s.agent == ""
	}
	// The provider takes a task whose id looks like a secret's name for one.
	if s.provider == `"***"` && s.in("job.airflow.tasks", "run.airflowState.tasksState") {
		return true
	}
	if !strings.Contains(s.agent, "***") || s.Kind != KindFacet {
		return false
	}
	pattern, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(s.agent), `\*\*\*`, ".*") + `$`)
	return err == nil && pattern.MatchString(s.provider)
}

// notRendered is about a template that failed, so that the try never started, or
// a command that a later try has overwritten.
func notRendered(s *seen) bool {
	return (!s.providerRun.Started || s.providerRun.facets["job.sourceCode"] != "") && s.agentRun.hasProblem("not_rendered") &&
		(s.isLineage() && s.agent == "" || s.in("run.extractionError") && s.provider == "")
}

// providerMissedSQL says whether the provider failed to parse a task's SQL, or
// has no extractor for its operator.
func providerMissedSQL(provider, agent *Run) bool {
	return agent.facets["job.sql"] != "" && (provider.facets["run.extractionError"] != "" || provider.facets["job.sql"] == "")
}

func readsMoreSQL(s *seen) bool {
	return providerMissedSQL(s.providerRun, s.agentRun) &&
		(s.provider == "" && (s.isLineage() || s.Dataset != "") || s.agent == "" && s.in("run.extractionError", "run.unknownSourceAttribute"))
}

// queryOfUnparsedSQL is the hook lineage that the provider fell back on, where
// the agent found the task's own datasets.
func queryOfUnparsedSQL(s *seen) bool {
	if !hookQuery(s) {
		return false
	}
	id := s.providerRun.parentID()
	provider, agent := s.providers.byID[id], s.agents.byID[id]
	return provider != nil && agent != nil && len(agent.datasets) > 0 && providerMissedSQL(provider, agent)
}

// translatesAsset is about an asset that the provider lists and makes no dataset of.
func translatesAsset(s *seen) bool {
	run := s.providerRun
	// Before Airflow 3.1 the provider does not see the events that a task sends.
	if run.before(3, 1) && s.agentRun.Facet("run.airflow", `task.outlets_list.#(type%"asset_event*")`).Exists() {
		if run = s.agentRun; strings.HasPrefix(s.attribute(), "outlets") {
			return true
		}
	}
	if s.Kind != KindDataset || s.provider != "" {
		return false
	}
	asURI := strings.Replace(s.Dataset, " ", "/", 1)
	list := map[string]string{"input": "task.inlets_list.#.uri", "output": "task.outlets_list.#.uri"}[s.Field]
	return slices.ContainsFunc(run.Facet("run.airflow", list).Array(), func(uri gjson.Result) bool { return uri.Str == asURI })
}

func addsDetail(s *seen) bool {
	switch run := s.providerRun; {
	case run.isQuery() && s.provider == "" && s.in("input.schema", "output.schema"):
		return true
	case run.before(3, 2) && s.provider == `""` && s.agent == `"timed_out"`:
		return true
	case run.before(3, 1) && s.provider == "" && s.Field == "run.jobDependencies":
		return true
	case run.before(3, 1) && !run.onAirflow2() && s.in("run.airflowState", "run.airflow.taskInstance.dag_version_id", "run.airflow.taskInstance.log_url"):
		// Airflow 3.0 leaves out the slash after a base_url that has none.
		return s.provider == "" || strings.Replace(s.agent, "/dags/", "dags/", 1) == s.provider
	}
	return s.provider == "" && s.in("job.sql.dialect", "output.lifecycleStateChange", "columnLineage.transformations", "columnLineage.dataset")
}

// correctsColumns is about an edge that the provider gives to a column that its
// own schema of the output lacks, and the edge that the agent has instead.
func correctsColumns(s *seen) bool {
	if s.Field != "columnLineage.fields" {
		return false
	}
	columns := gjson.Get(s.providerRun.datasetFacet("output", s.Dataset, "schema"), "fields.#.name").Array()
	exists := func(edge string) bool {
		column, _, _ := strings.Cut(edge, " <- ")
		return slices.ContainsFunc(columns, func(name gjson.Result) bool { return name.Str == column })
	}
	if s.agent == "" {
		return len(columns) > 0 && !exists(s.provider)
	}
	column, _, _ := strings.Cut(s.agent, " <- ")
	theirs := gjson.Get(s.providerRun.datasetFacet("output", s.Dataset, "columnLineage"), "fields")
	return exists(s.agent) && !theirs.Get(gjson.Escape(column)).Exists()
}

func needsCatalog(s *seen) bool {
	side, _, _ := strings.Cut(s.Field, ".")
	if s.Kind == KindColumn {
		side = "output"
	}
	schema := gjson.Parse(s.agentRun.datasetFacet(side, s.Dataset, "schema"))
	if s.Kind == KindColumn {
		// An INSERT without a column list, which the provider names after its SELECT.
		return !schema.Exists() && s.agent == "" && positionalInsert.MatchString(s.agentRun.Facet("job.sql", "query").Str)
	}
	if !s.in(side + ".schema") {
		return false
	}
	return s.agent == `"UNKNOWN"` || s.in(side+".schema.partial") || s.agent == "" && (!schema.Exists() || schema.Get("partial").Bool())
}

var positionalInsert = regexp.MustCompile(`(?i)\bINSERT\s+INTO\s+[^\s(]+\s+(SELECT|WITH)\b`)

// storedAttributes are in every serialized task, so the agent must have them.
var storedAttributes = []string{
	"depends_on_past", "downstream_task_ids", "execution_timeout", "executor_config", "inlets", "inlets_list", "mapped",
	"max_active_tis_per_dag", "max_retry_delay", "operator_class", "operator_class_path", "owner",
	"priority_weight", "queue", "retries", "retry_delay", "task_group", "task_id", "trigger_rule", "upstream_task_ids",
}

func onlyInTheWorker(s *seen) bool {
	if name := s.attribute(); strings.HasPrefix(name, "outlets") {
		// The events that the task sent while it ran follow the outlets that it declares.
		sent := s.providerRun.Facet("run.airflow", `task.outlets_list.#(type!="asset")#|#`).Int()
		return sent > 0 && strings.HasPrefix(s.provider, strings.TrimSuffix(s.agent, `]"`))
	} else if name != "" {
		stored := slices.ContainsFunc(storedAttributes, func(known string) bool { return strings.HasPrefix(name, known) })
		return s.agent == "" && !stored
	}
	if s.in("run.airflow.taskInstance.expanded_ti_count", "run.airflow.taskInstance.loop.decision", "run.airflow.taskInstance.loop.trajectory",
		"run.test", "input.dataQualityAssertions") {
		return s.agent == ""
	}
	if s.in("run.errorMessage.stackTrace") {
		// A log has the frames and the exception's name, but not the source or the module.
		return s.agent != "" && strings.HasSuffix(lastLine(s.provider), lastLine(s.agent))
	}
	if s.Field == "job.sourceCode" && s.providerRun.onAirflow2() {
		// Airflow 2 does not store which function a task calls.
		return s.agent == "" && s.providerRun.Facet("job.sourceCode", "language").Str == "python"
	}
	// An operator with lineage methods of its own, which only the provider knows.
	hasNoExtractor := s.agentRun.facets["run.unknownSourceAttribute"] != "" && s.providerRun.facets["run.unknownSourceAttribute"] == ""
	return hasNoExtractor && (s.agent == "" && s.Kind != KindState && s.Kind != KindParent && !s.in("run.airflow") || s.in("run.unknownSourceAttribute"))
}

func lastLine(quoted string) string {
	text, _ := strconv.Unquote(quoted)
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

func hookQuery(s *seen) bool { return s.providerRun != nil && s.providerRun.isQuery() }

// hookQueryOfNoLog is a statement whose connection the agent says it does not know.
func hookQueryOfNoLog(s *seen) bool {
	if !hookQuery(s) {
		return false
	}
	parent := s.agents.byID[s.providerRun.parentID()]
	return parent != nil && parent.hasProblem("unattributed_sql")
}

func onlyInTheLog(s *seen) bool {
	if s.Field == "run.errorMessage" {
		return s.agent == "" && s.agentRun.isTask()
	}
	return s.agentRun.hasProblem("cut_off", "not_rendered") && (s.isLineage() && s.agent == "" || s.in("run.extractionError") && s.provider == "")
}
