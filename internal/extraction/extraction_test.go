package extraction

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ol-agent/ol-agent/extractors"
	"github.com/ol-agent/ol-agent/lineage"
)

const walkthrough = `
CREATE TABLE IF NOT EXISTS analytics.daily_orders AS -- by day
SELECT o.order_date, SUM(o.amount) AS revenue
FROM raw.orders o JOIN raw.customers c ON c.customer_id = o.customer_id
GROUP BY o.order_date;`

func TestStartAndEndGetTheirOwnCopies(t *testing.T) {
	end := sqlTry(walkthrough)
	start := startOf(end)
	extract(t, newExtractor(t, nil), start, &lineage.Report{Transition: lineage.Transition{Run: end.Run}}, end)
	want := []string{
		"< " + pg + " shop.raw.orders", "< " + pg + " shop.raw.customers", "> " + pg + " shop.analytics.daily_orders",
		"order_date = shop.raw.orders.order_date", "revenue = shop.raw.orders.amount",
	}
	checkSummary(t, start, want...)
	start.Lineage.Inputs[0].Name, start.Lineage.Outputs[0].Columns[1].Sources[0].Column = "changed", "changed"
	checkSummary(t, end, want...)

	found := end.Lineage
	check(t, []any{found.Extractor, found.Step, found.Source, found.Dialect}, []any{"SQLExecuteQueryOperator", lineage.ByExtractor, lineage.FromRendered, "postgres"})
	check(t, []string{start.Lineage.Outputs[0].Lifecycle, found.Outputs[0].Lifecycle}, []string{"", "CREATE"})
	check(t, found.SQL, strings.NewReplacer(" -- by day", "", ";", "").Replace(walkthrough[1:]))
}

func TestEndWithBetterEvidenceIsExtractedAgain(t *testing.T) {
	end := sqlTry("DELETE FROM a")
	start := startOf(end)
	start.Evidence = sqlTry(lineage.NotRendered).Evidence
	extract(t, newExtractor(t, nil), start, end)
	checkSummary(t, start, "! not_rendered")
	checkSummary(t, end, "> "+pg+" shop.public.a")
}

