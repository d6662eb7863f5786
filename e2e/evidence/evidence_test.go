// Package evidence_test runs tasks on a real Airflow that has the companion, and
// reads them with each kind of evidence.
package evidence_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

const (
	noCompanion = "AIRFLOW__OL_AGENT__COMPANION=false"
	noLogs      = "AIRFLOW__LOGGING__BASE_LOG_FOLDER=/nonexistent"
)

func TestEvidenceOfARealAirflow(t *testing.T) {
	for _, version := range recording.Versions {
		t.Run(version, func(t *testing.T) {
			if recording.Env(version) != "airflow" {
				testenv.Long(t)
			}
			playAndCheck(t, recording.Env(version))
		})
	}
}

func playAndCheck(t *testing.T, env string) {
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("Airflow sent an event itself") }))
	defer backend.Close()
	var live *testenv.Process
	var liveEvents string
	airflow := testenv.Airflow(t, testenv.AirflowOptions{
		Env: env, Companion: true, Postgres: testenv.StartPostgres(t), Warehouse: "shop",
		DAGs: []string{"testdata/dags"}, Plugins: []string{"testdata/plugins"},
		Environ: []string{"AWS_ACCESS_KEY_ID=dummy-id", "AWS_SECRET_ACCESS_KEY=dummy-key"},
		Settings: map[string]string{
			"core.xcom_backend": "customisations.FileXCom", "core.parallelism": "3",
			"ol_agent.openlineage":          "true",
			"ol_agent.evidence_wait":        "60",
			"openlineage.transport":         `{"type": "http", "url": "` + backend.URL + `"}`,
			"openlineage.execution_timeout": "8",
			"openlineage.extractors":        "lineage_code.VendorExtractor",
			"openlineage.custom_run_facets": "lineage_code.ownership",
			"openlineage.emission_policy": `[{"scope": {"dag_id": "evidence", "task_id": "silenced"}, "controls": {"emit": false}},
				{"scope": {"dag_id": "evidence", "task_id": "vendor"}, "controls": {"include_full_task_info": true}},
				{"scope": {}, "controls": {"exclude_datasets": ["vendor://cloud/private"]}}]`,
		},
		Prepare: func(airflow *testenv.AirflowServer) {
			cmd, out := agent(t, airflow, []string{noLogs}, "run")
			live, liveEvents = testenv.Start(t, cmd), out
		},
	})
	t.Cleanup(func() { showTaskErrors(t, airflow) })
	airflow.AwaitDAG(t, "evidence_child")
	// No task may fail, whatever its lineage code or the XCom backend does.
	airflow.Trigger(t, "evidence", "first", time.Time{}, nil).Await(t, "success")
	live.Await(t, 2*time.Minute, func() error {
		if found := readEvents(t, liveEvents); len(found.of("evidence", "COMPLETE")) == 0 || len(found.of("evidence_child", "START")) == 0 {
			return errors.New("the runs are not reported yet")
		}
		return nil
	})
	live.Stop(syscall.SIGTERM)

	t.Run("the companion, live", func(t *testing.T) { checkCompanion(t, airflow, readEvents(t, liveEvents)) })
	t.Run("the companion, after the retry", func(t *testing.T) { checkCompanion(t, airflow, backfill(t, airflow, noLogs)) })
	t.Run("the log folder", func(t *testing.T) { checkSQL(t, backfill(t, airflow, noCompanion)) })
	api := append(apiLogin(airflow), noLogs)
	t.Run("logs through the API", func(t *testing.T) { checkSQL(t, backfill(t, airflow, append(api, noCompanion)...)) })
	t.Run("the companion through the API", func(t *testing.T) {
		found := backfill(t, airflow, append(api, "AIRFLOW__OL_AGENT__COMPANION=true", "AIRFLOW__OL_AGENT__API_LOGS=false", "AIRFLOW_HOME="+t.TempDir())...)
		found.edges(t, "custom", "COMPLETE", "2026/orders.csv -> raw.x")
		found.edges(t, "through_hook.query.1", "COMPLETE", "raw.refunds -> analytics.order_audit")
	})
	t.Run("neither", func(t *testing.T) {
		found := backfill(t, airflow, noCompanion, noLogs)
		found.edges(t, "long_sql", "COMPLETE", "->", "cut_off", "log_unavailable")
	})
	t.Run("the records hold nothing that they should not", func(t *testing.T) {
		table := "xcom x"
		if airflow.AtLeast(3, 4) {
			table = "xcom_v2 x JOIN task_instance t ON t.id = x.task_instance_id"
		}
		rows, err := testenv.Open(t, airflow.DatabaseURL).Query("SELECT task_id, value FROM " + table + " WHERE key LIKE 'ol_agent.%'")
		if err != nil {
			t.Fatal(err)
		}
		defer rows.Close()
		count := 0
		for ; rows.Next(); count++ {
			var task, value string
			if err := rows.Scan(&task, &value); err != nil || task == "silenced" {
				t.Errorf("%s has a record: %v", task, err)
			}
			for _, unwanted := range []string{"hush", testenv.PostgresPassword, "private"} {
				if strings.Contains(value, unwanted) {
					t.Errorf("the record of %s holds %s: %.3000s", task, unwanted, value)
				}
			}
		}
		if rows.Err() != nil || count < 20 {
			t.Errorf("%d records: %v", count, rows.Err())
		}
	})
}

