package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/parity"
	"github.com/ol-agent/ol-agent/e2e/scenario"
	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/internal/compare"
)

// The agent has a role with only SELECT, on tables outside its search path.
func TestLiveAirflowToMarquez(t *testing.T) {
	marquez := testenv.Marquez(t)
	options := scenario.Options(t)
	options.Schema = "airflow_meta"
	airflow, agents := watch(t, options, func(t *testing.T, a *testenv.AirflowServer) *agent {
		agent := onDatabase(t, a)
		agent.marquez, agent.environ = marquez, parity.Environ
		return agent
	})
	playScenario(t, airflow, agents...)
	// The provider in Airflow's API server sometimes sends nothing for any mark or clear. Those DAGs
	// are held to the listener plugin above, and to the provider on the recordings.
	t.Run("parity", func(t *testing.T) {
		parity.Check(t, airflow.ProviderEvents, agents[0].events, compare.Logs, "marked_", "cleared_running")
	})
	t.Run("marquez", func(t *testing.T) { checkMarquez(t, marquez, readRuns(t, agents[0].events)) })
}

// route makes an agent that reaches Airflow in some way.
type route func(*testing.T, *testenv.AirflowServer) *agent

func onDatabase(t *testing.T, a *testenv.AirflowServer) *agent {
	return newAgent(t, a.Home, "--db", cmp.Or(a.ReaderURL, a.DatabaseURL))
}

// onAPI can read neither the database nor the logs.
func onAPI(t *testing.T, a *testenv.AirflowServer) *agent {
	agent := newAgent(t, t.TempDir())
	agent.environ = []string{
		"AIRFLOW__OPENLINEAGE__NAMESPACE=" + testenv.StackSettings(t)["openlineage.namespace"],
		"AIRFLOW__OL_AGENT__API_URL=" + a.URL,
		"AIRFLOW__OL_AGENT__API_USER=" + testenv.APIUser,
		"AIRFLOW__OL_AGENT__API_PASSWORD=" + testenv.APIPassword,
		"AIRFLOW__OL_AGENT__API_SCAN_INTERVAL=10",
	}
	// Only updated_at tells afterwards that a mark overwrote this run's failure.
	agent.blind = []string{"marked_blocking/first#0"}
	if !a.AtLeast(3, 1) {
		// The API shows no inlets.
		agent.blind = append(agent.blind, "/check_refunds#1", "/empty_with_assets#1")
	}
	return agent
}

// watch starts Airflow, and an agent for each route before any task can run.
func watch(t *testing.T, options testenv.AirflowOptions, routes ...route) (airflow *testenv.AirflowServer, agents []*agent) {
	t.Helper()
	options.Prepare = func(a *testenv.AirflowServer) {
		for _, route := range routes {
			agents = append(agents, route(t, a))
			agents[len(agents)-1].start(t)
		}
	}
	airflow = testenv.Airflow(t, options)
	return airflow, agents
}

// playScenario holds agents to all that the scenario can show. The first is
// stopped and killed on the way.
func playScenario(t *testing.T, airflow *testenv.AirflowServer, agents ...*agent) {
	steps := scenario.ObservedSteps(airflow, func(t *testing.T, run testenv.DAGRun, taskID string) {
		for _, agent := range agents {
			awaitSeen(t, airflow, agent, run, taskID)
		}
	})
	scenario.Play(t, airflow, append(steps, restarts(t, agents[0])))
	t.Cleanup(func() {
		for _, path := range []string{airflow.ProviderEvents, airflow.ListenerEvents} {
			content, _ := os.ReadFile(path) // A witness that saw nothing fails the checks.
			must(t, os.WriteFile(filepath.Join(t.ArtifactDir(), filepath.Base(path)), content, 0o600))
		}
	})
	for i, agent := range agents {
		t.Run(fmt.Sprint("agent_", i), func(t *testing.T) {
			agent.await(t, func(got stories) error {
				return compareStories(got, witnessed(t, airflow.ListenerEvents, airflow.Version))
			})
			runs := readRuns(t, agent.events)
			checkProviderIDs(t, runs, airflow.ProviderEvents)
			checkLineage(t, runs, agent.blind...)
			agent.checkOutput(t)
			checkSameRuns(t, runs, agent.twin(t).backfill(t), agent.blind...)
		})
	}
}

func awaitSeen(t *testing.T, airflow *testenv.AirflowServer, agent *agent, run testenv.DAGRun, taskID string) {
	t.Helper()
	if taskID != "" {
		agent.awaitStory(t, tryName(run.DAGID, run.RunID, taskID, -1, 1), "START")
		return
	}
	agent.await(t, func(got stories) error {
		for name := range witnessed(t, airflow.ListenerEvents, airflow.Version) {
			if strings.HasPrefix(name, run.DAGID+"/"+run.RunID+"#") && (len(got[name]) == 0 || len(got[name][0]) < 2) {
				return fmt.Errorf("%s is reported as %v, and has ended", name, got[name])
			}
		}
		return nil
	})
}

// restarts stops the agent while a run is open, first cleanly and then not, and
// starts it again only once Airflow has finished that run.
func restarts(whole *testing.T, agent *agent) scenario.Step {
	return scenario.Step{Name: "restarts", Run: func(t *testing.T, a *testenv.AirflowServer) {
		for day, stop := range []func(){func() { agent.stop(t) }, func() { agent.process.Stop(syscall.SIGKILL) }} {
			run := a.Trigger(t, "marked_run", fmt.Sprint("unwatched_", day), scenario.LogicalDate.AddDate(0, 1, day), nil)
			scenario.Observer(func(t *testing.T, run testenv.DAGRun, taskID string) {
				awaitSeen(t, a, agent, run, taskID)
			}).AwaitStarted(t, a, run, "started")
			stop()
			run.MarkTask(t, "started", "failed")
			run.Await(t, "failed")
			agent.start(whole)
		}
	}}
}