func TestOperators(t *testing.T) {
	type fields = map[string]any
	const read = "SELECT 1 FROM t"
	readsT := []string{"< " + pg + " shop.public.t"}
	e := newExtractor(t, func(o *Options) { o.Aliases = map[string]string{"acme.operators.Archive": "S3ReadObjectOperator"} })
	for name, c := range map[string]struct {
		class  string
		fields fields
		want   []string
	}{
		"cut-off SQL":               {"SQLExecuteQueryOperator", fields{"conn_id": "pg", "sql": lineage.CutOff}, []string{"! cut_off"}},
		"unknown connection":        {"SQLExecuteQueryOperator", fields{"conn_id": "nope", "sql": read}, []string{"! unknown_connection"}},
		"connection not stored":     {"SqlSensor", fields{"sql": read}, []string{"! not_stored"}},
		"unrendered database":       {"SQLExecuteQueryOperator", fields{"conn_id": "pg", "sql": read, "database": lineage.NotRendered}, []string{"! not_rendered"}},
		"masked table":              {"SQLExecuteQueryOperator", fields{"conn_id": "pg", "sql": "SELECT 1 FROM raw.***"}, []string{"! masked_name"}},
		"masked hook_params":        {"SQLExecuteQueryOperator", fields{"conn_id": "pg", "sql": read, "hook_params": fields{"database": "***"}}, []string{"! masked_name"}},
		"mask is no wildcard":       {"GCSDeleteObjectsOperator", fields{"bucket_name": "b", "objects": nil, "prefix": "a/***/c/"}, []string{"! masked_name"}},
		"search path":               {"SQLExecuteQueryOperator", fields{"conn_id": "pg", "sql": read, "hook_params": fields{"options": "-c search_path=raw"}}, []string{"< " + pg + " shop.raw.t"}},
		"MySQL's database":          {"MySqlOperator", fields{"mysql_conn_id": "my", "sql": read, "database": "other"}, []string{"< mysql://my:3306 other.t"}},
		"older operator":            {"PostgresOperator", fields{"conn_id": "pg", "sql": read}, readsT},
		"second connection":         {"SQLExecuteQueryOperator", fields{"conn_id": "dwh", "sql": read}, []string{"< redshift://dwh.eu-west-1:5439 dev.public.t"}},
		"decorated, before its run": {"_SQLDecoratedOperator", fields{"conn_id": "pg", "sql": "DYNAMIC (set during execution)"}, []string{"! not_rendered"}},
		"one end is known":          {"S3FileTransformOperator", fields{"source_s3_key": lineage.NotRendered, "dest_s3_key": "s3://b/k"}, []string{"> s3://b k", "! not_rendered"}},
		"date pattern":              {"GCSTimeSpanFileTransformOperator", fields{"source_bucket": "a", "source_prefix": "%Y/", "destination_bucket": "b", "destination_prefix": nil}, []string{"> gs://b /", "! not_rendered"}},
		"exported columns":          {"SqlToS3Operator", fields{"sql_conn_id": "pg", "query": "SELECT a AS b FROM t", "s3_bucket": "b", "s3_key": "k"}, append(readsT, "> s3://b k", "b = shop.public.t.a")},
		"BigQuery without project":  {"BigQueryDeleteTableOperator", fields{"deletion_dataset_table": "d.t"}, []string{"! sql_tables"}},
		"BigQuery partition":        {"BigQueryDeleteTableOperator", fields{"deletion_dataset_table": "corp.com:p.d.t$20260101"}, []string{"< bigquery corp.com:p.d.t"}},
		"BigQuery script": {"BigQueryInsertJobOperator", fields{"project_id": "p", "configuration": fields{"query": fields{
			"query": "CREATE TABLE b AS SELECT x FROM a", "default_dataset": fields{"dataset_id": "d"},
		}}}, []string{"< bigquery p.d.a", "> bigquery p.d.b", "x = p.d.a.x"}},
		"BigQuery dry run": {"BigQueryInsertJobOperator", fields{"configuration": fields{"dryRun": true, "query": fields{"query": "DROP TABLE p.d.t"}}}, nil},

		"subclass":                  {"AuditedSQL", fields{"conn_id": "pg", "sql": read}, readsT},
		"subclass, own field":       {"Refresh", fields{"postgres_conn_id": "pg", "slack_conn_id": "web", "sql": read}, readsT},
		"subclass, unknown id":      {"AuditedSQL", fields{"conn_id": "nope", "sql": read}, []string{"! unknown_connection"}},
		"transfer's source":         {"PostgresToMySql", fields{"postgres_conn_id": "pg", "mysql_conn_id": "my", "sql": read}, readsT},
		"transfer's target":         {"VerticaToMySql", fields{"mysql_conn_id": "my", "sql": read}, nil},
		"two databases":             {"Compare", fields{"left_conn_id": "pg", "right_conn_id": "my", "sql": read}, nil},
		"no database":               {"Notify", fields{"conn_id": "web", "sql": read}, nil},
		"dbt's compiled SQL":        {"DbtRunLocalOperator", fields{"conn_id": "pg", "compiled_sql": read}, nil},
		"class mapped by a setting": {"Archive", fields{"s3_bucket": "b", "s3_key": "k"}, []string{"< s3://b k"}},
	} {
		t.Run(name, func(t *testing.T) {
			report := try(c.class, c.fields)
			extract(t, e, report)
			checkSummary(t, report, c.want...)
		})
	}
}

func TestSQLIsReportedWithoutItsConnection(t *testing.T) {
	report := try("SQLExecuteQueryOperator", map[string]any{"conn_id": "nope", "sql": []string{"SELECT 1 -- one", "SELECT 2;"}})
	report.Evidence.Problems = []lineage.Problem{{Kind: lineage.LogUnavailable}}
	extract(t, newExtractor(t, nil), report)
	check(t, report.Lineage.SQL, "SELECT 1;\nSELECT 2")
	check(t, report.Lineage.Problems, []lineage.Problem{{Kind: lineage.UnknownConnection, Message: `unknown connection "nope"`, Subject: "nope"}})
}

