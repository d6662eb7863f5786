package coverage

import (
	"reflect"
	"testing"

	"github.com/ol-agent/ol-agent/internal/state"
	"github.com/ol-agent/ol-agent/lineage"
)

var orders = []lineage.Dataset{{DatasetID: lineage.DatasetID{Namespace: "postgres://db:5432", Name: "shop.raw.orders"}}}

func explain(id string, change func(*lineage.Report)) *Task {
	report := &lineage.Report{
		Transition: lineage.Transition{Run: &lineage.DAGRun{DAGID: "d"}, Try: &lineage.Try{TryKey: lineage.TryKey{TaskID: id}, Hostname: "worker"}},
		Task:       &lineage.Task{ID: id, Module: "acme", Class: "LoadOperator"},
		Controls:   lineage.Controls{Emit: true, ExtractOperatorMetadata: true, HookLineage: true},
	}
	change(report)
	return Explain(state.Latest{Report: report})
}

func TestEachTaskGetsTheRemedyThatWouldHelp(t *testing.T) {
	cutOff := []lineage.Problem{{Kind: lineage.CutOff, Subject: "sql"}}
	for name, c := range map[string]struct {
		change  func(*lineage.Report)
		verdict Verdict
		action  string
	}{
		"datasets":         {func(r *lineage.Report) { r.Lineage.Inputs = orders }, Complete, ""},
		"a hook's query":   {func(r *lineage.Report) { r.Lineage.Queries = []lineage.Query{{Outputs: orders}} }, Complete, ""},
		"SELECT 1":         {func(r *lineage.Report) { r.Lineage.SQL = "SELECT 1" }, NoData, ""},
		"no events":        {func(r *lineage.Report) { r.Controls.Emit = false }, Silenced, ""},
		"no extraction":    {func(r *lineage.Report) { r.Controls.ExtractOperatorMetadata = false }, Silenced, ""},
		"a shell":          {func(r *lineage.Report) { r.Task.Class = "BashOperator" }, Missing, declareIolets.Action},
		"an own operator":  {func(*lineage.Report) {}, Missing, "Teach the agent LoadOperator"},
		"never ran":        {func(r *lineage.Report) { r.Try.Hostname = "" }, Missing, runAgain.Action},
		"Python, no log":   {func(r *lineage.Report) { r.Task.CallableName = "f" }, Missing, giveLogs.Action},
		"cut, not in logs": {func(r *lineage.Report) { r.Lineage.Problems = cutOff }, Missing, installCompanion.Action},
		"cut, no log": {func(r *lineage.Report) {
			r.Lineage.Problems, r.Evidence.Problems = cutOff, []lineage.Problem{{Kind: lineage.LogUnavailable}}
		}, Missing, giveLogs.Action},
		"Python, a log": {func(r *lineage.Report) {
			r.Task.CallableName, r.Evidence.Runtime = "f", &lineage.Runtime{Source: lineage.FromLog, Logged: true}
		}, Missing, installCompanion.Action},
		"Python, the companion": {func(r *lineage.Report) {
			r.Task.CallableName, r.Evidence.Runtime = "f", &lineage.Runtime{Source: lineage.FromCompanion}
		}, Missing, declareIolets.Action},
		"a star": {func(r *lineage.Report) {
			r.Lineage.Queries = []lineage.Query{{Inputs: orders, Problems: []lineage.Problem{{Kind: lineage.SQLColumns}}}}
		}, Partial, "Let the agent read the catalog"},
	} {
		task, action := explain("t", c.change), ""
		for _, gap := range task.Gaps {
			action += gap.Remedy.Action
		}
		if task.Verdict != c.verdict || action != c.action {
			t.Errorf("%s: %s with %q, want %s with %q", name, task.Verdict, action, c.verdict, c.action)
		}
	}
}

func TestRemediesAreRankedByTasksAndNotByProblems(t *testing.T) {
	lacking := func(id, connection string, messages ...string) *Task {
		return explain(id, func(r *lineage.Report) {
			for _, message := range messages {
				r.Lineage.Problems = append(r.Lineage.Problems, lineage.Problem{Kind: lineage.UnknownConnection, Subject: connection, Message: message})
			}
		})
	}
	fixes := Summarize([]*Task{lacking("a", "crm", "1", "2", "3"), lacking("b", "dwh", "1"), lacking("c", "dwh", "1")}).Fixes
	if len(fixes) != 2 || fixes[0].Action != `Tell the agent about connection "dwh"` || fixes[0].Count != 2 || fixes[1].Count != 1 {
		t.Errorf("%+v", fixes)
	}
}

func TestNamesThatDifferOnlyByCaseOrHostAreFlagged(t *testing.T) {
	task := &Task{}
	for _, id := range [][2]string{
		{"postgres://db:5432", "shop.raw.orders"}, {"postgres://pooler:6432", "shop.raw.orders"}, {"mysql://db:3306", "shop.raw.orders"},
		{"snowflake://acme", "DB.S.T"}, {"snowflake://acme", "db.s.t"}, {"s3://a", "data.csv"}, {"s3://b", "data.csv"},
	} {
		task.Inputs = append(task.Inputs, lineage.DatasetID{Namespace: id[0], Name: id[1]})
	}
	got := map[string][]lineage.DatasetID{}
	for _, twins := range Summarize([]*Task{task}).Twins {
		got[twins.Differ] = append(got[twins.Differ], twins.Datasets...)
	}
	if want := map[string][]lineage.DatasetID{"host": task.Inputs[:2], "case": task.Inputs[3:5]}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
