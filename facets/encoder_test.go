package facets

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/ol-agent/ol-agent/e2e/spec"
	"github.com/ol-agent/ol-agent/lineage"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sampleRun(dagID string) *lineage.DAGRun {
	return &lineage.DAGRun{
		DAGID: dagID, RunID: "manual__2026-01-02T12:00:00+00:00", RunType: "manual",
		LogicalDate: noon, RunAfter: noon, IntervalStart: noon, IntervalEnd: noon, StartedAt: noon,
	}
}

func tryReport(dag *lineage.DAG, task *lineage.Task, event lineage.EventType) *lineage.Report {
	fields := map[string]lineage.Field{}
	for name, value := range task.Fields {
		fields[name] = lineage.Field{Value: value}
	}
	return &lineage.Report{
		Transition: lineage.Transition{
			Event: event, Time: noon.Add(time.Second), Run: sampleRun(dag.ID),
			Try: &lineage.Try{TryKey: lineage.TryKey{TaskID: task.ID, MapIndex: -1, Number: 1}, StartedAt: noon, Duration: 1},
		},
		DAG: dag, Task: task, Evidence: lineage.Evidence{Fields: fields},
		Controls: lineage.Controls{Emit: true, ExtractOperatorMetadata: true, IncludeSourceCode: true},
	}
}

func table(name string) lineage.DatasetID {
	return lineage.DatasetID{Namespace: "postgres://db:5432", Name: "shop." + name}
}

// sqlReport is the end of a task that joins two tables into a third.
func sqlReport(t testing.TB) *lineage.Report {
	dag, _ := recording(t, "3.4")
	report := tryReport(dag, dag.Tasks["query"], lineage.Complete)
	source := func(name, column, kind, subtype string) lineage.ColumnSource {
		return lineage.ColumnSource{DatasetID: table(name), Column: column, Type: kind, Subtype: subtype}
	}
	report.Lineage = lineage.Lineage{
		Extractor: "SQLExecuteQueryOperator",
		SQL:       "CREATE TABLE daily AS\nSELECT o.day, c.region, SUM(o.amount) AS revenue FROM orders o JOIN customers c USING (id) GROUP BY 1, 2",
		Inputs:    []lineage.Dataset{{DatasetID: table("orders")}, {DatasetID: table("customers")}},
		Outputs: []lineage.Dataset{{
			DatasetID: table("daily"), Lifecycle: "CREATE",
			Columns: []lineage.ColumnLineage{
				{Name: "day", Sources: []lineage.ColumnSource{source("orders", "day", "DIRECT", "IDENTITY")}},
				{Name: "region", Sources: []lineage.ColumnSource{source("customers", "region", "DIRECT", "IDENTITY")}},
				{Name: "revenue", Sources: []lineage.ColumnSource{source("orders", "amount", "DIRECT", "AGGREGATION")}},
			},
			Influences: []lineage.ColumnSource{
				source("orders", "id", "INDIRECT", "JOIN"), source("customers", "id", "INDIRECT", "JOIN"), source("orders", "id", "INDIRECT", "FILTER"),
			},
		}},
	}
	return report
}

func encodeOne(t testing.TB, encoder *Encoder, report *lineage.Report) gjson.Result {
	t.Helper()
	messages, err := encoder.Encode(report)
	must(t, err)
	if len(messages) != 1 || !json.Valid(messages[0].Body) {
		t.Fatalf("want one valid event, got %s", messages)
	}
	return gjson.ParseBytes(messages[0].Body)
}

// expect compares the JSON at each path. An empty one is a member that is absent.
func expect(t *testing.T, event gjson.Result, want map[string]string) {
	t.Helper()
	for path, value := range want {
		if got := event.Get(path).Raw; got != value {
			t.Errorf("%s = %s, want %s", path, got, value)
		}
	}
}