func TestMissingEvidenceIsNamedWhenItCostsLineage(t *testing.T) {
	report := sqlTry(lineage.CutOff)
	report.Evidence.Problems = []lineage.Problem{{Kind: lineage.LogUnavailable}}
	extract(t, newExtractor(t, nil), report)
	checkSummary(t, report, "! cut_off", "! log_unavailable")
}

func TestSourceCodeFollowsPolicy(t *testing.T) {
	bash, python := try("BashOperator", map[string]any{"bash_command": "echo 1"}), try("PythonOperator", nil)
	python.Evidence.CallableSource = "def f(): ..."
	withheld, off := try("BashOperator", map[string]any{"bash_command": lineage.CutOff}), sqlTry(walkthrough)
	withheld.Controls.IncludeSourceCode, off.Controls.ExtractOperatorMetadata = false, false
	extract(t, newExtractor(t, nil), bash, python, withheld, off)
	check(t, bash.Lineage.SourceCode, &lineage.SourceCode{Language: "bash", Text: "echo 1"})
	check(t, python.Lineage.SourceCode, &lineage.SourceCode{Language: "python", Text: "def f(): ..."})
	check(t, withheld.Lineage, lineage.Lineage{Extractor: "BashOperator"})
	check(t, off.Lineage, lineage.Lineage{})
}

func TestInletsAndOutletsAreTheLastResort(t *testing.T) {
	asset := func(uri string) lineage.Iolet { return lineage.Iolet{Kind: lineage.IoletAsset, URI: uri} }
	entity := func(class, fields string) lineage.Iolet {
		return lineage.Iolet{Kind: lineage.IoletEntity, Class: class, Fields: json.RawMessage(fields)}
	}
	python, sql := try("PythonOperator", nil), sqlTry("DELETE FROM a")
	for _, report := range []*lineage.Report{python, sql} {
		report.Task.Inlets = []lineage.Iolet{
			entity("Table", `{"cluster":"c","database":"d","name":"t","description":"D","owners":[{"email":"a@b","last_name":"L"}],"columns":[{"name":"id","data_type":"int"}]}`),
			entity("File", `{"url":"s3://b/{{ ds }}"}`), entity("Urn", `{"_urn":"urn:li:dataset:x"}`),
			{Kind: lineage.IoletAlias, Name: "feed"},
		}
		report.Task.Outlets = []lineage.Iolet{asset("s3://b/declared"), asset("plain"), asset("kafka://k/topic"), {Kind: lineage.IoletAlias, Name: "out"}}
		report.Evidence.OutletEvents = []lineage.AssetEvent{{URI: "s3://b/declared"}, {URI: "s3://b/resolved", Aliases: []string{"out"}}}
		report.Run.ConsumedEvents = []lineage.AssetEvent{{URI: "s3://b/fed", Aliases: []string{"feed"}}, {URI: "s3://b/unrelated"}}
	}
	extract(t, newExtractor(t, nil), python, sql)
	checkSummary(t, sql, "> "+pg+" shop.public.a")
	checkSummary(t, python, "< c d.t", "< s3://b fed", "> s3://b declared", "> s3://b resolved", "! not_rendered", "! untranslated_iolet")
	table := python.Lineage.Inputs[0]
	var facets map[string]any
	encoded, _ := json.Marshal(table.Facets)
	must(t, json.Unmarshal(encoded, &facets))
	check(t, fmt.Sprint(python.Lineage.Step, table.Schema, facets),
		"inlets and outlets[{id int }] map[documentation:map[description:D] ownership:map[owners:[map[name:user:L <a@b> type:]]]]")
}

func TestNamespacesAreRewrittenEverywhere(t *testing.T) {
	const primary = "postgres://primary:5432"
	report := sqlTry(walkthrough + "ALTER TABLE a RENAME TO b")
	extract(t, newExtractor(t, func(o *Options) { o.Namespaces = map[string]string{pg: primary, primary: "twice"} }), report)
	encoded, _ := json.Marshal(report.Lineage)
	if text := string(encoded); strings.Count(text, `"namespace"`) != strings.Count(text, primary) || !strings.Contains(text, `"previous"`) {
		t.Error(text)
	}
}

