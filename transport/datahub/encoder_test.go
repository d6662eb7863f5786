package datahub

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport/datahub/datahubtest"
)

// edgesIn shortens the job's lineage to one line.
func edgesIn(messages []lineage.Message) string {
	io := aspect(messages, "dataJobInputOutput")
	text := fmt.Sprint(io.Get("inputDatasets").Array(), io.Get("outputDatasets").Array(), io.Get("fineGrainedLineages.#.upstreams|@flatten").Array())
	return strings.NewReplacer(datasetPrefix, "", ",PROD)", "", "urn:li:schemaField:", "").Replace(text)
}

func TestInstanceIDIsThePlugins(t *testing.T) {
	report := newReport(lineage.Complete, 0)
	report.Run.DAGID, report.Try.TaskID, report.Run.RunID = "basic_iolets", "run_data_task", "manual_run_test"
	messages := encode(t, newEncoder(), report)
	equal(t, messages[len(messages)-1].Key, "urn:li:dataProcessInstance:5d666eaf9015a31b3e305e8bc2dba078")
}

func TestOptionsAndPolicyShapeTheLineage(t *testing.T) {
	const plain = "[snowflake,db.raw.orders] [snowflake,db.mart.totals] [(snowflake,db.raw.orders,amount)]"
	asset := func(uri string) []lineage.Iolet { return []lineage.Iolet{{Kind: lineage.IoletAsset, URI: uri}} }
	only := func(r *lineage.Report, namespace, name string) {
		r.Lineage = lineage.Lineage{Inputs: []lineage.Dataset{{DatasetID: lineage.DatasetID{Namespace: namespace, Name: name}}}}
	}
	for name, c := range map[string]struct {
		change func(*Encoder, *lineage.Report)
		want   string
	}{
		"defaults":            {func(*Encoder, *lineage.Report) {}, plain},
		"an unknown cluster":  {func(e *Encoder, _ *lineage.Report) { e.Cluster = "east" }, plain},
		"no extractors":       {func(e *Encoder, r *lineage.Report) { e.Extractors, r.Task.Inlets = false, asset("gs://b/k") }, "[gcs,b/k] [] []"},
		"no assets":           {func(e *Encoder, r *lineage.Report) { e.Assets, r.Task.Inlets = false, asset("gs://b/k") }, plain},
		"a masked asset":      {func(_ *Encoder, r *lineage.Report) { r.Task.Inlets = asset("ftp://me:***@host/k") }, plain},
		"a scratch file":      {func(_ *Encoder, r *lineage.Report) { only(r, "file", "/tmp/x") }, "[] [] []"},
		"a wanted file":       {func(e *Encoder, r *lineage.Report) { only(r, "file", "/tmp/x"); e.FileDatasets = true }, "[file,/tmp/x] [] []"},
		"a declared file":     {func(_ *Encoder, r *lineage.Report) { only(r, "file", "/y"); r.Task.Inlets = asset("file:///tmp/x") }, "[file,/tmp/x] [] []"},
		"a hidden dataset":    {func(_ *Encoder, r *lineage.Report) { only(r, "bigquery", "p._script.t") }, "[] [] []"},
		"a None segment":      {func(_ *Encoder, r *lineage.Report) { only(r, "redshift://c", "db.None.T") }, "[redshift,db.T] [] []"},
		"a bucket":            {func(_ *Encoder, r *lineage.Report) { only(r, "gs://b", "k") }, "[gcs,b/k] [] []"},
		"a bucket of old":     {func(e *Encoder, r *lineage.Report) { only(r, "gs://b", "k"); e.NormalizeObjectStorage = false }, "[gs,k] [] []"},
		"iolets counted once": {func(_ *Encoder, r *lineage.Report) { r.Lineage.Step = lineage.ByIolets }, "[] [] []"},
		"a hook's query": {func(_ *Encoder, r *lineage.Report) {
			r.Lineage = lineage.Lineage{Queries: []lineage.Query{{SQL: r.Lineage.SQL, Inputs: r.Lineage.Inputs, Outputs: r.Lineage.Outputs}}}
		}, plain},
		"columns in a facet": {func(_ *Encoder, r *lineage.Report) {
			r.Lineage.Outputs[0].Columns, r.Lineage.Outputs[0].Facets = nil, lineage.Facets{"columnLineage": json.RawMessage(
				`{"fields": {"AMOUNT": {"inputFields": [{"namespace": "snowflake://account", "name": "DB.RAW.ORDERS", "field": "AMOUNT"}]}}}`)}
		}, plain},
		"a denied source": {func(e *Encoder, _ *lineage.Report) {
			e.AllowsDataset = func(key string) bool { return key != "snowflake:db.raw.orders" }
		}, "[] [snowflake,db.mart.totals] []"},
		"the first statement": {func(e *Encoder, r *lineage.Report) {
			e.FirstStatementOnly, r.Lineage.SQL = true, "DELETE FROM mart.totals;\n"+r.Lineage.SQL
		}, "[] [snowflake,db.mart.totals] []"},
		"policy against extraction": {func(_ *Encoder, r *lineage.Report) {
			r.Controls.ExtractOperatorMetadata, r.Lineage, r.Task.Inlets = false, lineage.Lineage{}, asset("gs://b/k")
		}, "[] [] []"},
	} {
		t.Run(name, func(t *testing.T) {
			e, report := newEncoder(), newReport(lineage.Complete, 0)
			c.change(e, report)
			equal(t, edgesIn(encode(t, e, report)), c.want)
		})
	}
}