func parseClient(t *testing.T, config string) Client {
	t.Helper()
	client, err := ParseClient(gjson.Parse(config).Value().(map[string]any), func(name string) (string, bool) { return "eu", name == "REGION" })
	must(t, err)
	return client
}

// everything fills each part of a try's report.
func everything(t testing.TB) *lineage.Report {
	report := sqlReport(t)
	report.Event, report.Try.MapIndex = lineage.Fail, 2
	report.Controls.IncludeFullTaskInfo = true
	report.Evidence.Runtime = &lineage.Runtime{Failure: &lineage.Failure{Message: "boom", Stack: "Traceback"}, TaskInfo: []byte(`{"queue":"fast"}`)}
	report.Evidence.OutletEvents = []lineage.AssetEvent{{URI: "s3://b/k", Aliases: []string{"latest"}, AssetExtra: []byte(`{"a":1,"b":1}`), Extra: []byte(`{"b":2}`)}}
	found := &report.Lineage
	found.SourceCode = &lineage.SourceCode{Language: "bash", Text: "echo"}
	found.Problems = []lineage.Problem{{Kind: lineage.CutOff, Message: "sql is cut off", Subject: "sql"}}
	found.Queries = []lineage.Query{{SQL: "SELECT 1", ExternalID: "q1", Namespace: "snowflake://a", Inputs: found.Inputs}, {SQL: "SELECT 2"}}
	found.RunFacets = lineage.Facets{
		"team": []byte("{\n\"name\": \"data\", \"lead\": null}"), "parent": []byte(`{}`), "broken": []byte(`{`),
		"tags": []byte(`{"tags":[{"key":"Env","value":"x"},{"key":"kept","value":"y"}]}`),
	}
	found.JobFacets = lineage.Facets{"own": []byte(`{"_producer":"https://example.com/p","_schemaURL":"https://example.com/s"}`)}
	found.Outputs[0].Previous = table("old")
	found.Outputs[0].IOFacets = lineage.Facets{"outputStatistics": []byte(`{"rowCount":3}`)}
	found.Inputs[0].Schema = []lineage.Column{{Name: "amount", Type: "numeric"}}
	found.Inputs = append(found.Inputs, lineage.Dataset{DatasetID: lineage.DatasetID{Namespace: "s3://b", Name: "in/dt=1"}},
		lineage.Dataset{DatasetID: lineage.DatasetID{Namespace: "s3://b", Name: "in/dt=2"}})
	return report
}

const everyClientSetting = `{"tags": {"job": {"A": 1, "none": ""}, "run": {"env": true}}, "dataset": {"reducing_enabled": true},
	"facets": {"environment_variables": ["REGION", "UNSET"], "source_code_location": {"disabled": false, "repo_url": "https://example.com/r.git"}}}`

