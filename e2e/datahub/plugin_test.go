// Package datahub_test compares the agent with DataHub's own plugin and SDK.
package datahub_test

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/scenario"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

var record = flag.Bool("record", false, "replace the recording with what the plugin writes now")

// runPlugin plays the DAGs in an Airflow whose plugin writes to a file.
func runPlugin(t *testing.T, environ ...string) *testenv.AirflowServer {
	t.Helper()
	a := recording.Start(t, testenv.AirflowOptions{
		Env:  "airflow-datahub",
		DAGs: []string{testenv.Root(t, "examples", "dags", "shop"), "testdata/dags"},
		Environ: append(environ,
			"DATAHUB_TELEMETRY_ENABLED=false",
			// In a thread, it would be abandoned halfway on a busy machine.
			"DATAHUB_AIRFLOW_PLUGIN_RUN_IN_THREAD=false",
			"AIRFLOW__CORE__TASK_SUCCESS_OVERTIME=300",
			"AIRFLOW__DATAHUB__ENABLE_MULTI_STATEMENT_SQL_PARSING=true",
			"AIRFLOW__OPENLINEAGE__DISABLED=false",
			connection("datahub-file", recording.DataHubFile)),
	})
	scenario.Play(t, a, []scenario.Step{scenario.Shop, scenario.Once("catalogued", "failed")})
	return a
}

func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("needs -record")
	}
	recording.Save(t, runPlugin(t), recording.Path(t, "datahub"))
}

func connection(kind, host string) string {
	return fmt.Sprintf(`AIRFLOW_CONN_DATAHUB_REST_DEFAULT={"conn_type": %q, "host": %q}`, kind, host)
}

func agent(t *testing.T, home string, environ []string, args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(t), args...)
	cmd.Dir, cmd.Env = t.TempDir(), append([]string{"AIRFLOW_HOME=" + home, "AIRFLOW__OL_AGENT__DATAHUB=true"}, environ...)
	return cmd
}

// backfill returns the file of proposals for an Airflow's whole history.
func backfill(t *testing.T, home string, environ ...string) string {
	path := filepath.Join(t.TempDir(), "agent.json")
	testenv.Run(t, agent(t, home, append(environ, connection("datahub-file", path)), "backfill", "--state", t.TempDir()))
	return path
}

func TestProposalsEqualTheRecordedPlugins(t *testing.T) {
	home := recording.Open(t, "datahub").Home
	compareCatalogues(t, filepath.Join(home, recording.DataHubFile), backfill(t, home))
}

func TestProposalsEqualTheRunningPluginsWithOtherSettings(t *testing.T) {
	testenv.Long(t)
	settings := []string{
		"AIRFLOW__DATAHUB__CLUSTER=dev", "AIRFLOW__DATAHUB__PLATFORM_INSTANCE=east", "AIRFLOW__DATAHUB__DATAJOB_URL_LINK=grid",
		"AIRFLOW__DATAHUB__CAPTURE_OWNERSHIP_AS_GROUP=true", "AIRFLOW__DATAHUB__CAPTURE_BIGQUERY_TEMP_DATASETS=true",
		`AIRFLOW__DATAHUB__DAG_FILTER_STR={"deny": ["DAILY_"]}`,
		`AIRFLOW__DATAHUB__DATASET_PATTERN={"deny": ["s3:scratch/", "postgres:shop.raw.customers$"]}`,
	}
	a := runPlugin(t, settings...)
	a.Stop()
	compareCatalogues(t, filepath.Join(a.Home, recording.DataHubFile), backfill(t, a.Home, settings...))
}

func TestEverythingLoadsWithTheSDK(t *testing.T) {
	testenv.Long(t)
	for _, version := range []string{"datahub", "2.11", "3.4"} {
		var count int
		testenv.AskDataHub(t, &count, "count", backfill(t, recording.Open(t, version).Home, "AIRFLOW__DATAHUB__PLATFORM_INSTANCE=east"))
		if t.Logf("%s: %d proposals", version, count); count < 200 {
			t.Error("too few")
		}
	}
}
