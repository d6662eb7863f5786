package datahub_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/transport/datahub/datahubtest"
)

func flow(dagID string) string { return "urn:li:dataFlow:(airflow," + dagID + ",prod)" }

func job(dagID, taskID string) string { return "urn:li:dataJob:(" + flow(dagID) + "," + taskID + ")" }

func change(t *testing.T, r recording.Recording, statement string) {
	t.Helper()
	_, err := testenv.OpenSQLite(t, r.DatabaseURL).Exec(statement)
	must(t, err)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func TestPolicyAndMaskingGovernDataHubBesideOpenLineage(t *testing.T) {
	events := filepath.Join(t.TempDir(), "events.jsonl")
	proposals := read(t, backfill(t, recording.Open(t, "3.4").Home,
		fmt.Sprintf(`AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "file", "append": true, "log_file_path": %q}`, events),
		`AIRFLOW__OPENLINEAGE__EMISSION_POLICY=[{"scope": {}, "controls": {"exclude_datasets": ["s3://shop-landing/.*"]}},
			{"scope": {"dag_id": "outcomes", "task_id": "retried"}, "controls": {"emit": false}}]`))
	for text, want := range map[string]bool{
		"hush": false, "shop-landing": false, job("outcomes", "retried"): false, job("outcomes", "succeeds"): true, "shop-exports": true,
	} {
		if strings.Contains(proposals, text) != want {
			t.Errorf("%s: want it there: %t", text, want)
		}
	}
	if !strings.Contains(read(t, events), "outcomes.succeeds") {
		t.Error("no OpenLineage events")
	}
}

func TestSwitches(t *testing.T) {
	home := recording.Open(t, "datahub").Home
	const killed = "AIRFLOW_VAR_DATAHUB_AIRFLOW_PLUGIN_DISABLE_LISTENER=true"
	for _, c := range []struct {
		environ []string
		on      bool
	}{
		{nil, false},
		{[]string{"AIRFLOW__DATAHUB__ENABLED=True"}, true},
		{[]string{"AIRFLOW__DATAHUB__ENABLED=True", killed}, false},
		{[]string{"AIRFLOW__DATAHUB__ENABLED=False", killed, "AIRFLOW__OL_AGENT__DATAHUB=true"}, true},
	} {
		path := filepath.Join(t.TempDir(), "out.json")
		cmd := agent(t, home, nil, "backfill", "--dag", "daily_orders", "--state", t.TempDir())
		cmd.Env = append([]string{"AIRFLOW_HOME=" + home, connection("datahub-file", path), `AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "noop"}`}, c.environ...)
		testenv.Run(t, cmd)
		if _, err := os.Stat(path); (err == nil) != c.on {
			t.Errorf("%v: %v", c.environ, err)
		}
	}
	for setting, want := range map[string]string{
		"AIRFLOW__DATAHUB__CONN_ID=absent":                      "absent",
		`AIRFLOW__DATAHUB__DAG_FILTER_STR={"deny": ["a)(b"]}`:   "closes no group",
		`AIRFLOW__DATAHUB__DATASET_PATTERN={"denied": ["a"]}`:   `"denied" is not supported`,
		"AIRFLOW__OL_AGENT__DATAHUB_CLEANUP_SCHEDULE=0 3 * * *": "datahub-rest",
	} {
		cmd := agent(t, home, []string{setting, connection("datahub-file", "out.json")}, "backfill", "--state", t.TempDir())
		if said, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(said), want) {
			t.Errorf("%s: %s, %s", setting, cmd.ProcessState, said)
		}
	}
}

func TestATagThatLeavesADAGIsTakenBackAfterARestart(t *testing.T) {
	r, hub, state := recording.Open(t, "datahub"), datahubtest.New(t), t.TempDir()
	send := func() []string {
		testenv.Run(t, agent(t, r.Home, []string{connection("datahub-rest", hub.URL)}, "backfill", "--dag", "daily_orders", "--state", state))
		return hub.Members(flow("daily_orders"))
	}
	before := send()
	change(t, r, `UPDATE serialized_dag SET data = json_set(data, '$.dag.tags', json('["shop"]')), dag_hash = 'new' WHERE dag_id = 'daily_orders';
		UPDATE dag_run SET id = id + 100 WHERE dag_id = 'daily_orders'`)
	const gone = "/tags//urn:li:tag:sql"
	if after := send(); !slices.Contains(before, gone) || slices.Contains(after, gone) || len(after) != len(before)-1 {
		t.Errorf("%q, then %q", before, after)
	}
}

