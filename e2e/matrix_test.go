package e2e

import (
	"maps"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/recording"
	"github.com/ol-agent/ol-agent/e2e/scenario"
	"github.com/ol-agent/ol-agent/e2e/testenv"
)

func TestOlderVersions(t *testing.T) {
	testenv.Long(t)
	for _, version := range recording.Versions[:len(recording.Versions)-1] {
		t.Run(version, func(t *testing.T) {
			options := scenario.Options(t)
			options.Env = recording.Env(version)
			airflow, agents := watch(t, options, onDatabase, onAPI)
			playScenario(t, airflow, agents...)
		})
	}
}

func TestAPI(t *testing.T) {
	testenv.Long(t)
	airflow, agents := watch(t, scenario.Options(t), onAPI)
	playScenario(t, airflow, agents...)
}

// The servers and the agents are each in a time zone of their own.
func TestPgBouncerAndReplica(t *testing.T) {
	testenv.Long(t)
	options := scenario.Options(t)
	options.Postgres = testenv.StartPostgres(t, "timezone=Asia/Kathmandu")
	options.Settings = map[string]string{"core.compress_serialized_dags": "True"}
	reaching := func(zone string, url func(*testenv.AirflowServer) string) route {
		return func(t *testing.T, a *testenv.AirflowServer) *agent {
			agent := newAgent(t, a.Home, "--db", url(a))
			agent.environ = []string{"TZ=" + zone}
			return agent
		}
	}
	airflow, agents := watch(t, options,
		reaching("Pacific/Chatham", func(a *testenv.AirflowServer) string { return testenv.PgBouncer(t, a.ReaderURL) }),
		reaching("America/Lima", func(a *testenv.AirflowServer) string {
			return options.Postgres.Replica(t, "timezone=America/St_Johns").Route(t, a.ReaderURL)
		}))
	playScenario(t, airflow, agents...)
}

func TestMySQL(t *testing.T) {
	testenv.Long(t)
	options := scenario.Options(t)
	owner, reader := testenv.MySQL(t, "default-time-zone=+05:45")
	options.Env, options.DatabaseURL = "airflow-mysql", owner
	airflow, agents := watch(t, options, func(t *testing.T, a *testenv.AirflowServer) *agent {
		return newAgent(t, a.Home, "--db", reader)
	})
	playScenario(t, airflow, agents...)
}

func TestSQLite(t *testing.T) {
	testenv.Long(t)
	options := scenario.Options(t)
	options.DatabaseURL = testenv.SQLite(t)
	airflow, agents := watch(t, options, onDatabase)
	playScenario(t, airflow, agents...)
}

func unfinishedDAGs(t testing.TB) string { return testenv.Root(t, "e2e", "testdata", "unfinished.py") }

// leaveOpen starts a run that stays open, and waits until the agents know.
func leaveOpen(t *testing.T, airflow *testenv.AirflowServer, agents []*agent, dagID, runID string, day int) testenv.DAGRun {
	t.Helper()
	run := airflow.Trigger(t, dagID, runID, scenario.LogicalDate.AddDate(0, 0, day), nil)
	run.AwaitTask(t, "wait", "up_for_reschedule")
	for _, agent := range agents {
		agent.awaitStory(t, tryName(dagID, runID, "wait", -1, 1), "START")
	}
	return run
}