func TestAnExcludedIoletAppearsNowhere(t *testing.T) {
	e, report := newEncoder(), newReport(lineage.Complete, 0)
	e.Excludes = func(_ *lineage.Report, name string) bool {
		return name == "postgres://db:5432/shop.hr.salaries" || name == "s3://payroll/salaries"
	}
	report.Task.Inlets = []lineage.Iolet{
		{Kind: lineage.IoletAsset, URI: "postgres://db/shop/hr/salaries"},
		{Kind: lineage.IoletEntity, Class: "Dataset", Fields: json.RawMessage(`{"platform": "s3", "name": "payroll/salaries"}`)},
	}
	report.Evidence.OutletEvents = []lineage.AssetEvent{{URI: "s3://payroll/salaries", Aliases: []string{"latest"}}}
	for _, message := range encode(t, e, report) {
		if strings.Contains(string(message.Body), "salaries") {
			t.Errorf("%s", message.Body)
		}
	}
}

func TestEachSwitchRemovesItsAspects(t *testing.T) {
	names := func(change func(*Encoder)) (list []string) {
		e := newEncoder()
		change(e)
		for _, message := range encode(t, e, newReport(lineage.Start, 0), newReport(lineage.Complete, 0)) {
			p, err := parseProposal(message)
			must(t, err)
			list = append(list, p.aspect)
		}
		return distinct(list)
	}
	missing := func(change func(*Encoder)) string {
		left := names(change)
		return strings.Join(slices.DeleteFunc(names(func(*Encoder) {}), func(name string) bool { return slices.Contains(left, name) }), " ")
	}
	equal(t, missing(func(e *Encoder) { e.MaterializeIolets = false }), "datasetKey operation")
	equal(t, missing(func(e *Encoder) { e.JobLineage = false }), "dataJobInputOutput dataProcessInstanceInput dataProcessInstanceOutput datasetKey operation")
	equal(t, missing(func(e *Encoder) { e.Executions = false }),
		"dataProcessInstanceInput dataProcessInstanceOutput dataProcessInstanceProperties dataProcessInstanceRelationships dataProcessInstanceRunEvent")
	equal(t, names(func(e *Encoder) { e.AllowsDAG = func(string) bool { return false } }), []string{})
}

func TestResults(t *testing.T) {
	for state, want := range map[string]string{"success": "SUCCESS", "skipped": "SKIPPED", "up_for_retry": "FAILURE"} {
		report := newReport(lineage.Complete, 0)
		if report.Try.State = state; want == "FAILURE" {
			report.Event = lineage.Fail
		}
		messages := encode(t, newEncoder(), report)
		equal(t, aspect(messages, "dataProcessInstanceRunEvent").Get("result.type").Str, want)
		equal(t, aspect(messages, "operation").Exists(), want == "SUCCESS")
	}
}

