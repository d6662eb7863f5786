// Package secrecy checks on a real Airflow's database that neither a secret nor
// what the policy suppresses leaves the agent or stays in its state.
package secrecy

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

type outcome struct {
	// ends holds the last event of each job.
	ends map[string]gjson.Result
	// runStart is the DAG run's START.
	runStart gjson.Result
	// written is the events, the log and the state folder, whose compression
	// leaves the first occurrence of a word as it is.
	written string
}

func backfill(t *testing.T, home, rules string) outcome {
	t.Helper()
	dir := t.TempDir()
	events := filepath.Join(dir, "events.jsonl")
	cmd := exec.Command(testenv.Binary(t), "backfill", "--state", filepath.Join(dir, "state"), "--log-level", "debug")
	cmd.Env = []string{
		"AIRFLOW_HOME=" + home, "HOME=" + dir, "AIRFLOW_CONN_WEAK=http://etl:totals@h", "AIRFLOW__OPENLINEAGE__EMISSION_POLICY=" + rules,
		`AIRFLOW__OPENLINEAGE__TRANSPORT={"type": "file", "append": true, "log_file_path": "` + events + `"}`,
	}
	log, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, log)
	}
	got := outcome{ends: map[string]gjson.Result{}, written: string(log)}
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		got.written += string(text)
		if path == events {
			for line := range strings.Lines(string(text)) {
				got.ends[gjson.Get(line, "job.name").Str] = gjson.Parse(line)
				if event := gjson.Parse(line); event.Get("job.facets.airflow").Exists() {
					got.runStart = event
				}
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func (o outcome) expect(t *testing.T, job, path, pattern string) {
	t.Helper()
	event, sent := o.ends[job]
	if got := event.Get(path).String(); !sent || !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("%s of %s (sent: %v) is %q, want %s", path, job, sent, got, pattern)
	}
}

func (o outcome) expectNowhere(t *testing.T, text string) {
	t.Helper()
	for _, leak := range regexp.MustCompile(`.{0,60}`+text+`.{0,20}`).FindAllString(o.written, 5) {
		t.Errorf("leaked: %s", leak)
	}
}

func TestACarelessDAG(t *testing.T) {
	var home string
	testenv.AskAirflow(t, "testdata/run_dag.py", nil, &home)

	t.Run("no secret is written, and lineage is whole", func(t *testing.T) {
		got := backfill(t, home, `[{"scope": {}, "controls": {"include_full_task_info": true}}]`)
		got.expectNowhere(t, "canary")
		got.expect(t, "careless.load", "inputs.#.name", `orders"`)
		got.expect(t, "careless.load", "outputs.#.name", `totals"`)
		got.expect(t, "careless.load", "job.facets.sql.query", `NOT IN \('\*\*\*', '\*\*\*', '\*\*\*', :email\)`)
		got.expect(t, "careless.shell", "run.facets.airflow.task.env", `DB_PASSWORD.*\*\*\*`)
		got.expect(t, "careless.copy", "job.facets.sql.query", `CREDENTIALS '\*\*\*'`)
		got.expect(t, "careless.shell", "job.facets.sourceCode.sourceCode", `shell-source --password \*\*\*`)
		got.expect(t, "careless.shell", "outputs.#.name", "out")
		got.expect(t, "careless.python", "job.facets.sourceCode.sourceCode", `password = "\*\*\*"`)
		got.expect(t, "careless", "run.facets.airflowDagRun.dagRun.conf", `"password":"\*\*\*"`)
	})

	t.Run("each control has its effect", func(t *testing.T) {
		got := backfill(t, home, `[
			{"scope": {"dag_id": "careless", "task_id": "hidden_task"}, "controls": {"emit": false}},
			{"scope": {"dag_id": "careless", "task_id": "copy"}, "controls": {"extract_operator_metadata": false}},
			{"scope": {"operator": ".*Bash.*"}, "match_mode": "regex", "controls": {"include_source_code": false}},
			{"scope": {}, "controls": {"exclude_datasets": [".*orders"]}}]`)
		for _, suppressed := range []string{"canary", "hidden-source", "shell-source", "s3://lake/in"} {
			got.expectNowhere(t, suppressed)
		}
		if _, sent := got.ends["careless.hidden_task"]; sent {
			t.Error("the suppressed task has events")
		}
		for task, want := range map[string]string{"hidden_task": "false", "load": "true"} {
			if emits := got.runStart.Get("job.facets.airflow.tasks." + task + ".emits_ol_events").Raw; emits != want {
				t.Errorf("emits_ol_events of %s is %q", task, emits)
			}
		}
		got.expect(t, "careless.copy", "outputs", `^(\[\])?$`)
		got.expect(t, "careless.load", "inputs", `^(\[\])?$`)
		got.expect(t, "careless.load", "outputs.#.name", `totals"`)
		got.expect(t, "careless.load", "outputs.0.facets.columnLineage", "^$")
		got.expect(t, "careless.shell", "run.facets.airflow.task.env", "^$")
	})

	t.Run("a DAG run's events can go alone", func(t *testing.T) {
		got := backfill(t, home, `[{"scope": {}, "controls": {"emit_dag_events": false}}]`)
		if _, sent := got.ends["careless"]; sent || len(got.ends) < 5 {
			t.Errorf("the run has events: %v; jobs: %d", sent, len(got.ends))
		}
	})
}