func TestEveryPartOfAReportReachesItsEvents(t *testing.T) {
	encoder := NewEncoder(Options{PartialSchemas: true, Packages: map[string]string{"go": "1"}, Client: parseClient(t, everyClientSetting)})
	messages, err := encoder.Encode(everything(t))
	must(t, err)
	var order []string
	for _, message := range messages {
		order = append(order, fmt.Sprint(message.Job, " ", message.Event, " ", message.Key))
	}
	if got, want := strings.Join(order, "|"), "shapes.query.query.1 START run:default/shapes|shapes.query.query.1 FAIL run:default/shapes|"+
		"shapes.query.query.2 START run:default/shapes|shapes.query.query.2 FAIL run:default/shapes|shapes.query FAIL run:default/shapes"; got != want {
		t.Fatalf("got %s", got)
	}
	if messages[0].Run != messages[1].Run || messages[0].Run == messages[2].Run {
		t.Error("each query needs one run id of its own")
	}
	expect(t, gjson.ParseBytes(messages[1].Body), map[string]string{
		"run.facets.parent.run.runId":              `"` + messages[4].Run + `"`,
		"run.facets.parent.root.job.name":          `"shapes"`,
		"run.facets.externalQuery.externalQueryId": `"q1"`,
		"job.facets.jobType.jobType":               `"QUERY"`,
		"job.facets.sql.query":                     `"SELECT 1"`,
	})
	expect(t, gjson.ParseBytes(messages[4].Body), map[string]string{
		"run.facets.errorMessage.[message,stackTrace]":               `["boom","Traceback"]`,
		"run.facets.extractionError.errors":                          `[{"errorMessage":"sql is cut off","task":"sql","kind":"cut_off"}]`,
		"run.facets.airflow.task.[queue,conn_id,parameters]":         `["fast","shop"]`,
		"run.facets.airflow.task.outlets_list":                       `[{"uri":"s3://b/k","extra":{"a":1,"b":2},"type":"asset_event_from_alias","source_alias":"latest"}]`,
		"run.facets.team.[name,lead,_producer]":                      `["data","` + Producer + `"]`,
		"run.facets.broken":                                          ``,
		"run.facets.parent.job.name":                                 `"shapes"`,
		"run.facets.debug.packages":                                  `{"go":"1"}`,
		"run.facets.environmentVariables.environmentVariables":       `[{"name":"REGION","value":"eu"}]`,
		"run.facets.tags.tags.#.key":                                 `["kept","Env","openlineage_client_version"]`,
		"job.facets.tags.tags.#.[key,value,source]":                  `[["b","b","AIRFLOW"],["a","1","USER"]]`,
		"job.facets.documentation.description":                       `"# Query"`,
		"job.facets.own._producer":                                   `"https://example.com/p"`,
		"job.facets.sourceCodeLocation.url":                          `"https://example.com/r.git"`,
		"inputs.#.facets.schema.[partial,fields.#.name]":             `[[["amount"]],[true,["id","region"]],[]]`,
		"inputs.#.facets.schema.fields.#.type":                       `[["numeric"],["UNKNOWN","UNKNOWN"]]`,
		"inputs.2.[name,inputFacets.subset.inputCondition]":          `["in",{"type":"location","locations":["in/dt=1","in/dt=2"]}]`,
		"outputs.0.facets.columnLineage.dataset.#.transformations.#": `[1,2]`,
		"outputs.0.outputFacets.outputStatistics.rowCount":           `3`,
	})
}

func TestEventsValidateAgainstTheSchemas(t *testing.T) {
	validator := spec.New(t)
	try := everything(t)
	bare := tryReport(&lineage.DAG{ID: "gone"}, &lineage.Task{ID: "task"}, lineage.Start)
	reports := []*lineage.Report{try, bare}
	for _, event := range []lineage.EventType{lineage.Start, lineage.Complete, lineage.Fail} {
		run := sampleRun("shapes")
		run.TriggeredFrom = &lineage.TryRef{Run: sampleRun("first"), TryKey: try.Try.TryKey}
		run.ConsumedEvents = []lineage.AssetEvent{{URI: "s3://b/k", Source: run.TriggeredFrom}}
		reports = append(reports, &lineage.Report{DAG: try.DAG, Transition: lineage.Transition{Event: event, Time: noon, Run: run}})
	}
	for _, limit := range []int{0, 4096} {
		encoder := NewEncoder(Options{MaxEventBytes: limit, PartialSchemas: true, Client: parseClient(t, everyClientSetting)})
		for _, report := range reports {
			messages, err := encoder.Encode(report)
			must(t, err)
			for _, message := range messages {
				if err := validator.Check(message.Body); err != nil {
					t.Errorf("%s %s: %v", message.Job, message.Event, err)
				}
			}
		}
	}
	broken := strings.Replace(encodeOne(t, NewEncoder(Options{}), sqlReport(t)).Raw, `"field":`, `"column":`, 1)
	if validator.Check([]byte(broken)) == nil {
		t.Error("the validator accepts a broken facet")
	}
}

