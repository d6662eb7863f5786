package evidence

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/airflow/tasklog"
	"github.com/ol-agent/ol-agent/extractors"
	"github.com/ol-agent/ol-agent/internal/python"
	"github.com/ol-agent/ol-agent/lineage"
)

// flushed is how soon after a try's end its last records are in the log.
const flushed = 500 * time.Millisecond

// loggedFields are those that operators log whole before they run them.
var loggedFields = []string{"sql", "configuration"}

// isMissing also knows what stands for a decorated task's field until its function has run.
func isMissing(field lineage.Field) bool {
	return field.Gap != "" || string(field.Value) == `"DYNAMIC (set during execution)"`
}

// missingField names the field that the log could supply, if there is one.
func missingField(report *lineage.Report) string {
	for _, name := range loggedFields {
		if isMissing(report.Evidence.Fields[name]) && (name == "sql" || report.Task.Class == "BigQueryInsertJobOperator") {
			return name
		}
	}
	return ""
}

// mayUseHooks reports whether SQL that hooks ran could add to a try's lineage.
func mayUseHooks(report *lineage.Report) bool {
	task := report.Task
	switch {
	case !report.Controls.HookLineage || !report.Controls.ExtractOperatorMetadata:
		return false
	case isAirflows(task.Module):
		// Of Airflow's own operators, only these run a user's code in the task's process.
		return !strings.Contains(task.Module, "virtualenv") && !strings.Contains(task.Class, "Virtualenv") &&
			(strings.Contains(task.Module, "python") || strings.Contains(task.Module, "decorators") || task.Class == "SqlSensor")
	}
	return !extractors.IsBuiltIn(task.Class)
}

// isAirflows knows the modules of the standard and the common SQL operators.
// The companion has the same list.
func isAirflows(module string) bool {
	return slices.ContainsFunc([]string{
		"airflow.providers.standard.", "airflow.providers.common.sql.", "airflow.operators.", "airflow.sensors.", "airflow.decorators.",
	}, func(prefix string) bool { return strings.HasPrefix(module, prefix) })
}

func needsLog(s *search) bool {
	report := s.Report
	if runtime := report.Evidence.Runtime; runtime != nil && (runtime.Logged || runtime.Ended) || s.records[endRecord] != nil {
		return false
	}
	if !s.isEnd() {
		return s.records[startRecord] == nil && missingField(report) != ""
	}
	return report.Event == lineage.Fail || missingField(report) != "" || mayUseHooks(report)
}

func (w *Witness) awaitLog(s *search) {
	hold := w.Wait
	switch read := s.read; {
	case read == nil:
	case read == unfinished:
		// The read itself is bounded. A try that is long over has no hurry.
		if s.await(hold, w.Late+readTimeout); s.last {
			s.Verdict = lineage.Wait
		}
		s.Again = min(s.Again, time.Second)
	case errors.Is(read.err, tasklog.ErrUnreachable):
	case read.err != nil:
		late := w.Late
		if !w.logs.holds() {
			if hold = 0; !s.Sent && !s.last && s.isEnd() && !w.lookout.admits(late) {
				late = 0
			}
		}
		if s.await(hold, late); s.Verdict != lineage.Wait && !s.Sent && !s.last && s.isEnd() {
			w.logs.missed()
		}
	case !s.isEnd():
		if !read.forEnd && !read.log.Finished && loggedValue(s.Report, read.log) == nil {
			s.await(hold, 0)
		}
	default:
		if w.lookout.found(); !s.Sent {
			w.logs.met()
		}
		if !read.log.Finished && time.Since(s.Report.Time) < clockSlack {
			s.await(min(hold, flushed), 0)
		}
	}
}

// addLog adds what the log says, or why it says nothing.
func (c *investigation) addLog(s *search, anyStore bool) {
	report := s.Report
	evidence := &report.Evidence
	switch {
	case !anyStore && needsLog(s) && missingField(report) != "":
		s.logUnavailable("there is no log folder at " + string(c.Folder) + "; set --logs or [ol_agent] api_url, or install the companion")
		return
	case s.read == nil:
		return
	case s.read == unfinished:
		s.logUnavailable("the try's log was still being read")
		return
	case s.read.err != nil:
		s.logUnavailable(s.read.err.Error())
		return
	}
	log := s.read.log
	if evidence.Runtime == nil {
		evidence.Runtime = &lineage.Runtime{Source: lineage.FromLog}
	}
	runtime := evidence.Runtime
	runtime.Logged = true
	evidence.Problems = withoutLogProblems(evidence.Problems)
	if value := loggedValue(report, log); value != nil {
		evidence.Fields = maps.Clone(evidence.Fields)
		evidence.Fields[missingField(report)] = lineage.Field{Value: value, Source: lineage.FromLog}
		s.Added = true
	}
	if !s.isEnd() {
		return
	}
	if report.Event == lineage.Fail && log.Failure != nil {
		failure := *log.Failure
		runtime.Failure, s.Added = &failure, true
	}
	if len(log.Statements) > 0 && (mayUseHooks(report) || report.Controls.HookLineage && missingField(report) != "") {
		runtime.Hooks.Statements, s.Added = c.attribute(report, log), true
	}
	for _, omitted := range log.Omitted {
		runtime.Problems, s.Added = append(runtime.Problems, lineage.Problem{Kind: lineage.TooLarge, Message: omitted}), true
	}
}

func (s *search) logUnavailable(message string) {
	if evidence := &s.Report.Evidence; !s.Sent {
		evidence.Problems = append(withoutLogProblems(evidence.Problems), lineage.Problem{Kind: lineage.LogUnavailable, Message: message})
		s.Added = true
	}
}

func withoutLogProblems(problems []lineage.Problem) []lineage.Problem {
	return slices.DeleteFunc(slices.Clone(problems), func(problem lineage.Problem) bool { return problem.Kind == lineage.LogUnavailable })
}

// loggedValue returns the value of the report's missing field, or nil.
func loggedValue(report *lineage.Report, log *tasklog.Log) json.RawMessage {
	name := missingField(report)
	if name == "" || len(log.Omitted) > 0 && len(log.Executed) != 1 {
		return nil
	}
	if name == "configuration" {
		for _, text := range log.Executed {
			// Google's message ends in a stray quote.
			if value, _, err := python.ParseRepr(strings.TrimSuffix(text, "'")); err == nil && gjson.ParseBytes(value).IsObject() {
				return value
			}
		}
		return nil
	}
	var statements []string
	for _, text := range log.Executed {
		statements = append(statements, listed(text)...)
	}
	// Checks and sensors have one connection, and run nothing but their field.
	if class := report.Task.Class; statements == nil && (strings.HasSuffix(class, "CheckOperator") || strings.HasSuffix(class, "Sensor")) {
		for _, statement := range log.Statements {
			statements = append(statements, statement.SQL)
		}
	}
	var value json.RawMessage
	if len(statements) == 1 {
		value, _ = json.Marshal(statements[0])
	} else if len(statements) > 1 {
		value, _ = json.Marshal(statements)
	}
	return value
}

// listed reads SQL, or the repr of a list of it.
func listed(text string) (statements []string) {
	if len(text) > 2 && strings.ContainsAny(text[:1], "[(") && strings.ContainsAny(text[1:2], `'"`) {
		if value, _, err := python.ParseRepr(text); err == nil && json.Unmarshal(value, &statements) == nil {
			return statements
		}
	}
	return []string{text}
}
