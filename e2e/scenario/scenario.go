// Package scenario drives examples/dags through a real Airflow, so that its
// database sees every kind of change that the agent must report.
package scenario

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// LogicalDate is that of each DAG's first triggered run, whose id is "first".
var LogicalDate = time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)

// Step drives some DAGs and returns once their runs have ended.
type Step struct {
	Name string
	Run  func(*testing.T, *testenv.AirflowServer)
}

// Options returns the Airflow that Steps needs, watched by the provider and by
// the recording listener.
func Options(t testing.TB) testenv.AirflowOptions {
	return testenv.AirflowOptions{
		DAGs:     []string{testenv.Root(t, "examples", "dags")},
		Provider: true, Listener: true, Triggerer: true,
	}
}

// Play runs steps side by side, and returns once Airflow is idle. Subtests
// marked parallel would not do: only as many run at once as there are cores.
func Play(t *testing.T, a *testenv.AirflowServer, steps []Step) {
	t.Helper()
	var group sync.WaitGroup
	for _, step := range steps {
		group.Go(func() { t.Run(step.Name, func(t *testing.T) { step.Run(t, a) }) })
	}
	group.Wait()
	a.AwaitIdle(t)
}

// Once is a step that triggers a DAG and expects its run to end in a state.
func Once(dagID, state string) Step {
	return Step{dagID, func(t *testing.T, a *testenv.AirflowServer) { first(t, a, dagID).Await(t, state) }}
}

// Shop waits for the DAGs of examples/dags/shop, which start by themselves.
var Shop = Step{"shop", func(t *testing.T, a *testenv.AirflowServer) {
	for _, dagID := range []string{"daily_orders", "customer_value", "region_targets"} {
		a.AwaitRuns(t, dagID, 1)[0].Await(t, "success")
	}
}}

// Observer returns once an agent has seen that a task has started or, for an
// empty taskID, that the run has ended. The scenario then overwrites that state,
// and nothing can recover an outcome that was overwritten unseen.
type Observer func(t *testing.T, run testenv.DAGRun, taskID string)

// Steps returns the whole scenario for a version of Airflow. It allows a polling
// agent five seconds to see each state.
func Steps(a *testenv.AirflowServer) []Step {
	return ObservedSteps(a, func(*testing.T, testenv.DAGRun, string) { time.Sleep(5 * time.Second) })
}

// ObservedSteps is Steps for a test that can tell what its agent has seen.
func ObservedSteps(a *testenv.AirflowServer, seen Observer) []Step {
	steps := []Step{
		Shop,
		Once("outcomes", "failed"),
		Once("mapped", "success"),
		Once("waiting", "success"),
		Once("killed", "failed"),
		Once("timed_out", "failed"),
		{"stored_fields", storedFields},
		{"marked_running", seen.markRunning},
		{"marked_finished", seen.markFinished},
		{"marked_blocking", seen.markBlocking},
		{"marked_run", seen.markRun},
		{"cleared_finished", seen.clearFinished},
		{"linked", link},
		{"edited", seen.edit},
	}
	// Airflow 3.0 leaves a running task that is cleared restarting for ever, and on
	// 2.11 its old process often fails the new try.
	if a.AtLeast(3, 1) {
		steps = append(steps, Step{"cleared_running", seen.clearRunning})
	}
	if a.AtLeast(3, 4) {
		steps = append(steps, Once("loops", "success"))
	}
	return steps
}

func first(t *testing.T, a *testenv.AirflowServer, dagID string) testenv.DAGRun {
	t.Helper()
	return a.Trigger(t, dagID, "first", LogicalDate, nil)
}

// AwaitStarted waits for the line that a task logs after the listeners have run.
// The state "running" is stored earlier than that.
func (seen Observer) AwaitStarted(t *testing.T, a *testenv.AirflowServer, run testenv.DAGRun, taskID string) {
	t.Helper()
	log := filepath.Join(a.Logs, "dag_id="+run.DAGID, "run_id="+run.RunID, "task_id="+taskID, "attempt=1.log")
	a.Await(t, func() error {
		text, err := os.ReadFile(log)
		if err == nil && !strings.Contains(string(text), "Running command") {
			err = errors.New(taskID + " has not started its command")
		}
		return err
	})
	seen(t, run, taskID)
}