// checkSQL is what a log and the companion both tell.
func checkSQL(t *testing.T, found events) {
	t.Helper()
	for _, kind := range []string{"START", "COMPLETE"} {
		found.edges(t, "long_sql", kind, "raw.customers raw.orders -> analytics.order_audit")
		found.edges(t, "through_hook.query.1", kind, "raw.refunds -> analytics.order_audit")
	}
	if size := len(found.one(t, "long_sql", "COMPLETE").Get("job.facets.sql.query").Str); size < 50_000 {
		t.Errorf("the long SQL has %d bytes", size)
	}
	if len(found.of("evidence.through_hook.query.2", "START")) > 0 {
		t.Error("what a task printed became a query")
	}
	found.edges(t, "retried", "FAIL", "raw.missing ->")
	found.edges(t, "retried", "COMPLETE", "raw.refunds ->")
	failure := found.one(t, "retried", "FAIL").Get("run.facets.errorMessage")
	if !strings.HasPrefix(failure.Get("message").Str, `relation "raw.missing" does not exist`) ||
		!strings.Contains(failure.Get("stackTrace").Str, "in _run_command") {
		t.Errorf("the failure is %s", failure)
	}
}

func checkCompanion(t *testing.T, airflow *testenv.AirflowServer, found events) {
	checkSQL(t, found)
	if airflow.AtLeast(3, 4) {
		found.edges(t, "s3", "COMPLETE", "orders.csv -> copy.csv orders.csv")
	}
	found.edges(t, "custom", "START", "->")
	found.edges(t, "custom", "COMPLETE", "2026/orders.csv -> raw.x")
	found.edges(t, "vendor", "START", "-> monthly")
	found.edges(t, "vendor", "COMPLETE", "-> monthly")
	found.edges(t, "broken_vendor", "COMPLETE", "->", "extractor_failed")
	found.edges(t, "unruly", "START", "-> declared.csv", "extractor_failed")
	found.edges(t, "unruly", "COMPLETE", "-> declared.csv", "extractor_failed", "timed_out")
	found.edges(t, "late_outlet", "COMPLETE", "found.csv ->")
	found.edges(t, "warehouse_jobs", "COMPLETE", "raw.orders ->")
	found.edges(t, "warehouse_jobs.job.1", "COMPLETE", "seen ->")
	found.edges(t, "by_hand", "RUNNING", "-> by_hand")
	found.edges(t, "by_hand", "COMPLETE", "-> by_hand")
	found.edges(t, "by_hand.manual_query.1", "COMPLETE", "a.b.c ->")
	equal(t, "the facet at START", found.one(t, "long_sql", "START").Get("run.facets.ownership.state"), "running")
	equal(t, "the facet at FAIL", found.one(t, "retried", "FAIL").Get("run.facets.ownership.state"), "failed")
	equal(t, "the facet after a time-out", found.one(t, "unruly", "COMPLETE").Get("run.facets.ownership.team"), "finance")
	equal(t, "the full task info", found.one(t, "vendor", "COMPLETE").Get("run.facets.airflow.task.report"), "monthly")

	text, err := os.ReadFile(filepath.Join(airflow.Home, "injected.json"))
	if err != nil {
		t.Fatal(err)
	}
	injected, id := gjson.ParseBytes(text).Map(), found.one(t, "by_hand", "COMPLETE").Get("run.runId").Str
	equal(t, "the macro", injected["macro"], "example/evidence.by_hand/"+id)
	equal(t, "Spark's parent", injected["spark.openlineage.parentRunId"], id)
	equal(t, "Spark's root", injected["spark.openlineage.rootParentRunId"], found.of("evidence", "START")[0].Get("run.runId").Str)
	equal(t, "Spark's transport", injected["spark.openlineage.transport.type"], "http")
	equal(t, "the parent in the child's conf",
		found.of("evidence_child", "START")[0].Get("run.facets.airflowDagRun.dagRun.conf.openlineage.parentRunId"),
		found.one(t, "trigger", "COMPLETE").Get("run.runId").Str)
}