func TestParentAndRoot(t *testing.T) {
	const id = "019b76da-a800-7c50-b107-d1e71e08a2ce"
	triple := func(prefix, name, runID string) string {
		return fmt.Sprintf(`"%sRunId":%q,"%[1]sJobNamespace":"other","%[1]sJobName":%[3]q`, prefix, runID, name)
	}
	first := &lineage.TryRef{Run: sampleRun("first"), TryKey: lineage.TryKey{TaskID: "go", Number: 1, MapIndex: -1}}
	second := &lineage.TryRef{Run: sampleRun("second"), TryKey: first.TryKey}
	second.Run.TriggeredFrom = first
	for name, c := range map[string]struct {
		stated        string
		from          *lineage.TryRef
		ofDAG, ofTask string
	}{
		"none":           {"", nil, ``, `["d","d"]`},
		"parent":         {triple("parent", "p", id), nil, `["p","p"]`, `["d","p"]`},
		"both":           {triple("parent", "p", id) + "," + triple("rootParent", "r", id), first, `["p","r"]`, `["d","r"]`},
		"root alone":     {triple("rootParent", "r", id), nil, ``, `["d","r"]`},
		"not a UUID":     {triple("parent", "p", "7"), nil, ``, `["d","d"]`},
		"inferred":       {"", first, `["first.go","first"]`, `["d","first"]`},
		"inferred twice": {"", second, `["second.go","first"]`, `["d","first"]`},
	} {
		t.Run(name, func(t *testing.T) {
			const path = "run.facets.parent|[job.name,root.job.name]"
			report := tryReport(&lineage.DAG{ID: "d"}, &lineage.Task{ID: "t"}, lineage.Start)
			report.Run.Conf, report.Run.TriggeredFrom = []byte(`{"openlineage":{`+c.stated+`}}`), c.from
			encoder := NewEncoder(Options{})
			expect(t, encodeOne(t, encoder, report), map[string]string{path: c.ofTask})
			report.Try, report.Task = nil, nil
			if event := encodeOne(t, encoder, report); c.ofDAG == "" {
				expect(t, event, map[string]string{"run.facets.parent": ""})
			} else {
				expect(t, event, map[string]string{path: c.ofDAG})
			}
		})
	}
}

func TestAStartIsTheSameWhenReadAfterTheEnd(t *testing.T) {
	live, late := sqlReport(t), sqlReport(t)
	live.Event, late.Event = lineage.Start, lineage.Start
	live.Try.State, live.Try.Duration, live.Run.State = "running", 0, "running"
	late.Try.State, late.Try.EndedAt, late.Run.State, late.Run.EndedAt = "failed", noon.Add(time.Hour), "failed", noon.Add(time.Hour)
	if a, b := encodeOne(t, NewEncoder(Options{}), live), encodeOne(t, NewEncoder(Options{}), late); a.Raw != b.Raw {
		t.Errorf("live:\n%s\nlate:\n%s", a.Raw, b.Raw)
	}
}

func TestPolicyKeepsSourceCodeOutOfFullTaskInfo(t *testing.T) {
	dag, _ := recording(t, "3.4")
	encoder := NewEncoder(Options{})
	for _, included := range []bool{true, false} {
		report := tryReport(dag, dag.Tasks["bash"], lineage.Start)
		report.Controls.IncludeFullTaskInfo, report.Controls.IncludeSourceCode = true, included
		if got := strings.Contains(encodeOne(t, encoder, report).Raw, "echo"); got != included {
			t.Errorf("include_source_code = %t, but the command's presence is %t", included, got)
		}
	}
}

func TestWithTheCompanionOnlyTheEndCallsAnOperatorUnknown(t *testing.T) {
	for event, want := range map[lineage.EventType]string{lineage.Start: ``, lineage.Complete: `"Custom"`} {
		report := tryReport(&lineage.DAG{ID: "d"}, &lineage.Task{ID: "t", Class: "Custom"}, event)
		report.Evidence.Runtime = &lineage.Runtime{Source: lineage.FromCompanion}
		expect(t, encodeOne(t, NewEncoder(Options{}), report), map[string]string{"run.facets.unknownSourceAttribute.unknownItems.0.name": want})
	}
}

