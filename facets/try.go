package facets

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
)

func (e *Encoder) tryEvent(report *lineage.Report, self, parent, root *identity) event {
	dag := e.renderDAG(report.DAG)
	task := e.renderTask(dag, report)
	found := &report.Lineage
	return event{
		kind: report.Event, at: report.Time, self: self, parent: parent, root: root,
		runFacets: func(w *writer) {
			w.nominalTime(report.Run)
			w.raw(e.engineFacets)
			e.airflowFacet(w, dag, task, report, self.runID)
			if report.Event == lineage.Start && report.Try.MapIndex >= 0 && found.RunFacets["airflow_mappedTask"] == nil {
				w.facet(runFacets, "airflow_mappedTask")
				w.integer("mapIndex", report.Try.MapIndex)
				w.text("operatorClass", report.Task.ClassPath())
				w.end()
			}
			if isUnknownSource(report) {
				e.unknownSource(w, task, report)
			}
			if runtime := report.Evidence.Runtime; runtime != nil && report.Event == lineage.Fail && found.RunFacets["errorMessage"] == nil {
				w.errorMessage(runtime.Failure)
			}
		},
		jobFacets: func(w *writer) {
			w.raw(task.documentation)
			w.raw(task.ownership)
			w.raw(dag.tags)
			if found.JobFacets["sql"] == nil {
				w.sql(found.SQL, found.Dialect)
			}
			if found.JobFacets["sourceCode"] == nil && report.Controls.IncludeSourceCode {
				w.sourceCode(found.SourceCode)
			}
			w.suppliedFacets(jobFacets, found.JobFacets, func(name string) bool {
				return name == "jobType" || name == "tags" && dag.tags != nil ||
					name == "documentation" && task.documentation != nil || name == "ownership" && task.ownership != nil
			})
		},
		suppliedRun: found.RunFacets, suppliedJob: found.JobFacets,
		problems: problemsOf(report), inputs: found.Inputs, outputs: found.Outputs,
	}
}

func (e *Encoder) airflowFacet(w *writer, dag *renderedDAG, task *renderedTask, report *lineage.Report, runID string) {
	var sent []asset
	if report.Event != lineage.Start {
		sent = sentAssets(report.Evidence.OutletEvents)
	}
	w.facet(runFacets, "airflow")
	w.raw(dag.info)
	w.dagRunInfo(report)
	w.key("task")
	e.taskInfo(w, task, report, sent)
	e.instanceInfo(w, report)
	w.text("taskUuid", runID)
	w.end()
}

// instanceInfo writes the try as it stood at the event, whenever its row was read.
func (e *Encoder) instanceInfo(w *writer, report *lineage.Report) {
	try := report.Try
	w.key("taskInstance")
	start := len(w.b)
	w.begin()
	w.integer("try_number", try.Number)
	w.integer("max_tries", try.MaxTries)
	w.text("state", tryState(report))
	w.text("log_url", e.logURL(report))
	w.time("start_date", try.StartedAt)
	if report.Event != lineage.Start {
		w.time("end_date", report.Time)
		w.seconds("duration", try.Duration)
	}
	if try.MapIndex >= 0 {
		w.integer("map_index", try.MapIndex)
		if !onAirflow2(report.Run) && !e.before(3, 4) {
			w.count("expanded_ti_count", report.Task.Instances)
		}
		if report.Event != lineage.Start {
			w.optional("rendered_map_index", try.RenderedMapIndex)
		}
	}
	if onAirflow2(report.Run) {
		w.optional("pool", try.Pool)
		w.time("queued_dttm", try.QueuedAt)
	}
	w.optional("id", try.InstanceID)
	w.optional("dag_version_id", try.VersionID)
	w.optional("dag_bundle_name", report.DAG.BundleName)
	w.optional("dag_bundle_version", report.Run.BundleVersion)
	if region := try.Region; region != nil {
		w.text("region_id", region.ID)
		w.integer("region_index", region.Index)
		if region.Loop != "" {
			w.loopPass(region)
		}
	}
	w.end()
	if runtime := report.Evidence.Runtime; runtime != nil {
		w.amend(start, runtime.InstanceInfo)
	}
}

func (w *writer) loopPass(region *lineage.Region) {
	w.object("loop")
	w.text("region_id", region.Loop)
	w.integer("index", region.LoopIndex)
	if region.ForkedFrom == "" {
		w.integer("trajectory", 1)
	} else {
		w.text("forked_from_region_id", region.ForkedFrom)
		w.integer("resumes_from_index", region.ResumesFrom)
	}
	w.end()
}

