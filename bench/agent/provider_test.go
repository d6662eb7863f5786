package agent_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/load"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// BenchmarkBesideTheProvider runs one DAG on a real Airflow with the provider on,
// and again with the agent in its place. The provider's cost is the CPU time that
// Airflow and its database take beyond the second run's. The agent's is that of its
// processes and its database sessions, polls between events included.
func BenchmarkBesideTheProvider(b *testing.B) {
	const events = 2*100 + 2
	var airflowCPU [2]time.Duration
	var agentCPU time.Duration
	for round, withProvider := range []bool{true, false} {
		a := testenv.Airflow(b, testenv.AirflowOptions{
			Provider: withProvider, DAGs: []string{filepath.Join("testdata", "many_tasks.py")},
			Settings: map[string]string{"core.parallelism": "2"},
		})
		a.AwaitDAG(b, "many_tasks")
		written, agentOwn := a.ProviderEvents, func() time.Duration { return 0 }
		if !withProvider {
			written = filepath.Join(b.TempDir(), "events.jsonl")
			settings := load.Agent{Home: a.Home, Env: []string{"AIRFLOW_HOME=" + a.Home, "AIRFLOW__OL_AGENT__LISTEN=127.0.0.1:0", toFile(written)}}
			agent := settings.Run(b)
			agentOwn = func() time.Duration {
				return cpuOf(slices.Concat(load.Tree(agent.Pid()), sessionsOf(b, a.DatabaseURL))...)
			}
		}
		everything, own := cpuOf(load.Tree(os.Getpid())[1:]...), agentOwn()
		run := a.Trigger(b, "many_tasks", "measured", time.Time{}, nil)
		testenv.Eventually(b, 30*time.Minute, func() error {
			if text, _ := os.ReadFile(written); bytes.Count(text, []byte("\n")) < events {
				return fmt.Errorf("%s has too few events", written)
			}
			return nil
		})
		agentCPU = agentOwn() - own
		airflowCPU[round] = cpuOf(load.Tree(os.Getpid())[1:]...) - everything - agentCPU
		run.Await(b, "success")
		a.Stop()
	}
	provider := airflowCPU[0] - airflowCPU[1]
	b.ReportMetric(provider.Seconds()*1000/events, "provider-cpu-ms/event")
	b.ReportMetric(agentCPU.Seconds()*1000/events, "agent-cpu-ms/event")
	b.ReportMetric(float64(provider)/float64(agentCPU), "ratio")
}