func TestWhatIsNotKnownOverwritesNothing(t *testing.T) {
	timedOut, unreadable := newReport(lineage.Complete, 0), newReport(lineage.Start, 0)
	timedOut.Lineage = lineage.Lineage{Problems: []lineage.Problem{{Kind: lineage.TimedOut, Message: "too slow"}}}
	messages := encode(t, newEncoder(), timedOut)
	equal(t, aspect(messages, "dataJobInputOutput").Exists(), false)
	equal(t, aspect(messages, "dataJobInfo").Get("customProperties.lineage_problems").Str, "too slow")

	unreadable.DAG = &lineage.DAG{ID: "shop"}
	messages = encode(t, newEncoder(), unreadable)
	for name, want := range map[string]bool{"dataFlowInfo": false, "dataJobInfo": false, "ownership": false, "dataProcessInstanceRunEvent": true} {
		equal(t, aspect(messages, name).Exists(), want)
	}
}

func TestMutedTasksAreNotCreated(t *testing.T) {
	report := newReport(lineage.Start, 0)
	report.Try, report.Task = nil, nil
	report.DAG.Tasks, report.Muted = map[string]*lineage.Task{"load": {}, "secret": {}}, map[string]bool{"secret": true}
	var jobs []string
	for _, message := range encode(t, newEncoder(), report) {
		if entityType(message.Key) == "dataJob" {
			jobs = append(jobs, message.Key)
		}
	}
	equal(t, jobs, []string{testJob})
}

func TestLineageLandsOnTheSchemasThatDataHubHas(t *testing.T) {
	hub, e := datahubtest.New(t), newEncoder()
	hub.Set(datasetPrefix+"snowflake,DB.RAW.ORDERS,PROD)", "schemaMetadata", `{"fields": [{"fieldPath": "AMOUNT", "nativeDataType": "NUMBER"}]}`)
	hub.Set(datasetPrefix+"snowflake,db.mart.totals,PROD)", "schemaMetadata", `{"fields": [{"fieldPath": "[version=2.0].[type=long].amount"},
		{"fieldPath": "[version=2.0].[type=struct].detail"}, {"fieldPath": "[version=2.0].[type=struct].detail.[type=string].note"}]}`)
	e.Schemas = NewSchemas(&e.Options, connect(t, "datahub_rest", hub.URL, nil))
	columns, err := e.Schemas.Columns(t.Context(), []lineage.DatasetID{snowflake("DB.RAW.ORDERS"), snowflake("DB.MART.TOTALS"), snowflake("DB.NO.SUCH")})
	must(t, err)
	equal(t, columns, map[lineage.DatasetID][]lineage.Column{
		snowflake("DB.RAW.ORDERS"): {{Name: "AMOUNT", Type: "NUMBER"}}, snowflake("DB.MART.TOTALS"): {{Name: "AMOUNT"}, {Name: "DETAIL"}},
	})
	equal(t, edgesIn(encode(t, e, newReport(lineage.Complete, 0))), "[snowflake,DB.RAW.ORDERS] [snowflake,db.mart.totals] [(snowflake,DB.RAW.ORDERS,AMOUNT)]")
}

func BenchmarkEncode(b *testing.B) {
	for _, width := range []int{10, 1000, 10000} {
		b.Run(fmt.Sprint(width, " columns"), func(b *testing.B) {
			e, start, end := newEncoder(), newReport(lineage.Start, 0), newReport(lineage.Complete, 0)
			output := &end.Lineage.Outputs[0]
			for i := range width {
				output.Columns = append(output.Columns, lineage.ColumnLineage{Name: fmt.Sprint("C", i), Sources: output.Columns[0].Sources})
			}
			start.Lineage = end.Lineage
			for b.Loop() {
				encode(b, e, start, end)
			}
		})
	}
}
