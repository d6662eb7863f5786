package testenv

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// APIUser and APIPassword log in to the REST API.
const (
	APIUser     = "admin"
	APIPassword = "api-admin-s3cret"
)

func (a *AirflowServer) startAPI(t testing.TB) {
	t.Helper()
	if !a.AtLeast(3, 0) {
		a.startWebserver(t)
		return
	}
	var login struct {
		Token string `json:"access_token"`
	}
	a.startComponent(t, "api-server").Await(t, airflowPatience, func() error {
		return callJSON("GET", a.URL+"/auth/token", "", nil, &login)
	})
	a.authorization = "Bearer " + login.Token
}

func (a *AirflowServer) startWebserver(t testing.TB) {
	t.Helper()
	// Checking a password of the default strength would slow every request.
	const config = "FAB_PASSWORD_HASH_METHOD = 'pbkdf2:sha256:1'\nRATELIMIT_ENABLED = False\n"
	must(t, os.WriteFile(filepath.Join(a.Home, "webserver_config.py"), []byte(config), 0o600))
	Run(t, a.Command("users", "create", "--username", APIUser, "--password", APIPassword, "--role", "Admin",
		"--firstname", "-", "--lastname", "-", "--email", "admin@example.com"))
	a.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(APIUser+":"+APIPassword))
	a.startComponent(t, "webserver").Await(t, airflowPatience, func() error { return a.Try("GET", "/pools", nil, nil) })
}

// Authorization returns the header value that the REST API accepts.
func (a *AirflowServer) Authorization() string { return a.authorization }

// Try calls the REST API at a path such as /dags. Body and result may be nil.
func (a *AirflowServer) Try(method, path string, body, result any) error {
	base := a.URL + "/api/v2"
	if !a.AtLeast(3, 0) {
		base = a.URL + "/api/v1"
	}
	return callJSON(method, base+path, a.authorization, body, result)
}

// Call is Try for a request that must succeed.
func (a *AirflowServer) Call(t testing.TB, method, path string, body, result any) {
	t.Helper()
	must(t, a.Try(method, path, body, result))
}

// Await waits for check to pass. It asks every two seconds, since a request costs
// Airflow about as much as a small task, and gives up if a component has died.
func (a *AirflowServer) Await(t testing.TB, check func() error) {
	t.Helper()
	Eventually(t, airflowPatience, func() error {
		for name, component := range a.components {
			if !component.Running() {
				t.Fatalf("airflow %s has ended", name)
			}
		}
		err := check()
		if err != nil {
			time.Sleep(1500 * time.Millisecond)
		}
		return err
	})
}

// AwaitDAG waits until a DAG is parsed. Any import error fails the test.
func (a *AirflowServer) AwaitDAG(t testing.TB, dagID string) {
	t.Helper()
	a.Await(t, func() error {
		err := a.Try("GET", "/dags/"+dagID+"/details", nil, nil)
		if err != nil {
			var answer struct {
				Errors []map[string]any `json:"import_errors"`
			}
			a.Call(t, "GET", "/importErrors", nil, &answer)
			if len(answer.Errors) > 0 {
				t.Fatalf("import errors: %v", answer.Errors)
			}
		}
		return err
	})
}

// Reparse has Airflow read a DAG's file again, and waits until the DAG has the
// given task.
func (a *AirflowServer) Reparse(t testing.TB, dagID, taskID string) {
	t.Helper()
	var dag struct {
		Token string `json:"file_token"`
	}
	a.Call(t, "GET", "/dags/"+dagID, nil, &dag)
	a.Call(t, "PUT", "/parseDagFile/"+dag.Token, nil, nil)
	a.Await(t, func() error { return a.Try("GET", "/dags/"+dagID+"/tasks/"+taskID, nil, nil) })
}

// DAGRun is a run that a test can wait for and act on.
type DAGRun struct {
	DAGID, RunID string

	airflow *AirflowServer
}

// Run points at a run that exists.
func (a *AirflowServer) Run(dagID, runID string) DAGRun {
	return DAGRun{DAGID: dagID, RunID: runID, airflow: a}
}

// Trigger starts a run, once its DAG is parsed. A zero logicalDate gives a run
// that has none, or on Airflow 2 the present time. conf may be nil.
func (a *AirflowServer) Trigger(t testing.TB, dagID, runID string, logicalDate time.Time, conf map[string]any) DAGRun {
	t.Helper()
	a.AwaitDAG(t, dagID)
	body := map[string]any{"dag_run_id": runID}
	if !logicalDate.IsZero() {
		body["logical_date"] = logicalDate
	} else if a.AtLeast(3, 0) {
		body["logical_date"] = nil
	}
	if conf != nil {
		body["conf"] = conf
	}
	// A server that has just started can fail one of several requests that come together.
	if err := a.Try("POST", "/dags/"+dagID+"/dagRuns", body, nil); err != nil {
		t.Log("trying again:", err)
		a.Call(t, "POST", "/dags/"+dagID+"/dagRuns", body, nil)
	}
	return a.Run(dagID, runID)
}