func TestDataHubsSchemasSettleAnAmbiguousColumn(t *testing.T) {
	r, hub := recording.Open(t, "datahub"), datahubtest.New(t)
	change(t, r, `UPDATE serialized_dag SET data = replace(data, 'sum(orders.amount)', 'sum(amount)') WHERE dag_id = 'daily_orders';
		DELETE FROM rtif_v2`)
	const orders = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.raw.orders,PROD)"
	knowsAmount := func() bool {
		testenv.Run(t, agent(t, r.Home, []string{connection("datahub-rest", hub.URL), "AIRFLOW__OL_AGENT__CATALOG_MAX_AGE=1000000h", "AIRFLOW__CORE__FERNET_KEY="},
			"backfill", "--dag", "daily_orders", "--state", t.TempDir(), "--logs", t.TempDir()))
		return strings.Contains(hub.Get(job("daily_orders", "build_daily_orders"), "dataJobInputOutput"), orders+",amount)")
	}
	if knowsAmount() {
		t.Error("a guess")
	}
	hub.Set(orders, "schemaMetadata", `{"fields": [{"fieldPath": "customer_id"}, {"fieldPath": "order_date"}, {"fieldPath": "amount"}]}`)
	hub.Set(strings.Replace(orders, "orders", "customers", 1), "schemaMetadata", `{"fields": [{"fieldPath": "customer_id"}, {"fieldPath": "region"}]}`)
	if !knowsAmount() {
		t.Error("the schemas were not used")
	}
}

func TestCleanup(t *testing.T) {
	const schedule = "AIRFLOW__OL_AGENT__DATAHUB_CLEANUP_SCHEDULE=@every 1s"
	const renameToCleanup = `UPDATE dag SET dag_id = 'Datahub_Cleanup' WHERE dag_id = 'killed';
		UPDATE dag_version SET dag_id = 'Datahub_Cleanup' WHERE dag_id = 'killed'; UPDATE serialized_dag SET dag_id = 'Datahub_Cleanup' WHERE dag_id = 'killed'`
	for name, c := range map[string]struct {
		version, change string
		environ         []string
		says            string
		deletes         bool
	}{
		"on a schedule": {"2.11", "UPDATE dag SET is_active = 0 WHERE dag_id = 'mapped'", []string{schedule}, flow("mapped") + " is soft-deleted", true},
		"for the DAG":   {"3.4", "UPDATE dag SET is_stale = 1 WHERE dag_id = 'mapped'; " + renameToCleanup, nil, flow("mapped") + " is soft-deleted", true},
		"as a dry run": {"3.4", "UPDATE dag SET is_stale = 1 WHERE dag_id = 'mapped'",
			[]string{schedule, "AIRFLOW__OL_AGENT__DATAHUB_CLEANUP_DRY_RUN=true"}, flow("mapped") + " would be", false},
		"not with an import error": {"3.4", "INSERT INTO import_error (filename) VALUES ('mapped.py')", []string{schedule}, "import errors", false},
		"not without DAGs":         {"3.4", "UPDATE dag SET is_stale = 1", []string{schedule}, "no DAGs", false},
		"not with an unreadable DAG": {"3.4", `UPDATE serialized_dag SET data = '{}' WHERE dag_id = 'mapped'`,
			[]string{schedule}, "DataHub was not cleaned up", false},
	} {
		t.Run(name, func(t *testing.T) {
			r, hub := recording.Open(t, c.version), datahubtest.New(t)
			change(t, r, c.change)
			deleted := map[string]bool{flow("mapped"): c.deletes, job("outcomes", "removed"): c.deletes, flow("outcomes"): false, job("outcomes", "empty"): false}
			for urn := range deleted {
				hub.Set(urn, "status", `{"removed":false}`)
			}
			process := testenv.Start(t, agent(t, r.Home, append(c.environ, connection("datahub-rest", hub.URL)), "run", "--listen", "127.0.0.1:0"))
			load.AwaitLog(t, process, c.says)
			process.Stop(syscall.SIGTERM)
			for urn, want := range deleted {
				if got := hub.Get(urn, "status"); got != fmt.Sprintf(`{"removed":%t}`, want) {
					t.Errorf("%s: %s", urn, got)
				}
			}
		})
	}
}