func tryState(report *lineage.Report) string {
	if try := report.Try; report.Event == lineage.Complete && try.State == "skipped" {
		return try.State
	} else if report.Event == lineage.Fail && try.Number > 0 && try.Number <= try.MaxTries && (try.Archived || try.State == "up_for_retry") {
		return "up_for_retry"
	}
	return stateOf(report.Event)
}

func (e *Encoder) logURL(report *lineage.Report) string {
	run, try := report.Run, report.Try
	base := strings.TrimRight(e.BaseURL, "/") + "/dags/" + run.DAGID
	mapped := ""
	if onAirflow2(run) {
		if try.MapIndex >= 0 {
			mapped = "&map_index=" + strconv.Itoa(try.MapIndex)
		}
		return base + "/grid?dag_run_id=" + quoteURL(run.RunID) + "&task_id=" + try.TaskID + mapped +
			"&base_date=" + quoteURL(run.LogicalDate.UTC().Format("2006-01-02T15:04:05.000000-0700")) + "&tab=logs"
	}
	if try.MapIndex >= 0 {
		mapped = "/mapped/" + strconv.Itoa(try.MapIndex)
	}
	var query []string
	if region := try.Region; region != nil {
		query = append(query, "region_id="+region.ID, "region_index="+strconv.Itoa(region.Index))
	}
	if try.Number > 0 {
		query = append(query, "try_number="+strconv.Itoa(try.Number))
	}
	return strings.TrimSuffix(base+"/runs/"+quoteURL(run.RunID)+"/tasks/"+try.TaskID+mapped+"?"+strings.Join(query, "&"), "?")
}

// quoteURL is Python's urllib.parse.quote.
func quoteURL(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(url.QueryEscape(text), "+", "%20"), "%2F", "/")
}

// isUnknownSource says whether the provider would describe the operator a second
// time: it does for Bash and Python, and where nothing found lineage.
func isUnknownSource(report *lineage.Report) bool {
	found := &report.Lineage
	if !report.Controls.ExtractOperatorMetadata || found.RunFacets["unknownSourceAttribute"] != nil {
		return false
	}
	if found.Extractor != "" {
		return found.Extractor == "BashOperator" || found.Extractor == "PythonOperator"
	}
	// The operator's own lineage methods may answer only at its end.
	runtime := report.Evidence.Runtime
	awaited := report.Event == lineage.Start && runtime != nil && runtime.Source == lineage.FromCompanion
	return !awaited && found.Step != lineage.ByHooks
}

func (e *Encoder) unknownSource(w *writer, task *renderedTask, report *lineage.Report) {
	w.facet(runFacets, "unknownSourceAttribute")
	w.array("unknownItems")
	w.begin()
	w.text("name", report.Task.Class)
	w.text("type", "operator")
	w.key("properties")
	e.taskInfo(w, task, report, nil)
	w.end()
	w.endArray()
	w.end()
}

func (w *writer) errorMessage(failure *lineage.Failure) {
	if failure != nil {
		w.facet(runFacets, "errorMessage")
		w.text("message", failure.Message)
		w.text("programmingLanguage", "python")
		w.optional("stackTrace", failure.Stack)
		w.end()
	}
}

func (w *writer) sql(query, dialect string) {
	if query != "" {
		w.facet(jobFacets, "sql")
		w.text("query", query)
		w.optional("dialect", dialect)
		w.end()
	}
}

func (w *writer) sourceCode(code *lineage.SourceCode) {
	if code != nil {
		w.facet(jobFacets, "sourceCode")
		w.text("language", code.Language)
		w.text("sourceCode", code.Text)
		w.end()
	}
}

// problemsOf returns what cost the report some lineage. Extraction passes on
// such problems of the evidence, but does not see a DAG run's reports.
func problemsOf(report *lineage.Report) []lineage.Problem {
	if report.Try == nil {
		return slices.Concat(report.Evidence.Problems, report.Lineage.Problems)
	}
	return report.Lineage.Problems
}

// extractionError names the problems, after those of an extractor's own facet.
func (w *writer) extractionError(problems []lineage.Problem, supplied json.RawMessage) {
	var earlier []gjson.Result
	if facet, ok := parse(supplied); ok {
		earlier = facet.Get("errors").Array()
	}
	count := len(earlier) + len(problems)
	if count == 0 {
		return
	}
	w.facet(runFacets, "extractionError")
	w.integer("totalTasks", count)
	w.integer("failedTasks", count)
	w.array("errors")
	for _, entry := range earlier {
		w.copy(entry)
	}
	for _, problem := range problems {
		w.begin()
		w.text("errorMessage", problem.Message)
		w.optional("task", problem.Subject)
		w.text("kind", string(problem.Kind))
		w.end()
	}
	w.endArray()
	w.end()
}