func storedFields(t *testing.T, a *testenv.AirflowServer) {
	a.Call(t, "POST", "/variables", map[string]any{"key": "shop_secret", "value": "hush-variable"}, nil)
	conf := map[string]any{"password": "hush-conf", "nested": map[string]any{"access_token": "hush-nested", "size": 3}}
	a.Trigger(t, "stored_fields", "first", LogicalDate, conf).Await(t, "failed")
}

func (seen Observer) markRunning(t *testing.T, a *testenv.AirflowServer) {
	run := first(t, a, "marked_running")
	seen.AwaitStarted(t, a, run, "to_success")
	run.MarkTask(t, "never_started", "success")
	run.MarkTask(t, "to_skipped", "skipped")
	run.MarkTask(t, "to_success", "success")
	seen.AwaitStarted(t, a, run, "to_failed")
	run.MarkTask(t, "to_failed", "failed")
	run.Await(t, "failed")
}

func (seen Observer) markFinished(t *testing.T, a *testenv.AirflowServer) {
	run := first(t, a, "marked_finished")
	run.Await(t, "success")
	seen(t, run, "")
	run.MarkTask(t, "to_failed", "failed")
	if a.AtLeast(3, 1) {
		// In a run of its own, so that nothing else draws attention to it.
		run = a.Trigger(t, "marked_finished", "bulk", LogicalDate.AddDate(0, 0, 1), nil)
		run.Await(t, "success")
		seen(t, run, "")
		run.MarkTaskInBulk(t, "to_failed_in_bulk", "failed")
	}
}

// A mark that frees an upstream_failed task clears the run.
func (seen Observer) markBlocking(t *testing.T, a *testenv.AirflowServer) {
	run := first(t, a, "marked_blocking")
	run.Await(t, "failed")
	seen(t, run, "")
	run.MarkTask(t, "fails", "success")
	run.Await(t, "success")
}

func (seen Observer) markRun(t *testing.T, a *testenv.AirflowServer) {
	for day, state := range []string{"failed", "success"} {
		run := a.Trigger(t, "marked_run", "to_"+state, LogicalDate.AddDate(0, 0, day), nil)
		seen.AwaitStarted(t, a, run, "started")
		run.Mark(t, state)
		run.Await(t, state)
	}
}

func (seen Observer) clearFinished(t *testing.T, a *testenv.AirflowServer) {
	run := first(t, a, "cleared_finished")
	run.Await(t, "success")
	seen(t, run, "")
	run.Clear(t, "rerun")
	run.Await(t, "success")
	seen(t, run, "")
	run.Clear(t)
	run.Await(t, "success")
}

func (seen Observer) clearRunning(t *testing.T, a *testenv.AirflowServer) {
	run := first(t, a, "cleared_running")
	seen.AwaitStarted(t, a, run, "restarted")
	run.Clear(t, "restarted")
	run.Await(t, "success")
}

func link(t *testing.T, a *testenv.AirflowServer) {
	// The run has no logical date, and a parent outside Airflow.
	a.Trigger(t, "linked_parent", "undated", time.Time{}, map[string]any{"openlineage": map[string]any{
		"parentRunId":        "019b76da-a800-7000-8000-000000000001",
		"parentJobNamespace": "upstream",
		"parentJobName":      "nightly",
	}}).Await(t, "success")
	a.AwaitRuns(t, "linked_child", 1)[0].Await(t, "success")
	a.AwaitRuns(t, "linked_consumer", 1)[0].Await(t, "success")
}

func (seen Observer) edit(t *testing.T, a *testenv.AirflowServer) {
	run := first(t, a, "edited")
	run.Await(t, "success")
	seen(t, run, "")
	path := filepath.Join(a.Home, "dags", "lifecycle", "edited.py")
	source, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, []byte(strings.Replace(string(source), `TABLE = "orders"`, `TABLE = "refunds"`, 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	a.Reparse(t, "edited", "only_refunds")
	a.Trigger(t, "edited", "second", LogicalDate.AddDate(0, 0, 1), nil).Await(t, "success")
}
