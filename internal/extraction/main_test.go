package extraction

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ol-agent/ol-agent/internal/pool"
	"github.com/ol-agent/ol-agent/lineage"
)

func TestMain(m *testing.M) {
	var err error
	switch {
	case os.Args[0] == "worker":
		err = Serve()
	case os.Args[0] == "faulty worker":
		err = pool.Serve(faultyWork)
	case len(os.Args) == 3 && os.Args[1] == "plugin":
		faultyPlugin(os.Args[2])
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		os.Exit(1)
	}
}

// faultyWork injects the faults that no known input causes.
func faultyWork(j job) packed {
	switch j.Task.Hostname {
	case "hang":
		time.Sleep(time.Hour)
	case "crash":
		panic("injected")
	}
	return pack(work(j))
}

type connectionList map[string]lineage.Connection

func (c connectionList) Get(_ context.Context, id string) (lineage.Connection, error) {
	conn, found := c[id]
	if !found {
		return conn, fmt.Errorf("unknown connection %q", id)
	}
	conn.ID = id
	return conn, nil
}

const pg = "postgres://db:5432"

var testConnections = connectionList{
	"pg":          {Type: "postgres", Host: "db", Schema: "shop"},
	"my":          {Type: "mysql", Host: "my", Schema: "shop"},
	"web":         {Type: "http", Host: "https://me:hunter2@web/api?key=hunter2"},
	"dwh":         {Type: "postgres", Host: "dwh.corp", Schema: "dev", Extra: map[string]string{"redshift": "true"}},
	"aws_default": {Type: "aws", Extra: map[string]string{"region_name": "eu-west-1"}},
}

func newExtractor(t testing.TB, change func(*Options)) *Extractor {
	t.Helper()
	options := Options{
		Connections: testConnections,
		Pool:        pool.Options{Args: []string{"worker"}, Timeout: time.Minute, MemoryLimit: 512 << 20, Idle: time.Minute},
	}
	if change != nil {
		change(&options)
	}
	e, err := New(options)
	must(t, err)
	t.Cleanup(e.Close)
	return e
}

var lastRun atomic.Int64

// try makes the end of a new try. A field that is a ProblemKind has that gap.
func try(class string, fields map[string]any) *lineage.Report {
	report := &lineage.Report{
		Transition: lineage.Transition{
			Event: lineage.Complete, Time: time.Now(),
			Run: &lineage.DAGRun{Key: lastRun.Add(1), DAGID: "sales_daily"},
			Try: &lineage.Try{TryKey: lineage.TryKey{TaskID: "task", MapIndex: -1, Number: 1}},
		},
		DAG: &lineage.DAG{ID: "sales_daily"}, Task: &lineage.Task{ID: "task", Class: class, Module: "acme.operators"},
		Controls: lineage.Controls{Emit: true, ExtractOperatorMetadata: true, IncludeSourceCode: true, HookLineage: true},
		Evidence: lineage.Evidence{Fields: map[string]lineage.Field{}},
	}
	for name, value := range fields {
		field := lineage.Field{Source: lineage.FromRendered}
		if field.Gap, _ = value.(lineage.ProblemKind); field.Gap == "" {
			field.Value, _ = json.Marshal(value)
		}
		report.Evidence.Fields[name] = field
	}
	return report
}

func sqlTry(sql any) *lineage.Report {
	return try("SQLExecuteQueryOperator", map[string]any{"conn_id": "pg", "sql": sql, "database": nil, "hook_params": map[string]any{}, "parameters": nil})
}

func startOf(end *lineage.Report) *lineage.Report {
	start := *end
	start.Event, start.Time = lineage.Start, end.Time.Add(-time.Millisecond)
	return &start
}

func extract(t testing.TB, e *Extractor, reports ...*lineage.Report) {
	t.Helper()
	must(t, e.Extract(t.Context(), reports))
}

// summary lists a lineage's datasets, columns and kinds of problem.
func summary(found lineage.Lineage) (lines []string) {
	for _, input := range found.Inputs {
		lines = append(lines, "< "+input.Namespace+" "+input.Name)
	}
	for _, output := range found.Outputs {
		lines = append(lines, "> "+output.Namespace+" "+output.Name)
		for _, column := range output.Columns {
			for _, source := range column.Sources {
				lines = append(lines, column.Name+" = "+source.Name+"."+source.Column)
			}
		}
	}
	for _, problem := range found.Problems {
		lines = append(lines, "! "+string(problem.Kind))
	}
	return lines
}

func checkSummary(t testing.TB, report *lineage.Report, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, summary(report.Lineage), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s: (-want +got)\n%s%+v", report.Task.Class, diff, report.Lineage.Problems)
	}
}

func check(t testing.TB, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
