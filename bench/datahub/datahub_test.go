// Package datahub_test measures the CPU time that reporting one task to DataHub
// costs the agent and DataHub's plugin. Use -benchtime 1x.
package datahub_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/transport/datahub/datahubtest"
)

// BenchmarkBesideThePlugin has both send the same SQL task to a stand-in for
// DataHub. The agent's time is that of a whole backfill, workers included.
func BenchmarkBesideThePlugin(b *testing.B) {
	const tasks = 5000
	hub, server := datahubtest.New(b), testenv.StartPostgres(b)
	connection := fmt.Sprintf(`AIRFLOW_CONN_DATAHUB_REST_DEFAULT={"conn_type": "datahub-rest", "host": %q}`, hub.URL)
	wantColumnLineage := func(job string) {
		if !gjson.Get(hub.Get(job, "dataJobInputOutput"), "fineGrainedLineages.0").Exists() {
			b.Fatalf("%s has no column lineage", job)
		}
	}

	db := load.New(b, server, 50, 10)
	db.Add(b, load.History{Runs: tasks / 10})
	backfill := db.NewAgent(b, connection, "AIRFLOW__OL_AGENT__DATAHUB=true").Command(b, "backfill")
	testenv.Run(b, backfill)
	agent := (backfill.ProcessState.UserTime() + backfill.ProcessState.SystemTime()).Seconds() / tasks
	const job = "urn:li:dataJob:(urn:li:dataFlow:(airflow,d1,prod),t1)"
	wantColumnLineage(job)
	hub.Take()

	plugin := exec.Command(testenv.Python(b, "airflow-datahub"), "testdata/plugin_cost.py", gjson.Get(hub.Get(job, "dataJobInfo"), "customProperties.sql").Str)
	plugin.Env = []string{
		connection, "AIRFLOW_CONN_POSTGRES_DEFAULT=" + server.NewDatabase(b), "AIRFLOW_HOME=" + b.TempDir(), "HOME=" + b.TempDir(),
		"DATAHUB_TELEMETRY_ENABLED=false", "NO_GCE_CHECK=true", "AWS_EC2_METADATA_DISABLED=true", "DATAHUB_AIRFLOW_PLUGIN_RUN_IN_THREAD=false",
	}
	output := strings.TrimSpace(testenv.Run(b, plugin))
	costs := gjson.Parse(output[strings.LastIndexByte(output, '\n')+1:])
	wantColumnLineage("urn:li:dataJob:(urn:li:dataFlow:(airflow,peer,prod),t1)")

	b.ReportMetric(agent*1000, "agent-cpu-ms/task")
	for _, kind := range []string{"forked", "warm"} {
		b.ReportMetric(costs.Get(kind).Num*1000, "plugin-"+kind+"-cpu-ms/task")
		b.ReportMetric(costs.Get(kind).Num/agent, kind+"-ratio")
	}
}