// AwaitRuns waits until a DAG has at least count runs, whoever started them.
func (a *AirflowServer) AwaitRuns(t testing.TB, dagID string, count int) []DAGRun {
	t.Helper()
	var runs []DAGRun
	a.Await(t, func() error {
		var answer struct {
			Runs []struct {
				ID string `json:"dag_run_id"`
			} `json:"dag_runs"`
		}
		if err := a.Try("GET", "/dags/"+dagID+"/dagRuns", nil, &answer); err != nil {
			return err
		}
		if len(answer.Runs) < count {
			return fmt.Errorf("%s has %d runs, not %d", dagID, len(answer.Runs), count)
		}
		for _, run := range answer.Runs {
			runs = append(runs, a.Run(dagID, run.ID))
		}
		return nil
	})
	return runs
}

// AwaitIdle waits until no DAG run is queued or running.
func (a *AirflowServer) AwaitIdle(t testing.TB) {
	t.Helper()
	a.Await(t, func() error {
		var answer struct {
			Runs []map[string]any `json:"dag_runs"`
		}
		a.Call(t, "GET", "/dags/~/dagRuns?state=queued&state=running", nil, &answer)
		if len(answer.Runs) > 0 {
			return fmt.Errorf("%d runs are open, such as one of %s", len(answer.Runs), answer.Runs[0]["dag_id"])
		}
		return nil
	})
}

// Path returns the run's path in the REST API.
func (r DAGRun) Path() string { return "/dags/" + r.DAGID + "/dagRuns/" + url.PathEscape(r.RunID) }

func (r DAGRun) taskPath(taskID string) string { return r.Path() + "/taskInstances/" + taskID }

// Await waits until the run has ended, and fails the test unless in this state.
func (r DAGRun) Await(t testing.TB, state string) {
	t.Helper()
	r.await(t, r.Path(), state, "success", "failed")
}

// AwaitTask waits until an unmapped task is in a state.
func (r DAGRun) AwaitTask(t testing.TB, taskID, state string) {
	t.Helper()
	r.await(t, r.taskPath(taskID), state)
}

func (r DAGRun) await(t testing.TB, path, want string, finalStates ...string) {
	t.Helper()
	r.airflow.Await(t, func() error {
		var answer struct{ State string }
		if err := r.airflow.Try("GET", path, nil, &answer); err != nil || answer.State == want {
			return err
		}
		err := fmt.Errorf("%s is %q, not %q", strings.TrimPrefix(path, "/dags/"), answer.State, want)
		if slices.Contains(finalStates, answer.State) {
			t.Fatal(err, r.describe())
		}
		return err
	})
}

// describe says how the run's tasks stand, with the end of each failed one's logs.
func (r DAGRun) describe() string {
	var answer struct {
		Tasks []struct {
			ID    string `json:"task_id"`
			State string
		} `json:"task_instances"`
	}
	_ = r.airflow.Try("GET", r.Path()+"/taskInstances", nil, &answer) // It only explains another failure.
	text := fmt.Sprintln(answer.Tasks)
	for _, task := range answer.Tasks {
		logs, _ := filepath.Glob(filepath.Join(r.airflow.Logs, "dag_id="+r.DAGID, "run_id="+r.RunID, "task_id="+task.ID, "*.log"))
		for _, path := range logs {
			if log, _ := os.ReadFile(path); task.State == "failed" {
				text += fmt.Sprintf("%s:\n%s\n", task.ID, log[max(0, len(log)-3000):])
			}
		}
	}
	return text
}

// Mark sets the run's state by hand.
func (r DAGRun) Mark(t testing.TB, state string) {
	t.Helper()
	r.airflow.Call(t, "PATCH", r.Path(), map[string]any{"state": state}, nil)
}

// MarkTask sets a task's state by hand.
func (r DAGRun) MarkTask(t testing.TB, taskID, state string) {
	t.Helper()
	body := map[string]any{"new_state": state}
	if !r.airflow.AtLeast(3, 0) {
		body["dry_run"] = false
	}
	r.airflow.Call(t, "PATCH", r.taskPath(taskID), body, nil)
}

// MarkTaskInBulk is MarkTask through the endpoint for many tasks at once.
func (r DAGRun) MarkTaskInBulk(t testing.TB, taskID, state string) {
	t.Helper()
	update := map[string]any{"action": "update", "entities": []any{map[string]any{"task_id": taskID, "new_state": state}}}
	var answer struct{ Update struct{ Errors []any } }
	r.airflow.Call(t, "PATCH", r.Path()+"/taskInstances", map[string]any{"actions": []any{update}}, &answer)
	if len(answer.Update.Errors) > 0 {
		t.Fatalf("mark %s: %v", taskID, answer.Update.Errors)
	}
}

// Clear clears the named tasks, or all of them, so that they run again.
func (r DAGRun) Clear(t testing.TB, taskIDs ...string) {
	t.Helper()
	if len(taskIDs) == 0 {
		r.airflow.Call(t, "POST", r.Path()+"/clear", map[string]any{"dry_run": false}, nil)
		return
	}
	r.airflow.Call(t, "POST", "/dags/"+r.DAGID+"/clearTaskInstances", map[string]any{
		"dry_run": false, "only_failed": false, "reset_dag_runs": true, "dag_run_id": r.RunID, "task_ids": taskIDs,
	}, nil)
}
