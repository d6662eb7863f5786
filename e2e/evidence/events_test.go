package evidence_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// agent returns a command that reads an Airflow with its own settings, and the file that it writes to.
func agent(t testing.TB, airflow *testenv.AirflowServer, environ []string, args ...string) (*exec.Cmd, string) {
	dir := t.TempDir()
	out := filepath.Join(dir, "events.jsonl")
	cmd := exec.Command(testenv.Binary(t), append(args, "--state", filepath.Join(dir, "state"))...)
	cmd.Env = append([]string{
		"AIRFLOW_HOME=" + airflow.Home,
		"PATH=" + os.Getenv("PATH"),
		"AIRFLOW__OL_AGENT__LISTEN=127.0.0.1:0",
		`AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "file", "append": true, "log_file_path": "` + out + `"}`,
	}, environ...)
	return cmd, out
}

func backfill(t *testing.T, airflow *testenv.AirflowServer, environ ...string) events {
	t.Helper()
	cmd, out := agent(t, airflow, environ, "backfill")
	testenv.Run(t, cmd)
	return readEvents(t, out)
}

func apiLogin(airflow *testenv.AirflowServer) []string {
	return []string{
		"AIRFLOW__OL_AGENT__API_URL=" + airflow.URL,
		"AIRFLOW__OL_AGENT__API_HEADERS_COMMAND=echo 'Authorization: " + airflow.Authorization() + "'",
	}
}

// showTaskErrors explains a failure with what the tasks and the companion logged.
func showTaskErrors(t *testing.T, airflow *testenv.AirflowServer) {
	logs, _ := filepath.Glob(filepath.Join(airflow.Logs, "dag_id=*", "*", "*", "*.log"))
	for _, path := range logs {
		text, _ := os.ReadFile(path)
		for line := range strings.Lines(string(text)) {
			if detail := gjson.Get(line, "error_detail.0"); t.Failed() && detail.Exists() {
				t.Logf("%s: %s %s at %s", path, gjson.Get(line, "event"), detail.Get("[exc_type,exc_value]"), detail.Get("frames|@reverse|[0,1]"))
			} else if t.Failed() && !airflow.AtLeast(3, 0) && strings.Contains(line, "Traceback") {
				_, trace, _ := bytes.Cut(text, []byte(line))
				t.Logf("%s:\n%.3000s", path, trace)
			}
		}
	}
}

type events []gjson.Result

func readEvents(t testing.TB, path string) (found events) {
	t.Helper()
	text, _ := os.ReadFile(path) // There is no file before the first event.
	if at := bytes.Index(text, []byte("hush")); at >= 0 {
		t.Fatalf("an event holds a secret: %s", text[max(0, at-200):at+10])
	}
	for line := range strings.Lines(string(text)) {
		if strings.HasSuffix(line, "\n") {
			found = append(found, gjson.Parse(line))
		}
	}
	return found
}

func (e events) of(job, kind string) events {
	return slices.DeleteFunc(slices.Clone(e), func(event gjson.Result) bool {
		return event.Get("job.name").Str != job || event.Get("eventType").Str != kind
	})
}

// one returns the only event of a kind that a task of the DAG has.
func (e events) one(t *testing.T, task, kind string) gjson.Result {
	t.Helper()
	found := e.of("evidence."+task, kind)
	if len(found) != 1 {
		t.Errorf("%s has %d %s events, not 1", task, len(found), kind)
		return gjson.Result{}
	}
	return found[0]
}

// edges checks an event's datasets, written as "inputs -> outputs", and the kinds of its problems.
func (e events) edges(t *testing.T, task, kind, want string, problems ...string) {
	t.Helper()
	event := e.one(t, task, kind)
	list := func(path string) string {
		var names []string
		for _, name := range event.Get(path).Array() {
			names = append(names, strings.TrimPrefix(name.Str, "shop."))
		}
		slices.Sort(names)
		return strings.Join(names, " ")
	}
	if got := strings.TrimSpace(list("inputs.#.name") + " -> " + list("outputs.#.name")); got != want {
		t.Errorf("%s %s has %q, want %q", task, kind, got, want)
	}
	if got := list("run.facets.extractionError.errors.#.kind"); got != strings.Join(problems, " ") {
		t.Errorf("%s %s has the problems %s, want %v", task, kind, event.Get("run.facets.extractionError.errors"), problems)
	}
}

func equal(t *testing.T, what string, got gjson.Result, want string) {
	t.Helper()
	if got.String() != want || want == "" {
		t.Errorf("%s is %q, want %q", what, got, want)
	}
}