func TestFilters(t *testing.T) {
	client := parseClient(t, `{"filters": [{"type": "exact", "match": "a"}, {"type": "regex", "regex": "(?P<n>b)|c(?!x)"}]}`)
	for job, dropped := range map[string]bool{"a": true, "a.t": false, "b.t": true, "xb": false, "xc": false, "c": true, "cx": false} {
		report := &lineage.Report{DAG: &lineage.DAG{ID: job}, Transition: lineage.Transition{Event: lineage.Start, Run: sampleRun(job)}}
		if messages, err := NewEncoder(Options{Client: client}).Encode(report); err != nil || (len(messages) == 0) != dropped {
			t.Errorf("%s: %d events, %v", job, len(messages), err)
		}
	}
	for config, cause := range map[string]string{
		`{"filters": [{"type": "regex", "regex": "("}]}`: "filter 1",
		`{"filters": [{"type": "exact"}]}`:               "needs type",
		`{"tags": {"job": "x"}}`:                         "Tags.Job",
	} {
		if _, err := ParseClient(gjson.Parse(config).Value().(map[string]any), nil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", config, err)
		}
	}
}

func TestTheCapShortensTextBeforeItDropsFacets(t *testing.T) {
	const limit = 20_000
	encoder := NewEncoder(Options{MaxEventBytes: limit})
	report := sqlReport(t)
	report.Lineage.SQL = strings.Repeat("é\"\n", 100_000)
	event := encodeOne(t, encoder, report)
	if size := len(event.Raw); size > limit || size < limit-2*noteBytes || !strings.HasSuffix(event.Get("job.facets.sql.query").Str, cutMark) {
		t.Errorf("the event has %d bytes", size)
	}
	expect(t, event, map[string]string{"run.facets.extractionError.errors.#.kind": `["too_large"]`, "run.facets.airflow.task.task_id": `"query"`})

	report.Run.Conf = []byte(`{"rows":"` + strings.Repeat("x", limit) + `"}`)
	event = encodeOne(t, encoder, report)
	expect(t, event, map[string]string{"run.facets.airflow": ``, "outputs.0.facets.columnLineage.fields.revenue.inputFields.0.field": `"amount"`})
	if note := event.Get("run.facets.extractionError.errors.0.errorMessage").Str; !strings.HasSuffix(note, "airflow, the end of sql") {
		t.Errorf("the note is %q", note)
	}
}

func TestAnyTextAndAnyCapGiveOneLineOfJSONWithEveryDataset(t *testing.T) {
	base := everything(t)
	rapid.Check(t, func(t *rapid.T) {
		text := func(name string) string {
			piece := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, name)
			return strings.Repeat(piece, rapid.IntRange(1, 3000).Draw(t, "times"))
		}
		report := *base
		report.Lineage.Queries = nil
		report.Lineage.SQL = text("sql")
		report.Lineage.SourceCode = &lineage.SourceCode{Text: text("code")}
		report.Lineage.Problems = []lineage.Problem{{Message: text("problem")}}
		report.Lineage.Outputs = []lineage.Dataset{{DatasetID: table("t"), Schema: []lineage.Column{{Name: text("column")}}}}
		limit := rapid.IntRange(8192, 100_000).Draw(t, "limit")
		messages, err := NewEncoder(Options{MaxEventBytes: limit}).Encode(&report)
		if err != nil {
			t.Fatal(err)
		}
		body := messages[0].Body
		if !json.Valid(body) || !utf8.Valid(body) || bytes.ContainsRune(body, '\n') || len(body) > limit {
			t.Fatalf("%d bytes: %s", len(body), body)
		}
		if got, want := gjson.Parse(string(render(func(w *writer) { w.quote(report.Lineage.SQL) }))).Str,
			strings.ReplaceAll(string([]rune(report.Lineage.SQL)), "\x00", "\ufffd"); got != want {
			t.Fatalf("%q is read back as %q", want, got)
		}
		if got := gjson.GetBytes(body, "[inputs.#,outputs.#,run.facets.parent.job.name]").Raw; got != `[4,1,"shapes"]` {
			t.Fatalf("got %s", got)
		}
	})
}