// One agent stays up while its database goes through every version. Each leaves
// a run open for the next to finish.
func TestUpgradeUnderARunningAgent(t *testing.T) {
	testenv.Long(t)
	lifecycle := testenv.Root(t, "examples", "dags", "lifecycle")
	options := testenv.AirflowOptions{
		DAGs: []string{filepath.Join(lifecycle, "mapped.py"), filepath.Join(lifecycle, "outcomes.py"), unfinishedDAGs(t)}, Listener: true,
	}
	var agents []*agent
	want, open, warehouse := stories{}, "", ""
	for day, version := range recording.Versions {
		var airflow *testenv.AirflowServer
		if options.Env = recording.Env(version); agents == nil {
			airflow, agents = watch(t, options, onDatabase)
			warehouse = path.Base(airflow.WarehouseURL)
		} else {
			airflow = testenv.Airflow(t, options)
			// A backfill names datasets by the connection as it is then.
			airflow.Call(t, "PATCH", "/connections/postgres_default?update_mask=schema",
				map[string]any{"connection_id": "postgres_default", "conn_type": "postgres", "schema": warehouse}, nil)
			run := airflow.Run("unfinished", open)
			run.MarkTask(t, "wait", "success")
			run.Await(t, "success")
		}
		options.DatabaseURL, open = airflow.DatabaseURL, "on_"+version
		date := scenario.LogicalDate.AddDate(0, 0, day)
		mapped := airflow.Trigger(t, "mapped", open, date, map[string]any{"version": version})
		airflow.Trigger(t, "outcomes", open, date, nil).Await(t, "failed")
		mapped.Await(t, "success")
		if day < len(recording.Versions)-1 {
			leaveOpen(t, airflow, agents, "unfinished", open, day)
		}
		airflow.Stop()
		maps.Copy(want, witnessed(t, airflow.ListenerEvents, airflow.Version))
		want[tryName("outcomes", open, "skips_itself", -1, 1)] = [][]string{{"START", "COMPLETE"}}
	}
	agent := agents[0]
	agent.await(t, func(got stories) error { return compareStories(got, want) })
	agent.checkOutput(t)
	checkSameRuns(t, readRuns(t, agent.events), agent.twin(t).backfill(t))
}

func TestDeletionLeavesNoRunOpen(t *testing.T) {
	testenv.Long(t)
	airflow, agents := watch(t, testenv.AirflowOptions{DAGs: []string{unfinishedDAGs(t)}}, onDatabase, onAPI)
	awaitEnd := func(run testenv.DAGRun, story string) {
		for _, agent := range agents {
			agent.awaitStory(t, tryName(run.DAGID, run.RunID, "wait", -1, 1), story)
			agent.awaitStory(t, dagRunName(run.DAGID, run.RunID, 0), story)
		}
	}
	deleted := leaveOpen(t, airflow, agents, "unfinished_too", "deleted", 0)
	airflow.Call(t, "DELETE", "/dags/unfinished_too", nil, nil)
	awaitEnd(deleted, "START FAIL")

	cleaned := leaveOpen(t, airflow, agents, "unfinished", "cleaned", 0)
	testenv.Run(t, airflow.Command("db", "clean", "--clean-before-timestamp", "2100-01-01", "--tables", "dag_run,log", "--skip-archive", "--yes"))
	awaitEnd(cleaned, "START FAIL")

	later := leaveOpen(t, airflow, agents, "unfinished", "later", 1)
	later.MarkTask(t, "wait", "success")
	awaitEnd(later, "START COMPLETE")
	for _, agent := range agents {
		agent.checkOutput(t)
	}
}

// No Docker engine is needed, so the file is checked and not run.
func TestComposeFile(t *testing.T) {
	testenv.Long(t)
	compose := filepath.Join(testenv.Tool(t, "docker-compose"), "bin", "docker-compose")
	resolved := testenv.Run(t, exec.Command(compose, "--file", testenv.Root(t, "docker-compose.yml"), "config"))
	mounts := 0
	for line := range strings.Lines(resolved) {
		if source, ok := strings.CutPrefix(strings.TrimSpace(line), "source: "+testenv.Root(t)); ok {
			if found, _ := filepath.Glob(testenv.Root(t, source)); len(found) == 0 {
				t.Errorf("%s is mounted, and does not exist", source)
			}
			mounts++
		}
	}
	if mounts == 0 {
		t.Errorf("nothing of the repository is mounted:\n%s", resolved)
	}
}