func TestSettingSuppliesOnlyArgumentsThatAreNotStored(t *testing.T) {
	e := newExtractor(t, func(o *Options) {
		must(t, json.Unmarshal([]byte(`{"SparkSqlOperator": {"conn_id": "my", "sql": "DROP TABLE x"}, "sales_daily.own": {"conn_id": "pg"}}`), &o.Arguments))
	})
	fields := map[string]any{"sql": "SELECT 1 FROM t"}
	byClass, byName := try("SparkSqlOperator", fields), try("SparkSqlOperator", fields)
	byName.Task.ID = "own"
	extract(t, e, byClass, byName)
	checkSummary(t, byClass, "< mysql://my:3306 shop.t")
	checkSummary(t, byName, "< "+pg+" shop.public.t")
}

func TestAliasMustNameAnExtractor(t *testing.T) {
	if _, err := New(Options{Aliases: map[string]string{"Mine": "Nope"}}); err == nil || !strings.Contains(err.Error(), `"Nope"`) {
		t.Error(err)
	}
}

func TestWorkerFaultCostsOneTry(t *testing.T) {
	var reports []*lineage.Report
	for _, fault := range []string{"", "hang", "", "crash", ""} {
		report := sqlTry("DELETE FROM a")
		report.Try.Hostname = fault
		reports = append(reports, report)
	}
	extract(t, newExtractor(t, func(o *Options) { o.Pool.Args, o.Pool.Timeout = []string{"faulty worker"}, time.Second }), reports...)
	const fine = "> " + pg + " shop.public.a"
	for i, want := range []string{fine, "! timed_out", fine, "! worker_crashed", fine} {
		checkSummary(t, reports[i], want)
	}
}

// Whatever the fields hold, an extractor neither panics nor makes a name with a hole.
func TestAnyFieldsGiveWholeNames(t *testing.T) {
	e := newExtractor(t, func(o *Options) { o.Pool.Args = nil })
	values := rapid.SampledFrom([]any{
		nil, "", "pg", "dwh", "web", "a", "a.b", "p.d.t", "a/b/", "/", "*", "***", "s3://b/k", "gs://b", "s3://", "get", 7, true,
		"SELECT a FROM t", []any{}, []any{"a.b", nil, ""}, map[string]any{"a": 1}, lineage.CutOff,
		map[string]any{"copy": map[string]any{"sourceTable": map[string]any{"tableId": "t"}}}, map[string]any{"query": map[string]any{}},
	})
	// The descriptions name most fields.
	const others = "aws_conn_id catalog database gcp_conn_id hook_params operation project_id region_name schema table wasb_conn_id ssh_conn_id ftp_conn_id"
	for class, description := range extractors.Descriptions() {
		names := strings.Fields(others)
		for i, part := range strings.Split(description, "`") {
			if i%2 == 1 {
				names = append(names, part)
			}
		}
		fields := rapid.Custom(func(t *rapid.T) map[string]any {
			fields := map[string]any{}
			for _, name := range names {
				if fields[name] = values.Draw(t, name); strings.HasSuffix(name, "conn_id") && rapid.Bool().Draw(t, "known") {
					fields[name] = "pg"
				}
			}
			return fields
		})
		for seed := range 100 {
			report := try(class, fields.Example(seed))
			extract(t, e, report)
			for _, dataset := range append(report.Lineage.Inputs, report.Lineage.Outputs...) {
				if dataset.Namespace == "" || dataset.Name == "" || strings.HasSuffix(dataset.Namespace, "://") || strings.Contains(dataset.Name, "***") {
					t.Fatalf("%s with %v names %+v", class, fields.Example(seed), dataset.DatasetID)
				}
			}
		}
	}
}

func TestPackingKeepsEveryField(t *testing.T) {
	outputs := rapid.SliceOfN(rapid.Make[lineage.Dataset](), 0, 3)
	for seed := range 30 {
		check(t, pack(answer{Lineage: lineage.Lineage{Outputs: outputs.Example(seed)}}).unpack().Lineage.Outputs, outputs.Example(seed))
	}
}