// wideDAG has a group of half its tasks, which the other half follow.
func wideDAG(size int) *lineage.DAG {
	group := &lineage.Group{ID: "g", Name: "g"}
	dag := &lineage.DAG{ID: "wide", Hash: "h", Tasks: map[string]*lineage.Task{}, Groups: map[string]*lineage.Group{"g": group}}
	for i := range size {
		task := &lineage.Task{ID: fmt.Sprintf("t%05d", i), Class: "BashOperator", Downstream: []string{fmt.Sprintf("t%05d", i+1)}}
		if i < size/2 {
			task.Group = group
		} else {
			group.DownstreamTasks = append(group.DownstreamTasks, task.ID)
		}
		dag.Tasks[task.ID] = task
	}
	return dag
}

// encodeRun returns the bytes of all events of one run.
func encodeRun(t testing.TB, encoder *Encoder, dag *lineage.DAG) (size int) {
	run := &lineage.Report{DAG: dag, Transition: lineage.Transition{Event: lineage.Start, Time: noon, Run: sampleRun(dag.ID)}}
	add := func(report *lineage.Report) {
		messages, err := encoder.Encode(report)
		must(t, err)
		size += len(messages[0].Body)
	}
	add(run)
	for _, task := range dag.Tasks {
		add(tryReport(dag, task, lineage.Start))
		add(tryReport(dag, task, lineage.Complete))
		run.TaskStates = append(run.TaskStates, lineage.TaskState{TaskID: task.ID, State: "success"})
	}
	run.Event = lineage.Complete
	add(run)
	return size
}

func TestOutputIsLinearInTheDAG(t *testing.T) {
	small, large := encodeRun(t, NewEncoder(Options{}), wideDAG(500)), encodeRun(t, NewEncoder(Options{}), wideDAG(5000))
	if large > small*101/10 {
		t.Errorf("500 tasks give %d bytes, and 5,000 give %d", small, large)
	}
}

func BenchmarkEncode(b *testing.B) {
	encoder := NewEncoder(Options{MaxEventBytes: 1_000_000, PartialSchemas: true})
	query := sqlReport(b)
	wide := sqlReport(b)
	for i := range 12 {
		source := lineage.ColumnSource{DatasetID: table(fmt.Sprint("source_", i%3)), Column: fmt.Sprint("column_", i), Type: "INDIRECT", Subtype: "JOIN"}
		output := &wide.Lineage.Outputs[0]
		output.Influences = append(output.Influences, source)
		output.Columns = append(output.Columns, lineage.ColumnLineage{Name: source.Column, Sources: []lineage.ColumnSource{source}})
	}
	for name, report := range map[string]*lineage.Report{
		"15 columns": wide,
		"SQL task":   query,
		"Bash task":  tryReport(query.DAG, query.DAG.Tasks["bash"], lineage.Complete),
		"DAG start":  {DAG: query.DAG, Transition: lineage.Transition{Event: lineage.Start, Time: noon, Run: query.Run}},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = encoder.Encode(report)
			}
		})
	}
}

func BenchmarkFirstRunOfADAG(b *testing.B) {
	for _, size := range []int{500, 5000, 50_000} {
		dag := wideDAG(size)
		b.Run(fmt.Sprint(size, " tasks"), func(b *testing.B) {
			for b.Loop() {
				encodeRun(b, NewEncoder(Options{MaxEventBytes: 1_000_000}), dag)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*2*size), "µs/event")
		})
	}
}
